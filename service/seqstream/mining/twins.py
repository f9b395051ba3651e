"""Items that always occur together. A closed pattern holds all of them or none."""

import numpy as np

from seqstream.jit import kernel
from seqstream.mining.arrays import GOLDEN, Array, at, mix


def leaders(starts: Array, items: Array, members: Array, names: int) -> Array:
    """For each member, one item that stands for all members in exactly the same itemsets."""
    signatures = _signatures(starts, items, names)[members]
    _, first, group = np.unique(signatures, return_index=True, return_inverse=True)
    leader = members[first[group]]
    if len(first) == len(members):
        return members
    leader_of = np.full(names, -1, np.int32)
    leader_of[members] = leader
    return leader if _always_together(starts, items, leader_of) else members


@kernel
def _signatures(starts: Array, items: Array, names: int) -> Array:
    signatures = np.zeros(names, np.uint64)
    for itemset in range(len(starts) - 1):
        mark = mix(mix(np.uint64(itemset + 1) * GOLDEN))
        for i in range(starts[itemset], starts[itemset + 1]):
            signatures[at(items[at(i)])] += mark
    return signatures


@kernel
def _always_together(starts: Array, items: Array, leader_of: Array) -> bool:
    """Equal signatures are all but proof. This is the proof: each group is whole or absent."""
    group_size, seen = (
        np.zeros(len(leader_of) + 1, np.int32),
        np.zeros(len(leader_of) + 1, np.int32),
    )
    for leader in leader_of:
        group_size[leader + 1] += 1
    together = True
    for itemset in range(len(starts) - 1):
        for i in range(starts[itemset], starts[itemset + 1]):
            seen[at(leader_of[at(items[at(i)])] + 1)] += 1
        for i in range(starts[itemset], starts[itemset + 1]):
            group = at(leader_of[at(items[at(i)])] + 1)
            together &= (group == 0) | (seen[group] == 0) | (seen[group] == group_size[group])
            seen[group] = 0
    return together

"""From windows and tables to the search's rows, and from what it finds back to patterns."""

import os
from collections.abc import Sequence

import numpy as np

from seqstream.jit import kernel
from seqstream.mining.arrays import Array, at, invert
from seqstream.mining.containment import Chains, chains
from seqstream.mining.search.runner import Found
from seqstream.mining.search.workspace import POSITION_BITS, POSITION_MASK, Rows
from seqstream.mining.sequences import Sequences
from seqstream.mining.summary import Summary
from seqstream.mining.twins import leaders

_LAST, _EARLIER = 0, 1
# With more planes than this for each token of a row, roots are better off with their own views.
_DENSE = 8


class Encoding:
    """Keeps only the items that can be in a pattern above `need`, and one of each set of twins.

    With a single table, only what some window supports is searched: the rest cannot have changed.
    """

    def __init__(self, tables: Sequence[Summary], windows: Sequences, need: int) -> None:
        needs_window = len(tables) <= 1
        entries = [_entries_to_visit(table, windows, needs_window) for table in tables]
        parts = list(zip(tables, entries, strict=True))
        sequences = Sequences.concat([windows, *(t.patterns.select(e) for t, e in parts)])
        none = np.empty(0, np.int64)
        gain = np.concatenate([none, *(t.upper[e] - t.floor for t, e in parts)])
        lower = np.concatenate([none, *(t.lower[e] for t, e in parts)])
        table = np.repeat(np.arange(len(tables), dtype=np.int32), list(map(len, entries)))

        names, linked = sequences.names, chains(sequences)
        counts = _count_windows(linked, sequences.lasts[: len(windows)], len(names))
        scores = counts.copy()
        _add_gains(linked, sequences.lasts[len(windows) :], table, gain, scores)
        frequent = (scores > need) & (counts > 0 if needs_window else True)
        members = np.flatnonzero(frequent[_LAST] | frequent[_EARLIER]).astype(np.int32)
        leader = leaders(sequences.starts, sequences.items, members, len(names))
        frequent[:, members[leader != members]] = False
        self._names = names.take(members)
        leader = np.searchsorted(members, leader).astype(np.int32)
        self._twins = invert(np.arange(len(members) + 1), leader, len(members))

        # Ties go by the names, so that the work done does not depend on their numbering.
        tie_breaks = np.zeros(len(members), np.uint64)
        np.maximum.at(tie_breaks, leader, self._names.hashes)
        ranked = [np.flatnonzero(frequent[role, members]) for role in (_LAST, _EARLIER)]
        for role, chosen in enumerate(ranked):
            ranked[role] = chosen[np.lexsort((tie_breaks[chosen], -scores[role, members[chosen]]))]
        self._leader_of = np.concatenate(ranked).astype(np.int32)
        roots, features = len(ranked[_LAST]), len(self._leader_of)
        feature_of = np.full(scores.shape, -1, np.int32)
        feature_of[_LAST, members[ranked[_LAST]]] = np.arange(roots)
        feature_of[_EARLIER, members[ranked[_EARLIER]]] = np.arange(roots, features)

        entry_items = int(sequences.select(slice(len(windows), None)).sizes().sum())
        tokens = np.empty(counts[frequent].sum() + entry_items + 1, np.int32)
        root_tokens = np.empty(counts[_LAST, frequent[_LAST]].sum() + entry_items + 1, np.int32)
        starts, root_starts, width = _tokenise(
            linked, sequences.lasts, feature_of, tokens, root_tokens
        )
        lengths = np.diff(starts)
        size = int(starts[-1])
        self.most_windows = int(counts[_LAST].max(initial=0))
        self.rows = Rows(
            starts,
            tokens[:size],
            table,
            gain,
            lower,
            *invert(root_starts, root_tokens[: root_starts[-1]], roots),
            root_scores=scores[_LAST, members[ranked[_LAST]]],
            feature_sizes=np.diff(self._twins[0])[self._leader_of],
            row_count=len(sequences),
            windows=len(windows),
            tables=len(tables),
            last_features=roots,
            features=features,
            width=width,
            longest=int(lengths.max(initial=0)),
            typical_length=int(lengths @ lengths) // max(size, 1),
            needs_window=needs_window,
            dense=bool(
                0 < (roots + (features - roots) * (width - 1)) * len(sequences) <= _DENSE * size
            ),
            tune=float(os.environ.get("TUNE", 1)),
        )

    def patterns(self, found: Found) -> Sequences:
        arrays = _spell_out(found.starts, found.tokens, self._leader_of, *self._twins)
        return Sequences.in_a_row(self._names, *arrays)


def _entries_to_visit(table: Summary, windows: Sequences, needs_window: bool) -> Array:
    if not needs_window:
        return np.arange(len(table))
    ending = table.vocabulary.find(windows.names)[np.diff(windows.ending_in()[0]) > 0]
    return table.ending_in(ending[ending >= 0])


@kernel
def _count_windows(sequences: Chains, lasts: Array, names: int) -> Array:
    """How often each item stands in a last itemset, and how often in an earlier one."""
    starts, items, previous, width = sequences
    as_last, as_earlier = np.zeros(len(previous), np.int32), np.zeros(len(previous), np.int32)
    for itemset in lasts:
        as_last[at(itemset)] += 1
        for _ in range(width - 1):
            itemset = previous[at(itemset)]
            if itemset < 0:
                break
            as_earlier[at(itemset)] += 1
    counts = np.zeros((2, names), np.int64)
    for itemset in range(len(previous)):
        for i in range(starts[itemset], starts[itemset + 1]):
            counts[_LAST, at(items[at(i)])] += as_last[itemset]
            counts[_EARLIER, at(items[at(i)])] += as_earlier[itemset]
    return counts


@kernel
def _add_gains(sequences: Chains, lasts: Array, table: Array, gain: Array, scores: Array) -> None:
    """Add, for each item in each role, the gain of each table's first entry that has it."""
    starts, items, previous, _ = sequences
    counted_in = np.full(scores.shape, -1, np.int32)
    for entry in range(len(lasts)):
        itemset, role = lasts[entry], _LAST
        while itemset >= 0:
            for i in range(starts[itemset], starts[itemset + 1]):
                item = at(items[at(i)])
                if counted_in[role, item] != table[entry]:
                    counted_in[role, item] = table[entry]
                    scores[role, item] += gain[entry]
            itemset, role = previous[itemset], _EARLIER


@kernel
def _tokenise(
    sequences: Chains, lasts: Array, feature_of: Array, tokens: Array, roots: Array
) -> tuple[Array, Array, int]:
    """Write each row's tokens, and its last features. Returns their starts, and the width used."""
    starts, items, previous, width = sequences
    row_starts, root_starts = np.zeros(len(lasts) + 1, np.int64), np.zeros(len(lasts) + 1, np.int64)
    size = root_count = deepest = 0
    for row in range(len(lasts)):
        itemset = lasts[row]
        for i in range(starts[at(itemset)], starts[at(itemset + 1)]):
            feature = roots[at(root_count)] = feature_of[_LAST, at(items[at(i)])]
            tokens[at(size)] = feature << POSITION_BITS
            size, root_count = size + (feature >= 0), root_count + (feature >= 0)
        # A row with no last feature supports nothing.
        for position in range(1, width if size > row_starts[row] else 0):
            itemset = previous[at(itemset)]
            if itemset < 0:
                break
            deepest = max(deepest, position)
            for i in range(starts[at(itemset)], starts[at(itemset + 1)]):
                feature = feature_of[_EARLIER, at(items[at(i)])]
                tokens[at(size)] = feature << POSITION_BITS | position
                size += feature >= 0
        row_starts[row + 1], root_starts[row + 1] = size, root_count
    return row_starts, root_starts, deepest + 1


@kernel
def _spell_out(
    starts: Array, tokens: Array, leader_of: Array, twin_starts: Array, twins: Array
) -> tuple[Array, Array, Array]:
    """The itemsets of the patterns in time order, and how many each pattern has."""
    lengths, size = np.empty(len(starts) - 1, np.int64), 0
    for pattern in range(len(lengths)):
        lengths[pattern] = (tokens[starts[pattern + 1] - 1] & POSITION_MASK) + 1
    for token in tokens:
        leader = leader_of[at(token >> POSITION_BITS)]
        size += twin_starts[at(leader + 1)] - twin_starts[at(leader)]
    itemset_starts, items = np.zeros(lengths.sum() + 1, np.int64), np.empty(size, np.int32)
    size = itemsets = 0
    for pattern in range(len(lengths)):
        itemsets += lengths[pattern]
        for i in range(starts[pattern + 1] - 1, starts[pattern] - 1, -1):
            leader = leader_of[at(tokens[at(i)] >> POSITION_BITS)]
            for twin in range(twin_starts[at(leader)], twin_starts[at(leader + 1)]):
                items[at(size)] = twins[at(twin)]
                size += 1
            itemset_starts[at(itemsets - (tokens[at(i)] & POSITION_MASK))] = size
    return itemset_starts, items, lengths

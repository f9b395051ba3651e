"""Ragged lists as two arrays: list `i` is `values[starts[i]:starts[i + 1]]`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqstream.jit import inline, kernel
from seqstream.state import require

Array: TypeAlias = NDArray[Any]
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def starts_of(lengths: Array) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def joined_starts(parts: list[Array]) -> Array:
    """The starts of ragged lists laid end to end."""
    return starts_of(np.concatenate([np.diff(starts) for starts in parts]))


def with_room(values: Array, used: int, needed: int) -> Array:
    """`values`, or a longer copy. Views of what was written stay valid either way."""
    if needed <= len(values):
        return values
    longer = np.empty(max(needed, len(values) * 3 // 2), values.dtype)
    longer[:used] = values[:used]
    return longer


def require_ragged(starts: Array, values: Array, what: str) -> None:
    ends_fit = len(starts) > 0 and starts[0] == 0 and starts[-1] == len(values)
    require(ends_fit and np.all(starts[1:] >= starts[:-1]), f"{what} overlap")


def require_within(values: Array, low: int, high: int, what: str) -> None:
    require(np.all((low <= values) & (values < high)), f"{what} are out of range")


@inline
def at(index: Any) -> Any:
    """An index known not to be negative, which spares Numba's check for counting from the end."""
    return np.uint64(index)


@inline
def mix(value: Any) -> Any:
    value = (value ^ (value >> np.uint64(32))) * GOLDEN
    return value ^ (value >> np.uint64(29))


@inline
def table_size(entries: int) -> int:
    """A power of two that leaves a hash table at most two thirds full."""
    size = 8
    while 2 * size < 3 * entries:
        size *= 2
    return size


@kernel
def gather(starts: Array, values: Array, picked: Array) -> tuple[Array, Array]:
    """The picked lists, in that order."""
    new_starts = np.zeros(len(picked) + 1, np.int64)
    for i in range(len(picked)):
        new_starts[i + 1] = new_starts[i] + starts[picked[i] + 1] - starts[picked[i]]
    new_values = np.empty(new_starts[-1], values.dtype)
    for i in range(len(picked)):
        source, target = starts[picked[i]], new_starts[i]
        for step in range(new_starts[i + 1] - target):
            new_values[at(target + step)] = values[at(source + step)]
    return new_starts, new_values


@kernel
def invert(starts: Array, values: Array, universe: int) -> tuple[Array, Array]:
    """For each value below `universe`, the lists that hold it, in rising order."""
    ends = np.zeros(universe + 2, np.int64)
    for value in values:
        ends[at(value + 2)] += 1
    for value in range(universe):
        ends[value + 2] += ends[value + 1]
    holders = np.empty(len(values), np.int32)
    for holder in range(len(starts) - 1):
        for i in range(starts[holder], starts[holder + 1]):
            next_free = at(values[at(i)] + 1)
            holders[at(ends[next_free])] = holder
            ends[next_free] += 1
    return ends[:-1], holders


@kernel
def renumber(values: Array, universe: int) -> Array:
    """Number the values from 0 as they first appear, in place. Returns their former numbers."""
    distinct = np.empty(min(len(values), universe) + 1, np.int32)
    # Left uninitialised, so that the cost does not grow with the universe.
    number = np.empty(universe, np.int32)
    for value in values:
        number[at(value)] = -1
    count = 0
    for i in range(len(values)):
        value = distinct[at(count)] = values[i]
        is_new = number[at(value)] < 0
        values[i] = number[at(value)] = count if is_new else number[at(value)]
        count += is_new
    return distinct[:count]

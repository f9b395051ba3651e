"""Turning a list of rows into bitmaps of the features that are still frequent among them."""

import numpy as np

from seqstream.jit import inline, step
from seqstream.mining.arrays import Array
from seqstream.mining.search.machine import LANES, WORD_BITS, first_bit, prefetch, store, zero
from seqstream.mining.search.workspace import (
    POSITION_BITS,
    POSITION_MASK,
    Record,
    Rows,
    Workspace,
    has_room,
    new_stamp,
)

_ROW_WORK = 12
_AHEAD = 4


@inline
def list_rows(space: Workspace, view: Record, bitmap: int, target: int) -> None:
    """Write the rows that are set in a bitmap to `ints`."""
    for lane in range(view.words * LANES):
        left = space.bits[bitmap * LANES + lane]
        while left:
            space.ints[target] = space.ints[view.rows + lane * 64 + first_bit(left)]
            target += 1
            left &= left - np.uint64(1)


@step
def project(
    rows: Rows, space: Workspace, cursor: Record, views: Array, frame: Record, count: int
) -> bool:
    """Give the frame a new view of the `count` rows atop its `ints`. False if room is lacking."""
    view, listed = views[frame.level + 1], frame.ints_end
    view.plane_of, view.block_of = (frame.level + 1) * rows.features, (frame.level + 1) * rows.width
    windows = _measure(rows, space, view, listed, count)
    view.rows = listed + count
    view.table_ends = view.rows + view.words * WORD_BITS
    view.features = view.table_ends + view.words
    if not has_room(cursor, 0, view.features + 3 * rows.features + 1):
        return False
    seen = _count_windows(rows, space, cursor, view, listed, windows)
    seen = _count_entries(rows, space, cursor, view, listed + windows, count - windows, seen)
    size = _choose_features(rows, space, view, seen, cursor.need) * view.words
    view.planes = frame.bits_end
    blocks = 2 * rows.width * view.words * (frame.itemsets + 1)
    if not has_room(cursor, view.planes + size + blocks + 2 * rows.width * rows.width, 0):
        forget(space, view)
        return False
    for word in range(view.planes, view.planes + size):
        store(space.bits, word, zero())
    _fill(rows, space, view, listed, count, windows)
    cursor.work += 2 * size + _ROW_WORK * count + seen
    frame.level += 1
    frame.bits_end, frame.ints_end = view.planes + size, view.features + view.feature_count
    return True


@inline
def forget(space: Workspace, view: Record) -> None:
    for i in range(view.features, view.features + view.feature_count):
        space.plane_of[view.plane_of + space.ints[i]] = 0


@inline
def _whole_words(bits: int) -> int:
    return (bits + WORD_BITS - 1) // WORD_BITS


@inline
def _measure(rows: Rows, space: Workspace, view: Record, listed: int, count: int) -> int:
    """Set the view's size, and return how many of the rows are windows."""
    windows, words, run, table = count, 0, 0, -1
    while windows and space.ints[listed + windows - 1] >= rows.windows:
        windows -= 1
        if rows.table[space.ints[listed + windows] - rows.windows] != table:
            table = rows.table[space.ints[listed + windows] - rows.windows]
            words, run = words + _whole_words(run), 0
        run += 1
    view.window_words = _whole_words(windows)
    view.words = view.window_words + words + _whole_words(run)
    return windows


@inline
def _count_windows(
    rows: Rows, space: Workspace, cursor: Record, view: Record, listed: int, count: int
) -> int:
    """Count tokens by feature, which bounds each one's score. Returns how many were seen."""
    counts, ints, seen, tokens = space.counts, space.ints, view.features, 0
    for i in range(listed, listed + count):
        ahead = rows.starts[ints[min(i + _AHEAD, listed + count - 1)]]
        prefetch(rows.tokens, ahead)
        prefetch(rows.tokens, ahead + 16)
        start, end = rows.starts[ints[i]], rows.starts[ints[i] + 1]
        for token in range(start, end):
            feature = rows.tokens[token] >> POSITION_BITS
            ints[seen] = feature
            seen += counts[feature] == 0
            counts[feature] += 1
        tokens += end - start
    cursor.work += 2 * tokens
    return seen - view.features


@inline
def _count_entries(
    rows: Rows, space: Workspace, cursor: Record, view: Record, listed: int, count: int, seen: int
) -> int:
    """Add the gain of each table's first entry that holds the feature."""
    table = stamp = -1
    for i in range(listed, listed + count):
        row = space.ints[i]
        if rows.table[row - rows.windows] != table:
            table, stamp = rows.table[row - rows.windows], new_stamp(cursor)
        for token in range(rows.starts[row], rows.starts[row + 1]):
            feature = rows.tokens[token] >> POSITION_BITS
            if space.stamps[feature] == stamp:
                continue
            space.stamps[feature] = stamp
            if not space.counts[feature]:
                if rows.needs_window:
                    continue
                space.ints[view.features + seen] = feature
                seen += 1
            space.counts[feature] += rows.gain[row - rows.windows]
        cursor.work += 2 * (rows.starts[row + 1] - rows.starts[row])
    return seen


@inline
def _choose_features(rows: Rows, space: Workspace, view: Record, seen: int, need: int) -> int:
    """Keep the features that can pass `need`, and return how many planes they take."""
    # The first planes take the tokens of all other features, which spares `_fill` a branch.
    planes, kept = rows.width + 1, 0
    for i in range(seen):
        feature = space.ints[view.features + i]
        if space.counts[feature] > need:
            space.ints[view.features + kept] = feature
            kept += 1
            is_last = feature < rows.last_features
            space.plane_of[view.plane_of + feature] = planes if is_last else planes - 1
            planes += 1 if is_last else rows.width - 1
        space.counts[feature] = 0
    view.feature_count = kept
    return planes


@inline
def _fill(
    rows: Rows, space: Workspace, view: Record, listed: int, count: int, windows: int
) -> None:
    bit, table, table_start = 0, -1, view.window_words
    for i in range(count):
        row = space.ints[listed + i]
        if i >= windows and rows.table[row - rows.windows] != table:
            table = rows.table[row - rows.windows]
            _end_table(space, view, table_start, _whole_words(bit))
            table_start = _whole_words(bit)
            bit = table_start * WORD_BITS
        space.ints[view.rows + bit] = row
        _set_bits(rows, space, view, row, bit)
        bit += 1
    _end_table(space, view, table_start, view.words)


@inline
def _end_table(space: Workspace, view: Record, start: int, end: int) -> None:
    for word in range(start, end):
        space.ints[view.table_ends + word] = end


@inline
def _set_bits(rows: Rows, space: Workspace, view: Record, row: int, bit: int) -> None:
    lane, lanes, plane_of = view.planes * LANES + (bit >> 6), view.words * LANES, view.plane_of
    mask = np.uint64(1) << np.uint64(bit & 63)
    for i in range(rows.starts[row], rows.starts[row + 1]):
        token = rows.tokens[i]
        plane = space.plane_of[plane_of + (token >> POSITION_BITS)] + (token & POSITION_MASK)
        space.bits[lane + plane * lanes] |= mask

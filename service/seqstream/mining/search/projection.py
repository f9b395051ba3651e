"""Turning a list of rows into bitmaps of the features that are still frequent among them."""

import numpy as np

from seqstream.jit import inline, step
from seqstream.mining.arrays import Array
from seqstream.mining.search.machine import (
    LANES,
    RUN,
    WORD_BITS,
    copy_run,
    first_bit,
    prefetch,
    store,
    zero,
)
from seqstream.mining.search.workspace import (
    CACHED_FEATURES,
    POSITION_BITS,
    POSITION_MASK,
    Record,
    Rows,
    Workspace,
    has_room,
    new_stamp,
)

_ROW_WORK = 12
_FEATURE_WORK = 20
_AHEAD = 12
_ROW_START = -(2**31)
_TOKEN_MASK = 2**31 - 1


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
    view.feature_count = 0
    _count_windows(rows, space, cursor, view, listed, windows)
    _count_entries(rows, space, cursor, view, listed + windows, count - windows)
    _reset_counts(rows, space, cursor)
    size = _assign_planes(rows, space, view) * view.words
    view.planes = frame.bits_end
    blocks = 2 * rows.width * view.words * (frame.itemsets + 1)
    if not has_room(cursor, view.planes + size + blocks + 2 * rows.width * rows.width, 0):
        forget(space, view)
        return False
    for word in range(view.planes, view.planes + size):
        store(space.bits, word, zero())
    _fill(rows, space, cursor, view, listed, count, windows)
    cursor.work += 2 * size + _ROW_WORK * count + _FEATURE_WORK * view.feature_count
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
def _load_batch(rows: Rows, space: Workspace, start: int, end: int, last: int) -> int:
    """Copy the tokens of listed rows to `batch`, marking each row's first. Returns how many.

    One loop over a batch is about twice as fast as a short loop for each row, whose end the
    processor cannot foresee.
    """
    size = 0
    for i in range(start, end):
        prefetch(rows.starts, space.ints[min(i + 2 * _AHEAD, last)])
        ahead = rows.starts[space.ints[min(i + _AHEAD, last)]]
        for line in range(0, RUN + 1, 16):
            prefetch(rows.tokens, ahead + line)
        first, length = rows.starts[space.ints[i]], rows.starts[space.ints[i] + 1]
        length, copied = length - first, 0
        while copied < length:
            copy_run(space.batch, size + copied, rows.tokens, first + copied)
            copied += RUN
        space.batch[size] = rows.tokens[first] | _ROW_START
        size += length
    return size


@inline
def _keep_feature(space: Workspace, view: Record, feature: int) -> None:
    space.ints[view.features + view.feature_count] = feature
    view.feature_count += 1


@inline
def _count_windows(
    rows: Rows, space: Workspace, cursor: Record, view: Record, listed: int, count: int
) -> None:
    """Count tokens by feature, which bounds each one's score, and keep those that pass."""
    origin, passing, end = cursor.origin, cursor.origin + cursor.need + 1, listed + count
    for start in range(listed, end, 64):
        size = _load_batch(rows, space, start, min(start + 64, end), end - 1)
        for i in range(size):
            feature = (space.batch[i] & _TOKEN_MASK) >> POSITION_BITS
            total = space.counts[feature] = max(space.counts[feature], origin) + 1
            if total == passing:
                _keep_feature(space, view, feature)
        cursor.work += size * (2 if rows.features < 4 * CACHED_FEATURES else 4)


@inline
def _count_entries(
    rows: Rows, space: Workspace, cursor: Record, view: Record, listed: int, count: int
) -> None:
    """Add the gain of each table's first entry that holds the feature."""
    origin, passing, table, stamp = cursor.origin, cursor.origin + cursor.need + 1, -1, 0
    for i in range(listed, listed + count):
        row = space.ints[i]
        if rows.table[row - rows.windows] != table:
            table, stamp = rows.table[row - rows.windows], new_stamp(cursor)
        for token in range(rows.starts[row], rows.starts[row + 1]):
            feature = rows.tokens[token] >> POSITION_BITS
            if space.stamps[feature] == stamp:
                continue
            space.stamps[feature], total = stamp, max(space.counts[feature], origin)
            if total < passing and (total > origin or not rows.needs_window):
                space.counts[feature] = min(total + rows.gain[row - rows.windows], passing)
                if space.counts[feature] == passing:
                    _keep_feature(space, view, feature)
        cursor.work += 3 * (rows.starts[row + 1] - rows.starts[row])


@inline
def _reset_counts(rows: Rows, space: Workspace, cursor: Record) -> None:
    cursor.origin += cursor.need + rows.starts[rows.row_count] + 1
    if cursor.origin > 2**61:
        cursor.origin = 0
        for feature in range(rows.features):
            space.counts[feature] = 0


@inline
def _assign_planes(rows: Rows, space: Workspace, view: Record) -> int:
    """Returns how many there are. The first two stay empty, for the features left out."""
    planes = 2
    for i in range(view.features, view.features + view.feature_count):
        is_last = space.ints[i] < rows.last_features
        space.plane_of[view.plane_of + space.ints[i]] = planes if is_last else planes - 1
        planes += 1 if is_last else rows.width - 1
    return planes


@inline
def _fill(
    rows: Rows,
    space: Workspace,
    cursor: Record,
    view: Record,
    listed: int,
    count: int,
    windows: int,
) -> None:
    """Set the bits of the windows, then those of each table from a new word."""
    start, end, word = listed, listed + windows, 0
    while start < listed + count:
        if end == start:
            end = _end_of_table(rows, space, start, listed + count)
        for i in range(end - start):
            space.ints[view.rows + word * WORD_BITS + i] = space.ints[start + i]
        for first in range(start, end, 64):
            size = _load_batch(rows, space, first, min(first + 64, end), end - 1)
            set_bits = _fill_lane(space, view, word * LANES + (first - start) // 64, size)
            cursor.work += set_bits * (1 if view.feature_count < CACHED_FEATURES else 4)
        next_word = word + _whole_words(end - start)
        for i in range(word, next_word):
            space.ints[view.table_ends + i] = next_word
        start, word = end, next_word


@inline
def _end_of_table(rows: Rows, space: Workspace, start: int, limit: int) -> int:
    end, table = start, rows.table[space.ints[start] - rows.windows]
    while end < limit and rows.table[space.ints[end] - rows.windows] == table:
        end += 1
    return end


@inline
def _fill_lane(space: Workspace, view: Record, lane: int, size: int) -> int:
    """Set the bits of one batch, and count them."""
    # Which tokens have a plane cannot be foreseen either, so the others are dropped branch-free.
    kept, bit, plane_of = 0, -1, view.plane_of
    for i in range(size):
        token = space.batch[i]
        bit += token < 0
        plane = space.plane_of[plane_of + ((token & _TOKEN_MASK) >> POSITION_BITS)]
        space.marks[kept] = np.int64(plane + (token & POSITION_MASK)) << 6 | bit
        kept += plane != 0
    first, lanes = view.planes * LANES + lane, view.words * LANES
    for i in range(kept):
        mark = space.marks[i]
        space.bits[first + (mark >> 6) * lanes] |= np.uint64(1) << np.uint64(mark & 63)
    return kept

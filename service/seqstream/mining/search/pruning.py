"""Features that every row in play holds: they join the pattern at once, or end its branch."""

from seqstream.jit import inline
from seqstream.mining.search.machine import is_zero, load, zero
from seqstream.mining.search.placement import beyond, first_row, in_play, reach_of
from seqstream.mining.search.workspace import (
    POSITION_BITS,
    Record,
    Rows,
    Workspace,
    add_to_pattern,
    in_view,
    is_held,
    new_stamp,
    planes_of,
)

# What becomes of a pattern. DOMINATED: it is not closed, nor is any that puts an itemset before it.
OPEN, DOMINATED, PRUNED = range(3)


@inline
def first_word_in_play(rows: Rows, space: Workspace, view: Record, frame: Record) -> int:
    word = 0
    while is_zero(load(space.bits, in_play(rows, view, frame.block) + word)):
        word += 1
    return word


@inline
def list_suspects(rows: Rows, space: Workspace, cursor: Record, view: Record, row: int) -> int:
    """What all rows hold, one row holds. Writes its features to `suspects`, and counts them."""
    count, stamp = 0, new_stamp(cursor)
    for token in range(rows.starts[row], rows.starts[row + 1]):
        feature = space.suspects[count] = rows.tokens[token] >> POSITION_BITS
        count += in_view(space, view, feature) & (space.stamps[feature] != stamp)
        space.stamps[feature] = stamp
    cursor.work += 2 * (rows.starts[row + 1] - rows.starts[row])
    return count


@inline
def absorb_or_prune(
    rows: Rows, space: Workspace, cursor: Record, view: Record, frame: Record
) -> int:
    first = first_word_in_play(rows, space, view, frame)
    row = first_row(space, view, first, load(space.bits, in_play(rows, view, frame.block) + first))
    verdict, leftmost = OPEN, frame.itemsets - 1
    for i in range(list_suspects(rows, space, cursor, view, row)):
        feature = space.suspects[i]
        planes = planes_of(space, view, feature)
        is_last = feature < rows.last_features
        for itemset in range(0 if is_last else 1, 1 if is_last else frame.itemsets):
            if itemset and _in_every_gap(rows, space, cursor, view, frame, first, planes, itemset):
                return PRUNED
            if is_held(space, feature, itemset):
                continue
            if not _at_every_nearest_fit(rows, space, cursor, view, frame, first, planes, itemset):
                continue
            if itemset < leftmost:
                return PRUNED
            if itemset and not _at_every_fit(rows, space, view, frame, planes):
                verdict = DOMINATED
            elif feature > frame.core:
                return PRUNED  # the branch of that rarer feature finds these patterns
            else:
                add_to_pattern(space, frame, feature)
    return verdict


@inline
def _in_every_gap(
    rows: Rows,
    space: Workspace,
    cursor: Record,
    view: Record,
    frame: Record,
    first: int,
    planes: int,
    itemset: int,
) -> bool:
    """Whether the feature always lies between the nearest fits of an itemset and the one after."""
    bits, words, live = space.bits, view.words, in_play(rows, view, frame.block)
    passed = beyond(rows, view, space.block_of[view.block_of + itemset - 1])
    reach = reach_of(rows, view, space.block_of[view.block_of + itemset])
    word = first
    while word < words:
        found = zero()
        for position in range(itemset, rows.width - 1):
            i = position * words + word
            found |= load(bits, passed + i) & ~load(bits, reach + i) & load(bits, planes + i)
        if not is_zero(load(bits, live + word) & ~found):
            break
        word += 1
    cursor.work += (word - first + 2) * (rows.width - itemset)
    return word == words


@inline
def _at_every_nearest_fit(
    rows: Rows,
    space: Workspace,
    cursor: Record,
    view: Record,
    frame: Record,
    first: int,
    planes: int,
    itemset: int,
) -> bool:
    bits, words, live = space.bits, view.words, in_play(rows, view, frame.block)
    block, positions = space.block_of[view.block_of + itemset], rows.width if itemset else 1
    word = first
    while word < words:
        unplaced, missing = load(bits, live + word), zero()
        for position in range(itemset, positions):
            fits = load(bits, block + position * words + word)
            missing |= unplaced & fits & ~load(bits, planes + position * words + word)
            unplaced = unplaced & ~fits
        if not is_zero(missing):
            break
        word += 1
    cursor.work += (word - first + 4) * (positions - itemset)
    return word == words


@inline
def _at_every_fit(rows: Rows, space: Workspace, view: Record, frame: Record, planes: int) -> bool:
    """Whether the feature lies wherever the leftmost itemset fits, given that it does at first."""
    for word in range(frame.itemsets * view.words, rows.width * view.words):
        if not is_zero(load(space.bits, frame.block + word) & ~load(space.bits, planes + word)):
            return False
    return True

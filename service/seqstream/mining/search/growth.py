"""Growing patterns from right to left, on an explicit stack that can pause at any pattern."""

from seqstream.jit import inline, kernel, step
from seqstream.mining.arrays import Array
from seqstream.mining.search.closedness import is_closed
from seqstream.mining.search.machine import WORD_BITS, as_pointers
from seqstream.mining.search.placement import (
    beyond,
    count_rows,
    count_windows,
    in_play,
    last_position,
    new_block,
    place,
    place_pattern,
    sum_over_tables,
)
from seqstream.mining.search.projection import forget, list_rows, project
from seqstream.mining.search.pruning import DOMINATED, PRUNED, absorb_or_prune
from seqstream.mining.search.workspace import (
    NO_VIEW,
    POSITION_BITS,
    POSITION_MASK,
    Record,
    Rows,
    Workspace,
    add_to_pattern,
    has_room,
    in_view,
    is_held,
    planes_of,
)

FINISHED, PAUSED, STACK_FULL, OUTPUT_FULL = range(4)
_PATTERN_WORK = 100


@kernel
def grow(rows: Rows, space: Workspace, cursors: Array, frames: Array, views: Array) -> int:
    """Search on from the cursor, until its roots are finished or it has to pause."""
    limits = len(space.found_scores), len(space.found_tokens) - rows.longest
    return _grow(as_pointers(rows), as_pointers(space), cursors[0], frames, views, *limits)


@inline
def _grow(
    rows: Rows,
    space: Workspace,
    cursor: Record,
    frames: Array,
    views: Array,
    most_found: int,
    most_tokens: int,
) -> int:
    if (
        rows.dense
        and frames[0].level == NO_VIEW
        and not _view_all(rows, space, cursor, views, frames[0])
    ):
        return STACK_FULL
    while cursor.work < cursor.pause_at:
        if cursor.found == most_found or space.found_starts[cursor.found] > most_tokens:
            return OUTPUT_FULL
        parent, frame = frames[cursor.depth], frames[cursor.depth + 1]
        if cursor.depth == 0:
            feature = cursor.next_root
            if feature == cursor.last_root or rows.root_scores[feature] <= cursor.need:
                return FINISHED
        elif parent.next_child < parent.child_count:
            feature = space.ints[parent.children + parent.next_child]
        else:
            _leave(space, views, frames[cursor.depth - 1], parent)
            cursor.depth -= 1
            continue
        if not _visit(rows, space, cursor, views, parent, frame, feature):
            _leave(space, views, parent, frame)
            return STACK_FULL
        parent.next_child += 1
        cursor.next_root += cursor.depth == 0
        cursor.depth += 1
    return PAUSED


@inline
def _view_all(rows: Rows, space: Workspace, cursor: Record, views: Array, frame: Record) -> bool:
    if not has_room(cursor, 0, rows.row_count):
        return False
    count = 0
    for row in range(rows.row_count):
        space.ints[count] = row
        count += rows.starts[row + 1] > rows.starts[row]
    return project(rows, space, cursor, views, frame, count)


@inline
def _leave(space: Workspace, views: Array, parent: Record, frame: Record) -> None:
    for i in range(parent.size, frame.size):
        token = space.pattern[i]
        space.held[token >> POSITION_BITS] &= ~(1 << (token & POSITION_MASK))
    for level in range(parent.level + 1, frame.level + 1):
        forget(space, views[level])


@inline
def _visit(
    rows: Rows,
    space: Workspace,
    cursor: Record,
    views: Array,
    parent: Record,
    frame: Record,
    feature: int,
) -> bool:
    """Set up the frame of the parent's next child, and report it if closed. False: no room."""
    starts_itemset = parent.next_child >= parent.joiner_count
    frame.level, frame.size, frame.core = parent.level, parent.size, feature
    frame.itemsets = parent.itemsets + starts_itemset
    frame.bits_end, frame.ints_end = parent.bits_end, parent.ints_end
    frame.joiner_count = frame.child_count = frame.next_child = 0
    add_to_pattern(space, frame, feature)
    if parent.level == NO_VIEW:
        if not _view_root(rows, space, cursor, views, frame):
            return False
    elif not _place_child(rows, space, cursor, views[frame.level], parent, frame):
        return False

    view = views[frame.level]
    _score(rows, space, view, frame)
    if frame.score <= cursor.need:
        return True
    verdict = absorb_or_prune(rows, space, cursor, view, frame)
    if verdict == PRUNED:
        return True

    # A child can only be frequent if the same step from the parent was.
    joiners, joiner_count = parent.children, parent.joiner_count
    frame.starters, frame.starter_count = parent.starters, parent.starter_count
    if parent.itemsets == 0:
        frame.starters, frame.starter_count = view.features, view.feature_count
    if starts_itemset:
        joiners, joiner_count = frame.starters, frame.starter_count
    if _is_thin(rows, view, frame, joiner_count, cursor.need):
        if not _view_rows_in_play(rows, space, cursor, views, frame):
            return False
        view = views[frame.level]
        if view.feature_count < joiner_count:
            joiners, joiner_count = view.features, view.feature_count
        if view.feature_count < frame.starter_count:
            frame.starters, frame.starter_count = view.features, view.feature_count

    may_be_closed = _list_children(rows, space, cursor, view, frame, joiners, joiner_count, verdict)
    # Short patterns of windows alone have no insertion that the steps above did not try.
    settled = not frame.entries and (frame.itemsets == 1 or rows.width == 2)
    if may_be_closed and (settled or is_closed(rows, space, cursor, view, frame)):
        _report(rows, space, cursor, view, frame)
    return True


@inline
def _view_root(rows: Rows, space: Workspace, cursor: Record, views: Array, frame: Record) -> bool:
    first = rows.root_starts[frame.core]
    count = rows.root_starts[frame.core + 1] - first
    if not has_room(cursor, 0, frame.ints_end + count):
        return False
    for i in range(count):
        space.ints[frame.ints_end + i] = rows.root_rows[first + i]
    return _change_view(rows, space, cursor, views, frame, count)


@inline
def _view_rows_in_play(
    rows: Rows, space: Workspace, cursor: Record, views: Array, frame: Record
) -> bool:
    count, view = frame.windows + frame.entries, views[frame.level]
    if not has_room(cursor, 0, frame.ints_end + count):
        return False
    list_rows(space, view, in_play(rows, view, frame.block), frame.ints_end)
    return _change_view(rows, space, cursor, views, frame, count)


@step
def _change_view(
    rows: Rows, space: Workspace, cursor: Record, views: Array, frame: Record, count: int
) -> bool:
    if not project(rows, space, cursor, views, frame, count):
        return False
    place_pattern(rows, space, views[frame.level], frame)
    cursor.work += frame.size * rows.width * views[frame.level].words
    return True


@inline
def _place_child(
    rows: Rows, space: Workspace, cursor: Record, view: Record, parent: Record, frame: Record
) -> bool:
    bits_end = frame.bits_end + 2 * rows.width * (view.words + rows.width)
    if not has_room(cursor, bits_end, frame.ints_end + 2 * rows.features):
        return False
    itemset, allowed = frame.itemsets - 1, parent.block
    if parent.itemsets == 0:
        allowed = planes_of(space, view, frame.core)
    elif itemset == parent.itemsets:
        # The children that joined the parent's itemset have left their own block there.
        space.block_of[view.block_of + itemset - 1] = parent.block
        allowed = beyond(rows, view, parent.block)
    new_block(rows, space, view, frame, itemset)
    place(rows, space, view, frame.block, allowed, frame.core, itemset)
    cursor.work += _PATTERN_WORK + (2 + rows.width // 8) * (rows.width - itemset + 1) * view.words
    return True


@inline
def _score(rows: Rows, space: Workspace, view: Record, frame: Record) -> None:
    live = in_play(rows, view, frame.block)
    frame.windows = count_rows(space.bits, live, live + view.window_words)
    frame.entries = count_rows(space.bits, live + view.window_words, live + view.words)
    frame.score = frame.windows + sum_over_tables(rows, space, view, live, live, 1, rows.gain)


@inline
def _is_thin(rows: Rows, view: Record, frame: Record, joiners: int, need: int) -> bool:
    """Whether so few rows are in play that a new view costs less than scanning this one."""
    live = frame.windows + frame.entries
    if (
        3 * (live + WORD_BITS * min(frame.entries, rows.tables)) > view.words * WORD_BITS
        or view.words < 4
    ):
        return False
    tries = joiners // 2 * (last_position(rows, frame.itemsets - 1) - frame.itemsets + 2)
    tries += frame.starter_count * (rows.width - frame.itemsets)
    # The further the score is above the need, the more patterns will use the view.
    uses = min(frame.score / (need + 1), 8.0)
    return bool(tries * view.words * uses > live * (3 * rows.typical_length + 12))


@inline
def _list_children(
    rows: Rows,
    space: Workspace,
    cursor: Record,
    view: Record,
    frame: Record,
    joiners: int,
    joiner_count: int,
    verdict: int,
) -> bool:
    """List the frequent children. False if the pattern is now known not to be closed."""
    leftmost, best = frame.itemsets - 1, 0
    frame.children, lowest = frame.ints_end, rows.last_features if leftmost else 0
    positions = last_position(rows, leftmost) - leftmost + 1
    for i in range(joiners, joiners + joiner_count):
        feature = space.ints[i]
        if lowest <= feature < frame.core and not is_held(space, feature, leftmost):
            score = _try(
                rows, space, cursor, view, frame, frame.block, feature, leftmost, positions
            )
            best = max(best, score)
    frame.joiner_count = frame.child_count
    if verdict != DOMINATED and frame.itemsets < rows.width:
        allowed, positions = beyond(rows, view, frame.block), rows.width - frame.itemsets
        for i in range(frame.starters, frame.starters + frame.starter_count):
            feature = space.ints[i]
            if feature >= rows.last_features:
                score = _try(
                    rows, space, cursor, view, frame, allowed, feature, leftmost + 1, positions
                )
                best = max(best, score)
        frame.starters = frame.children + frame.joiner_count
        frame.starter_count = frame.child_count - frame.joiner_count
    frame.ints_end += frame.child_count
    cursor.work += 2 * (joiner_count + frame.starter_count)
    return bool(verdict != DOMINATED and best < frame.score)


@inline
def _try(
    rows: Rows,
    space: Workspace,
    cursor: Record,
    view: Record,
    frame: Record,
    allowed: int,
    feature: int,
    position: int,
    positions: int,
) -> int:
    """List the child if it is frequent, and return its score."""
    if not in_view(space, view, feature):
        return 0
    allowed += position * view.words
    planes = planes_of(space, view, feature) + position * view.words
    score = count_windows(space.bits, view, allowed, planes, positions)
    cursor.work += 12 + positions * view.window_words * (1 + rows.width // 24)
    if (rows.needs_window and not score) or score + frame.score - frame.windows <= cursor.need:
        return 0
    if frame.entries:
        score += sum_over_tables(rows, space, view, allowed, planes, positions, rows.gain)
        cursor.work += positions * (view.words - view.window_words) + 4 * rows.tables
    space.ints[frame.children + frame.child_count] = feature
    frame.child_count += score > cursor.need
    return score


@inline
def _report(rows: Rows, space: Workspace, cursor: Record, view: Record, frame: Record) -> None:
    live, start = in_play(rows, view, frame.block), space.found_starts[cursor.found]
    items = 0
    for i in range(frame.size):
        space.found_tokens[start + i] = space.pattern[i]
        items += rows.feature_sizes[space.pattern[i] >> POSITION_BITS]
    space.found_sizes[cursor.found] = items
    cursor.items += items
    lower = frame.windows + sum_over_tables(rows, space, view, live, live, 1, rows.lower)
    space.found_scores[cursor.found], space.found_lowers[cursor.found] = frame.score, lower
    cursor.found += 1
    space.found_starts[cursor.found] = start + frame.size
    cursor.work += _PATTERN_WORK + 8 * items

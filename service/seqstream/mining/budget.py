"""Searching within a capacity and a budget of work, by raising the floor as little as it takes."""

from typing import Literal, NamedTuple

import numpy as np

from seqstream.mining.encoding import Encoding
from seqstream.mining.search.runner import Found, Search
from seqstream.mining.summary import floor_to_fit, item_capacity

Limit = Literal["capacity", "budget"]

# For one block of windows at effort 1. A first try may take this much, and all others together.
_WORK = 350_000_000
_BITMAP_BYTES = 96 * 2**20
_ROWS = 50_000


class Outcome(NamedTuple):
    found: Found
    need: int
    limited_by: Limit | None


def search_within(encoding: Encoding, need: int, capacity: int, effort: float) -> Outcome:
    """The patterns above `need` or, if that is too much, above a higher one."""
    rows = encoding.rows
    scale = effort * max(1, rows.windows / _ROWS + rows.tables / 2)
    work, memory = int(_WORK * scale), int(_BITMAP_BYTES * max(1, scale))
    search = Search(rows, need)
    if _finishes(search, capacity, work, memory):
        return Outcome(search.found(), search.need, "capacity" if search.need > need else None)

    # Work grows steeply as the need falls, so a probe from above wastes little; one from below
    # spends all that it is given.
    top = int(rows.root_scores[0])
    low, best, cost = need, Outcome(search.found().above(top), max(top, need), "budget"), 0
    stride = 1
    while best.need - low > 1 and work > 2 * cost + _WORK * scale / 16:
        search = Search(rows, _next_need(low, best.need, encoding.most_windows, top, stride))
        probed = search.need
        if _finishes(search, capacity, work * 2 // 3, memory):
            if search.need > probed:
                return Outcome(search.found(), search.need, "capacity")
            stride = 2 if search.work < 2 * cost else 1
            best, cost = Outcome(search.found(), probed, "budget"), search.work
        else:
            low = probed
        work -= search.work + len(rows.tokens) // 16
    return best


def _next_need(failed: int, fitted: int, most_windows: int, top: int, stride: int) -> int:
    """Steps that double away from the ceiling, then halve towards zero, then bisect."""
    if failed < most_windows < fitted:
        return most_windows  # above it, the windows add no pattern of their own
    ceiling, need = most_windows if fitted <= most_windows else top, fitted
    for _ in range(stride):
        need -= max(1, min(max(ceiling - need, ceiling // 128), need // 2))
    return max(need, (failed + fitted) // 2)


def _finishes(search: Search, capacity: int, work: int, memory: int) -> bool:
    while True:
        goes_on = search.step(max(1, work - search.work))
        if goes_on and (search.work >= work or search.bytes_wanted > memory):
            return False
        found = search.found()
        slack = 1.5 if goes_on else 1
        many = len(found.scores) > slack * capacity
        if many or search.items > slack * item_capacity(capacity):
            order = np.argsort(-found.scores)
            search.raise_need(floor_to_fit(found.scores[order], found.sizes[order], capacity))
        if not goes_on:
            return True

import pytest

from seqstream.records.clock import EventClock
from seqstream.records.events import LATEST, NO_TIME

DAY = 86_400_000


def read(*times):
    return EventClock().read(times).tolist()


def test_it_follows_an_orderly_stream_and_waits_for_stragglers():
    assert read(10, 20, 15, NO_TIME, 30) == [10, 20, 20, 20, 30]


@pytest.mark.parametrize("stray", [0, 2 * DAY, LATEST])
def test_one_stray_timestamp_does_not_move_it(stray):
    assert read(DAY, DAY + 1, stray, DAY + 2) == [DAY, DAY + 1, DAY + 1, DAY + 2]


def test_a_second_event_confirms_a_leap_but_only_as_far_as_both_go():
    assert read(0, DAY, DAY + 1) == [0, 0, DAY + 1]
    assert read(0, LATEST, DAY) == [0, 0, DAY]
    assert read(0, DAY, LATEST, DAY + 1) == [0, 0, DAY, DAY + 1]


def test_a_sparse_stream_is_followed_one_event_behind():
    assert read(0, DAY, 2 * DAY, 3 * DAY) == [0, 0, DAY, 2 * DAY]


def test_an_absurd_start_and_an_absurd_burst_are_undone():
    assert read(LATEST, 1, 2, 3)[-2:] == [2, 3]
    assert read(1, 2, *[LATEST] * 5, *range(3, 12))[-1] == 11


def test_a_busy_stream_is_moved_neither_by_a_burst_nor_by_a_backfill():
    steady = range(DAY, DAY + 100_000)
    assert max(read(*steady, *[LATEST] * 50, steady[-1])) == steady[-1]
    assert read(*steady, *range(5000))[-1] == steady[-1]

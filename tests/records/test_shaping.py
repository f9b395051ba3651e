import random
from collections import defaultdict
from itertools import groupby

import pytest

from seqstream.errors import StateError
from seqstream.records.event_settings import ShapingSettings
from seqstream.records.events import LATEST, NO_TIME, Events
from seqstream.records.item_lists import ItemLists
from seqstream.records.shaping import Shaper

MINUTE = 60_000


def push(shaper, events):
    """Events and rows are (key, items, time)."""
    keys, items, times = (list(column) for column in zip(*events, strict=True))
    return rows_of(*shaper.push(Events(ItemLists(items), keys, times, list(range(len(keys))))))


def rows_of(coded, times):
    return [
        (
            None if key < 0 else coded.key_names[key].encode(),
            None if end else sorted({coded.names[item] for item in coded.items[start:stop]}),
            int(time),
        )
        for key, end, start, stop, time in zip(
            coded.keys, coded.ends, coded.starts, coded.starts[1:], times, strict=False
        )
    ]


def shaper_of(max_keys=1000, by_key=True, **settings):
    return Shaper(ShapingSettings(**settings), max_keys, by_key)


def streams_of(rows):
    """For each key, its streams of transactions."""
    by_key = defaultdict(list)
    for key, items, _ in rows:
        by_key[key].append(items)
    return {
        key: [list(run) for ends, run in groupby(each, lambda items: items is None) if not ends]
        for key, each in by_key.items()
    }


def brute_force(events, shaping):
    """Key by key, with the whole input in hand and no clock."""
    width, gap = shaping.group_by_time, shaping.idle_gap
    result = {}
    for key in {key for key, _, _ in events}:
        own = [
            (time - time % (width or 1), set(items) - {shaping.ignore})
            for other, items, time in events
            if other == key and (not items or set(items) != {shaping.ignore})
        ]
        if width:
            times = sorted({time for time, _ in own})
            own = [(at, set().union(*(items for time, items in own if time == at))) for at in times]
        streams = []
        for at, (time, items) in enumerate(own):
            if not at or (gap is not None and time - own[at - 1][0] > gap):
                streams.append([])
            if not (shaping.collapse_repeats and streams[-1][-1:] == [sorted(items)]):
                streams[-1].append(sorted(items))
        start, end = ([[item]] if item else [] for item in (shaping.start_item, shaping.end_item))
        if streams:
            result[key] = [start + stream + end for stream in streams]
    return result


def random_shaping(rng):
    return ShapingSettings(
        idle_gap=rng.choice([None, 0, 5000, 3 * MINUTE]),
        group_by_time=rng.choice([None, 1, 4000, 2 * MINUTE]),
        allowed_lateness=rng.choice([0, 3000]),
        ignore=rng.choice([None, "a"]),
        collapse_repeats=rng.random() < 0.5,
        start_item=rng.choice([None, "^"]),
        end_item=rng.choice([None, "$"]),
    )


def random_events(rng, count):
    time, events = rng.choice([-MINUTE, 10**12]), []
    for _ in range(count):
        time += rng.choice([0, 0, 0, 1000, 1000, 2500, 50_000, 4 * MINUTE])
        items = rng.sample("abc", rng.choice([0, 1, 1, 1, 2]))
        events.append((rng.choice([b"p", b"q", b"r", None]), items, time))
    return events


@pytest.mark.parametrize("seed", range(200))
def test_an_orderly_stream_is_shaped_as_by_brute_force(seed):
    rng = random.Random(seed)
    shaping, events = random_shaping(rng), random_events(rng, 80)
    shaper = Shaper(shaping, 1000)
    rows = push(shaper, events) + rows_of(*shaper.finish())
    assert streams_of(rows) == brute_force(events, shaping)
    assert [time for *_, time in rows] == sorted(time for *_, time in rows)
    assert (shaper.late, shaper.pending) == (0, 0)


@pytest.mark.parametrize("seed", range(150))
def test_batch_cuts_and_restarts_change_nothing_however_wild_the_stream(seed):
    rng = random.Random(seed)
    arguments = (random_shaping(rng), rng.choice([2, 1000]), rng.random() < 0.7)
    events = [
        (
            key,
            None if rng.random() < 0.05 else items,
            rng.choice([time] * 12 + [time - 2000, time - 9 * MINUTE, 0, LATEST, NO_TIME]),
        )
        for key, items, time in random_events(rng, 100)
    ]
    whole, cut, rows, done = Shaper(*arguments), Shaper(*arguments), [], 0
    while done < len(events):
        size = rng.choice([1, 2, 9])
        rows += push(cut, events[done : done + size])
        assert cut.pending <= arguments[1]
        done += size
        if rng.random() < 0.5:
            state, cut = cut.state(), Shaper(*arguments)
            cut.restore(state)
    assert rows == push(whole, events)
    assert cut.state() == whole.state()


def test_a_group_is_pending_until_the_clock_has_passed_it():
    shaper = shaper_of(group_by_time="same")
    assert push(shaper, [(b"p", ["a"], 5), (b"q", [39], 5), (b"p", ["b"], 5)]) == []
    assert shaper.pending == 2
    assert push(shaper, [(b"r", ["c"], 6)]) == [(b"p", ["a", "b"], 5), (b"q", ["39"], 5)]
    assert shaper.pending == 1


@pytest.mark.parametrize(
    ("lateness", "late", "stream"), [(0, 1, [["a"], ["c"], ["b"]]), (5, 0, [["a", "c"], ["b"]])]
)
def test_a_late_event_is_counted_on_its_own_unless_it_is_waited_for(lateness, late, stream):
    shaper = shaper_of(group_by_time="same", allowed_lateness=lateness)
    rows = push(shaper, [(b"p", ["a"], 1), (b"p", ["b"], 2), (b"p", ["c"], 1), (b"q", [], 99)])
    assert (streams_of(rows)[b"p"], shaper.late) == ([stream], late)


@pytest.mark.parametrize("absurd", [0, LATEST])
@pytest.mark.parametrize("place", [0, 1, 21])
def test_an_absurd_timestamp_leaves_other_keys_alone(absurd, place):
    events = [(b"p", [f"{at}{half}"], 10**12 + at) for at in range(40) for half in "xy"]
    shaper = shaper_of(group_by_time="same", idle_gap="10s", end_item="$")
    rows = push(shaper, [*events[:place], (b"q", ["z"], absurd), *events[place:]])
    assert shaper.pending == 1
    assert streams_of(rows)[b"q"][0][0] == ["z"]
    assert streams_of(rows)[b"p"] == [[[f"{at}x", f"{at}y"] for at in range(39)]]
    assert rows[-1][2] == 10**12 + 38


def test_a_key_that_never_returns_is_ended_by_the_others():
    shaper = shaper_of(idle_gap="10s", end_item="$")
    rows = push(shaper, [(b"p", ["a"], 0), (b"q", ["b"], 10_000), (b"q", ["b"], 10_001)])
    assert streams_of(rows) == {b"p": [[["a"], ["$"]]], b"q": [[["b"], ["b"]]]}


def test_a_tombstone_ends_its_key_after_its_open_group_and_what_follows_starts_afresh():
    shaper = shaper_of(group_by_time="1s", end_item="$")
    events = [(b"p", ["a"], 0), (b"p", None, NO_TIME), (b"p", ["b"], 1), (b"q", [], 1000)]
    assert streams_of(push(shaper, events))[b"p"] == [[["a"], ["$"]], [["b"]]]


def test_windows_by_partition_keep_baskets_apart_and_pass_over_keyed_tombstones():
    shaper = shaper_of(by_key=False, group_by_time="same")
    events = [(b"p", ["a"], 0), (b"q", ["b"], 0), (b"p", None, 0), (b"q", [], 1)]
    assert push(shaper, events) == [(None, ["a"], 0), (None, ["b"], 0)]


def test_ignored_patterns_and_emptied_transactions():
    shaper = shaper_of(ignore='ping*,"a,b",39,[x]')
    items = [["ping 1", "keep"], [39, "a,b", "[x]"], [], ["x"]]
    assert streams_of(push(shaper, [(None, each, 0) for each in items])) == {
        None: [[["keep"], [], ["x"]]]
    }


def test_open_keys_are_bounded():
    shaper = shaper_of(max_keys=3, collapse_repeats=True)
    push(shaper, [(b"%d" % key, ["a"], 0) for key in range(10)])
    assert shaper.evicted == 7
    assert len(rows_of(*shaper.finish())) == 3


@pytest.mark.parametrize(("part", "name"), [("groups", "buckets"), ("streams", "open")])
def test_damaged_state_is_refused(part, name):
    state = shaper_of().state()
    state[part][name] = b"\x91\x01"
    with pytest.raises(StateError):
        shaper_of().restore(state)

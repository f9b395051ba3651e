"""The paper's experiments on our table: deletion by buckets, and candidates by IDList.

Run as a module, it also redraws docs/indexes.png.
"""

import heapq
import time
from pathlib import Path

import numba
import numpy as np

from benchmarks.datasets import load
from benchmarks.measure import markdown, seconds
from seqstream.mining.merge import merge
from seqstream.mining.summary import Summary
from seqstream.mining.transactions import Transactions
from seqstream.mining.windows import windows_of

TABLES = {"retail": (3, [640, 320, 160, 80]), "mushroom": (2, [3600, 2400, 1600, 1000])}
ARRIVALS = 200


@numba.njit
def new_heap(upper):
    heap = [(upper[entry], entry) for entry in range(len(upper))]
    heapq.heapify(heap)
    return heap


@numba.njit
def pop_up_to(upper, floor, rounds):
    """Build a heap, then pop what is at or below the floor `rounds` times (0 or 1)."""
    heap = new_heap(upper)
    while rounds and heap and heap[0][0] <= floor:
        heapq.heappop(heap)
    return len(heap)


@numba.njit
def scan(starts, items, lasts, arrived):
    found = np.zeros(len(lasts), np.bool_)
    for entry in range(len(lasts)):
        for i in range(starts[lasts[entry]], starts[lasts[entry] + 1]):
            if arrived[items[i]]:
                found[entry] = True
                break
    return np.flatnonzero(found)


def deletion(table):
    """Find and drop the lowest tenth. Neither side is charged for building its index."""
    floor = int(table.upper[len(table) * 9 // 10])
    assert table.buckets.entries_above(floor) == pop_up_to(table.upper, floor, 1)
    heap = [seconds(lambda r=r: pop_up_to(table.upper, floor, r), repeats=41) for r in (0, 1)]
    return {
        "buckets, µs": 1e6 * seconds(lambda: table.buckets.entries_above(floor), repeats=41),
        "heap, µs": 1e6 * (heap[1] - heap[0]),
        "compacting, µs": 1e6 * seconds(lambda: table.cut(floor)),
    }


def candidates(table: Summary, transactions):
    """The entries that one arriving window has to meet."""
    own, share, by_list, by_scan = table.patterns, [], 0, 0
    for items in transactions[:: len(transactions) // ARRIVALS]:
        known = table.vocabulary.find(Transactions.of([items]).names)
        known = known[known >= 0]
        arrived = np.isin(np.arange(len(own.names)), known)
        assert np.array_equal(
            table.ending_in(known), scan(own.starts, own.items, own.lasts, arrived)
        )
        start = time.perf_counter()
        share.append(len(table.ending_in(known)) / len(table))
        middle = time.perf_counter()
        scan(own.starts, own.items, own.lasts, arrived)
        by_list, by_scan = by_list + middle - start, by_scan + time.perf_counter() - middle
    return {
        "IDList keeps, %": 100 * float(np.mean(share)),
        "IDList, µs": 1e6 * by_list / len(share),
        "scan, µs": 1e6 * by_scan / len(share),
    }


def run():
    rows = []
    for name, (window, floors) in TABLES.items():
        transactions, _ = load(name)
        windows = windows_of(Transactions.of(transactions), window)
        for floor in floors:
            table, _ = merge([], windows, floor, capacity=10**6, effort=100)
            sizes = {"data": name, "entries": len(table), "buckets": table.bucket_count}
            rows.append(sizes | deletion(table) | candidates(table, transactions))
    return rows


def plot(rows, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6), layout="constrained")
    jobs = {"deleting a tenth": ("buckets", "heap"), "finding candidates": ("IDList", "scan")}
    for row_of_axes, (job, methods) in zip(figure.subplots(2, 2), jobs.items(), strict=True):
        for axes, name in zip(row_of_axes, TABLES, strict=True):
            own = [row for row in rows if row["data"] == name]
            for method in methods:
                times = [row[f"{method}, µs"] for row in own]
                axes.loglog([row["entries"] for row in own], times, "o-", label=method)
            axes.set(title=f"{name}: {job}", xlabel="entries in the table", ylabel="µs")
            axes.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    print(markdown(results := run()))
    plot(results, Path(__file__).parents[1] / "docs" / "indexes.png")

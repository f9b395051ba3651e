"""`Miner` against two C++ programs: the paper's algorithm, and block merging on bitmaps.

Their sources are `reference/per_window.cpp` and `reference/per_block.cpp` in SHARED_DIR.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.datasets import load
from benchmarks.measure import SHARED, in_turns, markdown, timed
from seqstream import Miner
from seqstream.mining.transactions import Transactions

CASES = [
    ("retail", 3, 0.005),
    ("retail", 3, 0.001),
    ("hdfs_train", 8, 0.005),
    ("KOSARAK", 5, 0.0005),
]


def call(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)


def write_for_references(path, transactions, keys):
    lines = [" ".join(map(str, items)) for items in transactions]
    if keys:
        lines = [("\n" if i and keys[i] != keys[i - 1] else "") + s for i, s in enumerate(lines)]
    path.write_text("\n".join(lines) + "\n")


def compare(folder, name, window, error):
    transactions, keys = load(name)
    write_for_references(file := folder / "stream.dat", transactions, keys)
    arrays = Transactions.of(transactions, keys)

    def ours(*data):
        # A threshold just over the error makes the report do all that the C++ program's last
        # merge does.
        miner = Miner(window, min_support=error * 1.000001, error=error)
        miner.extend(*data)
        return miner.report()

    per_block = [folder / "per_block", file, window, error, 32_768, 200_000]
    count = int(2 * error * len(transactions))
    theirs = {
        (tuple(frozenset(s.split()) for s in text.split("-1")), int(upper))
        for text, upper in (s.split("#SUP:") for s in call(*per_block, count).stdout.splitlines())
    }
    found = [p for p in ours(arrays).patterns if p.upper >= count]
    assert theirs == {(tuple(map(frozenset, p.sequence)), p.upper) for p in found}, name

    block_rate, from_arrays, from_lists = in_turns(
        lambda: json.loads(call(*per_block).stderr)["per_second"],
        lambda: len(transactions) / timed(lambda: ours(arrays)),
        lambda: len(transactions) / timed(lambda: ours(transactions, keys)),
        at_most=15,
    )
    paper_rate = None
    if (name, window, error) != CASES[1]:  # it would spend a second minute as on the first case
        paper_rate = json.loads(call(folder / "per_window", file, window, error).stdout)[
            "per_second"
        ]
    return {
        "data": name,
        "window": window,
        "error": error,
        "from lists, windows/s": from_lists,
        "paper's algorithm": paper_rate,
        "times that": paper_rate and from_lists / paper_rate,
        "from arrays, windows/s": from_arrays,
        "C++ blocks": block_rate,
        "times those": from_arrays / block_rate,
    }


def run():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for program in ("per_window", "per_block"):
            source = SHARED / "reference" / f"{program}.cpp"
            call("g++", "-O3", "-march=native", "-std=c++17", "-o", folder / program, source)
        return [compare(folder, *case) for case in CASES]


if __name__ == "__main__":
    print(markdown(run()))

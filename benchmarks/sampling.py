"""`seqstream sample` against DuckDB and shuf on a 2 GB CSV; the reservoir against DataSketches."""

import csv
import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
from datasketches import var_opt_sketch

from benchmarks.measure import markdown, seconds
from seqstream import Reservoir

HEADER = ["id", "customer", "time", "amount", "channel", "note"]
# Bytes of the file, and the sample sizes drawn from it.
FILES = {2 * 10**9: (1_000, 100_000), 20 * 10**6: (1_000,)}
DUCKDB = """import duckdb, sys
duckdb.execute(f"copy (from read_csv(?) using sample reservoir({sys.argv[2]} rows) repeatable (0)) "
               f"to '{sys.argv[3]}'", [sys.argv[1]])"""
# A child's peak memory starts at its parent's, so a small process has to be the one to measure it.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def write_orders(path, size):
    """Rows of about 70 bytes. A third have a quoted comma, and one in 50 a quoted line break."""
    random, text = np.random.default_rng(0), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row, (customer, cents) in enumerate(random.integers(10**6, size=(100_000, 2)).tolist()):
        note = f"item {cents % 9973}, blue" if row % 3 == 0 else "note " + "x" * (cents % 40)
        note = f'said "ok", then\nleft {row}' if row % 50 == 0 else note
        time = f"2024-03-{row % 28 + 1:02} 12:{row % 60:02}:07"
        writer.writerow([row, customer, time, cents / 100, ("web", "shop")[cents % 2], note])
    block = text.getvalue().encode()
    with path.open("wb") as file:
        file.write(",".join(HEADER).encode() + b"\n")
        file.writelines([block] * -(-size // len(block)))
        os.fsync(file.fileno())


def check_sample(path, size):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == HEADER
    assert [len(row) for row in rows] == [len(HEADER)] * size


def file_row(source, size, output):
    ours = [sys.executable, "-m", "seqstream", "sample", source, "-n", str(size), "-o", output]
    duckdb = [sys.executable, "-c", DUCKDB, source, str(size), output]
    shuf = ["shuf", "-n", str(size), source, "-o", output]  # splits quoted rows, so is not checked
    # With their byte code on disk, as after `pip install`, whatever this shell says.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    execute = partial(subprocess.run, check=True, stdout=subprocess.PIPE, env=environment)
    for command in (ours, duckdb):
        execute(command)
        check_sample(output, size)
    peak = int(execute([sys.executable, "-c", PEAK, *ours]).stdout)
    our_time, duckdb_time = (seconds(partial(execute, each), 3, 8) for each in (ours, duckdb))
    shuf_time = seconds(partial(execute, shuf), 3, 8) if shutil.which("shuf") else None
    return {
        "CSV, MB": round(source.stat().st_size / 1e6),
        "n": size,
        "seqstream, s": our_time,
        "DuckDB, s": duckdb_time,
        "shuf, s": shuf_time,
        "times DuckDB": duckdb_time / our_time,
        "times shuf": shuf_time and shuf_time / our_time,
        "peak MB": round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }


def library_row(count, size, batch, weighted):
    records = list(range(count))
    weights = np.random.default_rng(0).lognormal(size=count).tolist() if weighted else None
    batches = [
        (records[start : start + batch], weights and weights[start : start + batch])
        for start in range(0, count, batch)
    ]

    def ours():
        reservoir = Reservoir(size)
        for some, their_weights in batches:
            reservoir.extend(some, their_weights)
        return reservoir.records()

    def peer():
        sketch = var_opt_sketch(size)  # it has no batch call; map is the quickest way to feed it
        deque(map(sketch.update, records, *([weights] if weighted else [])), maxlen=0)
        return [record for record, _ in sketch]

    assert len(set(ours())) == len(set(peer())) == size
    our_time, peer_time = seconds(ours), seconds(peer)
    return {
        "records": count,
        "n": size,
        "batch": batch,
        "weighted": weighted,
        "Reservoir, million/s": count / our_time / 1e6,
        "var_opt_sketch, million/s": count / peer_time / 1e6,
        "times var_opt_sketch": peer_time / our_time,
    }


def run():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "orders.csv")
        for file_size, sizes in FILES.items():
            write_orders(source, file_size)
            rows += [file_row(source, size, Path(folder, "sample.csv")) for size in sizes]
    for count, size, batch in [
        (5_000_000, 1000, 1000),
        (5_000_000, 100_000, 10_000),
        (100_000, 1000, 1000),
    ]:
        rows += [library_row(count, size, batch, weighted) for weighted in (False, True)]
    return rows


if __name__ == "__main__":
    print(markdown(run()))

"""How long commands take before they do any work: with no kernels cached, and with them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import markdown, seconds


def run():
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "NUMBA_CACHE_DIR": folder}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        (file := Path(folder, "tiny.dat")).write_text("1 2\n2 3\n" * 20)

        def python(*arguments):
            command = [sys.executable, *map(str, arguments)]
            return lambda: subprocess.run(command, env=environment, check=True, capture_output=True)

        mine = python("-m", "seqstream", "mine", file)
        times = {"the first `mine`, which compiles": seconds(mine, repeats=1)}
        times["`mine` on 40 transactions"] = seconds(mine, at_most=10)
        times["`--help`"] = seconds(python("-m", "seqstream", "--help"))
    return [{"start-up": name, "seconds": value} for name, value in times.items()]


if __name__ == "__main__":
    print(markdown(run()))

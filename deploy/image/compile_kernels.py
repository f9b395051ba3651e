"""Compiles the service's kernels for each class of processor: `compile_kernels.py FOLDER`."""

import gc
import os
import pkgutil
import sys
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from processors import LEVELS

Signatures = dict[str, list[Any]]  # by "module:function"


def run_kernels(environment: dict[str, str]) -> Signatures:
    """Compile by starting up as the service does, and tell what that took."""
    os.environ.update(environment)  # Numba reads these as it is imported
    from numba.core.caching import FunctionCache
    from numba.core.dispatcher import Dispatcher

    from seqstream.runtime.process import prepare

    prepare(lambda: None)
    gc.unfreeze()
    return {
        f"{each.__module__}:{each.__name__}": each.signatures
        for each in gc.get_objects()
        if issubclass(type(each), Dispatcher) and isinstance(each._cache, FunctionCache)
    }


def compile_kernels(environment: dict[str, str], signatures: Signatures) -> None:
    """Compile without running, since this processor may lack the instructions."""
    os.environ.update(environment)
    for name, wanted in signatures.items():
        for signature in wanted:
            pkgutil.resolve_name(name).compile(signature)


def main(folder: Path) -> None:
    oldest, *newer = (level.environment(folder) for level in LEVELS)
    # A process can compile for one processor only.
    with get_context("spawn").Pool(len(LEVELS), maxtasksperchild=1) as pool:
        signatures = pool.apply(run_kernels, [oldest])
        pool.starmap(compile_kernels, [(each, signatures) for each in newer], chunksize=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

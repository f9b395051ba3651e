"""Loading or compiling every kernel ahead of its first use."""

from collections.abc import Callable

from seqstream.jit import announcing_compilation
from seqstream.mining.miner import Miner


def warm_up(on_compile: Callable[[], None] | None = None) -> None:
    """Calls `on_compile` once if the kernels are not in the cache yet."""
    with announcing_compilation(on_compile):
        miner = Miner(window=2, block=700)
        miner.extend(([["a", "b"], [str(n)]][n % 2] for n in range(2200)), [None] * 2200)
        miner.report(max_patterns=1)
        miner.support([["a"]])

"""Finds out what tends to follow what in a stream of transactions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqstream.errors import InputError as InputError
    from seqstream.mining.exact import common_sequences as common_sequences
    from seqstream.mining.exact import mine as mine
    from seqstream.mining.miner import Miner as Miner
    from seqstream.mining.patterns import Bounds as Bounds
    from seqstream.mining.patterns import Pattern as Pattern
    from seqstream.mining.patterns import Patterns as Patterns
    from seqstream.mining.report import Report as Report

# Loaded on first use, so that importing the package does not import Numba.
_HOMES = {
    "InputError": "errors",
    "mine": "mining.exact",
    "common_sequences": "mining.exact",
    "Miner": "mining.miner",
    "Bounds": "mining.patterns",
    "Pattern": "mining.patterns",
    "Patterns": "mining.patterns",
    "Report": "mining.report",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

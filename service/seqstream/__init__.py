"""Finds out what tends to follow what in a stream of transactions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqstream.errors import InputError as InputError
    from seqstream.insight.analysis import Analysis as Analysis
    from seqstream.insight.explanation import Explanation as Explanation
    from seqstream.insight.library import analyze as analyze
    from seqstream.insight.library import explain as explain
    from seqstream.insight.questions import ScoredPattern as ScoredPattern
    from seqstream.mining.exact import common_sequences as common_sequences
    from seqstream.mining.miner import Miner as Miner
    from seqstream.mining.patterns import Bounds as Bounds
    from seqstream.mining.patterns import Pattern as Pattern
    from seqstream.mining.patterns import Patterns as Patterns
    from seqstream.mining.report import Report as Report
    from seqstream.records.files.frames import to_frame as to_frame
    from seqstream.records.library import mine as mine
    from seqstream.records.reports import PatternReport as PatternReport
    from seqstream.records.reports import SampleReport as SampleReport
    from seqstream.records.rows.formats import RowFormat as RowFormat
    from seqstream.records.rows.sampler import sample_file as sample_file
    from seqstream.records.rows.splitter import split_file as split_file
    from seqstream.records.scores import Growth as Growth
    from seqstream.records.scores import Score as Score
    from seqstream.runtime.reader import read_reports as read_reports
    from seqstream.runtime.reader import read_samples as read_samples
    from seqstream.sampling.learning import sample_size as sample_size
    from seqstream.sampling.reservoir import Reservoir as Reservoir

# Loaded on first use, so that importing the package does not import Numba.
_HOMES = {
    "RowFormat": "records.rows.formats",
    "sample_file": "records.rows.sampler",
    "split_file": "records.rows.splitter",
    "sample_size": "sampling.learning",
    "Reservoir": "sampling.reservoir",
    "InputError": "errors",
    "mine": "records.library",
    "to_frame": "records.files.frames",
    "common_sequences": "mining.exact",
    "Miner": "mining.miner",
    "Bounds": "mining.patterns",
    "Pattern": "mining.patterns",
    "Patterns": "mining.patterns",
    "Report": "mining.report",
    "analyze": "insight.library",
    "explain": "insight.library",
    "Analysis": "insight.analysis",
    "Explanation": "insight.explanation",
    "ScoredPattern": "insight.questions",
    "Score": "records.scores",
    "Growth": "records.scores",
    "read_reports": "runtime.reader",
    "read_samples": "runtime.reader",
    "PatternReport": "records.reports",
    "SampleReport": "records.reports",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

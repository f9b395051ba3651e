"""`seqstream.mine`, which takes lists, DataFrames and files."""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from seqstream.errors import InputError
from seqstream.mining import exact
from seqstream.mining.parameters import Parameters
from seqstream.mining.patterns import Patterns
from seqstream.mining.sequences import Sequences
from seqstream.mining.transactions import Key
from seqstream.mining.windows import OpenKeys

if TYPE_CHECKING:
    from seqstream.records.files.batches import Batch
    from seqstream.records.files.source import Source


def mine(
    transactions: Any,
    keys: Iterable[Key] | None = None,
    *,
    window: int = Parameters.window,
    min_support: float | None = None,
    min_count: int | None = None,
    threads: int | None = None,
    progress: Callable[[float, float | None], None] | None = None,
    **reading: Any,
) -> Patterns:
    """Exactly the frequent closed patterns, with their supports.

    `transactions` is an iterable of item lists, with a key for each in `keys` or none at all. Or
    it is a DataFrame or the path of a file, and `reading` takes the file and shaping flags of
    `seqstream mine` by name: `mine(frame, key="user", item="page", time="at", idle_gap="30m")`.

    The threshold is the larger of `min_count` (default 2) and `min_support` (default 0.01) times
    the number of windows. `min_count` given alone is the threshold.
    """
    is_file = isinstance(transactions, str | os.PathLike)
    is_frame = hasattr(transactions, "columns") and hasattr(transactions, "__arrow_c_stream__")
    if not is_file and not is_frame:
        if reading:
            raise InputError(f"with lists of items, mine takes no {', '.join(reading)}")
        return exact.mine(
            transactions,
            keys,
            window=window,
            min_support=min_support,
            min_count=min_count,
            threads=threads,
            progress=progress,
        )
    if keys is not None:
        raise InputError("with a DataFrame or a file, name the column of keys: key=...")
    if min_support is None:
        min_support = Parameters.min_support if min_count is None else 0
    least_count = Parameters.min_count if min_count is None else min_count
    parameters = Parameters(window, min_support, least_count)
    with source_of(transactions, is_file, reading) as source:
        windows, _ = all_windows(source.batches(), window)
    threshold = parameters.threshold(len(windows))
    return exact.exact_report(windows, threshold, threads=threads, progress=progress).patterns


def all_windows(batches: Iterable["Batch"], window: int) -> tuple[Sequences, int]:
    """Every window, with no key forgotten, and the number of streams that they came from."""
    keys = OpenKeys(window, max_keys=2**61)
    parts = [keys.push(batch.transactions).take() for batch in batches]
    return Sequences.concat(parts), keys.started


def source_of(data: Any, is_file: bool, reading: dict[str, Any]) -> "Source":
    # Imported here, so that mining lists needs neither Arrow nor pydantic.
    from pydantic import ValidationError

    from seqstream.records.event_settings import ShapingSettings
    from seqstream.records.files.frames import FrameSource
    from seqstream.records.files.settings import FileSettings
    from seqstream.records.files.source import FileSource

    known = [*FileSettings.model_fields, *ShapingSettings.model_fields]
    if unknown := sorted(reading.keys() - known):
        raise InputError(f"mine takes no {unknown[0]}. It reads by: {', '.join(known)}")
    for name in reading.keys() & {"item", "ignore"}:
        if isinstance(reading[name], Sequence | set) and not isinstance(reading[name], str):
            reading[name] = ",".join('"' + str(x).replace('"', '""') + '"' for x in reading[name])
    for name in reading.keys() & {"idle_gap", "group_by_time"}:
        if isinstance(reading[name], timedelta):
            reading[name] //= timedelta(milliseconds=1)
        elif not isinstance(reading[name], str | None):
            raise InputError(f"{name}: give a unit, as in '30s' or '30m'")
    try:
        settings, shaping = FileSettings(**reading), ShapingSettings(**reading)
    except ValidationError as error:
        problem = error.errors()[0]
        text = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{problem['loc'][0]}: {text}") from None
    return FileSource(data, settings, shaping) if is_file else FrameSource(data, settings, shaping)

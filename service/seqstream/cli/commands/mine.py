"""`seqstream mine`: the patterns of a file."""

import io
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from seqstream.cli.inputs import file_flags, open_input, read_with_progress
from seqstream.cli.options import flags, settings_from
from seqstream.cli.outputs import WRITERS
from seqstream.cli.terminal import messages, progress_bar
from seqstream.errors import InputError
from seqstream.mining.parameters import Parameters
from seqstream.records.event_settings import ShapingSettings
from seqstream.runtime.mining_settings import MiningSettings

if TYPE_CHECKING:
    from seqstream.mining.report import Report
    from seqstream.records.files.batches import Batch


@click.command()
@click.argument("file")
@click.option(
    "--output", type=click.Choice(list(WRITERS)), default="table", help="[default: table]"
)
@click.option(
    "--error",
    metavar="VALUE",
    help="Mine in one pass and bounded memory, with counts within this fraction of the windows.",
)
@click.option("--threads", type=click.IntRange(1, 1024), help="For exact mining. Default: all.")
@flags(MiningSettings, [name for name in MiningSettings.model_fields if name != "error"])
@file_flags
@flags(ShapingSettings, [n for n in ShapingSettings.model_fields if n != "allowed_lateness"])
def command(file: str, output: str, threads: int | None, **given: Any) -> None:
    """Find the frequent closed patterns of FILE (`-` is standard input).

    The result is exact, unless --error is given. --min-count given alone is the threshold.
    """
    if given["min_count"] is not None and given["min_support"] is None:
        given["min_support"] = 0
    mining, shaping = settings_from(MiningSettings, given), settings_from(ShapingSettings, given)
    parameters = mining.parameters()
    with open_input(file, given, shaping, by_key=mining.window_by == "key") as source:
        from seqstream.jit import announcing_compilation

        with announcing_compilation(_say_compiling):
            if parameters.error is None:
                batches = read_with_progress(source, "Reading")
                report, streams = _exactly(batches, parameters, threads)
            else:
                report, streams = _in_one_pass(read_with_progress(source, "Mining"), parameters)
            if not report.windows:
                raise InputError("the input holds no transactions")
            if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale
                sys.stdout.reconfigure(encoding="utf-8")
            WRITERS[output](report, file, sys.stdout)
    _remark_on(report, streams)


def _say_compiling() -> None:
    messages.print("Compiling the mining kernels. This happens once, and takes half a minute.")


def _exactly(
    batches: Iterable["Batch"], parameters: Parameters, threads: int | None
) -> tuple["Report", int]:
    from seqstream.mining.exact import exact_report
    from seqstream.records.library import all_windows

    windows, streams = all_windows(batches, parameters.window)
    threshold = parameters.threshold(len(windows))
    with progress_bar("Mining") as update:
        report = exact_report(windows, threshold, threads=threads, progress=update)
    return replace(report, window=parameters.window), streams


def _in_one_pass(batches: Iterable["Batch"], parameters: Parameters) -> tuple["Report", int]:
    from seqstream.mining.report import report_of
    from seqstream.mining.tally import Tally
    from seqstream.mining.windows import OpenKeys

    keys, tally = OpenKeys(parameters.window, parameters.max_keys), Tally(parameters)
    for batch in batches:
        tally.add(keys.push(batch.transactions))
    return replace(report_of([tally.counts()], parameters), evicted_keys=keys.evicted), keys.started


def _remark_on(report: "Report", streams: int) -> None:
    from seqstream.records.advice import lonely_keys

    if report.reason:
        messages.print(f"The result is not complete: {report.reason}")
    if report.evicted_keys:
        messages.print(
            f"Keys were forgotten and started afresh {report.evicted_keys:,} times;"
            " raise --max-keys."
        )
    if lonely_keys(streams, report.windows, report.window, least=20):
        messages.print(
            "Nearly every key occurs only once, so no sequence can form. Give --key the column"
            " that related rows share, or --window-by partition to form windows across keys."
        )

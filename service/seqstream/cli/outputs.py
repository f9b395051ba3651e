"""The forms in which `seqstream mine` writes a report."""

import csv
import json
import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, TextIO

from seqstream.cli.terminal import printable

if TYPE_CHECKING:
    from seqstream.mining.report import Report

TABLE_ROWS = 30


def write_table(report: "Report", name: str, out: TextIO) -> None:
    bounded = f", each count within {report.max_error:,}" if report.max_error else ""
    out.write(
        f"{len(report.patterns):,} closed patterns in at least {report.threshold:,} of"
        f" {report.windows:,} windows of {report.window}{bounded}\n"
    )
    shown = list(report.patterns[:TABLE_ROWS])
    if not shown:
        return
    counts = [f"{p.upper:,}" if p.lower == p.upper else f"{p.lower:,}..{p.upper:,}" for p in shown]
    width = max(map(len, ["windows", *counts]))
    out.write(f"\n{'windows':>{width}}   share  pattern\n")
    for pattern, count in zip(shown, counts, strict=True):
        share = pattern.upper / report.windows
        out.write(f"{count:>{width}}  {share:6.1%}  {printable(str(pattern))}\n")
    if rest := len(report.patterns) - len(shown):
        out.write(f"\nand {rest:,} more; --output csv, json or spmf lists them all\n")


def write_json(report: "Report", name: str, out: TextIO) -> None:
    """One report as the service publishes them: the file is a topic, read to its end."""
    names = ("windows", "window", "threshold", "max_error", "complete", "reason", "evicted_keys")
    whole = {
        **{"schema_version": 1, "topic": name, "scope": "topic", "partition": None, "offsets": {}},
        **{name: getattr(report, name) for name in names},
        **{"epoch": 0, "report_id": "file", "part": 0, "parts": 1},
        "patterns": [pattern._asdict() for pattern in report.patterns],
    }
    out.write(json.dumps(whole, separators=(",", ":")) + "\n")


def write_csv(report: "Report", name: str, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["pattern", "length", "lower", "upper", "sequence"])
    quoted = cache(_json_of)
    for pattern in report.patterns:
        text = printable(str(pattern))
        # A spreadsheet would run such a cell as a formula. `sequence` holds the items unchanged.
        text = "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
        sequence = f"[{', '.join(map(quoted, pattern.sequence))}]"
        writer.writerow([text, len(pattern.sequence), pattern.lower, pattern.upper, sequence])


def write_spmf(report: "Report", name: str, out: TextIO) -> None:
    """Sorted as text, so that two results can be compared with diff."""
    spelled = cache(lambda itemset: " ".join(map(_spmf_item, itemset)))
    lines = [
        f"{' -1 '.join(map(spelled, sequence))} #SUP: {upper}"
        + (f" #LOWER: {lower}\n" if report.max_error else "\n")
        for sequence, lower, upper in report.patterns
    ]
    out.writelines(sorted(lines))


@cache
def _spmf_item(item: str) -> str:
    plain = item.isprintable() and not re.search(r'^$|^-[12]$|^["#]|\s', item)
    return item if plain else _json_of(item)


def _json_of(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


WRITERS: dict[str, Callable[["Report", str, TextIO], None]] = {
    "table": write_table,
    "json": write_json,
    "csv": write_csv,
    "spmf": write_spmf,
}

"""Published reports and samples, as text for a terminal."""

from seqstream.cli.terminal import printable
from seqstream.records.reports import Envelope, PatternReport, ReportedPattern, SampleReport


def report_text(report: PatternReport, top: int) -> str:
    """Sequences come first, since single itemsets would crowd them out."""
    error = f", each count within {report.max_error:,}" if report.max_error else ""
    lines = [
        f"{_title(report)}: {len(report.patterns):,} closed patterns in at least"
        f" {report.threshold:,} of {report.windows:,} windows of {report.window}{error}"
    ]
    if report.reason:
        lines.append(f"Not complete: {printable(report.reason)}")
    if report.pending:
        lines.append(f"{report.pending:,} groups of events are still open, and not counted yet.")
    sequences = [each for each in report.patterns if len(each.sequence) > 1]
    itemsets = [each for each in report.patterns if len(each.sequence) == 1]
    for name, shown in ("sequence", sequences[:top]), ("itemset", itemsets[: top // 4]):
        if shown:
            lines += ["", f"{'windows':>19}   share  {name}"]
            lines += [_row(pattern, report.windows) for pattern in shown]
    return "\n".join(lines)


def sample_text(sample: SampleReport, top: int) -> str:
    lines = [f"{_title(sample)}: a sample of {len(sample.records):,} of {sample.seen:,} records"]
    lines += ["", f"{'offset':>19}  items"]
    for record in sample.records[:top]:
        lines.append(f"{record.offset:>19}  {printable(', '.join(record.items))}")
    return "\n".join(lines)


def count_text(lower: int, upper: int) -> str:
    return f"{upper:,}" if lower == upper else f"{lower:,}..{upper:,}"


def _row(pattern: ReportedPattern, windows: int) -> str:
    count, share = count_text(pattern.lower, pattern.upper), pattern.upper / max(1, windows)
    return f"{count:>19}  {share:6.1%}  {printable(str(pattern))}"


def _title(envelope: Envelope) -> str:
    place = "" if envelope.partition is None else f", partition {envelope.partition}"
    return printable(envelope.topic) + place

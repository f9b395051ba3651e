"""A downstream consumer: keeps a table of "what comes next" from the topic's reports.

It takes the service's SEQSTREAM_* variables, and prints a JSON line whenever the table changes.
"""

import json

from seqstream import PatternReport, read_reports


def suggestions(report: PatternReport) -> dict[str, list[str]]:
    """For each item, what follows it most clearly."""
    pairs = [
        pattern
        for pattern in report.patterns
        if pattern.score and pattern.score.verdict == "finding"
        if len(pattern.sequence) == 2 and len(pattern.sequence[0]) == 1
    ]
    pairs.sort(key=lambda pattern: pattern.score.lift_bound)  # the best comes last, and stays
    return {pattern.sequence[0][0]: list(pattern.sequence[1]) for pattern in pairs}


def main() -> None:
    table = None
    for report in read_reports():
        # An incomplete report may lack partitions, so the last good table stays in use.
        if report.complete and (new := suggestions(report)) != table:
            table = new
            print(json.dumps({"windows": report.windows, "next": table}), flush=True)


if __name__ == "__main__":
    main()

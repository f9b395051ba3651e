"""Reports and samples, made from the views of one partition or of many. No I/O happens here."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from seqstream.insight.growth import with_growth
from seqstream.insight.keyed import KeyedWindows
from seqstream.insight.scores import score_patterns
from seqstream.insight.window_sample import merged_windows, thinned
from seqstream.mining.report import Report, report_of
from seqstream.records.reports import Envelope, Gap, PatternReport, SampleReport
from seqstream.runtime.holdings import Windows
from seqstream.runtime.pooling import upper_bounds, within_memory
from seqstream.runtime.recent import span_of
from seqstream.runtime.settings import Settings
from seqstream.runtime.view import TOTALS, View
from seqstream.sampling.reservoir import Sample, merge

_MOST_NAMED = 10


class Output(NamedTuple):
    kind: str  # which output topic
    envelope: Envelope
    elements: Sequence[bytes]  # its body, as JSON


class Digest(NamedTuple):
    report: Report  # of all time
    recent: Report | None
    outputs: list[Output]


class Coverage(NamedTuple):
    """What a digest is about, and what is wrong with its views."""

    partition: int | None  # None: the whole topic
    missing: Sequence[int] = ()
    stale: Sequence[int] = ()


class _Pool:
    """The report of some disjoint stretches of windows, and a sample of them to score on."""

    def __init__(self, settings: Settings, parts: Sequence[Windows], sliced: bool) -> None:
        parameters = settings.parameters()
        self.counts = within_memory([part.counts for part in parts], parameters)
        self.report = report_of(self.counts, parameters, settings.max_patterns)
        samples = [part.sample for part in parts if part.sample]
        self.sample: KeyedWindows | None = None
        if samples and settings.score_sample_size:
            self.sample = merged_windows(
                thinned(samples) if sliced else samples, settings.score_sample_size
            )

    def patterns(self, against: "_Pool | None") -> list[dict[str, Any]]:
        patterns, sample = self.report.patterns, self.sample
        listed: Iterable[Any] = patterns
        if sample:
            listed = scores = score_patterns(patterns, lambda: [sample])
            if against and against.sample:
                listed = with_growth(scores, [against.sample])
        rows = [{k: v for k, v in each._asdict().items() if v is not None} for each in listed]
        if against:
            uppers = upper_bounds(patterns.sequences, against.report, against.counts)
            for row, upper in zip(rows, uppers.tolist(), strict=True):
                row["all_time_rate"] = upper / max(1, against.report.windows)
        return rows


def digest_of(views: Sequence[View], coverage: Coverage, settings: Settings) -> Digest:
    whole = _Pool(settings, [view.windows for view in views], sliced=False)
    shared = _envelope_of(views, coverage, settings)
    outputs = [
        _report(shared, views, whole, against=None),
        _sample(shared, [view.sample for view in views], settings),
    ]
    if not settings.recent:
        return Digest(whole.report, None, outputs)

    # While a change of RECENT rolls out, other replicas may have no ring, or another.
    rings = {v: v.recent for v in views if v.recent and v.recent.duration == settings.recent}
    without = [view.header.partition for view in views if view not in rings]
    coverage = coverage._replace(missing=sorted([*coverage.missing, *without]))
    span = span_of(list(rings.values()), settings.recent)
    shared = _envelope_of(list(rings), coverage, settings) | {
        "topic_id": shared["topic_id"],
        "recent_ms": settings.recent,
        "period": span.period,
    }
    if not span.whole:
        why = "The period begins before RECENT was set, or the clock went back. It will fill."
        shared = _not_complete(shared, why)
    recent = _Pool(settings, span.windows, sliced=True)
    outputs += [_report(shared, views, recent, whole), _sample(shared, span.records, settings)]
    return Digest(whole.report, recent.report, outputs)


def _report(
    shared: dict[str, Any], views: Sequence[View], pool: _Pool, against: _Pool | None
) -> Output:
    report = pool.report
    envelope = PatternReport.model_validate(
        (_not_complete(shared, report.reason) if report.reason else shared)
        | {name: getattr(report, name) for name in ("windows", "window", "threshold", "max_error")}
        | {name: sum(view.totals[name] for view in views) for name in TOTALS}
        | {"scored_windows": len(pool.sample.windows) if pool.sample else 0}
    )
    return Output("patterns", envelope, list(map(msgspec.json.encode, pool.patterns(against))))


def _sample(shared: dict[str, Any], parts: Sequence[Sample[bytes]], settings: Settings) -> Output:
    sample = merge(parts, settings.sample_size)
    envelope = SampleReport(
        **shared, seen=sample.seen, weight_field=settings.weight_field, weightless=sample.weightless
    )
    return Output("sample", envelope, sample.records)


def _envelope_of(views: Sequence[View], coverage: Coverage, settings: Settings) -> dict[str, Any]:
    headers = [view.header for view in views]
    gaps = [Gap(partition=h.partition, start=s, end=e) for h in headers for s, e in h.gaps]
    shared = {
        "topic": settings.topic,
        "topic_id": headers[0].topic_id if headers else "",
        "scope": "topic" if coverage.partition is None else "partition",
        **coverage._asdict(),
        "offsets": {header.partition: header.offset for header in headers},
        "gaps": gaps,
    }
    if coverage.missing:
        why = f"There is no usable snapshot of {_named(coverage.missing)}; see `missing`."
        shared = _not_complete(shared, f"{why} `seqstream state show` lists the snapshots.")
    if coverage.stale:
        why = f"There is no news of {_named(coverage.stale)}; see `stale`."
        shared = _not_complete(shared, f"{why} Check the replicas, and that they reach Redis.")
    if gaps:
        shared = _not_complete(
            shared,
            "Some offsets left the log before they were read; see `gaps`. Raise the topic's"
            " retention. `seqstream state reset` starts a count without gaps.",
        )
    return shared


def _not_complete(shared: dict[str, Any], why: str) -> dict[str, Any]:
    reason = " ".join(filter(None, [shared.get("reason"), why]))
    return shared | {"complete": False, "reason": reason}


def _named(partitions: Sequence[int]) -> str:
    listed = ", ".join(map(str, partitions[:_MOST_NAMED]))
    more = f" and {len(partitions) - _MOST_NAMED:,} more" if len(partitions) > _MOST_NAMED else ""
    return f"partition{'s' if len(partitions) > 1 else ''} {listed}{more}"

"""Reports and samples made from the views of one partition or many, and sent in parts."""

import secrets
import threading
import time
from collections.abc import Sequence
from typing import Any

import msgspec

from seqstream.mining.report import Report, report_of
from seqstream.records import reports
from seqstream.records.reports import Envelope, Gap, PatternReport, SampleReport, Scope
from seqstream.runtime.outbox import Delivery, Letter, Outbox
from seqstream.runtime.partition import View
from seqstream.runtime.settings import Settings
from seqstream.sampling.reservoir import merge


class Publisher:
    """One owner's publications for one scope."""

    def __init__(
        self, settings: Settings, outbox: Outbox, scope: Scope, epoch: int, widest: int
    ) -> None:
        self._settings, self._outbox, self._scope, self._epoch = settings, outbox, scope, epoch
        self.widest = widest  # the most parts that this owner or a former one published
        self.report: Report | None = None
        self._serial = 0
        self._contents: dict[str, tuple[Envelope, list[bytes]]] = {}
        self._deliveries: dict[str, Delivery] = {}
        self._sent_at = 0.0
        self._parts: dict[str, int] = {}  # by kind: how many keys may hold a part

    @property
    def busy(self) -> bool:
        """Whether the last publication is still under way. Another would only pile up."""
        return not all(delivery.done.is_set() for delivery in self._deliveries.values())

    def publish(self, views: Sequence[View], stop: threading.Event) -> None:
        settings, shared = self._settings, self._envelope_of(views)
        counts = [view.counts for view in views]
        self.report = report = report_of(counts, settings.parameters(), settings.max_patterns)
        reason = " ".join(filter(None, [shared["reason"], report.reason])) or None
        names = ("windows", "window", "threshold", "max_error")
        patterns = PatternReport.model_validate(
            {**shared, "complete": reason is None, "reason": reason}
            | {name: getattr(report, name) for name in names}
            | {name: sum(view.totals[name] for view in views) for name in View.TOTALS}
        )
        sample = merge([view.sample for view in views], settings.sample_size)
        self._contents = {
            "patterns": (patterns, [msgspec.json.encode(p._asdict()) for p in report.patterns]),
            "sample": (SampleReport(**shared, seen=sample.seen), list(sample.records)),
        }
        self._send(stop)

    def repeat_if_due(self, stop: threading.Event) -> None:
        """After a failure; and now and then, since a former owner may have overwritten it."""
        failed = any(delivery.failed for delivery in self._deliveries.values())
        if failed or time.monotonic() - self._sent_at >= self._settings.republish_seconds:
            self._send(stop)

    def _envelope_of(self, views: Sequence[View]) -> dict[str, Any]:
        headers = [view.header for view in views]
        gaps = [Gap(partition=h.partition, start=s, end=e) for h in headers for s, e in h.gaps]
        reason = (
            "Some offsets left the log before they were read; see `gaps`. Raise the topic's"
            " retention. `seqstream state reset` starts a count without gaps."
        )
        return {
            "topic": self._settings.topic,
            "topic_id": headers[0].topic_id,
            "scope": self._scope,
            "partition": headers[0].partition if self._scope == "partition" else None,
            "offsets": {header.partition: header.offset for header in headers},
            "gaps": gaps,
            "complete": not gaps,
            "reason": reason if gaps else None,
            "epoch": self._epoch,
        }

    def _send(self, stop: threading.Event) -> None:
        self._serial, self._sent_at = self._serial + 1, time.monotonic()
        stamp = {"serial": self._serial, "report_id": secrets.token_hex(8)}
        for kind, (envelope, elements) in self._contents.items():
            parts = reports.parts_of(envelope.model_copy(update=stamp), elements, self._outbox.room)
            last = self._deliveries.get(kind)
            held = self._parts[kind] if last and not last.failed else self.widest
            values = [*parts, *[None] * (held - len(parts))]
            letters = [Letter(reports.key_of(envelope.series, n), v) for n, v in enumerate(values)]
            self._parts[kind], self.widest = len(parts), max(self.widest, len(parts))
            self._deliveries[kind] = self._outbox.send(kind, letters, stop)

"""All that reports are made from, for one partition."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from seqstream.runtime.holdings import Windows, records_from
from seqstream.runtime.recent import RECENT, RecentView, Slice, is_slice
from seqstream.runtime.snapshot import Header, Snapshot
from seqstream.sampling.reservoir import Sample
from seqstream.state import count

TOTALS = ("evicted_keys", "pending", "late")


@dataclass(frozen=True, eq=False)
class View:
    """Immutable, and as easily read from a snapshot as from memory."""

    header: Header
    windows: Windows
    sample: Sample[bytes]
    totals: Mapping[str, int]  # fields of a report that add up over partitions
    recent: RecentView | None

    @classmethod
    def of(cls, snapshot: Snapshot, earlier: "View | None" = None) -> "View":
        """Needs only the parts that `parts_needed` names."""
        header, totals = snapshot.header, snapshot.part("totals")
        has_recent = RECENT in header.checksums
        return cls(
            header,
            Windows.from_state(snapshot.part("windows")),
            records_from(snapshot.part("sample")),
            {name: count(totals, name) for name in TOTALS},
            RecentView.of(snapshot, _unchanged(header, earlier)) if has_recent else None,
        )


def parts_needed(header: Header, earlier: View | None = None) -> list[str]:
    known = _unchanged(header, earlier)
    recent = [name for name in header.checksums if name == RECENT or is_slice(name)]
    return ["windows", "sample", "totals", *(name for name in recent if name not in known)]


def _unchanged(header: Header, earlier: View | None) -> dict[str, Slice[Any]]:
    if not earlier or not earlier.recent:
        return {}
    slices: dict[str, Slice[Any]] = {**earlier.recent.windows, **earlier.recent.records}
    same = earlier.header.checksums.items() & header.checksums.items()
    return {name: slices[name] for name, _ in same if name in slices}

"""Items that are left out."""

import fnmatch
import re

from seqstream.records.event_settings import names_in


class Ignored:
    """The items that the `ignore` setting names. In a name, `*` stands for any text."""

    def __init__(self, setting: str | None) -> None:
        names = names_in(setting)
        self._names = frozenset(names)
        patterns = [re.sub(r"([\[?])", r"[\1]", name) for name in names if "*" in name]
        self._pattern = re.compile("|".join(map(fnmatch.translate, patterns))) if patterns else None

    def __bool__(self) -> bool:
        return bool(self._names)

    def remove_from(self, items: list[str]) -> list[str] | None:
        """The other items, or None for a transaction that this emptied."""
        kept = items
        if not self._names.isdisjoint(items):
            kept = [item for item in items if item not in self._names]
        if self._pattern:
            kept = [item for item in kept if not self._pattern.match(item)]
        return kept if kept or not items else None

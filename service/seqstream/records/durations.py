"""Durations as people write them: `30m`, `1h30m`, `2 days`."""

import re
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator, Field

from seqstream.errors import InputError

_UNITS = {
    name: milliseconds
    for names, milliseconds in [
        ("ms millisecond milliseconds", 1),
        ("s sec secs second seconds", 1000),
        ("m min mins minute minutes", 60_000),
        ("h hr hrs hour hours", 3_600_000),
        ("d day days", 86_400_000),
        ("w week weeks", 604_800_000),
    ]
    for name in names.split()
}
_PART = r"(\d{1,15}(?:\.\d{1,9})?) ?([a-z]+) ?"


def milliseconds_of(duration: str) -> int:
    text = duration.strip().lower()
    if text == "0":
        return 0
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise InputError(f"{duration!r} is not a duration such as 500ms, 30s, 15m, 1h30m or 7d")
    return round(sum(Fraction(number) * _UNITS[unit] for number, unit in parts))


# A setting in milliseconds, which users give as text.
Duration = Annotated[
    int,
    Field(ge=0, le=10**14),
    BeforeValidator(lambda value: milliseconds_of(value) if isinstance(value, str) else value),
]

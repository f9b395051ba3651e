"""Taking items, keys and weights out of decoded documents, a whole column at a time."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any, TypedDict
from uuid import UUID

import msgspec

from seqstream.records.events import MAX_ITEM_LENGTH, MAX_ITEMS, Items, UnusableError

Item = (
    Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    | Annotated[str, msgspec.Meta(max_length=MAX_ITEM_LENGTH)]
)
ItemList = Annotated[list[Item], msgspec.Meta(max_length=MAX_ITEMS)]


_MISSING = object()


class Path:
    """The way to a field: `cart.lines.sku`. A list on the way gives a list of values."""

    def __init__(self, text: str) -> None:
        self.name = re.sub(r"^\$(\.|$)|\[\*?\]", "", text.strip()).strip(".")
        self._steps = self.name.split(".") if self.name else []

    def column(self, documents: list[Any]) -> list[Any]:
        """The field's value in each document; None where it is missing."""
        try:
            return self._regular_column(documents)
        except (KeyError, TypeError):
            found = [_follow(document, self._steps) for document in documents]
            return [None if value is _MISSING else value for value in found]

    def _regular_column(self, values: list[Any]) -> list[Any]:
        """Quick where every document has the field, and only the last step is in a list."""
        for step in self._steps[:-1]:
            values = [value[step] for value in values]
        for step in self._steps[-1:]:
            if values and type(values[0]) is list and set(map(type, values)) == {list}:
                return [[each[step] for each in value] for value in values]
            return [value[step] for value in values]
        return list(values)

    def roots(self) -> list[str]:
        """The top-level names under which the field may lie."""
        return [".".join(self._steps[: end + 1]) for end in range(len(self._steps))]


def _follow(value: Any, steps: list[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, list):
        found = [_follow(each, steps) for each in value if isinstance(each, dict)]
        present = [each for each in found if each is not _MISSING]
        return present if present or not value else _MISSING
    if isinstance(value, dict):
        # A name may hold dots itself, as in `http.status`.
        for end in range(1, len(steps) + 1):
            inner = _follow(value.get(".".join(steps[:end]), _MISSING), steps[end:])
            if inner is not _MISSING:
                return inner
    return _MISSING


def json_decoder(paths: Iterable[Path]) -> "msgspec.json.Decoder[Any]":
    """A decoder that skips the top-level fields which no path leads into."""
    roots = {root: Any for path in paths for root in path.roots() or ['"']}
    if any(re.search(r'["\\\x00-\x1f]', root) for root in roots):  # msgspec takes no such names
        return msgspec.json.Decoder()
    wanted = TypedDict("wanted", roots, total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(wanted | list[Any])


def items_of(documents: list[Any], paths: Sequence[Path]) -> list[Items]:
    """One path gives its values as items, several give `field=value` items."""
    if len(paths) == 1:
        return _item_lists(_bare_lists(documents, paths[0]), paths[0].name)
    rows: list[Any] = [[] for _ in documents]
    for path in paths:
        label = path.name + "="
        for row, value in zip(rows, path.column(documents), strict=True):
            if type(value) is str or type(value) is int:
                row.append(f"{label}{value}")
            elif value is not None:
                row += [label + text for text in _texts(value, path.name)]
    return _item_lists([row or None for row in rows], ", ".join(path.name for path in paths))


def _bare_lists(documents: list[Any], path: Path) -> list[Any]:
    """The values at `path`. Under the default name, a message may be the list itself."""
    values = path.column(documents)
    if path.name != "items":
        return values
    pairs = zip(documents, values, strict=True)
    return [document if type(document) is list else value for document, value in pairs]


def _item_lists(values: list[Any], name: str) -> list[Items]:
    lists = [value if type(value) is list else [value] for value in values]
    try:
        return msgspec.convert(lists, list[ItemList])
    except msgspec.ValidationError:
        return [_checked(value, name) for value in values]


def _checked(value: Any, name: str) -> Items:
    if value is None:
        raise UnusableError("missing_field", f"no value at `{name}`")
    values = value if type(value) is list else [value]
    with suppress(msgspec.ValidationError):  # as it would be in a batch of its own
        return msgspec.convert(values, ItemList)
    items = _texts(values, name)
    if len(items) > MAX_ITEMS:
        raise UnusableError("too_many_items", f"more than {MAX_ITEMS:,} items")
    if any(len(item) > MAX_ITEM_LENGTH for item in items):
        raise UnusableError("item_too_long", f"an item has over {MAX_ITEM_LENGTH:,} characters")
    return list(items)


def _texts(value: Any, name: str) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if name != "items":  # a path through two lists gives lists of lists
        values = [each for part in values for each in (part if type(part) is list else [part])]
        return [text_of(each, name) for each in values if each is not None]
    if not all(type(each) in (str, int) for each in values):
        raise UnusableError("wrong_type", "items must be text or integers")
    return list(map(str, values))


def text_of(value: Any, name: str) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | int | float | Decimal | UUID | date | time):
        return str(value)
    kind = "an object" if type(value) is dict else "a list" if type(value) is list else "binary"
    raise UnusableError("wrong_type", f"`{name}` is {kind}, where text or a number belongs")


def keys_of(documents: list[Any], path: Path) -> list[bytes]:
    return [
        value.encode() if type(value) is str else _key_of(value, path.name)
        for value in path.column(documents)
    ]


def _key_of(value: Any, name: str) -> bytes:
    if type(value) is int:
        return b"%d" % value
    if value is None:
        raise UnusableError("missing_field", f"no value at `{name}`")
    return value if isinstance(value, bytes) else text_of(value, name).encode()


def weights_of(documents: list[Any], path: Path) -> list[float]:
    """A weight that is missing, not a number or not positive is 0: mined, but never sampled."""
    return [_weight_of(value) for value in path.column(documents)]


def _weight_of(value: Any) -> float:
    try:
        weight = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return weight if 0 < weight < math.inf and value is not True else 0.0

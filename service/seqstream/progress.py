"""How long jobs say how far they are."""

from collections.abc import Callable

# Called with the amount done and, where it is known, the total.
Progress = Callable[[float, float | None], None]

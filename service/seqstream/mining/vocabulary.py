"""Numbers for names, in order of first appearance."""

import secrets
from typing import Any

import numpy as np

from seqstream.jit import inline, kernel
from seqstream.mining.arrays import Array, at, lasting_zeros, with_room
from seqstream.mining.texts import Texts, hash_bytes

# No result depends on it, and input cannot be crafted to collide.
_SEED = np.uint64(secrets.randbits(64))


class Vocabulary:
    """An append-only hash table at a fifth of a dict's memory, which leaves the GIL free."""

    def __init__(self) -> None:
        self._data = np.empty(0, np.uint8)
        self._starts = np.zeros(1, np.int64)
        self._slots = np.zeros(1024, np.int32)
        self._count = 0

    @classmethod
    def of(cls, names: Texts) -> "Vocabulary":
        vocabulary = cls()
        vocabulary.intern(names)
        return vocabulary

    def __len__(self) -> int:
        return self._count

    def names(self) -> Texts:
        return Texts(self._data[: self._starts[self._count]], self._starts[: self._count + 1])

    def intern(self, names: Texts) -> Array:
        """The number of each name. New names get the next numbers."""
        size = int(self._starts[self._count])
        self._data = with_room(self._data, size, size + len(names.data))
        self._starts = with_room(self._starts, self._count + 1, self._count + 1 + len(names))
        numbers, done = np.empty(len(names), np.int32), 0
        while True:
            known = (self._data, self._starts, self._slots, _SEED)
            done, self._count = _intern(
                *known, self._count, names.data, names.starts, numbers, done
            )
            if done == len(names):
                return numbers
            self._slots = lasting_zeros(
                len(self._slots) * (2 if self._count > 2**14 else 8), np.int32
            )
            _rehash(self._data, self._starts, self._slots, _SEED, self._count)

    def find(self, names: Texts) -> Array:
        """The number of each name, or -1."""
        return _find(self._data, self._starts, self._slots, _SEED, names.data, names.starts)


@inline
def _same(left: Array, left_start: int, right: Array, right_start: int, length: int) -> bool:
    difference = 0
    for i in range(length):
        difference |= left[at(left_start + i)] ^ right[at(right_start + i)]
    return not difference


@inline
def _slot_of(
    data: Array, starts: Array, slots: Array, seed: Any, text: Array, start: int, end: int
) -> Any:
    """The slot that holds the name's number plus one, or the free slot where it belongs."""
    last = at(len(slots) - 1)
    slot = hash_bytes(text, start, end, seed) & last
    while slots[slot]:
        known_start, known_end = starts[at(slots[slot] - 1)], starts[at(slots[slot])]
        length = end - start
        if known_end - known_start == length and _same(data, known_start, text, start, length):
            break
        slot = (slot + np.uint64(1)) & last
    return slot


@kernel
def _intern(
    data: Array,
    starts: Array,
    slots: Array,
    seed: Any,
    count: int,
    text: Array,
    text_starts: Array,
    numbers: Array,
    done: int,
) -> tuple[int, int]:
    """Go on from name `done` until all are numbered or the slots are two thirds full."""
    while done < len(numbers) and 3 * count < 2 * len(slots):
        start, end = text_starts[done], text_starts[done + 1]
        slot = _slot_of(data, starts, slots, seed, text, start, end)
        if not slots[slot]:
            for i in range(end - start):
                data[at(starts[count] + i)] = text[at(start + i)]
            starts[count + 1] = starts[count] + end - start
            count += 1
            slots[slot] = count
        numbers[done] = slots[slot] - 1
        done += 1
    return done, count


@kernel
def _rehash(data: Array, starts: Array, slots: Array, seed: Any, count: int) -> None:
    for i in range(count):
        slots[_slot_of(data, starts, slots, seed, data, starts[i], starts[i + 1])] = i + 1


@kernel
def _find(
    data: Array, starts: Array, slots: Array, seed: Any, text: Array, text_starts: Array
) -> Array:
    numbers = np.empty(len(text_starts) - 1, np.int32)
    for i in range(len(numbers)):
        slot = _slot_of(data, starts, slots, seed, text, text_starts[i], text_starts[i + 1])
        numbers[i] = slots[slot] - 1
    return numbers

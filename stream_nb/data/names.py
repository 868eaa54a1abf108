"""Numbering for classes and features, which turn up at any time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from stream_nb.data.arrays import Ints

UNKNOWN = -1
_FEW = 64


class Names[T: Hashable](dict[T, int]):
    """Name to number, in order of first appearance.

    >>> names = Names()
    >>> names.add(["b", "a", "b"]).tolist(), names.find(["a", "c"]).tolist()
    ([0, 1, 0], [1, -1])
    """

    _found: tuple[tuple[Sequence[T], int, Ints], ...] = ()  # the last few of `find`: names, our size then, the result
    _sorted: tuple[list[T], Ints] | None = None
    _listed: Sequence[T] = ()

    def __missing__(self, name: T) -> int:
        self[name] = number = len(self)
        return number

    def add(self, names: Iterable[T]) -> Ints:
        if type(names) is Coded:
            return self.add(names.distinct)[names.codes]
        return np.fromiter(map(self.__getitem__, names), np.int64)

    def find(self, names: Sequence[T]) -> Ints:
        """Each name's number, or UNKNOWN. The last results are cached and shared, so do not change them."""
        for asked, size, numbers in self._found:
            if asked == names and size == len(self):
                return numbers
        numbers = np.fromiter(map(self.get, names, repeat(UNKNOWN)), np.int64, len(names))
        if type(names) is tuple or (type(names) is list and len(names) <= _FEW):
            self._found = (names[:], len(self), numbers), *self._found[:2]
        return numbers

    def in_order(self, key: Callable[[T], Any]) -> tuple[list[T], Ints]:
        """The names, sorted, and their numbers. They are cached and shared too, so `key` must always be the same."""
        if (found := self._sorted) is None or len(found[0]) < len(self):
            found = self._sorted = (names := sorted(self, key=key)), self.find(names)
        return found

    def at(self, numbers: Ints) -> list[T]:
        if len(self._listed) < len(self):
            self._listed = list(self)
        return list(map(self._listed.__getitem__, numbers.tolist()))


@dataclass(frozen=True)
class Coded[T: Hashable](Sequence[T]):
    """A long sequence stored as codes into a short list of distinct names, all of which occur.

    >>> list(Coded.of("abba")), Coded.of("abba").distinct
    (['a', 'b', 'b', 'a'], ['a', 'b'])
    """

    distinct: list[T]
    codes: Ints

    @classmethod
    def of(cls, names: Iterable[T]) -> Coded[T]:
        distinct: Names[T] = Names()
        codes = distinct.add(names)
        return cls(list(distinct), codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[T]:
        return map(self.distinct.__getitem__, self.codes.tolist())

    def __getitem__(self, rows: Any) -> Any:
        codes = self.codes[rows].tolist()
        return list(map(self.distinct.__getitem__, codes)) if isinstance(codes, list) else self.distinct[codes]

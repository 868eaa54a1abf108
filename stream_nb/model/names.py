"""Numbering for classes and features, which turn up at any time."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np

from stream_nb.arrays import Ints

UNKNOWN = -1

T = TypeVar("T", bound=Hashable)


class Names(dict[T, int], Generic[T]):
    """Name to number, in order of first appearance.

    >>> names = Names()
    >>> names.add(["b", "a", "b"]).tolist(), names.find(["a", "c"]).tolist()
    ([0, 1, 0], [1, -1])
    """

    def __missing__(self, name: T) -> int:
        self[name] = number = len(self)
        return number

    def add(self, names: Iterable[T]) -> Ints:
        return np.fromiter(map(self.__getitem__, names), np.int64)

    def find(self, names: Sequence[T]) -> Ints:
        get = self.get
        return np.array([get(name, UNKNOWN) for name in names], np.int64)

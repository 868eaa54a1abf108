"""Changes some methods of a transport, reader or writer, and forwards the rest."""

from collections.abc import Callable
from typing import Any, cast


def override[T](original: T, **methods: Callable[..., object]) -> T:
    return cast(T, _Proxy(original, methods))


class _Proxy:
    def __init__(self, original: object, methods: dict[str, Any]) -> None:
        vars(self).update(methods, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

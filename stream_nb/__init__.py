"""Naive Bayes as a streaming service on Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_nb.client import Client
    from stream_nb.model.naive_bayes import NaiveBayes

__all__ = ["Client", "NaiveBayes"]

_HOMES = {"Client": "stream_nb.client", "NaiveBayes": "stream_nb.model.naive_bayes"}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `stream-nb --help` does not wait for numba, nor the model for a Kafka client.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

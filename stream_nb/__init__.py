"""Naive Bayes as a streaming service on Kafka."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_nb.model.naive_bayes import NaiveBayes

__all__ = ["NaiveBayes"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `stream-nb --help` does not wait for numba.
    if name == "NaiveBayes":
        from stream_nb.model.naive_bayes import NaiveBayes

        return NaiveBayes
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

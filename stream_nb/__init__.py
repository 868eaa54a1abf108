"""Naive Bayes as a streaming service on Kafka."""

# Lazy, so that `stream-nb --help` does not wait for numba, nor the model for a Kafka client.
lazy from stream_nb.client import Client
lazy from stream_nb.model.naive_bayes import NaiveBayes

__all__ = ["Client", "NaiveBayes"]

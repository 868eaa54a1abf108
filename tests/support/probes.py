"""Asking a process on loopback how it is."""

from contextlib import closing
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families


def get(port, path):
    """The status and the body, or no status while nothing listens."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return None, ""


def metric(port, name, **labels):
    """The sum of the samples that have these labels, or None if there are none."""
    samples = [
        sample for family in text_string_to_metric_families(get(port, "/metrics")[1]) for sample in family.samples
    ]
    values = [
        each.value for each in samples if each.name == f"stream_nb_{name}" and labels.items() <= each.labels.items()
    ]
    return sum(values) if values else None

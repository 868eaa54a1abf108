"""What a test does when the machine lacks something."""

import os

import pytest


def lacking(advice):
    """Skip with a line on what to install. CI must run everything, so there it is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(advice, pytrace=False)
    pytest.skip(advice)

"""A scorer as a program of your own, with a setting made in code: it takes every class as equally likely."""

from stream_nb.service import Service, stop_on_signal
from stream_nb.settings import Settings

if __name__ == "__main__":
    Service(Settings.load(model={"priors": "uniform"})).score(stop_on_signal())

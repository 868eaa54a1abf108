"""Jobs for a supervisor. They leave their traces in a folder, and import little, so that they start quickly."""

import os

from stream_nb.errors import Interruption, Refusal


def steady(folder, stop):
    (folder / f"started-{os.getpid()}").touch()
    stop.wait()
    (folder / f"stopped-{os.getpid()}").touch()


def deaf(folder, stop):
    steady(folder, type(stop)())


def troubled(folder, troubles, stop):
    """Meets one trouble in each life, and is steady once there are no more."""
    life = len(list(folder.glob("life-*")))
    (folder / f"life-{life}").touch()
    if life >= len(troubles):
        return steady(folder, stop)
    if troubles[life] == "crash":
        os._exit(3)
    raise {"outage": Interruption, "refusal": Refusal}[troubles[life]](f"{troubles[life]} in life {life}")

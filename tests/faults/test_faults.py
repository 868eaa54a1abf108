"""The short form: each kind of fault once, most of them during the recovery from the last."""

import pytest

from tests.faults import promises
from tests.faults.faults import FAULTS
from tests.faults.rig import Rig

ON_ONE_BROKER = [
    "abort upstream",
    "SIGTERM learn at a delicate point",
    "SIGTERM score at a delicate point",
    "plant bad snapshots",
    "add partitions",
    "change the decision",
    "pin or unpin",
    "freeze",
    "restart after compaction",
    "join or leave",
    "SIGKILL join at a delicate point",
    "SIGKILL learn at a delicate point",
    "SIGKILL score at a delicate point",
    "kill every broker",
]


@pytest.mark.timeout(480)
@pytest.mark.parametrize(("brokers", "names"), [(1, ON_ONE_BROKER), (3, ["kill a leader"])], ids=["one", "three"])
def test_the_promises_hold(tmp_path, brokers, names):
    with Rig(tmp_path, seed=0, brokers=brokers, joiners=int(brokers == 1)) as rig:
        rig.start()
        for name in names:
            FAULTS[name](rig)
        rig.finish()
        promises.check(rig)

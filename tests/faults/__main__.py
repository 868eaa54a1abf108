"""The long form: `make faults`. Logs and broker data stay in the folder that it prints."""

import argparse
import tempfile
import time
from pathlib import Path

from tests.faults import promises
from tests.faults.faults import FAULTS, lengthen_the_log_of_offsets
from tests.faults.rig import Rig

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=125)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--brokers", type=int, default=3, choices=[1, 3])
    parser.add_argument("--joiners", type=int, default=2)
    parser.add_argument("--timeout-ms", type=int, default=3500, help="of sessions and transactions; 0 for the defaults")
    options = parser.parse_args()
    names = [name for name in FAULTS if options.brokers > 1 or name != "kill a leader"]
    names = [name for name in names if options.joiners or " join" not in name]
    names += [name for name in names if name.startswith("SIG")] * 2  # processes end more often than all else happens
    folder = Path(tempfile.mkdtemp(prefix="faults-"))
    with Rig(folder, options.seed, options.brokers, options.joiners, timeout_ms=options.timeout_ms) as rig:
        print(rig.folder, flush=True)
        rig.start()
        lengthen_the_log_of_offsets(rig)
        deck = []
        for number in range(1, options.faults + 1):
            deck = deck or rig.random.sample(names, len(names))
            name, started = deck.pop(), time.monotonic()
            FAULTS[name](rig)
            if rig.random.random() < 0.3:  # otherwise the next one strikes during the recovery
                rig.recover()
                if options.joiners:
                    rig.recover_joiners()
            print(f"{time.strftime('%X')} {number:3} {name} ({time.monotonic() - started:.0f} s)", flush=True)
        rig.finish()
        print(promises.check(rig))

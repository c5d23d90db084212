"""Five clients submit jobs, upload data sets, play market rounds and report rewards, each retrying under an
idempotency key. Afterwards, all that was acknowledged must be there exactly once, and `integrity_check` must pass.
"""

import re
import time

from support.kills import Load, kill_under_load

from bench import Row

TITLE = "Faults"
KILLS, MINUTES = 200, 10


def counts(tally):
    return ", ".join(f"{count:,} {name}" for name, count in tally.items())


def usage(daemon):
    text = daemon.get("/metrics").decode()
    memory, files = (re.search(rf"\nprocess_{name} (\S+)", text)[1] for name in ("resident_memory_bytes", "open_fds"))
    return f"{float(memory) / 2**20:.0f} MB and {files} descriptors"


def rows(daemon):
    tally = kill_under_load(daemon, KILLS, seed=2)
    yield Row(f"{KILLS} `kill -9` at random moments", note=f"none lost or doubled of {counts(tally)}")

    daemon.stop()
    daemon.db.unlink()
    daemon.start()
    load, samples = Load(daemon), {}
    with load.running():
        for minute in range(1, MINUTES + 1):
            time.sleep(60)
            samples[minute] = usage(daemon)
    shown = "; ".join(f"{samples[minute]} at {minute} min" for minute in (1, MINUTES // 2, MINUTES))
    yield Row(f"{MINUTES} minutes of that load", note=f"{shown}; {counts(load.audit())}")

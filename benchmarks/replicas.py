"""Leader election. Each function yields rows of (what, system, figures)."""

import time

from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from tests.support.observing import eventually, total


def failover(options):
    """How long nobody leads after the leader is stopped, and after it is killed."""
    with rig(None) as bench:

        def start():
            return bench.start_operator("--enable-leader-election")

        def wait_for(operator):
            eventually(lambda: total(operator, "leader_election_master_status"))

        leader, figures = start(), {}
        wait_for(leader)
        for signal in ("SIGTERM", "SIGKILL"):
            standby, began = start(), time.monotonic()
            leader.terminate() if signal == "SIGTERM" else leader.kill()
            wait_for(standby)
            leader, figures[f"s after {signal}"] = standby, time.monotonic() - began
    yield "a standby takes over", TRIMTAB.name, figures

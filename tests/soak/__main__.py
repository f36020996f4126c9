"""Inject faults until either bound is reached, leave the operator alone, and check.

The seed fixes the order of the faults. Timing is the machine's, so no two runs are the same.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time

from tests.soak import checks
from tests.soak.faults import Faults
from tests.soak.proxy import Proxy
from tests.soak.workload import Workload
from tests.support.cluster import start_cluster
from trimtab.sandbox.charts import ChartRepository


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=3600)
    parser.add_argument("--patience", type=float, default=300, help="seconds allowed to converge")
    options = parser.parse_args()
    with (
        ChartRepository() as charts,
        start_cluster(audit=True) as cluster,
        Proxy(cluster.plane, options.seed) as proxy,
    ):
        workload = Workload(cluster, charts, random.Random(options.seed))
        faults = Faults(cluster, charts, proxy, workload, random.Random(options.seed))
        began = time.monotonic()
        while (
            faults.injected.total() < options.faults and time.monotonic() < began + options.seconds
        ):
            faults.inject()
            if faults.injected.total() % 50 == 0:
                print(
                    f"{faults.injected.total()} faults after {time.monotonic() - began:.0f} s",
                    flush=True,
                )
        print(", ".join(f"{name}: {count}" for name, count in faults.injected.most_common()))
        spoiled = f"{proxy.spoiled} spoiled requests"
        print(f"{faults.injected.total()} faults, {spoiled}, {workload.changes} changes")
        workload.mend()
        failed = _check(cluster, workload, faults, options.patience)
        if failed:
            folder = tempfile.mkdtemp(prefix="trimtab-soak-")
            for number, operator in enumerate(faults.operators):
                shutil.copy(operator.log, f"{folder}/operator-{number}.log")
            shutil.copy(cluster.plane.directory / "audit.log", folder)
            print(f"The logs are in {folder}")
        return failed


def _check(cluster, workload, faults, patience):
    def violations(group):
        return {check.__name__: list(check(cluster, workload, faults.operators)) for check in group}

    began = time.monotonic()
    while (
        any((found := violations(checks.EVENTUALLY)).values())
        and time.monotonic() < began + patience
    ):
        faults.leader()
        time.sleep(3)
    print(f"Checked {time.monotonic() - began:.0f} s after the last fault")
    workload.observe()
    found |= violations(checks.ALWAYS)
    for name, lines in found.items():
        print(f"{name.replace('_', ' ')}: {'FAILED' if lines else 'ok'}", *lines[:20], sep="\n  ")
    return any(found.values())


if __name__ == "__main__":
    sys.exit(main())

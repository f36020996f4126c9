"""Inject faults until either bound is reached. After each 25, leave the operator alone, and check.

The seed fixes the order of the faults. Timing is the machine's, so no two runs are the same.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time

from tests.soak import checks, plants
from tests.soak.faults import Faults
from tests.soak.proxy import Proxy
from tests.soak.workload import Workload
from tests.support.cluster import start_cluster
from trimtab.sandbox.charts import ChartRepository

# A later change would free a release that is stuck, so one check at the end would miss most.
_ROUND = 25


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=7200)
    parser.add_argument("--patience", type=float, default=300, help="seconds allowed to converge")
    parser.add_argument(
        "--plant", choices=plants.BUGS, help="give the operator a bug, which a check must find"
    )
    options = parser.parse_args()
    with (
        ChartRepository() as charts,
        start_cluster(audit=True) as cluster,
        Proxy(cluster.plane, options.seed) as proxy,
    ):
        workload = Workload(cluster, charts, random.Random(options.seed))
        env = plants.environment(options.plant) if options.plant else None
        faults = Faults(cluster, charts, proxy, workload, random.Random(options.seed), env)
        scene = checks.Scene(cluster, workload, proxy, faults)
        try:
            failed = _soak(scene, options)
        except Exception:
            _keep_logs(scene)
            raise
        if options.plant:
            found = plants.BUGS[options.plant].check in failed
            print(f"The planted bug was {'found' if found else 'MISSED'}")
            return not found
        if failed:
            _keep_logs(scene)
        return bool(failed)


def _soak(scene, options):
    """Returns the names of the checks that failed."""
    faults, began = scene.faults, time.monotonic()

    def has_ended():
        return faults.count >= options.faults or time.monotonic() > began + options.seconds

    while True:
        faults.inject()
        ended = has_ended()
        if faults.count % _ROUND and not ended:
            continue
        left_alone = time.monotonic()
        scene.workload.mend()
        found = _violations(scene, options.patience)
        now = time.monotonic()
        took = f"the last {now - left_alone:.0f} s to converge and check"
        print(f"{faults.count} faults in {now - began:.0f} s, {took}", flush=True)
        if ended or any(found.values()):
            break
    print(f"Faults: {_tally(faults.injected)}")
    print(f"Spoiled requests: {_tally(scene.proxy.spoiled)}")
    print(f"Changes: {scene.workload.changes}")
    for name, lines in found.items():
        print(f"{name.replace('_', ' ')}: {'FAILED' if lines else 'ok'}", *lines[:20], sep="\n  ")
    return [name for name, lines in found.items() if lines]


def _violations(scene, patience):
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        if not any(any(check(scene)) for check in checks.EVENTUALLY):
            found = {check.__name__: [] for check in checks.EVENTUALLY}
            break
        scene.faults.restart_exited()
        time.sleep(1)
    else:
        found = {check.__name__: list(check(scene)) for check in checks.EVENTUALLY}
    scene.workload.observe()
    return found | {check.__name__: list(check(scene)) for check in checks.ALWAYS}


def _tally(counter):
    return f"{counter.total()} ({', '.join(f'{key}: {n}' for key, n in counter.most_common())})"


def _keep_logs(scene):
    folder = tempfile.mkdtemp(prefix="trimtab-soak-")
    for number, operator in enumerate(scene.faults.operators):
        shutil.copy(operator.log, f"{folder}/operator-{number}.log")
    shutil.copy(scene.cluster.plane.directory / "audit.log", folder)
    print(f"The logs are in {folder}")


if __name__ == "__main__":
    sys.exit(main())

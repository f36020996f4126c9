"""Inject faults until either bound is reached. After each 40 changes, leave off, and check.

The seed fixes the order of the dear faults. Timing is the machine's, so no two runs are the same.
"""

import argparse
import json
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from tests.soak import checks, plants
from tests.soak.faults import Processes, Surroundings, Wire
from tests.soak.scene import set_scene
from tests.soak.specs import COMPOSITE, INSTANCE, NAMESPACE, RELEASE
from tests.support.released import RELEASES, MissingCommit, checkout

# A later change would free a release that is stuck, so one check at the end would miss most.
_ROUND = 40
_BETWEEN_CHANGES = 0.7


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=7200)
    parser.add_argument("--patience", type=float, default=300, help="seconds allowed to converge")
    parser.add_argument(
        "--plant", choices=plants.BUGS, help="give the operator a bug, which a check must find"
    )
    parser.add_argument(
        "--from",
        dest="commit",
        help=f"begin with that commit's operator, such as {RELEASES[-1]}, and upgrade it halfway",
    )
    options = parser.parse_args()
    try:
        release = checkout(options.commit) if options.commit else None
    except MissingCommit as error:
        parser.error(str(error))
    env = plants.environment(options.plant) if options.plant else None
    with set_scene(options.seed, release, env) as scene:
        try:
            failed = Soak(scene, options).run()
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


class Soak:
    def __init__(self, scene, options):
        self._scene, self._options = scene, options
        self._processes = Processes(scene, options.seed)
        self._others = [lane(scene, options.seed) for lane in (Wire, Surroundings)]
        self._began = time.monotonic()

    def run(self):
        """Returns the names of the checks that failed."""
        scene = self._scene
        while True:
            self._disturb()
            left_alone = time.monotonic()
            scene.workload.mend()
            found = _violations(scene, self._options.patience)
            now = time.monotonic()
            took = f"the last {now - left_alone:.0f} s to converge and check"
            print(f"{self._hits().total()} faults in {now - self._began:.0f} s, {took}", flush=True)
            if self._has_ended() or any(found.values()):
                break
            scene.workload.tidy()
        print(f"Faults: {_tally(self._hits())}")
        print(f"Requests: {scene.proxy.requests}, and spoiled: {_tally(scene.proxy.spoiled)}")
        print(f"Changes: {_tally(scene.workload.changes)}")
        print(f"Applied: {_tally(scene.traces.progress)}")
        for name, lines in found.items():
            verdict = f"{name.replace('_', ' ')}: {'FAILED' if lines else 'ok'}"
            print(verdict, *lines[:20], sep="\n  ")
        return [name for name, lines in found.items() if lines]

    def _disturb(self):
        """One round. The short faults go on until the last change and the last dear fault end."""
        workload, last_dear, last = self._scene.workload, threading.Event(), threading.Event()
        with ThreadPoolExecutor() as pool:
            lanes = [pool.submit(self._processes.run, last_dear)]
            lanes += [pool.submit(lane.run, last) for lane in self._others]
            try:
                for _ in range(_ROUND):
                    with workload.lock:
                        workload.change()
                    self._processes.wants_upgrade = self._share_done() >= 0.5
                    has_crashed = wait(lanes, _BETWEEN_CHANGES, "FIRST_EXCEPTION").done
                    if has_crashed or self._has_ended():
                        break
                last_dear.set()
                lanes[0].result()
            finally:
                last_dear.set()
                last.set()
        for lane in lanes:
            lane.result()

    def _hits(self):
        lanes = self._processes, *self._others
        return Counter({name: count for lane in lanes for name, count in lane.hits.items()})

    def _share_done(self):
        seconds = time.monotonic() - self._began
        return max(self._hits().total() / self._options.faults, seconds / self._options.seconds)

    def _has_ended(self):
        return self._share_done() >= 1 and not self._scene.release


def _violations(scene, patience):
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        if not any(any(check(scene)) for check in checks.EVENTUALLY):
            found = {check.__name__: [] for check in checks.EVENTUALLY}
            break
        scene.replicas.restart_exited()
        time.sleep(0.5)
    else:
        found = {check.__name__: list(check(scene)) for check in checks.EVENTUALLY}
    scene.workload.observe()
    return found | {check.__name__: list(check(scene)) for check in checks.ALWAYS}


def _tally(counter):
    return f"{counter.total()} ({', '.join(f'{key}: {n}' for key, n in counter.most_common())})"


def _keep_logs(scene):
    folder = Path(tempfile.mkdtemp(prefix="trimtab-soak-"))
    print(f"The logs are in {folder}")
    for number, log in enumerate(scene.replicas.logs):
        shutil.copy(log, folder / f"operator-{number}.log")
    for site, cluster in scene.sites.items():
        shutil.copy(cluster.plane.directory / "audit.log", folder / f"audit-{site}.log")
    for site, cluster in scene.sites.items():
        kinds = ["ConfigMap", "Secret", "Deployment", "Job", "Pod"]
        kinds += [RELEASE, "HelmChart", COMPOSITE, INSTANCE] if cluster is scene.hub else []
        objects = [obj for kind in kinds for obj in cluster.list(kind, NAMESPACE)]
        (folder / f"objects-{site}.json").write_text(json.dumps(objects, indent=1))


if __name__ == "__main__":
    sys.exit(main())

"""The faults, in lanes that run side by side. Each returns whether it hit anything."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from functools import partial

import urllib3

from tests.soak import restores
from tests.soak.proxy import DELAY, LOST_REPLY, LOST_REQUEST, REFUSALS
from tests.soak.specs import NAMESPACE

# Enough for the dead leader's last requests to have landed.
_SHORT_LEASE = 2


class Lane:
    """One fault after another. Those that have never hit come first, and then a shuffled deck."""

    # The range of the pause after a fault, in seconds.
    pause: tuple
    # Those that a released version is not known to survive.
    spared = ()

    def __init__(self, scene, seed):
        self._scene, self._lock = scene, scene.workload.lock
        self._random = random.Random(f"{seed} {type(self).__name__}")
        self._kinds = self.kinds()
        self.hits = Counter(dict.fromkeys(self._kinds, 0))
        self._deck = []

    def kinds(self):
        """By name, each fault and its share of the deck."""
        raise NotImplementedError

    def run(self, stop):
        while not stop.is_set():
            self.inject()
            stop.wait(self._random.uniform(*self.pause))

    def inject(self):
        name = self._deal()
        self.hits[name] += bool(self._kinds[name][0]())

    def _deal(self):
        if untried := self._untried():
            return self._random.choice(untried)
        if not self._deck:
            self._deck = [name for name in self._allowed() for _ in range(self._kinds[name][1])]
            self._random.shuffle(self._deck)
        return self._deck.pop()

    def _allowed(self):
        return [name for name in self._kinds if not (self._scene.release and name in self.spared)]

    def _untried(self):
        return [name for name in self._allowed() if not self.hits[name]]

    def _linger(self, most):
        time.sleep(self._random.uniform(0.3, 1) * most)


class Wire(Lane):
    pause = 0.02, 0.16

    def kinds(self):
        proxy = self._scene.proxy
        return {
            **{f"answer {code}": (partial(proxy.spoil_one, code), 20) for code in REFUSALS},
            "lose a reply": (partial(proxy.spoil_one, LOST_REPLY), 35),
            "lose a request": (partial(proxy.spoil_one, LOST_REQUEST), 15),
            "delay a request": (partial(proxy.spoil_one, DELAY), 20),
            "cut a watch": (partial(proxy.cut_watches, 1), 10),
            "cut all watches": (proxy.cut_watches, 1),
            "spoil a quarter of all requests": (self._storm, 2),
        }

    def _storm(self):
        return self._scene.proxy.storm(self._random.choice([*REFUSALS, LOST_REPLY]), 2)


class Surroundings(Lane):
    pause = 0.3, 1
    spared = ("restore an object from a backup",)

    def kinds(self):
        return {
            "hang a webhook": (self._scene.webhook.hang, 8),
            # Like a change, this may free an object that is stuck.
            "restore an object from a backup": (self._restore_one, 3),
            "cut off the remote cluster": (self._cut_off_remote, 2),
            "break the chart server": (self._break_charts, 2),
            "empty the cache": (self._empty_cache, 2),
            "compact etcd": (self._compact, 1),
        }

    def _restore_one(self):
        with self._lock:
            chosen = self._random.choice(restores.backed_up(self._scene.workload))
            return restores.restore_from_backup(self._scene, *chosen)

    def _cut_off_remote(self):
        cable = self._scene.cable
        before = cable.broken
        cable.cut()
        self._linger(3)
        cable.mend()
        return cable.broken > before

    def _break_charts(self):
        scene, charts = self._scene, self._scene.charts
        with self._lock:
            # A new version upgrades every release, and so would free one that is stuck.
            if self._random.random() < 0.15:
                scene.workload.publish()
            files = dict(charts.files)
            for name, content in files.items():
                charts.files[name] = content[: self._random.randrange(len(content))]
            before = sum(list(charts.requests.values()))
            request = {"annotations": {"reconcile.fluxcd.io/requestedAt": str(time.time())}}
            scene.hub.patch("HelmRepository", NAMESPACE, "charts", {"metadata": request})
        self._linger(2)
        was_asked = sum(list(charts.requests.values())) > before
        charts.files.update(files)
        return was_asked

    def _empty_cache(self):
        leader = self._scene.replicas.last_leader
        if not leader:
            return False
        had_files = any(files for _, _, files in os.walk(leader.storage_path))
        # The folder is not there until a replica has stored something.
        for entry in list(leader.storage_path.glob("*")):
            shutil.rmtree(entry, ignore_errors=True)
        return had_files

    def _compact(self):
        hub = self._scene.hub
        with self._lock:
            revision = hub.request("GET", "/api/v1/namespaces")["metadata"]["resourceVersion"]
            url, body = f"{hub.plane.etcd_url}/v3/kv/compaction", {"revision": revision}
            reply = urllib3.request("POST", url, json=body | {"physical": True}, timeout=120)
        assert reply.status == 200 or b"compacted" in reply.data, reply.data
        return self._scene.proxy.cut_watches() and reply.status == 200


class Processes(Lane):
    """Each of these costs seconds, and its pause begins only once a replica leads again."""

    spared = ("restore everything from a backup", "restore a snapshot of etcd")

    def __init__(self, scene, seed):
        super().__init__(scene, seed)
        self._replicas = scene.replicas
        self.wants_upgrade = False

    @property
    def pause(self):
        """Short at first, so that even a short run meets every kind."""
        return (3, 6) if self._untried() else (8, 16)

    def kinds(self):
        return {
            "kill the leader": (self._kill, 1),
            "kill the leader and shorten its Lease": (self._kill_and_hasten, 8),
            "stop the leader": (self._stop, 2),
            "freeze the leader": (self._freeze, 6),
            "freeze the leader past its Lease": (self._depose, 1),
            "restart the API server": (self._restart_api_server, 1),
            "restore everything from a backup": (self._restore_all, 1),
            "restore a snapshot of etcd": (self._restore_etcd, 1),
        }

    def inject(self):
        self._replicas.leader()
        if self.wants_upgrade and self._scene.release:
            self._scene.upgrade()
            print("Upgraded to today's CRDs and operator", flush=True)
        else:
            super().inject()
        self._replicas.leader()

    def _kill(self):
        self._replicas.leader().kill()
        return True

    def _kill_and_hasten(self):
        """The next leader then meets hooks and Pods that are still running."""
        self._kill()
        self._shorten_lease()
        return True

    def _shorten_lease(self):
        hub = self._scene.hub
        with self._lock:
            (lease,) = hub.list("Lease", "default")
            short = {"spec": {"leaseDurationSeconds": _SHORT_LEASE}}
            hub.patch("Lease", "default", lease["metadata"]["name"], short)

    def _stop(self):
        self._replicas.leader().terminate()
        return True

    def _freeze(self):
        with _frozen(self._replicas.leader()):
            self._linger(2)
        return True

    def _depose(self):
        """It wakes in the middle of work that another has taken over."""
        leader = self._replicas.leader()
        process = leader.process
        with _frozen(leader):
            self._replicas.leader(but=leader)
            self._linger(2)
        # Until it has exited, the next fault might take it for the leader.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(15)
        return True

    def _restart_api_server(self):
        with self._lock:
            self._scene.hub.plane.stop_api_server()
            self._scene.hub.plane.start_api_server()
        return True

    def _restore_all(self):
        """In the safest way, while no operator runs."""
        with self._lock:
            for operator in self._replicas.running:
                operator.kill()
            everything = restores.backed_up(self._scene.workload)
            for each in self._random.sample(everything, len(everything)):
                restores.restore_from_backup(self._scene, *each)
            self._shorten_lease()
        return True

    def _restore_etcd(self):
        with restores.undone(self._scene):
            self._linger(5)
        self._shorten_lease()
        return True


@contextlib.contextmanager
def _frozen(operator):
    pid = operator.process.pid
    # It may be exiting, for a Lease that an earlier fault cost it.
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    yield
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)

"""The faults. Each lets the workload change while it lasts, and has ended when it returns."""

import os
import shutil
import signal
import time
from collections import Counter
from functools import partial

import urllib3

from tests.soak.proxy import LOST_REPLY, REFUSALS

_LEASE_SECONDS = 15


class Faults:
    def __init__(self, cluster, charts, proxy, workload, random):
        self._cluster, self._charts, self._proxy = cluster, charts, proxy
        self._workload, self._random = workload, random
        flags = ("--enable-leader-election", "--max-retry-delay=10s", "--log-level=debug")
        self.operators = [cluster.start_operator(*flags, kubeconfig=proxy.kubeconfig) for _ in "ab"]
        self.injected = Counter()
        # Each with its share of a deck, which is dealt whole before it is shuffled again.
        self._kinds = {
            "kill the leader": (self._kill, 2),
            "freeze the leader": (partial(self._freeze, 2), 1),
            "freeze the leader past its Lease": (partial(self._freeze, _LEASE_SECONDS + 3), 1),
            "restart the API server": (self._restart_api_server, 1),
            "compact etcd": (self._compact, 2),
            "empty the cache": (self._empty_cache, 2),
            "break the chart server": (self._break_charts, 2),
            "cut the watches": (self._cut_watches, 4),
            "lose replies": (partial(self._spoil, LOST_REPLY), 7),
            **{f"answer {status}": (partial(self._spoil, status), 4) for status in REFUSALS},
        }
        self._deck = list(self._kinds)
        random.shuffle(self._deck)

    def inject(self):
        if not self._deck:
            self._deck = [name for name, (_, share) in self._kinds.items() for _ in range(share)]
            self._random.shuffle(self._deck)
        name = self._deck.pop()
        self._kinds[name][0](self.leader())
        self.injected[name] += 1

    def leader(self):
        """Wait for a leader, restarting any replica that has exited, as a kubelet would."""
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            for operator in self.operators:
                if not operator.process.running:
                    operator.start(wait=False)
                elif _leads(operator):
                    return operator
            time.sleep(0.25)
        raise TimeoutError("no replica has led for three minutes")

    def _busy(self, seconds):
        """Start some work, and let it run for up to so long."""
        self._workload.change()
        time.sleep(self._random.uniform(0.1, 1) * seconds)

    def _kill(self, leader):
        self._busy(1.5)
        leader.kill()
        self._workload.change()

    def _freeze(self, seconds, leader):
        self._busy(1.5)
        os.kill(leader.process.pid, signal.SIGSTOP)
        self._workload.change()
        time.sleep(seconds)
        os.kill(leader.process.pid, signal.SIGCONT)

    def _restart_api_server(self, _):
        self._busy(1.5)
        self._cluster.plane.stop_api_server()
        self._cluster.plane.start_api_server()

    def _compact(self, _):
        self._busy(1)
        revision = self._cluster.request("GET", "/api/v1/namespaces")["metadata"]["resourceVersion"]
        url = f"{self._cluster.plane.etcd_url}/v3/kv/compaction"
        reply = urllib3.request("POST", url, json={"revision": revision, "physical": True})
        assert reply.status == 200 or b"compacted" in reply.data, reply.data
        self._proxy.cut_watches()

    def _empty_cache(self, leader):
        self._busy(1)
        for entry in leader.storage_path.iterdir():
            shutil.rmtree(entry, ignore_errors=True)
        self._busy(1)

    def _break_charts(self, _):
        self._workload.publish()
        files = dict(self._charts.files)
        for name, content in files.items():
            self._charts.files[name] = content[: self._random.randrange(len(content))]
        self._busy(3)
        self._charts.files.update(files)

    def _cut_watches(self, _):
        self._busy(1)
        self._proxy.cut_watches()
        self._busy(1)

    def _spoil(self, how, _):
        self._proxy.spoiling = how
        self._busy(2)
        self._busy(2)
        self._proxy.spoiling = None


def _leads(operator):
    try:
        lines = operator.metrics().splitlines()
    except urllib3.exceptions.HTTPError:
        return False
    return any(
        line.startswith("leader_election_master_status") and line.endswith(" 1.0") for line in lines
    )

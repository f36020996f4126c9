"""The operator's two replicas, kept running as a kubelet would keep them."""

import contextlib
import time

import urllib3

_FLAGS = ("--enable-leader-election", "--max-retry-delay=3s", "--log-level=debug")
_LEASE = (
    "--leader-election-lease-duration=9s",
    "--leader-election-renew-deadline=7s",
    "--leader-election-retry-period=1s",
)


class Replicas:
    def __init__(self, hub, kubeconfig, traces, env):
        """`env` is for today's operator."""
        self._hub, self._kubeconfig, self._traces, self._env = hub, kubeconfig, traces, env
        self.running = []
        self.logs = []
        self.last_leader = None

    def add(self, release=None):
        """Start a replica of today's operator or, with its own times and grace, of a release's."""
        if release:
            new = release.start_operator(self._hub, *_FLAGS, kubeconfig=self._kubeconfig)
        else:
            options = {"kubeconfig": self._kubeconfig, "env": self._env}
            new = self._hub.start_operator(*_FLAGS, *_LEASE, **options)
        self.running.append(new)
        self.logs.append(new.log)

    def retire(self, operator):
        self.scrape(operator)
        self.running.remove(operator)
        operator.terminate()

    def restart_exited(self):
        """A replica that has lost its Lease exits."""
        for operator in self.running:
            if not operator.process.running:
                # What it has left running goes with it, as in a container.
                operator.kill()
                operator.start(wait=False)

    def scrape(self, operator):
        """Its metrics, or nothing if it is not up."""
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            self._traces.overhear("a metric", (text := operator.metrics()).encode())
            return text
        return ""

    def leader(self, *, but=None):
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            self.restart_exited()
            for operator in self.running:
                if operator is not but and _says_leader(self.scrape(operator)):
                    self.last_leader = operator
                    return operator
            time.sleep(0.25)
        raise TimeoutError("no replica has led for five minutes")


def _says_leader(metrics):
    return any(
        line.startswith("leader_election_master_status") and line.endswith(" 1.0")
        for line in metrics.splitlines()
    )

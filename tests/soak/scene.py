"""The two clusters, the operator, the workload, and all that stands between them."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.soak.proxy import Proxy
from tests.soak.replicas import Replicas
from tests.soak.specs import HUB, REMOTE
from tests.soak.traces import Traces
from tests.soak.webhook import Webhook
from tests.soak.workload import Workload
from tests.support.cluster import start_cluster
from tests.support.network.relays import Cable
from trimtab.api.crds import crds
from trimtab.sandbox.charts import ChartRepository
from trimtab.sandbox.plane import OPERATOR
from trimtab.sandbox.process import LOOPBACK


@dataclass
class Scene:
    sites: dict
    charts: ChartRepository
    # The operator's ways to the hub and to the remote cluster.
    proxy: Proxy
    cable: Cable
    webhook: Webhook
    replicas: Replicas
    workload: Workload
    traces: Traces
    # The released version that runs, or None for today's.
    release: object

    @property
    def hub(self):
        return self.sites[HUB]

    def upgrade(self):
        """Today's CRDs, and then one replica after another, as a rolling update goes."""
        with self.workload.lock:
            self.hub.install_crds(crds())
            self.workload.holds.put_gates()
        leader = self.replicas.leader()
        for old in sorted(self.replicas.running, key=lambda each: each is leader):
            self.replicas.add()
            self.replicas.retire(old)
        self.release, self.workload.may_hold = None, True


@contextlib.contextmanager
def set_scene(seed, release, env):
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        with ThreadPoolExecutor() as pool:
            clusters = pool.map(enter, [start_cluster(crds=False, audit=True) for _ in range(2)])
            hub, remote = clusters
        sites = {HUB: hub, REMOTE: remote}
        hub.install_crds(release.crds() if release else crds())
        charts, traces = enter(ChartRepository()), Traces(sites)
        proxy = enter(Proxy(hub.plane, seed, traces.overhear))
        cable = enter(contextlib.closing(Cable(urlsplit(remote.url).port)))
        workload = Workload(sites, charts, random.Random(seed))
        webhook = Webhook()
        enter(webhook.installed(hub))
        if not release:
            workload.holds.put_gates()
            workload.may_hold = True
        replicas = Replicas(hub, proxy.kubeconfig, traces, env)
        with ThreadPoolExecutor() as pool:
            list(pool.map(replicas.add, [release] * 2))
        kubeconfig = remote.plane.kubeconfig_text(OPERATOR)
        workload.populate(kubeconfig.replace(remote.url, f"https://{LOOPBACK}:{cable.port}"))
        yield Scene(sites, charts, proxy, cable, webhook, replicas, workload, traces, release)

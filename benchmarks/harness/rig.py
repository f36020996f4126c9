"""A fresh control plane and chart repository, with one of the systems under test running."""

import contextlib
import contextvars
import itertools
import time
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness.meter import Meter
from benchmarks.harness.systems import TRIMTAB
from tests.support.cluster import has_condition, start_cluster
from tests.support.flux import run_flux
from tests.support.manifests import helm_release, helm_repository, manifest
from tests.support.released import TODAY
from trimtab.metrics import Durations
from trimtab.sandbox.charts import ChartRepository
from trimtab.sandbox.plane import OPERATOR

SOURCES = "sources"
_PER_NAMESPACE = 100
_PATIENCE = 3600
# The version of Trimtab that a rig runs.
VERSION = contextvars.ContextVar("version", default=TODAY)


def is_done(obj):
    # Flux stamps its old Ready with the new generation before it begins.
    observed = obj.get("status", {}).get("observedGeneration") == obj["metadata"]["generation"]
    return observed and has_condition(obj)


class Rig:
    def __init__(self, cluster, charts, pids):
        self.cluster, self.charts, self.pids = cluster, charts, pids
        # For a command whose requests are to count as the system's.
        self.kubeconfig = cluster.plane.kubeconfig_for(OPERATOR)
        self._namespaces = set()

    def start_operator(self, *flags):
        """With the default grace, as users run it."""
        return VERSION.get().start_operator(self.cluster, *flags, grace=None)

    def meter(self):
        return Meter(self.pids, self.cluster.plane.api_server_pid)

    def namespace(self, name):
        if name not in self._namespaces:
            self.cluster.create(manifest("v1", "Namespace", name))
            self.cluster.wait("ServiceAccount", name, "default")
            self._namespaces.add(name)
        return name

    def serve(self, *archives):
        for archive in archives:
            self.charts.add(archive)
        self.cluster.apply(helm_repository(self.charts.url), self.namespace(SOURCES))
        self.cluster.wait_ready("HelmRepository", SOURCES, "charts")

    def releases(self, group, count, chart, **spec):
        """Manifests of releases, a hundred to a namespace, labelled with their group."""
        made = []
        for index in range(count):
            release = helm_release(f"{group}-{index}", chart=chart, **spec)
            release["spec"]["chart"]["spec"]["sourceRef"]["namespace"] = SOURCES
            namespace = self.namespace(f"{group}-{index // _PER_NAMESPACE}")
            release["metadata"] |= {"namespace": namespace, "labels": {"group": group}}
            made.append(release)
        return made

    def apply(self, objects):
        return [self.cluster.apply(obj) for obj in objects]

    def converge(self, objects, holds=is_done):
        """Apply objects of one kind and group, and wait until each is Ready or `holds`."""
        began = time.monotonic()
        pending = {
            obj["metadata"]["uid"]: obj["metadata"]["generation"] for obj in self.apply(objects)
        }
        first = objects[0]["metadata"]
        scope = {"labels": f"group={first['labels']['group']}"}
        if len(objects) == 1:
            # To select by label the server reads them all, which takes longer than one release.
            scope = {"namespace": first["namespace"], "fields": f"metadata.name={first['name']}"}
        for _, seen in self.cluster.watch(objects[0]["kind"], timeout=_PATIENCE, **scope):
            for obj in seen:
                metadata = obj["metadata"]
                if pending.get(metadata["uid"]) == metadata["generation"] and holds(obj):
                    del pending[metadata["uid"]]
            if not pending:
                return time.monotonic() - began
        raise TimeoutError(f"{len(pending)} objects were not ready after {_PATIENCE} s")

    def metric(self, name, /, **labels):
        """The sum of the operator's samples of that name whose labels are among those given."""
        # The series of single objects come last, and would cost the operator more than its work.
        url = f"{self.cluster.operator.metrics_url}/metrics"
        with urllib.request.urlopen(url, timeout=60) as page:
            decoded = (line.decode().rstrip() for line in page)
            own = itertools.takewhile(lambda line: Durations.NAME not in line, decoded)
            lines = [line for line in own if line.startswith(name)]
        return sum(
            sample.value
            for family in text_string_to_metric_families("\n".join(lines) + "\n")
            for sample in family.samples
            if sample.name == name and all(sample.labels[k] in v for k, v in labels.items())
        )

    def writes(self):
        return self.metric("rest_client_requests_total", method=("POST", "PUT", "PATCH", "DELETE"))

    def settle(self):
        """Wait until the operator has written nothing for two seconds."""
        before = None
        while before != (before := self.writes()):
            time.sleep(2)


@contextlib.contextmanager
def rig(system=TRIMTAB, *, audit=False):
    """With no system, nothing reconciles: that is for the helm command."""
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(start_cluster(crds=False, audit=audit, memory_mib=6000))
        cluster.install_crds(VERSION.get().crds())
        bench = Rig(cluster, stack.enter_context(ChartRepository()), pids=[])
        if system and system.flux:
            programs = stack.enter_context(run_flux(cluster, system.flux, *system.flags))
            bench.pids = [program.pid for program in programs]
        elif system:
            bench.pids = [bench.start_operator(*system.flags).process.pid]
        yield bench

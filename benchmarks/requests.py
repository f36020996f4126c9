"""Requests to the API server, counted in its audit log, which the timed runs do without."""

import contextlib
import time

from benchmarks.composites import composite
from benchmarks.harness.podinfo import podinfo
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from benchmarks.volume import helm
from tests.support.manifests import secret
from trimtab.sandbox.plane import OPERATOR

_READS = ("get", "list", "watch")
_PODINFOS = ("services", "deployments")
_INTERVAL = 3
_INTERVALS_AT_REST = 3


def requests(options):
    """For one install, and for Trimtab also for a remote one, for a Composite and at rest."""
    count = 10 if options.small else 20
    if options.with_helm:
        with rig(None, audit=True) as bench, _counted(bench, count) as figures:
            for index in range(count):
                helm(bench, options, "install", "default", f"many-{index}")
        yield "requests per install", "helm --wait", figures
    for system in options.systems:
        with rig(system, audit=True) as bench:
            bench.serve(options.chart("podinfo"))
            with _counted(bench, count) as figures:
                bench.converge(podinfo(bench, "many", count))
                # Events follow the status.
                time.sleep(2)
            yield "requests per install", system.name, figures
            if system is TRIMTAB:
                yield from _beyond_an_install(bench, count)


def _beyond_an_install(bench, count):
    # The kubeconfig leads back to the same server, so one log has the requests to both ends.
    bench.cluster.apply(
        secret("far", {"value": bench.kubeconfig.read_text()}), bench.namespace("far-0")
    )
    remote = podinfo(bench, "far", count, kubeConfig={"secretRef": {"name": "far"}})
    stacks = [composite(bench, "flat", f"flat-{index}", interval="1h") for index in range(count)]
    for what, objects in (("remote install", remote), ("Composite of 10", stacks)):
        bench.settle()
        with _counted(bench, count) as figures:
            bench.converge(objects)
        yield f"requests per {what}", TRIMTAB.name, figures

    local = podinfo(bench, "many", count)
    for what, objects in (("release", local), ("remote release", remote), ("Composite", stacks)):
        yield f"at rest, per {what} and interval", TRIMTAB.name, _at_rest(bench, objects)


def _at_rest(bench, objects):
    def set_interval(interval):
        bench.converge([obj | {"spec": obj["spec"] | {"interval": interval}} for obj in objects])

    set_interval(f"{_INTERVAL}s")
    bench.settle()
    with _counted(bench, len(objects) * _INTERVALS_AT_REST) as figures:
        time.sleep(_INTERVAL * _INTERVALS_AT_REST)
    set_interval("1h")
    return figures


@contextlib.contextmanager
def _counted(bench, count):
    """Gives a dict that, after the block, holds the system's requests in it divided by `count`."""
    figures, before = {}, len(bench.cluster.plane.audit_events())
    yield figures
    events = bench.cluster.plane.audit_events()[before:]
    ours = {e["auditID"]: e for e in events if e["user"]["username"] == OPERATOR}.values()
    reads = sum(event["verb"] in _READS for event in ours)
    dry = sum("dryRun=All" in event["requestURI"] for event in ours)
    writes = [e for e in ours if e["verb"] not in _READS and "dryRun=All" not in e["requestURI"]]
    own = sum(event["objectRef"]["resource"] in _PODINFOS for event in writes)
    counts = {"reads": reads, "dry runs": dry, "writes": len(writes), "all": len(ours)}
    counts["not the chart's"] = len(writes) - own
    figures |= {key: n / count for key, n in counts.items()}

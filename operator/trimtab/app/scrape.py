"""The page at /metrics. An object's series are read from the cache, so they go when it does."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from trimtab import metrics
from trimtab.api.kinds import HELM_RELEASE, HELM_REPOSITORY, Kind
from trimtab.kube.objects import Object, condition
from trimtab.runtime.manager import Runtime


async def scrape(runtime: Runtime) -> bytes:
    page = _Page([], [], list(metrics.REGISTRY.collect()))
    # A standby has the same caches, but would make every object count twice.
    if runtime.working:
        # A kind may have several controllers. The first is the one that the kind is for.
        first = {each.cache.kind: each for each in reversed(runtime.controllers)}
        for kind, controller in first.items():
            page.objects.append((kind, list(controller.cache)))
            page.totals += (
                ({"kind": ref.kind, "namespace": ref.namespace, "name": ref.name}, count, seconds)
                for ref, count, seconds in controller.totals()
            )
    # Thousands of objects take a good part of a second to write out.
    return await asyncio.to_thread(generate_latest, page)


@dataclass
class _Page(Collector):
    objects: list[tuple[Kind, list[Object]]]
    totals: list[tuple[dict[str, str], int, float]]
    others: list[Metric]

    def collect(self) -> Iterator[Metric]:
        for family in self.others:
            family.samples = [each for each in family.samples if not each.name.endswith("_created")]
            yield family
        yield metrics.reconcile_durations(self.totals)
        yield metrics.resource_info(
            _describe(kind, obj) for kind, objects in self.objects for obj in objects
        )


def _describe(kind: Kind, obj: Object) -> dict[str, str]:
    """The labels that Flux's kube-state-metrics configuration gives, and `stalled`."""
    spec, status = obj.get("spec") or {}, obj.get("status") or {}
    ready = (condition(obj, "Ready") or {}).get("status", "Unknown")
    if kind == HELM_REPOSITORY and spec.get("type") == "oci" and not condition(obj, "Ready"):
        # It is plain data, and never gets a status.
        ready = "True"
    labels = {
        "customresource_group": kind.group,
        "customresource_version": kind.version,
        "customresource_kind": kind.kind,
        "exported_namespace": obj["metadata"].get("namespace", ""),
        "name": obj["metadata"]["name"],
        "ready": ready,
        "suspended": "true" if spec.get("suspend") else "false",
        "stalled": "true" if (condition(obj, "Stalled") or {}).get("status") == "True" else "false",
        "revision": (status.get("artifact") or {}).get("revision"),
    }
    if kind == HELM_RELEASE:
        latest = (status.get("history") or [{}])[0]
        labels |= {"revision": latest.get("chartVersion"), "chart_name": latest.get("chartName")}
    return {key: str(value) for key, value in labels.items() if value}

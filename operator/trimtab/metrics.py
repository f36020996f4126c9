"""Every metric, declared once.

Where Flux's dashboards query a name with the same meaning, that name is used. An object costs
three series, which go when it does; histograms are per controller, never per object.
"""

from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics_core import Metric

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(name, meaning, labels, registry=REGISTRY)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(name, meaning, labels, registry=REGISTRY, buckets=_SECONDS)


RECONCILES = _counter(
    "controller_runtime_reconcile_total", "Passes, by how they ended.", "controller", "result"
)
RECONCILE_TIME = _seconds(
    "controller_runtime_reconcile_time_seconds", "How long a pass took.", "controller"
)
QUEUE_DEPTH = _gauge("workqueue_depth", "Objects that wait for a worker.", "name")
QUEUE_WAIT = _seconds(
    "workqueue_queue_duration_seconds", "How long an object waited for a worker.", "name"
)
LONGEST_PASS = _gauge(
    "workqueue_longest_running_processor_seconds", "The age of the oldest running pass.", "name"
)
LEADER = _gauge("leader_election_master_status", "1 while this process does the work.", "name")
API_REQUESTS = _counter(
    "rest_client_requests_total", "Requests to Kubernetes API servers.", "method", "code"
)
STATUS_CONFLICTS = _counter(
    "trimtab_status_conflicts_total", "Status writes that were merged again.", "kind"
)
RELEASE_ACTIONS = _counter(
    "trimtab_release_actions_total",
    "Finished installs, upgrades, tests, rollbacks and uninstalls.",
    "action",
    "reason",
)
DRIFT_CORRECTIONS = _counter(
    "trimtab_drift_corrections_total", "Objects that were put back as their release has them."
)
RENDER_TIME = _seconds("trimtab_render_duration_seconds", "How long Helm took to render a chart.")
DROPPED_NOTIFICATIONS = _counter(
    "trimtab_notifications_dropped_total", "Events that the receiver at --events-addr never got."
)


def reconcile_durations(totals: Iterable[tuple[Mapping[str, str], int, float]]) -> Metric:
    """From each object's labels, number of passes, and their time in all."""
    family = Metric("gotk_reconcile_duration_seconds", "Time spent on an object.", "summary")
    for labels, count, seconds in totals:
        family.add_sample(f"{family.name}_count", dict(labels), count)
        family.add_sample(f"{family.name}_sum", dict(labels), seconds)
    return family


def resource_info(objects: Iterable[dict[str, str]]) -> Metric:
    family = Metric("gotk_resource_info", "An object's state, in its labels.", "gauge")
    for labels in objects:
        family.add_sample(family.name, labels, 1)
    return family

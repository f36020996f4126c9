"""Every metric, declared once."""

from prometheus_client import CollectorRegistry, Histogram

REGISTRY = CollectorRegistry()

RECONCILE_DURATION = Histogram(
    "gotk_reconcile_duration_seconds",
    "How long a pass over an object took.",
    ("kind", "name", "namespace"),
    # Flux's buckets: ten, growing evenly in ratio from 10 ms to 30 minutes.
    buckets=[0.01 * 180_000 ** (step / 9) for step in range(10)],
    registry=REGISTRY,
)


def forget(kind: str, namespace: str, name: str) -> None:
    """Drop the series of an object that is gone."""
    RECONCILE_DURATION.remove(kind, name, namespace)

"""Restores of the hub, from a backup tool's copy or from a snapshot of etcd."""

import contextlib

from tests.soak.specs import BLUEPRINT, COMPOSITE, HUB, NAMESPACE, RELEASE, REMOTE
from tests.soak.workload import unless

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation")


def backed_up(workload):
    """The kind and name of each custom resource, except the Gates: one that is gone is open."""
    asked = workload.expected.asked.values()
    return [
        ("HelmRepository", "charts"),
        ("Cluster.trimtab.dev", REMOTE),
        (COMPOSITE, BLUEPRINT),
        *((each.kind, each.name) for each in asked),
        *(("HelmChart", f"{NAMESPACE}-{each.name}") for each in asked if each.kind == RELEASE),
    ]


def restore_from_backup(scene, kind, name):
    """It vanishes with no finalizer run, and returns with a new UID and no status.

    Returns whether it was there.
    """
    hub, asked = scene.hub, scene.workload.expected.asked.get(name)
    if not hub.find(kind, NAMESPACE, name):
        return False
    if asked:
        scene.workload.read_condition(asked)
        asked.theirs, asked.was_restored = {}, True
    saved = _lose(hub, kind, name)
    metadata = {k: v for k, v in saved["metadata"].items() if k not in _SET_BY_THE_SERVER}
    # The operator may have been quicker to make a HelmChart again.
    with unless(409):
        hub.create({**saved, "metadata": metadata})
    return True


def _lose(hub, kind, name):
    """The preconditions fail if the operator has put its finalizer back."""
    while True:
        saved = hub.get(kind, NAMESPACE, name)
        with unless(409):
            metadata = {"resourceVersion": saved["metadata"]["resourceVersion"], "finalizers": None}
            bare = hub.patch(kind, NAMESPACE, name, {"metadata": metadata})["metadata"]
            unchanged = {"resourceVersion": bare["resourceVersion"]}
            hub.delete(kind, NAMESPACE, name, preconditions=unchanged)
            return saved


@contextlib.contextmanager
def undone(scene):
    """What happens on the hub during the block is lost, and so is all that is expected of it."""
    workload, traces, plane = scene.workload, scene.traces, scene.hub.plane
    with workload.lock:
        traces.read_audits()
        hooks, remembered = set(traces.hooks[HUB]), workload.remember()
        plane.take_snapshot()
    yield
    with workload.lock:
        workload.observe()
        # No leader keeps its Lease for as long as a real restore takes. The standby lives on, with
        # caches and watches from a future that will not come.
        scene.replicas.leader().kill()
        plane.stop_api_server()
        traces.read_audits()
        plane.restore_snapshot()
        traces.hooks[HUB] = hooks
        workload.recall(remembered)

"""The node that runs no containers is enough for the real controllers, and for real Helm."""

import pytest

from tests.support.charts import DEPLOYMENT, chart
from tests.support.cluster import condition
from tests.support.manifests import job, manifest, pod, workload

STATE = "sandbox.trimtab.dev/state"


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("Deployment", "availableReplicas"),
        ("StatefulSet", "readyReplicas"),
        ("DaemonSet", "numberReady"),
    ],
)
def test_a_workload_becomes_ready_and_its_pod_has_no_ip(plane, ns, kind, field):
    plane.apply(workload(kind, "web"), ns)
    plane.wait(kind, ns, "web", lambda obj: obj["status"][field] == 1)
    assert "podIP" not in plane.list("Pod", ns)[0]["status"]

    plane.delete(kind, ns, "web")
    plane.wait_all("Pod", ns, lambda pods: not pods)


@pytest.mark.parametrize(("state", "outcome"), [(None, "Complete"), ("failed", "Failed")])
def test_a_job_ends_as_its_pod_asks(plane, ns, state, outcome):
    plane.apply(job("task", state), ns)
    plane.wait_condition("Job", ns, "task", outcome)


@pytest.mark.parametrize(
    ("state", "shown"),
    [
        ("crash-loop", "CrashLoopBackOff"),
        ("image-pull-error", "ImagePullBackOff"),
        ("unready", "Running"),
        ("unschedulable", "Pending"),
        ("pending", "ContainerCreating"),
        ("misspelt", "CreateContainerConfigError"),
    ],
)
def test_a_pod_stays_in_trouble_until_its_annotation_changes(plane, ns, state, shown):
    plane.apply(pod("web", state), ns)
    plane.wait("Pod", ns, "web", lambda p: "False" in str(p["status"]["conditions"]))
    assert plane.kubectl("get", "pod", "-n", ns, "--no-headers").split()[1:3] == ["0/1", shown]

    plane.patch("Pod", ns, "web", {"metadata": {"annotations": {STATE: "ready"}}})
    plane.wait_ready("Pod", ns, "web")


def test_a_delayed_pod_is_pending_first(plane, ns):
    plane.apply(pod("web", after=1.5), ns)
    ready = plane.wait_ready("Pod", ns, "web")
    assert condition(ready)["lastTransitionTime"] > ready["metadata"]["creationTimestamp"]


def test_a_pod_logs_what_its_annotation_says(plane, ns):
    plane.apply(pod("web", "crash-loop", log="starting\npanic: no database"), ns)
    plane.wait_event(ns, "web", "BackOff")
    assert plane.kubectl("logs", "-n", ns, "web", "--tail=1") == "panic: no database\n"


def test_a_claim_is_bound(plane, ns):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    plane.apply(manifest("v1", "PersistentVolumeClaim", "data", spec=spec), ns)
    plane.wait("PersistentVolumeClaim", ns, "data", lambda c: c["status"]["phase"] == "Bound")


def test_helm_installs_from_the_repository_and_upgrades_from_the_registry(
    plane, ns, charts, registry
):
    files = {"templates/deployment.yaml": DEPLOYMENT}
    charts.add(chart(files))
    plane.helm("install", "web", "app", "--repo", charts.url, "-n", ns, "--wait")
    assert charts.requests == {"index.yaml": 1, "app-1.0.0.tgz": 1}

    url = registry.push(chart(files, version="2.0.0"), ns)
    plane.helm("upgrade", "web", f"{url}/app", "--plain-http", "-n", ns, "--wait")
    assert "app-2.0.0" in plane.helm("list", "-n", ns)

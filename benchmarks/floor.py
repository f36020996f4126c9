"""What the control plane spends on each part of an install, replayed with no operator."""

import json
import re

import psutil

from benchmarks.harness.podinfo import podinfo
from benchmarks.harness.rig import SOURCES, rig

_COPIES = 100
_SERVERS = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")


def floor(options):
    """Copies of one release's objects are written as the operator would write them."""
    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        bench.converge(podinfo(bench, "one", 1))
        bench.settle()
        bench.cluster.operator.terminate()
        bench.pids = [each.pid for each in psutil.Process().children()]
        for what, write in _parts(bench.cluster):
            with bench.meter() as meter:
                for index in range(_COPIES):
                    write(f"copy-{index}")
                # The controller manager answers a Deployment with writes of its own.
                bench.cluster.wait_all("Deployment", "one-0", _are_observed)
            figures = {
                "API server ms each": 1000 * meter.server_cpu / _COPIES,
                "control plane ms each": 1000 * meter.cpu / _COPIES,
            }
            yield what, "no operator", figures


def _are_observed(deployments):
    return all(each["status"].get("conditions") for each in deployments)


def _parts(cluster):
    def copier(kind, namespace="one-0", **selector):
        (obj,) = cluster.list(kind, namespace, **selector)
        obj["metadata"] = {k: v for k, v in obj["metadata"].items() if k not in _SERVERS}
        for allocated in ("clusterIP", "clusterIPs"):
            obj.get("spec", {}).pop(allocated, None)
        text = json.dumps(obj)
        return lambda name: json.loads(re.sub(r'(?<!"namespace": ")one-0', name, text))

    release, chart = copier("HelmRelease"), copier("HelmChart", SOURCES)
    record = copier("Secret", labels="owner=helm")
    event = copier("Event", fields="reason=InstallSucceeded")
    objects = copier("Service"), copier("Deployment")

    def set_status(obj, **more):
        metadata = obj["metadata"]
        status = {"status": obj["status"] | more}
        cluster.patch(
            obj["kind"], metadata["namespace"], metadata["name"], status, subresource="status"
        )

    def ask(name):
        asked = release(name)
        del asked["status"], asked["metadata"]["finalizers"]
        cluster.apply(asked)

    def report(name):
        finalizers = release(name)["metadata"]["finalizers"]
        cluster.patch("HelmRelease", "one-0", name, {"metadata": {"finalizers": finalizers}})
        set_status(release(name), observedGeneration=-1)
        set_status(release(name))
        cluster.create(event(name))

    def offer(name):
        cluster.apply({key: value for key, value in chart(name).items() if key != "status"})
        set_status(chart(name))

    def store(name):
        cluster.list("Secret", "one-0", labels=f"owner=helm,name={name}")
        stored = cluster.create(record(name))
        stored["metadata"]["labels"]["modifiedAt"] = "1"
        cluster.request("PUT", cluster.path("Secret", "one-0", stored["metadata"]["name"]), stored)

    def apply(name):
        for copy in objects:
            cluster.apply({key: value for key, value in copy(name).items() if key != "status"})

    return (
        ("the user applies the HelmRelease", ask),
        ("its finalizer, two statuses and Event", report),
        ("its HelmChart, with one status", offer),
        ("its record: a list and two writes", store),
        ("the chart's Service and Deployment", apply),
    )

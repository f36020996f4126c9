"""A node that runs no containers: it only reports what a scheduler and a kubelet would.

It takes every Pod and gives it the status from `pods`, finishes deletions, calls every claim
bound, and serves logs. Whatever else happens to a workload is the real controller manager's doing.
"""

import contextlib
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from urllib.parse import parse_qs, urlsplit

import urllib3

from trimtab.sandbox import pods
from trimtab.sandbox.client import Object, RefusedRequest, SandboxClient
from trimtab.sandbox.process import LOOPBACK
from trimtab.sandbox.server import serve

NAME = "sandbox"
_INTERRUPTIONS = (RefusedRequest, OSError, urllib3.exceptions.HTTPError)


@dataclass
class _Tenant:
    """What the node remembers of a Pod."""

    pod: Object
    arrived: float = field(default_factory=time.monotonic)
    bound: bool = False
    reported: pods.PodState | None = None
    timer: threading.Timer | None = None


class Node:
    def __init__(self, client: SandboxClient, certificate: Path, key: Path) -> None:
        self._client = client
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)
        self._tenants: dict[str, _Tenant] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._register(self._stack.enter_context(serve(self._log, self._tls)))
        for follow in (("Pod", self._on_pod), ("PersistentVolumeClaim", self._on_claim)):
            threading.Thread(target=self._follow, args=follow, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._stack.close()

    def forget(self) -> None:
        """Meet every Pod anew, since a restore may have undone what was reported."""
        with self._lock:
            for tenant in self._tenants.values():
                if tenant.timer:
                    tenant.timer.cancel()
            self._tenants.clear()

    def _register(self, port: int) -> None:
        labels = {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"}
        status = {
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        metadata = {"name": NAME, "labels": labels}
        self._client.create(
            {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}
        )
        # Admission taints a new node as not ready, and the controller that undoes that is off.
        self._client.patch("Node", None, NAME, {"spec": {"taints": None}})

    def _follow(self, kind: str, handle: Callable[[str, Object], None]) -> None:
        while not self._stopped.is_set():
            try:
                for change, objects in self._client.watch(kind):
                    for obj in objects:
                        self._attempt(handle, change, obj)
            except _INTERRUPTIONS:
                self._stopped.wait(0.5)

    def _attempt(self, handle: Callable[[str, Object], None], change: str, obj: Object) -> None:
        try:
            with self._lock:
                handle(change, obj)
        except RefusedRequest as error:
            # A refusal concerns this object alone, and its next change or listing tries again.
            if error.status >= 500:
                raise

    def _on_claim(self, change: str, claim: Object) -> None:
        if change != "DELETED" and claim["status"].get("phase") != "Bound":
            spec, metadata = claim["spec"], claim["metadata"]
            status = {
                "phase": "Bound",
                "accessModes": spec["accessModes"],
                "capacity": spec["resources"]["requests"],
            }
            self._set_status("PersistentVolumeClaim", metadata, status)

    def _on_pod(self, change: str, pod: Object) -> None:
        metadata = pod["metadata"]
        tenant = self._tenants.setdefault(metadata["uid"], _Tenant(pod))
        tenant.pod = pod
        if tenant.timer:
            tenant.timer.cancel()
        if change == "DELETED":
            del self._tenants[metadata["uid"]]
        elif metadata.get("deletionGracePeriodSeconds"):
            self._client.delete(
                "Pod",
                metadata["namespace"],
                metadata["name"],
                gracePeriodSeconds=0,
                preconditions={"uid": metadata["uid"]},
            )
        elif "deletionTimestamp" not in metadata:
            self._run(tenant)

    def _wake(self, tenant: _Tenant) -> None:
        with self._lock, contextlib.suppress(*_INTERRUPTIONS):
            if not self._stopped.is_set():
                self._run(tenant)

    def _run(self, tenant: _Tenant) -> None:
        pod = tenant.pod
        if pod["status"]["phase"] in ("Succeeded", "Failed"):
            return
        state, delay = pods.wanted(pod)
        remaining = tenant.arrived + delay - time.monotonic()
        if remaining > 0:
            state = pods.STATES["pending"]
            tenant.timer = threading.Timer(remaining, self._wake, [tenant])
            tenant.timer.daemon = True
            tenant.timer.start()
        if state is tenant.reported:
            return

        metadata = pod["metadata"]
        placed = tenant.bound or "nodeName" in pod["spec"]
        if not placed and state is not pods.STATES["unschedulable"]:
            path = self._client.path("Pod", metadata["namespace"], metadata["name"])
            binding = {"metadata": {"name": metadata["name"]}, "target": {"name": NAME}}
            self._client.request("POST", f"{path}/binding", binding)
            tenant.bound = True
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._set_status("Pod", metadata, pods.status(pod, state, now))
        tenant.reported = state
        if state.warning:
            self._warn(
                pod, state.warning[0], pods.message(state, pod["spec"]["containers"][0]), now
            )

    def _set_status(self, kind: str, metadata: Object, status: Object) -> None:
        # With the UID, the server refuses the patch if a namesake has taken the object's place.
        patch = {"metadata": {"uid": metadata["uid"]}, "status": status}
        self._client.patch(
            kind, metadata["namespace"], metadata["name"], patch, subresource="status"
        )

    def _warn(self, pod: Object, reason: str, message: str, now: str) -> None:
        identity = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": f"{identity['name']}-"},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **identity},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "kubelet", "host": NAME},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._client.create(event, identity["namespace"])

    def _log(self, target: str) -> bytes | None:
        url = urlsplit(target)
        match url.path.split("/"):
            case ["", "containerLogs", namespace, name, _container]:
                pod = self._client.find("Pod", namespace, name)
            case _:
                return None
        if pod is None:
            return None
        lines = pod["metadata"].get("annotations", {}).get(pods.LOG, "").splitlines()
        count = int(parse_qs(url.query).get("tailLines", [len(lines)])[0])
        return "".join(f"{line}\n" for line in lines[max(len(lines) - count, 0) :]).encode()

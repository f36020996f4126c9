"""A release that succeeds, fails or waits as its values say, and does so at once.

Its ConfigMap is judged by a health check on `data.state`: ready, failed or held. `extras` names
further ConfigMaps, and `hooks` holds Pods by name, each made by `hook`.
"""

import base64
import gzip
import json
import uuid

from tests.support.cluster import condition
from tests.support.releases import KIND, App
from trimtab.sandbox.plane import OPERATOR
from trimtab.sandbox.pods import STATE

FILES = {
    "templates/gate.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  state: {{ .Values.state | default "ready" }}
  note: {{ .Values.note | default "" | quote }}
  password: {{ randAlphaNum 16 | quote }}
""",
    "templates/extras.yaml": """\
{{- range .Values.extras }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
data: {state: ready}
{{- end }}
""",
    "templates/hooks.yaml": """\
{{- range $name, $hook := .Values.hooks }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  annotations: {{ toJson $hook }}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "app:1"}]
{{- end }}
""",
}
GATE = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "current": "data.state == 'ready'",
    "failed": "data.state == 'failed'",
}
FAILED, HELD = {"state": "failed"}, {"state": "held"}


def hook(events, state="succeeded", *, policy=None, weight=0):
    """A hook's annotations. A Pod in the state "pending" runs until it is told to `finish`."""
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight), STATE: state}
    return annotations | ({"helm.sh/hook-delete-policy": policy} if policy else {})


def annotated(obj, annotations):
    return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}


def writes(cluster, ns):
    """The operator's writes in a namespace, in order, as (verb, resource, name). No dry runs."""
    found = []
    for event in cluster.plane.audit_events():
        uri = event["requestURI"]
        if f"/namespaces/{ns}/" not in uri or "dryRun" in uri:
            continue
        if event["user"]["username"] != OPERATOR:
            continue
        if event["verb"] not in ("get", "list", "watch"):
            verb = "create" if event["responseStatus"]["code"] == 201 else event["verb"]
            found.append((verb, event["objectRef"]["resource"], event["objectRef"].get("name")))
    return found


def hook_runs(cluster, ns):
    """The names of the Pods and Jobs that the operator has created, in order."""
    made = (each for each in writes(cluster, ns) if each[0] == "create")
    return [name for _, resource, name in made if resource in ("pods", "jobs")]


class Gated(App):
    def sibling(self, name):
        return Gated(self.cluster, self.ns, self.charts, name)

    def publish(self, files=None, **metadata):
        """`files` are added to the gated chart's."""
        super().publish({**FILES, **(files or {})}, **metadata)

    def apply(self, annotations=None, **spec):
        return super().apply(annotations, **{"healthCheckExprs": [GATE], **spec})

    def deploy(self, **spec):
        self.apply(**spec)
        return self.ready()

    def stalled(self, **expected):
        return self.condition("Stalled", **expected)

    def request(self, *extra):
        """Ask for a pass as the flux CLI does, with "forceAt" or "resetAt". Returns the token."""
        token = uuid.uuid4().hex
        asked = {f"reconcile.fluxcd.io/{name}": token for name in ("requestedAt", *extra)}
        self.cluster.patch(KIND, self.ns, self.name, {"metadata": {"annotations": asked}})
        return token

    def reconciled(self, *extra):
        token = self.request(*extra)
        return self.wait(lambda obj: obj["status"]["lastHandledReconcileAt"] == token)

    def start_deletion(self):
        self.cluster.delete(KIND, self.ns, self.name)

    def deleted(self):
        self.cluster.wait_deleted(KIND, self.ns, self.name)

    def data(self):
        return self.cluster.get("ConfigMap", self.ns, self.name)["data"]

    def has(self, suffix="", kind="ConfigMap"):
        name = f"{self.name}-{suffix}" if suffix else self.name
        return self.cluster.find(kind, self.ns, name) is not None

    def at(self, action, stage):
        """Wait until the newest record's note shows this step, and return the record's Secret."""

        def reached(secrets):
            note = json.loads(_newest(secrets)["metadata"]["annotations"]["trimtab.dev/operation"])
            return (note["action"], note.get("stage", "done")) == (action, stage)

        labels = f"owner=helm,name={self.name}"
        found = self.cluster.wait_all(
            "Secret", self.ns, lambda found: found and reached(found), labels=labels
        )
        return _newest(found)

    def open(self, state="ready"):
        self.cluster.patch("ConfigMap", self.ns, self.name, {"data": {"state": state}})

    def running(self, hook_name):
        """Wait for a hook's Pod to exist and not to have ended."""
        return self.cluster.wait(
            "Pod",
            self.ns,
            f"{self.name}-{hook_name}",
            lambda pod: pod["metadata"]["annotations"][STATE] == "pending",
        )

    def finish(self, hook_name, state="succeeded"):
        pod = self.running(hook_name)["metadata"]["name"]
        self.cluster.patch("Pod", self.ns, pod, {"metadata": {"annotations": {STATE: state}}})

    def records(self, namespace=None):
        """Each stored revision's status, by its number."""
        listed = self.cluster.list("Secret", namespace or self.ns, labels=f"name={self.name}")
        labels = [secret["metadata"]["labels"] for secret in listed]
        return dict(sorted((int(each["version"]), each["status"]) for each in labels))

    def record(self, version):
        secret = self.cluster.get("Secret", self.ns, self.record_name(version))
        packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        return json.loads(gzip.decompress(packed))

    def record_name(self, version):
        return f"sh.helm.release.v1.{self.name}.v{version}"

    def message(self, type="Ready"):
        return condition(self.get(), type)["message"]

    def warning(self, reason, containing=""):
        """Wait for a warning Event, and return its message."""

        def matching(events):
            return [event["message"] for event in events if containing in event["message"]]

        fields = f"involvedObject.kind={KIND},involvedObject.name={self.name}"
        fields += f",reason={reason},type=Warning"
        return matching(self.cluster.wait_all("Event", self.ns, matching, fields=fields))[-1]


def _newest(secrets):
    return max(secrets, key=lambda secret: int(secret["metadata"]["labels"]["version"]))

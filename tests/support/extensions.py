"""An add-on as a user sets one up: charts in a registry, a kind to serve, and a garden."""

import uuid

from tests.support.charts import CONFIG_MAP, chart
from tests.support.cluster import condition, has_condition
from tests.support.composites import API, cluster_object
from tests.support.manifests import manifest, secret

LONG_AGO = "2020-01-01T00:00:00Z"
# A release's ConfigMap shows its version and values, and the value `broken` makes it fail.
_FILES = {
    "templates/configmap.yaml": CONFIG_MAP,
    "templates/check.yaml": '{{ if .Values.broken }}{{ fail "it is broken" }}{{ end }}',
}


def push_chart(registry, files=_FILES, **metadata):
    """Returns the `source` that names it."""
    url = registry.push(chart(files, **metadata), f"extensions-{uuid.uuid4().hex[:8]}")
    return {"url": f"{url}/app", "ref": {"tag": "1.0.0"}, "insecure": True}


class AddOn:
    """An Extension with a name, a kind `Record` and a garden of its own.

    `home` is the operator's namespace. Charts go into the namespace named like the Extension.
    """

    def __init__(self, hub, source, home="default"):
        self.hub, self.source, self.home = hub, source, home
        self.name = f"x{uuid.uuid4().hex[:8]}"
        self.group = f"{self.name}.example"
        self.kind = f"Record.{self.group}"
        self.resources = [{"apiVersion": f"{self.group}/v1", "kind": "Record", "type": "ours"}]

    def chart(self, name, **fields):
        return {"name": name, "source": self.source, "targetNamespace": self.name, **fields}

    def apply(self, *charts, **spec):
        spec = {"charts": list(charts), "resources": self.resources, **spec}
        return self.hub.apply(manifest(API, "Extension", self.name, spec=spec))

    def get(self):
        return self.hub.get("Extension", None, self.name)

    def patch(self, patch, **options):
        return self.hub.patch("Extension", None, self.name, patch, **options)

    def delete(self):
        self.hub.delete("Extension", None, self.name)

    def wait_deleted(self):
        self.hub.wait_deleted("Extension", None, self.name)

    def wait(self, status, reason, message="", type="Installed"):
        expected = {"reason": reason, "message": message}
        return self.hub.wait_condition("Extension", None, self.name, type, status, **expected)

    def wait_installed(self, message=""):
        return self.wait("True", "ReconcileSuccessful", message)

    def wait_required(self, status, message=""):
        return self.wait(status, None, message, type="RequiredRuntime")

    def settled(self):
        """Ask for a pass, and return the Extension once it has answered."""
        token = uuid.uuid4().hex
        self.patch({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}})
        return self.hub.wait(
            "Extension", None, self.name, lambda e: e["status"]["lastHandledReconcileAt"] == token
        )

    def age(self, since=LONG_AGO):
        """Move RequiredRuntime's last transition, as if that time had passed."""
        types = [each["type"] for each in self.get()["status"]["conditions"]]
        path = f"/status/conditions/{types.index('RequiredRuntime')}"
        checked = {"op": "test", "path": f"{path}/type", "value": "RequiredRuntime"}
        moved = {"op": "replace", "path": f"{path}/lastTransitionTime", "value": since}
        self.patch([checked, moved], subresource="status")

    def is_required(self):
        return has_condition(self.get(), "RequiredRuntime")

    def reason(self):
        return condition(self.get(), "Installed").get("reason")

    def release_name(self, chart):
        return f"extension-{self.name}-{chart}"

    def releases(self):
        """The UIDs of the HelmReleases that are not being deleted, by the end of their names."""
        prefix = self.release_name("")
        return {
            metadata["name"].removeprefix(prefix): metadata["uid"]
            for metadata in (each["metadata"] for each in self.hub.list("HelmRelease", self.home))
            if metadata["name"].startswith(prefix) and "deletionTimestamp" not in metadata
        }

    def running(self, cluster=None):
        """The charts whose ConfigMap is on the hub, or on that cluster."""
        found = (cluster or self.hub).list("ConfigMap", self.name)
        names = {each["metadata"]["name"] for each in found} - {"kube-root-ca.crt"}
        return {name.removeprefix(self.release_name("")) for name in names}

    def crd(self, served=True):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": served, "storage": True}
        spec = {
            "group": self.group,
            "scope": "Namespaced",
            "names": {"kind": "Record", "plural": "records"},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        }
        name = f"records.{self.group}"
        return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)

    def define_kind(self):
        self.hub.install_crds([self.crd()])

    def add_record(self, name="www", type="ours", **metadata):
        record = manifest(f"{self.group}/v1", "Record", name, spec={"type": type})
        record["metadata"] |= metadata
        self.hub.apply(record, "default")

    def remove_record(self, name="www"):
        self.hub.delete(self.kind, "default", name)

    def add_garden(self, kubeconfig):
        self.set_kubeconfig(kubeconfig)
        self.hub.apply(cluster_object(self.name), self.home)

    def set_kubeconfig(self, kubeconfig):
        self.hub.apply(secret(self.name, {"value": kubeconfig}), self.home)

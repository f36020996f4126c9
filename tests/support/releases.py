"""One HelmRelease in a test's namespace, with the things that tests keep asking about it."""

import json
import uuid

from tests.support.charts import chart
from tests.support.manifests import helm_release, helm_repository

KIND = "HelmRelease"


class App:
    def __init__(self, cluster, ns, charts, name="app"):
        self.cluster, self.ns, self.charts, self.name = cluster, ns, charts, name

    def publish(self, files=None, **metadata):
        """Add a chart to the repository, and have the repository read again."""
        self.charts.add(chart(files, **metadata))
        repository = helm_repository(self.charts.url)
        requested = uuid.uuid4().hex
        repository["metadata"]["annotations"] = {"reconcile.fluxcd.io/requestedAt": requested}
        self.cluster.apply(repository, self.ns)

    def apply(self, annotations=None, **spec):
        """Replace the whole spec."""
        manifest = helm_release(self.name, **spec)
        manifest["metadata"]["annotations"] = annotations or {}
        return self.cluster.apply(manifest, self.ns)

    def start(self, files=None, **spec):
        """Publish a chart and ask for its release, without waiting."""
        self.publish(files)
        self.apply(**spec)

    def install(self, files=None, **spec):
        self.start(files, **spec)
        return self.ready()

    def get(self):
        return self.cluster.get(KIND, self.ns, self.name)

    def wait(self, predicate):
        return self.cluster.wait(KIND, self.ns, self.name, predicate)

    def condition(self, type, status="True", **expected):
        return self.cluster.wait_condition(KIND, self.ns, self.name, type, status, **expected)

    def ready(self, **expected):
        return self.condition("Ready", **expected)

    def failed(self, **expected):
        return self.condition("Ready", "False", **expected)

    def delete(self):
        self.cluster.delete(KIND, self.ns, self.name)
        self.cluster.wait_deleted(KIND, self.ns, self.name)

    def revisions(self):
        """Each revision's status, oldest first, as real helm reads them."""
        listed = self.cluster.helm("history", self.name, "-n", self.ns, "-o", "json")
        return [entry["status"] for entry in json.loads(listed)]

"""What was done just before a status that was never written is neither lost nor left behind."""

import contextlib

from tests.support.gated import hook
from tests.support.manifests import helm_release
from tests.support.observing import eventually
from trimtab.sandbox.client import RefusedRequest

REFUSE_STATUS = """\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAME}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [helm.toolkit.fluxcd.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [helmreleases/status]
  validations: [{expression: "false", message: not today}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAME}
spec:
  policyName: NAME
  validationActions: [Deny]
  matchResources:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAME}}
"""


@contextlib.contextmanager
def no_status(cluster, ns):
    """It holds every HelmRelease where a crash before its next status would leave it."""

    def is_refused():
        try:
            cluster.patch("HelmRelease", ns, "trial", {"status": {}}, subresource="status")
        except RefusedRequest as error:
            return "not today" in error.message
        return False

    cluster.apply_all(None, REFUSE_STATUS.replace("NAME", ns))
    cluster.apply(helm_release("trial", suspend=True), ns)
    eventually(is_refused)
    yield
    for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
        cluster.delete(kind, None, ns)


def wait_refused(cluster, ns):
    def logged():
        lines = cluster.operator.log.read_text().splitlines()
        return any(ns in line and "not today" in line for line in lines)

    eventually(logged)


def test_a_verdict_that_could_not_be_written_is_written_when_it_can_be(gated, cluster, ns):
    # Only a release with a short interval skips its passes while at rest.
    gated.deploy(interval="5m")
    with no_status(cluster, ns):
        token = gated.request()
        wait_refused(cluster, ns)

    gated.wait(lambda obj: obj["status"]["lastHandledReconcileAt"] == token)


def test_drift_that_could_not_be_reported_is_reported_when_it_can_be(gated, cluster, ns):
    gated.deploy(driftDetection={"mode": "warn"})
    gated.condition("Drifted", "False")
    with no_status(cluster, ns):
        cluster.patch("ConfigMap", ns, gated.name, {"data": {"note": "edited"}})
        wait_refused(cluster, ns)

    gated.condition("Drifted")


def test_the_first_record_and_the_chart_go_though_no_status_names_them(gated, cluster, ns):
    with no_status(cluster, ns):
        gated.apply()
        gated.at("install", "pre")
        assert gated.get()["status"] == {"observedGeneration": -1}
        assert cluster.find("HelmChart", ns, f"{ns}-app")

        gated.delete()

    assert gated.records() == {}
    # It has a finalizer of its own, so it may go a moment after the HelmRelease.
    cluster.wait_deleted("HelmChart", ns, f"{ns}-app")


def test_the_pending_record_of_an_earlier_helmrelease_of_that_name_stays(gated, cluster, ns):
    values = {"hooks": {"first": hook("pre-install", "pending")}}
    gated.apply(values=values)
    gated.running("first")
    gated.apply(values=values, suspend=True)
    gated.delete()
    gated.apply(repository="missing")
    gated.failed()

    gated.delete()

    assert gated.records() == {1: "pending-install"}
    assert "had not adopted it" in cluster.wait_event(ns, gated.name, "UninstallSkipped")["message"]

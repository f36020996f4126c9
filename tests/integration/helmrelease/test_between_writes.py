"""A deletion finds what was made just before the status could name it, and only its own."""

import pytest

from tests.support.gated import hook
from tests.support.manifests import helm_release
from tests.support.observing import eventually
from trimtab.sandbox.client import ApiError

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


@pytest.fixture
def no_status(cluster, ns):
    """It holds every HelmRelease where a crash before its first status would leave it."""

    def is_refused():
        try:
            cluster.patch("HelmRelease", ns, "trial", {"status": {}}, subresource="status")
        except ApiError as error:
            return "not today" in error.message
        return False

    cluster.apply_all(None, REFUSE_STATUS.replace("NAME", ns))
    cluster.apply(helm_release("trial", suspend=True), ns)
    eventually(is_refused)
    yield
    for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
        cluster.delete(kind, None, ns)


def test_the_first_record_and_the_chart_go_though_no_status_names_them(
    gated, cluster, ns, no_status
):
    gated.apply()
    gated.at("install", "pre")
    assert gated.get()["status"] == {"observedGeneration": -1}
    assert cluster.find("HelmChart", ns, f"{ns}-app")

    gated.delete()

    assert (gated.records(), cluster.list("HelmChart", ns)) == ({}, [])


def test_the_pending_record_of_an_earlier_helmrelease_of_that_name_stays(gated):
    values = {"hooks": {"first": hook("pre-install", "pending")}}
    gated.apply(values=values)
    gated.running("first")
    gated.apply(values=values, suspend=True)
    gated.delete()
    gated.apply(repository="missing")
    gated.failed()

    gated.delete()

    assert gated.records() == {1: "pending-install"}

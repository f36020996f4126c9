"""Removing the operator removes no release, and does not hang."""

import pytest

from tests.support.charts import CONFIG_MAP, DEPLOYMENT, chart
from tests.support.cluster import start_cluster
from tests.support.composites import child, composite
from tests.support.installation import NAMESPACE, ROOT, install, start_installed_operator
from tests.support.manifests import helm_release, helm_repository
from trimtab.api.crds import crds
from trimtab.errors import Failure

DEPLOY = ROOT / "deploy"
NAMES = ("running", "suspended", "waiting", "composed")


@pytest.fixture(scope="module")
def bare():
    """A cluster without CRDs, as each test leaves it."""
    with start_cluster(crds=False) as cluster:
        yield cluster


def install_releases(cluster, charts):
    """One release in each state that holds a finalizer. Returns their namespace."""
    ns = cluster.namespace()
    charts.add(chart({"templates/a.yaml": CONFIG_MAP, "templates/b.yaml": DEPLOYMENT}))
    cluster.apply_all(ns, helm_repository(charts.url), *map(helm_release, NAMES[:2]))
    cluster.apply(helm_release("waiting", values={"state": "pending"}), ns)
    cluster.apply(composite(child("app", helm_release("composed"))), ns)
    cluster.wait_ready("Composite", ns, "stack")
    cluster.wait_ready("HelmRelease", ns, "running")
    cluster.wait_ready("HelmRelease", ns, "suspended")
    cluster.patch("HelmRelease", ns, "suspended", {"spec": {"suspend": True}})
    cluster.wait("Deployment", ns, "waiting")
    return ns


def what_runs(cluster, namespace):
    found = {
        (
            kind,
            obj["metadata"]["name"],
            obj["metadata"]["uid"],
            obj["metadata"].get("deletionTimestamp"),
        )
        for kind in ("ConfigMap", "Deployment", "Secret")
        for obj in cluster.list(kind, namespace)
        if obj["metadata"]["name"] != "kube-root-ca.crt"
    }
    assert len(found) == 3 * len(NAMES)
    return found


def test_only_the_crds_of_the_chosen_controllers_are_needed(bare):
    ours = [crd for crd in crds() if crd["spec"]["group"].startswith("source.")]
    bare.install_crds(ours)
    with pytest.raises(Failure, match=r"does not serve .*helmreleases.* 'trimtab crds \| kubectl"):
        bare.start_operator()
    assert bare.start_operator("--controllers=sources").terminate() == 0
    bare.kubectl("delete", "crd", "--all")


def test_deleting_all_of_deploy_at_once_ends_and_leaves_every_release(bare, charts):
    bare.kubectl("apply", "--server-side", "-k", DEPLOY)
    bare.kubectl("rollout", "status", "deployment/trimtab", "-n", NAMESPACE)
    operator = start_installed_operator(bare)
    ns = install_releases(bare, charts)
    before = what_runs(bare, ns)

    bare.kubectl("delete", "-k", DEPLOY, "--timeout=180s")
    assert operator.process.wait() == 0
    assert what_runs(bare, ns) == before
    assert bare.list("CustomResourceDefinition") == []
    for kind in ("ClusterRole", "ClusterRoleBinding"):
        bare.wait_all(
            kind, None, lambda found: all("trimtab" not in o["metadata"]["name"] for o in found)
        )


def test_helm_upgrades_the_crds_and_leaves_them_and_every_release(bare, charts):
    name = "helmreleases.helm.toolkit.fluxcd.io"
    install(bare)
    older = bare.get("CustomResourceDefinition", None, name)
    wanted = older["spec"]["names"].pop("shortNames")
    bare.apply({**older, "metadata": {"name": name}}, manager="helm")
    assert "shortNames" not in bare.get("CustomResourceDefinition", None, name)["spec"]["names"]
    install(bare)
    assert bare.get("CustomResourceDefinition", None, name)["spec"]["names"]["shortNames"] == wanted
    operator = start_installed_operator(bare)
    ns = install_releases(bare, charts)
    before = what_runs(bare, ns)

    bare.helm("uninstall", "trimtab", "-n", NAMESPACE, "--wait")
    assert operator.terminate() == 0
    assert what_runs(bare, ns) == before
    assert len(bare.list("HelmRelease", ns)) == len(NAMES)

    # The CRDs can go too, while an operator runs.
    install(bare)
    operator = start_installed_operator(bare)
    bare.kubectl("delete", "crd", "--all", "--timeout=180s")
    assert operator.terminate() == 0
    assert what_runs(bare, ns) == before
    bare.helm("uninstall", "trimtab", "-n", NAMESPACE, "--wait")
    bare.delete("Namespace", None, NAMESPACE)

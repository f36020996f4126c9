"""A deleted Cluster waits for its children. `plane` is the member."""

from tests.support.composites import child, cluster_object, composite, ready
from tests.support.manifests import config_map, secret


def deploy(cluster, plane, ns):
    """Put a ConfigMap on the member `edge`, and return its namespace there."""
    there, marker = plane.namespace(), config_map("marker")
    marker["metadata"]["namespace"] = there
    kubeconfig = secret("edge", {"value": plane.plane.kubeconfig_text()})
    cluster.apply_all(ns, kubeconfig, cluster_object("edge"))
    ready(cluster, ns, composite(child("marker", marker), clusters={}))
    return there


def test_it_goes_only_after_its_children_even_if_it_is_away_for_a_while(cluster, plane, ns):
    there = deploy(cluster, plane, ns)
    cluster.apply(secret("edge", {"value": plane.plane.kubeconfig_text(token="expired")}), ns)
    cluster.wait_failed("Cluster", ns, "edge", reason="Unauthorized")
    cluster.delete("Cluster", ns, "edge")
    cluster.wait_failed("Cluster", ns, "edge", message=f"the children of Composite/{ns}/stack")
    cluster.apply(secret("edge", {"value": plane.plane.kubeconfig_text()}), ns)
    cluster.wait_deleted("Cluster", ns, "edge")
    assert not plane.find("ConfigMap", there, "marker")


def test_abandoning_lets_a_dead_one_go_and_leaves_what_it_has(cluster, plane, ns):
    there = deploy(cluster, plane, ns)
    cluster.delete("Secret", ns, "edge")
    cluster.wait_failed("Cluster", ns, "edge", reason="SecretMissing")
    cluster.delete("Cluster", ns, "edge")
    cluster.wait_failed("Cluster", ns, "edge", message="trimtab.dev/abandon")
    cluster.kubectl("annotate", "cluster", "edge", "-n", ns, "trimtab.dev/abandon=true")
    cluster.wait_deleted("Cluster", ns, "edge")
    assert plane.find("ConfigMap", there, "marker")

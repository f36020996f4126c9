"""The operator as the chart installs it. No Pod runs here, so a test plays the kubelet's part."""

from pathlib import Path

import yaml

from tests.support.manifests import manifest
from trimtab.sandbox.programs import run

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts" / "trimtab"
NAMESPACE = "trimtab-system"
# In a Pod these mean the Pod's own network. Here they would mean this machine's.
ADDRESS_FLAGS = ("--metrics-addr", "--health-addr", "--storage-addr", "--storage-adv-addr")


def render(name="trimtab", **values):
    """The chart's objects, by kind."""
    arguments = ["template", name, CHART, "-n", NAMESPACE, "--values=-"]
    objects = {}
    for obj in yaml.safe_load_all(run("helm", *arguments, input=yaml.safe_dump(values)).stdout):
        objects.setdefault(obj["kind"], []).append(obj)
    return objects


def install(cluster, *flags, **values):
    arguments = ["upgrade", "--install", "trimtab", CHART, "-n", NAMESPACE, "--create-namespace"]
    cluster.helm(*arguments, *flags, "--values=-", input=yaml.safe_dump(values))


def pod_spec(cluster):
    return cluster.get("Deployment", NAMESPACE, "trimtab")["spec"]["template"]["spec"]


def token(cluster):
    account = pod_spec(cluster)["serviceAccountName"]
    return cluster.kubectl("create", "token", account, "-n", NAMESPACE).strip()


def start_installed_operator(cluster):
    """`trimtab run` with the Deployment's arguments, and only its ServiceAccount's rights."""
    command, *arguments = pod_spec(cluster)["containers"][0]["args"]
    assert command == "run"
    # A Pod would be restarted until then.
    cluster.wait_served(cluster.list("CustomResourceDefinition"))
    cluster.wait_rights()
    flags = [each for each in arguments if not each.startswith(ADDRESS_FLAGS)]
    kubeconfig = cluster.plane.kubeconfig_for("installed", token=token(cluster))
    return cluster.start_operator(*flags, f"--namespace={NAMESPACE}", kubeconfig=kubeconfig)


def grant(cluster, namespace, account="default", role="admin"):
    """Give an account one of the cluster's roles within its namespace."""
    binding = manifest(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        f"{account}-{role}",
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        subjects=[{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    )
    cluster.apply(binding, namespace)

"""Flux's own controllers, from a folder that the user supplies, with every address on loopback."""

import contextlib
import tempfile
from pathlib import Path

import yaml

from tests.support.observing import answers
from trimtab.sandbox.plane import OPERATOR
from trimtab.sandbox.process import LOOPBACK, Process, reserve_port
from trimtab.sandbox.programs import environment, run


def install_flux_crds(cluster, *, only_missing=False):
    """source-controller watches kinds that we have no CRD for."""
    exported = run("flux", "install", "--export", "--components=source-controller,helm-controller")
    crds = [
        o for o in yaml.safe_load_all(exported.stdout) if o["kind"] == "CustomResourceDefinition"
    ]
    if only_missing:
        held = {crd["metadata"]["name"] for crd in cluster.list("CustomResourceDefinition")}
        crds = [crd for crd in crds if crd["metadata"]["name"] not in held]
    cluster.install_crds(crds)


@contextlib.contextmanager
def run_controller(cluster, program, *flags):
    """One controller's Process, once it is ready."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="flux-")))
        health, metrics, storage = (f"{LOOPBACK}:{reserve_port(stack)}" for _ in range(3))
        command = [program, f"--health-addr={health}", f"--metrics-addr={metrics}", *flags]
        if program.name == "source-controller":
            command += [f"--storage-addr={storage}", f"--storage-adv-addr={storage}"]
            command += [f"--storage-path={folder}/storage"]
            (folder / "storage").mkdir()
        variables = environment(cluster.plane.kubeconfig_for(OPERATOR))
        process = Process(command, folder / f"{program.name}.log", variables)
        stack.callback(process.kill)
        process.wait_until(lambda: answers(f"http://{health}/readyz"))
        yield process


@contextlib.contextmanager
def run_flux(cluster, folder, *flags):
    """The Processes of helm-controller and source-controller, which both take `flags`."""
    install_flux_crds(cluster, only_missing=True)
    with (
        run_controller(cluster, folder / "helm-controller", *flags) as releases,
        run_controller(
            cluster, folder / "source-controller", "--helm-cache-max-size=10", *flags
        ) as sources,
    ):
        yield releases, sources

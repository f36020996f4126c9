"""The plan of a pull request, beside `flux-local diff`."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness.meter import resident_mib
from tests.integration.planning.repository.gitops import PROD, GitOps, kustomization, placed
from tests.support.manifests import SOURCE_API, helm_release, helm_repository, manifest
from trimtab import programs
from trimtab.sandbox.charts import ChartRepository

RELEASES = 200


def plan(options):
    """Each release has a Kustomization of its own. One of them changes, and then all."""
    count = 20 if options.small else RELEASES
    with tempfile.TemporaryDirectory() as folder, ChartRepository() as charts:
        charts.add(options.chart("podinfo"))
        repository = _generated(Path(folder, "repository"), charts.url, count)
        commands = _commands(options, Path(folder))
        for what, changed in (("one", 1), ("all", count)):
            repository.commit(_releases(changed, "after"))
            costs = {}
            for name, command in commands.items():
                costs[name], output = _measured(command, repository.root)
                missed = [n for n in range(changed) if f"after-{n:03}" not in output]
                assert not missed, f"{name} missed {len(missed)} changes: {output[-2000:]}"
                yield f"plan, {what} of {count} releases", name, costs[name]
            if peer := costs.get("flux-local"):
                ratios = {figure: costs["Trimtab"][figure] / peer[figure] for figure in peer}
                yield f"plan, {what} of {count} releases", "ratio", ratios


def _generated(root, url, count):
    source = {"url": "https://git.test/fleet", "interval": "1m", "ref": {"branch": "main"}}
    own = placed(manifest(SOURCE_API, "GitRepository", "flux-system", spec=source), "flux-system")
    files = {
        f"{PROD}/sync.yaml": [own, kustomization("flux-system", f"./{PROD}")],
        f"{PROD}/charts.yaml": placed(helm_repository(url), "flux-system"),
    }
    for name in (f"app-{n:03}" for n in range(count)):
        files[f"{PROD}/{name}.yaml"] = kustomization(name)
        files[f"apps/{name}/kustomization.yaml"] = "resources: [release.yaml]\n"
    repository = GitOps(root).commit(files | _releases(count, "before"))
    repository.git("remote", "add", "origin", source["url"])
    repository.git("switch", "--create", "change")
    return repository


def _releases(count, message):
    files = {}
    for n in range(count):
        values = {"ui": {"message": f"{message}-{n:03}"}}
        release = helm_release(f"app-{n:03}", chart="podinfo", values=values)
        release["spec"]["chart"]["spec"]["sourceRef"]["namespace"] = "flux-system"
        files[f"apps/app-{n:03}/release.yaml"] = placed(release, "apps")
    return files


def _commands(options, folder):
    ours = [sys.executable, "-m", "trimtab", "plan", "--base=main", "--no-cluster", "-f", PROD]
    commands = {"Trimtab": [*ours, f"--cache-dir={folder / 'cache'}"]}
    if options.flux_local:
        theirs = ["diff", "helmrelease", "--all-namespaces", "--branch-orig=main", "--path", PROD]
        commands["flux-local"] = [options.flux_local.absolute(), *theirs]
    return commands


def _measured(command, folder):
    """Its cost, with all its children, and its output."""
    tools = [str(programs.find(name).parent) for name in ("helm", "kustomize", "flux")]
    env = os.environ | {"PATH": os.pathsep.join([*tools, os.environ["PATH"]])}
    began, used, peak = time.monotonic(), _children_seconds(), 0.0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        while process.returncode is None:
            with suppress(psutil.Error):
                peak = max(peak, resident_mib([process.pid], children=True))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        wall, cpu = time.monotonic() - began, _children_seconds() - used
        output.seek(0)
        return {"wall s": wall, "CPU s": cpu, "peak MiB": peak}, output.read()


def _children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

"""Runs a pinned program to its end, never with the user's own cluster or Helm settings."""

import os
import subprocess
from pathlib import Path

from trimtab import programs
from trimtab.errors import Failure


def environment(kubeconfig: Path | None) -> dict[str, str]:
    """Our environment, without whatever could lead a program to another cluster."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("HELM_", "KUBERNETES_"))
    }
    if kubeconfig is None:
        return {**inherited, "KUBECONFIG": os.devnull}
    home = kubeconfig.parent
    return {
        **inherited,
        "KUBECONFIG": str(kubeconfig),
        "KUBECACHEDIR": str(home / "kube-cache"),
        **{f"HELM_{part}_HOME": str(home / "helm") for part in ("CACHE", "CONFIG", "DATA")},
    }


def run(
    name: str,
    *arguments: str | Path,
    kubeconfig: Path | None = None,
    input: str = "",
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [programs.find(name), *arguments],
        env=environment(kubeconfig),
        input=input,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if check and result.returncode:
        output = (result.stderr or result.stdout).strip()
        raise Failure("SandboxFailed", f"{name} {arguments[0]} failed: {output}")
    return result

"""A tour of Trimtab on a throwaway cluster. Every command that it shows is really run."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from trimtab import programs
from trimtab.errors import Failure
from trimtab.sandbox.hub import NO_CONTAINERS, Sandbox
from trimtab.sandbox.programs import environment

ROOT = Path(__file__).parents[1]


def tour(sandbox):
    def run(program, *arguments, status=0):
        print(f"$ {shlex.join([program, *arguments])}")
        ours = program == "trimtab"
        command = [sys.executable, "-m", "trimtab"] if ours else [programs.find(program)]
        env = environment(sandbox.hub.kubeconfig)
        if subprocess.run([*command, *arguments], cwd=ROOT, env=env).returncode != status:
            raise Failure("DemoFailed", f"{program} {arguments[0]} did not end as expected")

    def set_values(**values):
        patch = json.dumps({"spec": {"values": values}})
        run("kubectl", "patch", "helmrelease", "hello", "--type=merge", "-p", patch)

    sandbox.serve(ROOT / "examples/hello/chart")

    print("\n== Install a release")
    run("kubectl", "apply", "-f", "examples/hello/release.yaml")
    run("trimtab", "wait", "hello")
    run("kubectl", "get", "helmreleases,deployments")

    print("\n== Change its values, which upgrades it")
    set_values(greeting="Hello again", replicas=2)
    run("trimtab", "wait", "hello")
    run("helm", "history", "hello")

    print("\n== Break it, and ask why")
    crash = {
        "sandbox.trimtab.dev/state": "crash-loop",
        "sandbox.trimtab.dev/log": "cannot open /etc/hello/tls.key",
    }
    set_values(podAnnotations=crash)
    sandbox.hub.client.wait_all("Event", "default", bool, fields="reason=BackOff")
    run("trimtab", "why", "hello", status=1)

    print("\n== Fix it: the new spec does not wait for the doomed upgrade to time out")
    set_values(podAnnotations=None)
    run("trimtab", "wait", "hello")

    print("\n== Compose three tiers, each of which starts when the one below is ready")
    run("kubectl", "apply", "-f", "examples/composite.yaml")
    run("trimtab", "wait", "composite/shop")
    run("trimtab", "status")


def main():
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Starting a Kubernetes control plane on loopback, and the operator.\n{NO_CONTAINERS}")
    try:
        with Sandbox() as sandbox:
            tour(sandbox)
    except Failure as failure:
        sys.exit(f"Error: {failure.message}")
    except KeyboardInterrupt:
        sys.exit(130)
    print("\nAll is stopped. To try it by hand, run: .venv/bin/trimtab sandbox")


if __name__ == "__main__":
    main()

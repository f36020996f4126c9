"""`trimtab status` and `trimtab wait`, and the habits that they share with kubectl."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys

import pytest
import yaml

from tests.support.charts import DEPLOYMENT, chart
from tests.support.cluster import trimtab
from tests.support.manifests import helm_release, helm_repository, manifest
from trimtab.sandbox.programs import environment


@contextlib.contextmanager
def running(cluster, *arguments, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "trimtab", *arguments]
    env = {**environment(cluster.kubeconfig), "NO_COLOR": ""}
    with subprocess.Popen(
        command, env=env, stdout=stdout, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def composite(name, *templates):
    children = [{"id": f"child{n}", "template": each} for n, each in enumerate(templates)]
    return manifest("trimtab.dev/v1alpha1", "Composite", name, spec={"children": children})


def test_status_shows_what_stands_on_what_and_what_each_waits_for(cluster, ns, charts):
    charts.add(chart())
    cluster.apply_all(
        ns,
        helm_repository(charts.url),
        helm_release("database"),
        helm_release("queue", suspend=True),
        helm_release("api", dependsOn=[{"name": "database"}, {"name": "queue"}]),
        composite("shop", helm_release("web")),
    )
    cluster.wait_ready("Composite", ns, "shop")
    cluster.wait_failed("HelmRelease", ns, "api", message="queue")

    lines = [
        " ".join(line.split()) for line in cluster.invoke("status", "-n", ns).stdout.splitlines()
    ]
    assert lines == [
        "NAME STATE VERSION DETAIL",
        "HelmRelease/database Ready 1.0.0",
        "└─ HelmRelease/api Waiting waits for HelmRelease/queue",
        "HelmRelease/queue Suspended spec.suspend is true, so nothing is done for it",
        "Composite/shop Ready",
        "└─ HelmRelease/web Ready 1.0.0",
    ]
    items = json.loads(cluster.invoke("status", "-A", "-o", "json").stdout)["items"]
    api = next(item for item in items if (item["namespace"], item["name"]) == (ns, "api"))
    assert [each["name"] for each in api["waitsFor"]] == ["queue"]


def test_status_watch_prints_each_change_until_ctrl_c(plane, ns):
    with running(plane, "status", "-n", ns, "--watch", "-o", "json") as watch:
        assert json.loads(watch.stdout.readline()) == {"items": []}
        plane.apply(helm_release(), ns)
        assert json.loads(watch.stdout.readline())["items"][0]["state"] == "Pending"
        watch.send_signal(signal.SIGINT)
        assert (watch.wait(60), watch.stderr.read()) == (130, "")


def test_wait_follows_a_release_from_before_it_exists_to_its_deletion(cluster, ns, charts):
    charts.add(chart())
    charts.add(chart(version="2.0.0"))
    with running(cluster, "wait", "app", "-n", ns, "--for", "version=v2.0.0") as wait:
        assert "Missing" in wait.stderr.readline()
        cluster.apply_all(ns, helm_repository(charts.url), helm_release(version="1.0.0"))
        assert any(" Ready: " in line for line in wait.stderr)
        cluster.apply(helm_release(version="2.0.0"), ns)
        assert wait.stdout.read() == f"HelmRelease/{ns}/app is Ready with version v2.0.0.\n"
        assert wait.wait() == 0

    with running(cluster, "wait", f"HelmRelease/{ns}/app", "--for", "delete") as wait:
        wait.stderr.readline()
        cluster.delete("HelmRelease", ns, "app")
        assert wait.wait(120) == 0
    assert cluster.find("HelmRelease", ns, "app") is None


def test_wait_does_not_trust_a_ready_that_speaks_of_an_older_spec(plane, ns):
    plane.apply(helm_release(), ns)
    ready = {"type": "Ready", "status": "True", "reason": "Done", "message": ""}
    ready |= {"observedGeneration": 1, "lastTransitionTime": "2020-01-01T00:00:00Z"}
    status = {"observedGeneration": 1, "conditions": [ready]}
    plane.patch("HelmRelease", ns, "app", {"status": status}, subresource="status")
    assert plane.invoke("wait", "app", "-n", ns, "--timeout=0s").exit_code == 0

    plane.apply(helm_release(values={"a": 1}), ns)
    result = plane.invoke("wait", "app", "-n", ns, "--timeout=0s")
    assert result.exit_code == 1
    assert "no operator has answered generation 2" in result.stdout


def test_a_wait_that_runs_out_says_why(cluster, ns, charts):
    charts.add(chart({"templates/deployment.yaml": DEPLOYMENT}))
    cluster.apply_all(ns, helm_repository(charts.url), helm_release(values={"state": "crash-loop"}))
    cluster.wait_all("Event", ns, bool, fields="reason=BackOff")

    result = cluster.invoke("wait", "app", "-n", ns, "--timeout", "200ms")
    assert result.exit_code == 1
    assert result.stdout.startswith(
        f"HelmRelease/{ns}/app was not Ready within 200ms.\n\nCause: Pod/"
    )


def test_the_context_picks_the_namespace_and_only_a_terminal_gets_colour(plane, ns, tmp_path):
    plane.apply(helm_release(), ns)
    config = yaml.safe_load(plane.kubeconfig.read_text())
    context = {**config["contexts"][0]["context"], "namespace": ns}
    config["contexts"].append({"name": "team", "context": context})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    arguments = ["status", "--kubeconfig", str(tmp_path / "config"), "--context", "team"]

    assert "HelmRelease/app  Pending" in trimtab(*arguments).stdout
    ours, theirs = pty.openpty()
    with running(plane, *arguments, stdout=theirs) as process:
        assert process.wait(120) == 0
    assert b"\x1b[33mPending" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["why", "absent"], "/absent does not exist"),
        (["why", "twin"], "say helmrelease/twin or composite/twin"),
        (["why", "pod/web"], "'pod' is not one of the kinds"),
        (["wait", "twin", "--timeout", "5"], "not a duration"),
        (["wait", "twin", "--for", "redy"], "not ready, version=VERSION or delete"),
        (["wait", "composite/twin", "--for", "version=1"], "only a HelmRelease has a version"),
        (["status", "--context", "elsewhere"], "elsewhere"),
        (["status", "--kubeconfig", "absent"], "no kubeconfig at absent"),
    ],
)
def test_an_error_is_one_line(plane, ns, arguments, message):
    plane.apply_all(ns, helm_release("twin"), composite("twin", helm_release("web")))
    result = plane.invoke(*arguments, "-n", ns)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_the_shell_completes_commands_and_names(plane, ns):
    plane.apply_all(ns, helm_release("shop"), helm_release("blog"))

    def complete(*words):
        env = {"COMP_WORDS": " ".join(["trimtab", *words]), "COMP_CWORD": str(len(words))}
        env["_TRIMTAB_COMPLETE"] = "bash_complete"
        return trimtab(kubeconfig=plane.kubeconfig, env=env).stdout.replace("plain,", "").split()

    assert complete("w") == ["wait", "why"]
    assert complete("why", "-n", ns, "sh") == ["shop"]
    assert complete("wait", "-n", ns, "hr/b") == ["hr/blog"]
    assert "_TRIMTAB_COMPLETE=bash_complete" in trimtab("completion", "bash").stdout

"""Releases: throughput, cost and latency. Each function yields rows of (what, system, figures)."""

import resource
import statistics
import time

from benchmarks.meter import child_seconds, resident_mib
from benchmarks.rig import TRIMTAB, rig
from tests.support.cluster import has_condition
from trimtab.sandbox.plane import OPERATOR
from trimtab.sandbox.programs import run

# Scaled to zero, so that the work is the controller's and not the Pods'.
IDLE = {"replicaCount": 0}
_SAMPLE = 20
_REST_SECONDS = 45


def podinfo(bench, group, count, values=IDLE, **spec):
    return bench.releases(group, count, "podinfo", values=values, **spec)


def pods_that(**asked):
    return {"podAnnotations": {f"sandbox.trimtab.dev/{k}": str(v) for k, v in asked.items()}}


def cost(meter, count):
    return {
        "wall s": meter.wall,
        "CPU ms each": 1000 * meter.cpu / count,
        "API server ms each": 1000 * meter.server_cpu / count,
        "peak MiB": meter.peak,
        "with children": meter.peak_all,
    }


def throughput(options):
    """Install, then upgrade, many releases. Then Trimtab rests, and is restarted."""
    count = options.releases
    helm_cpu = yield from _helm_command(options)
    for system in options.systems:
        with rig(system) as bench:
            bench.serve(options.chart("podinfo"))
            for action, values in (("install", IDLE), ("upgrade", {**IDLE, "logLevel": "debug"})):
                releases = podinfo(bench, "many", count, values)
                with bench.meter() as meter:
                    bench.converge(releases)
                ratio = {"of helm's CPU": meter.cpu / count / helm_cpu[action]}
                yield f"{action} {count}", system.name, cost(meter, count) | ratio
            downloads = sum(n for name, n in bench.charts.requests.items() if name.endswith(".tgz"))
            yield f"one chart for {count}", system.name, {"downloads": downloads}
            if system is TRIMTAB:
                yield from _at_rest(bench, count, values)
                yield from _restart(bench, count)


def _helm_command(options):
    each = {}
    with rig(None) as bench:
        namespace = bench.namespace("helm")
        for action, value in (("install", "info"), ("upgrade", "debug")):
            with bench.meter() as meter:
                before = _reaped_seconds()
                for index in range(_SAMPLE):
                    _helm(bench, action, f"many-{index}", namespace, options, value)
                each[action] = (_reaped_seconds() - before) / _SAMPLE
            figures = {
                "wall s": meter.wall,
                "CPU ms each": 1000 * each[action],
                "API server ms each": 1000 * meter.server_cpu / _SAMPLE,
            }
            yield f"{action} {_SAMPLE}, one at a time", "helm --wait", figures
    return each


def _helm(bench, action, name, namespace, options, level="info"):
    arguments = (action, name, options.chart("podinfo"), "--wait", f"--namespace={namespace}")
    settings = f"--set=replicaCount=0,logLevel={level}"
    run("helm", *arguments, settings, kubeconfig=bench.cluster.plane.kubeconfig_for(OPERATOR))


def _reaped_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _at_rest(bench, count, values):
    releases = podinfo(bench, "many", count, values, interval="15s")
    bench.converge(releases)
    # One whole interval, so that each release has had its first pass by the timer.
    time.sleep(16)
    bench.settle()
    (pid,) = bench.pids
    writes, children = bench.writes(), child_seconds(pid)
    with bench.meter() as meter:
        time.sleep(_REST_SECONDS)
    figures = {
        "% of a core": 100 * meter.cpu / meter.wall,
        "writes": round(bench.writes() - writes),
        "child CPU s": round(abs(child_seconds(pid) - children), 2),
        "MiB": resident_mib(bench.pids),
    }
    yield f"{count} at rest, interval 15 s", TRIMTAB.name, figures
    yield "one edit among them", TRIMTAB.name, {"starts after s": _edit(bench, releases[-1])}


def _edit(bench, release):
    """Seconds until the status says that the upgrade is running, or has run."""
    release["spec"]["values"] = {**IDLE, "logLevel": "warn"}

    def begun(obj):
        return has_condition(obj, "Ready", "Unknown") or has_condition(obj)

    release["metadata"]["labels"] = {"group": "edited"}
    seconds = bench.converge([release], begun)
    bench.converge([release])
    return seconds


def _restart(bench, count):
    operator = bench.cluster.operator
    operator.terminate()
    began = time.monotonic()
    operator.start()
    ready = time.monotonic() - began
    while bench.metric("controller_runtime_reconcile_total", controller=("helmrelease",)) < count:
        time.sleep(1)
    checked = time.monotonic() - began
    bench.settle()
    figures = {
        "ready s": ready,
        "all checked s": checked,
        "renders": round(bench.metric("trimtab_render_duration_seconds_count")),
        "writes": round(bench.writes()),
    }
    yield f"restart with {count}", TRIMTAB.name, figures


def requests(options):
    """Requests per install, from the audit log, which is kept out of the timed runs."""
    for system in (None, *options.systems[:2]):
        with rig(system, audit=True) as bench:
            if system:
                bench.serve(options.chart("podinfo"))
            before = len(bench.cluster.plane.audit_events())
            if system:
                bench.converge(podinfo(bench, "many", _SAMPLE))
            for index in range(0 if system else _SAMPLE):
                _helm(bench, "install", f"many-{index}", "default", options)
            events = bench.cluster.plane.audit_events()[before:]
        ours = {e["auditID"]: e for e in events if e["user"]["username"] == OPERATOR}.values()
        reads = sum(event["verb"] in ("get", "list", "watch") for event in ours)
        dry = sum("dryRun=All" in event["requestURI"] for event in ours)
        counts = {"reads": reads, "dry runs": dry, "writes": len(ours) - reads - dry}
        name = system.name if system else "helm --wait"
        yield "requests per install", name, {key: n / _SAMPLE for key, n in counts.items()}


def slow_pods(options):
    """Releases whose Pods take ten seconds to be ready."""
    count = min(options.releases, 200)
    for system in options.systems[:2]:
        with rig(system) as bench:
            bench.serve(options.chart("podinfo"))
            seconds = bench.converge(podinfo(bench, "slow", count, pods_that(after=10)))
        yield f"{count} with Pods that take 10 s", system.name, {"wall s": seconds}


def chain(options):
    """Ten releases, each depending on the one before."""
    for system in options.systems[:2]:
        with rig(system) as bench:
            bench.serve(options.chart("podinfo"))
            links = podinfo(bench, "link", 10)
            for index, link in enumerate(links[1:]):
                link["spec"]["dependsOn"] = [{"name": f"link-{index}"}]
            seconds = bench.converge(links)
        yield "a dependsOn chain of 10", system.name, {"wall s": seconds}


def stuck(options):
    """One healthy release, alone and then while a hundred others wait in vain."""

    def typical(bench, label):
        singles = (podinfo(bench, f"{label}{attempt}", 1, {}) for attempt in range(5))
        return statistics.median(map(bench.converge, singles))

    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        alone = typical(bench, "alone")
        doomed = podinfo(bench, "doomed", 100, pods_that(state="pending"))
        bench.converge(doomed, lambda obj: has_condition(obj, "Ready", "Unknown"))
        bench.settle()
        behind = typical(bench, "behind")
    figures = {"alone s": alone, "behind s": behind, "ratio": behind / alone}
    yield "one release behind 100 stuck", TRIMTAB.name, figures


def large(options):
    """kube-prometheus-stack. Nothing answers its webhooks here, so they may fail."""
    lenient = {"prometheusOperator": {"admissionWebhooks": {"failurePolicy": "Ignore"}}}
    for system in options.systems[:2]:
        with rig(system) as bench:
            bench.serve(options.chart("kube-prometheus-stack"))
            for action, values in (("install", {}), ("upgrade", {"commonLabels": {"tier": "two"}})):
                stack = bench.releases("stack", 1, "kube-prometheus-stack", values=lenient | values)
                with bench.meter() as meter:
                    bench.converge(stack)
                yield f"{action} kube-prometheus-stack", system.name, cost(meter, 1)


def scale(options):
    """Whether a release costs more when there are more of them."""
    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        total = 0
        for size in (options.releases // 10, options.releases, options.releases * 5):
            releases = podinfo(bench, f"to{size}", size - total)
            with bench.meter() as meter:
                bench.converge(releases)
            yield f"install from {total} to {size}", TRIMTAB.name, cost(meter, size - total)
            total = size


def churn(options):
    """Memory while releases are replaced and upgraded, one change a second."""
    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        releases = podinfo(bench, "churn", min(options.releases, 200))
        bench.converge(releases)
        began, changes = time.monotonic(), 0
        for part in range(1, 7):
            while time.monotonic() < began + options.churn_minutes * 10 * part:
                changes += 1
                release = releases[changes % len(releases)]
                metadata = release["metadata"]
                if changes % 3 == 0:
                    bench.cluster.delete("HelmRelease", metadata["namespace"], metadata["name"])
                    metadata["name"] = f"churn-new-{changes}"
                release["spec"]["values"] = {**IDLE, "ui": {"message": f"change {changes}"}}
                bench.apply([release])
                time.sleep(1)
            figures = {"changes": changes, "MiB": resident_mib(bench.pids)}
            yield f"churn, minute {options.churn_minutes * part / 6:g}", TRIMTAB.name, figures

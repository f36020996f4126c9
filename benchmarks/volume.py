"""What many releases cost. Each function yields rows of (what, system, figures)."""

import json
import resource
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.harness.comparison import medians
from benchmarks.harness.meter import child_seconds, cpu_seconds, resident_mib
from benchmarks.harness.podinfo import IDLE, podinfo
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB, flux_candidates
from tests.support.cluster import has_condition
from trimtab.sandbox.programs import run

_HELM_SAMPLE = 40
_INTERVAL = 600
_RESTARTS = 3
_ACTIONS = {"install": IDLE, "upgrade": {**IDLE, "logLevel": "debug"}}


def throughput(options):
    """Install, then upgrade, many releases. Then Trimtab rests, and is restarted."""
    count = options.releases
    helms = (yield from _helm_command(options)) if options.with_helm else None
    seconds = Counter()
    for system in options.systems:
        with rig(system) as bench:
            bench.serve(options.chart("podinfo"))
            for action, meter in _install_and_upgrade(bench, count):
                figures = meter.cost(count)
                seconds[system] += meter.wall
                if helms:
                    for name in ("CPU", "API server"):
                        cost = f"{name} ms each"
                        figures[f"of helm's {name}"] = figures[cost] / helms[action][cost]
                yield f"{action} {count}", system.name, figures
            downloads = sum(n for name, n in bench.charts.requests.items() if name.endswith(".tgz"))
            yield f"one chart for {count}", system.name, {"downloads": downloads}
            if system is TRIMTAB:
                yield from _at_rest(bench, count, 15 if options.small else 45)
                yield from medians(partial(_restart, bench), count, _RESTARTS)
                yield from medians(partial(_edit_after_restart, bench), count, _RESTARTS)
    for flux in options.systems[1:]:
        share = {"of Flux's time": seconds[TRIMTAB] / seconds[flux]}
        yield f"install and upgrade {count}", TRIMTAB.name, share


def _install_and_upgrade(bench, count):
    for action, values in _ACTIONS.items():
        releases = podinfo(bench, "many", count, values)
        with bench.meter() as meter:
            bench.converge(releases)
        yield action, meter


def flux_settings(options):
    """The work of `throughput` for Flux alone, at each setting that might be its best."""
    if len(options.systems) == 1:
        raise SystemExit("flux_settings needs --flux-bin")
    for system in flux_candidates(options.systems[1].flux):
        with rig(system) as bench:
            bench.serve(options.chart("podinfo"))
            for action, meter in _install_and_upgrade(bench, options.releases):
                yield f"{action} {options.releases}", system.name, meter.cost(options.releases)


def _helm_command(options):
    """Returns the figures of each action, one at a time."""
    each = {}
    with rig(None) as bench:
        # The last is there because any process takes more CPU time on a busy machine.
        for action, at_once in (("install", 1), ("upgrade", 1), ("install", 4)):
            namespace = bench.namespace(f"helm-{at_once}")
            one = partial(helm, bench, options, action, namespace)
            with bench.meter() as meter, ThreadPoolExecutor(at_once) as pool:
                before = _reaped_seconds()
                list(pool.map(one, (f"many-{index}" for index in range(_HELM_SAMPLE))))
                cpu = (_reaped_seconds() - before) / _HELM_SAMPLE
            figures = {
                "wall s": meter.wall,
                "CPU ms each": 1000 * cpu,
                "API server ms each": 1000 * meter.server_cpu / _HELM_SAMPLE,
            }
            each.setdefault(action, figures)
            yield f"{action} {_HELM_SAMPLE}, {at_once} at a time", "helm --wait", figures
    return each


def helm(bench, options, action, namespace, name):
    arguments = (action, name, options.chart("podinfo"), "--wait", f"--namespace={namespace}")
    values = json.dumps(_ACTIONS[action])
    run("helm", *arguments, "--values=-", input=values, kubeconfig=bench.kubeconfig)


def _reaped_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _at_rest(bench, count, seconds):
    releases = podinfo(bench, "many", count, _ACTIONS["upgrade"], interval="15s")
    bench.converge(releases)
    # One whole interval, so that each release has had its first pass by the timer.
    time.sleep(16)
    yield f"{count} at rest, interval 15 s", TRIMTAB.name, _resting(bench, seconds)
    yield "one edit among them", TRIMTAB.name, {"starts after s": _edit(bench, releases[-1])}


def _resting(bench, seconds):
    bench.settle()
    (pid,) = bench.pids
    writes, children, before = bench.writes(), child_seconds(pid), _passes(bench)
    with bench.meter() as meter:
        time.sleep(seconds)
    return {
        "% of a core": 100 * meter.cpu / meter.wall,
        "passes a second": (_passes(bench) - before) / meter.wall,
        "writes": round(bench.writes() - writes),
        "child CPU s": round(abs(child_seconds(pid) - children), 2),
        "MiB": resident_mib(bench.pids),
    }


def _passes(bench):
    return bench.metric("controller_runtime_reconcile_total", controller=("helmrelease",))


def _edit(bench, release):
    """Seconds until the status says that the upgrade is running, or has run."""
    release["spec"]["values"] = {**IDLE, "ui": {"message": f"edited at {time.time()}"}}

    def begun(obj):
        return has_condition(obj, "Ready", "Unknown") or has_condition(obj)

    seconds = bench.converge([release], begun)
    bench.converge([release])
    return seconds


def _restart(bench, count):
    operator = bench.cluster.operator
    operator.terminate()
    began = time.monotonic()
    operator.start()
    ready = time.monotonic() - began
    while _passes(bench) < count:
        time.sleep(0.25)
    checked, cpu = time.monotonic() - began, cpu_seconds(operator.process.pid)
    bench.settle()
    figures = {
        "ready s": ready,
        "all checked s": checked,
        "CPU s": cpu,
        "MiB": resident_mib([operator.process.pid]),
        "renders": round(bench.metric("trimtab_render_duration_seconds_count")),
        "writes": round(bench.writes()),
    }
    yield f"restart with {count}", TRIMTAB.name, figures


def _edit_after_restart(bench, count):
    """Only then are they all in the queue at once, each for a pass that makes requests."""
    operator = bench.cluster.operator
    operator.terminate()
    operator.start()
    last = max(podinfo(bench, "many", count, interval="15s")[:-1], key=_place)
    queued = round(bench.metric("workqueue_depth", name=("helmrelease",)))
    figures = {"queued": queued, "starts after s": _edit(bench, last)}
    yield "one edit just after a restart", TRIMTAB.name, figures


def _place(release):
    return release["metadata"]["namespace"], release["metadata"]["name"]


def scale(options):
    """Whether a release costs more among ten times as many, at an interval of ten minutes."""
    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        total, began = 0, time.monotonic()
        for size in (options.releases // 10, options.releases, options.releases * 10):
            releases = podinfo(bench, f"to{size}", size - total, interval=f"{_INTERVAL}s")
            with bench.meter() as meter:
                bench.converge(releases)
            yield f"install from {total} to {size}", TRIMTAB.name, meter.cost(size - total)
            total = size
        # From then on, releases come to the end of their intervals as fast as they were installed.
        time.sleep(max(began + _INTERVAL - time.monotonic(), 0))
        # Only an hour is sure to hold a full check of each, which costs more than the other passes.
        yield f"{total} at rest", TRIMTAB.name, _resting(bench, 60 * options.minutes)
        yield from _restart(bench, total)


def churn(options):
    """Memory while releases are replaced and upgraded, one change a second."""
    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        releases = podinfo(bench, "churn", min(options.releases, 200))
        bench.converge(releases)
        began, changes = time.monotonic(), 0
        for part in range(1, 7):
            while time.monotonic() < began + options.minutes * 10 * part:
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
            yield f"churn, minute {options.minutes * part / 6:g}", TRIMTAB.name, figures

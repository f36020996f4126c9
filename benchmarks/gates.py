"""What releases cost while Gates hold them, and how soon they start when one opens."""

import time

from benchmarks.harness.meter import child_seconds, resident_mib
from benchmarks.harness.podinfo import IDLE, podinfo
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from tests.support.cluster import has_condition
from tests.support.composites import API
from tests.support.manifests import manifest

_PER_GATE = 20
_OPERATORS_NAMESPACE = "default"
_RENDERS = "trimtab_render_duration_seconds_count"


def gates(options):
    """Installed releases whose upgrades are held, twenty by each Gate."""
    count = options.releases

    def releases(values):
        made = podinfo(bench, "held", count, values, interval="15s")
        for index, release in enumerate(made):
            release["metadata"]["labels"]["gate"] = f"gate-{index // _PER_GATE}"
        return made

    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        installed = releases(IDLE)
        bench.converge(installed)
        names = sorted({each["metadata"]["labels"]["gate"] for each in installed})
        for name in names:
            _put_gate(bench, name, closed=True)
            bench.cluster.wait_ready("Gate", _OPERATORS_NAMESPACE, name)
        changed = releases({**IDLE, "logLevel": "debug"})
        bench.converge(changed, lambda obj: has_condition(obj, "Held"))
        yield f"{count} held by {len(names)} Gates", TRIMTAB.name, _at_rest(bench, options.small)
        delays = [_open(bench, name) for name in names[:5]]
        figures = {
            "first starts after s": sorted(delays)[len(delays) // 2],
            "at worst": max(delays),
        }
        yield "one of those Gates opens", TRIMTAB.name, figures


def _put_gate(bench, name, **spec):
    spec |= {"namespaceSelector": {}, "selector": {"matchLabels": {"gate": name}}}
    spec["approval"] = "Destructive"
    bench.cluster.apply(manifest(API, "Gate", name, spec=spec), _OPERATORS_NAMESPACE)


def _at_rest(bench, small):
    bench.settle()
    (pid,) = bench.pids
    writes, renders, children = bench.writes(), bench.metric(_RENDERS), child_seconds(pid)
    with bench.meter() as meter:
        time.sleep(16 if small else 45)
    return {
        "% of a core": 100 * meter.cpu / meter.wall,
        "writes": round(bench.writes() - writes),
        "renders": round(bench.metric(_RENDERS) - renders),
        "child CPU s": round(abs(child_seconds(pid) - children), 2),
        "MiB": resident_mib(bench.pids),
    }


def _open(bench, name):
    """Seconds until the status of one of its releases says that the upgrade is running."""
    began = first = None
    held = set()
    for _, seen in bench.cluster.watch("HelmRelease", labels=f"gate={name}", timeout=600):
        for obj in seen:
            is_held, uid = has_condition(obj, "Held"), obj["metadata"]["uid"]
            if is_held:
                held.add(uid)
            elif began:
                first = first or time.monotonic()
                held -= {uid} if has_condition(obj) else set()
        if began is None:
            began = time.monotonic()
            _put_gate(bench, name, closed=False)
        elif not held:
            return first - began
    raise TimeoutError(f"the releases of {name} did not start")

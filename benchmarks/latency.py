"""How long releases wait. Each function yields rows of (what, system, figures)."""

import statistics

from benchmarks.harness.podinfo import podinfo, pods_that
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from tests.support.cluster import has_condition


def slow_pods(options):
    """Releases whose Pods take ten seconds to be ready."""
    count = min(options.releases, 200)
    for system in options.systems:
        with rig(system) as bench:
            bench.serve(options.chart("podinfo"))
            seconds = bench.converge(podinfo(bench, "slow", count, pods_that(after=10)))
        yield f"{count} with Pods that take 10 s", system.name, {"wall s": seconds}


def chain(options):
    """Ten releases, each depending on the one before."""
    for system in options.systems:
        with rig(system) as bench:
            bench.serve(options.chart("podinfo"))
            links = podinfo(bench, "link", 10)
            for index, link in enumerate(links[1:]):
                link["spec"]["dependsOn"] = [{"name": f"link-{index}"}]
            seconds = bench.converge(links)
        yield "a dependsOn chain of 10", system.name, {"wall s": seconds}


def stuck(options):
    """One healthy release, alone and then while many others wait in vain."""

    def typical(bench, label):
        singles = (podinfo(bench, f"{label}{attempt}", 1, {}) for attempt in range(5))
        return statistics.median(map(bench.converge, singles))

    count = 20 if options.small else 100
    with rig() as bench:
        bench.serve(options.chart("podinfo"))
        alone = typical(bench, "alone")
        doomed = podinfo(bench, "doomed", count, pods_that(state="pending"))
        bench.converge(doomed, lambda obj: has_condition(obj, "Ready", "Unknown"))
        bench.settle()
        behind = typical(bench, "behind")
    figures = {"alone s": alone, "behind s": behind, "ratio": behind / alone}
    yield f"one release behind {count} stuck", TRIMTAB.name, figures


def large(options):
    """kube-prometheus-stack. Nothing answers its webhooks here, so they may fail."""
    lenient = {"prometheusOperator": {"admissionWebhooks": {"failurePolicy": "Ignore"}}}
    for system in options.systems:
        with rig(system) as bench:
            bench.serve(options.chart("kube-prometheus-stack"))
            for action, values in (("install", {}), ("upgrade", {"commonLabels": {"tier": "two"}})):
                stack = bench.releases("stack", 1, "kube-prometheus-stack", values=lenient | values)
                with bench.meter() as meter:
                    bench.converge(stack)
                yield f"{action} kube-prometheus-stack", system.name, meter.cost(1)

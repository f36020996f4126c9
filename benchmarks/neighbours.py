"""What tenants cost each other. Each function yields rows of (what, system, figures)."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.harness.meter import resident_mib
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from tests.support.charts import CONFIG_MAPS, chart
from tests.support.observing import eventually
from tests.support.webhooks import silent_webhook

_CONNECTIONS = 64


def webhook(options):
    """One release of 60 ConfigMaps: alone, then beside twelve whose webhook never answers."""

    def releases(group, count):
        return bench.releases(group, count, "app", values={"count": 60})

    def typical(label):
        singles = [releases(f"{label}{attempt}", 1) for attempt in range(5)]
        return statistics.median(map(bench.converge, singles))

    with rig() as bench, tempfile.TemporaryDirectory() as folder:
        bench.serve(chart({"templates/all.yaml": CONFIG_MAPS}))
        alone = typical("alone")
        stuck = releases("stuck", 12)
        namespace = stuck[0]["metadata"]["namespace"]
        with silent_webhook(bench.cluster, namespace, Path(folder)) as asked:
            bench.apply(stuck)
            eventually(lambda: len(asked) >= _CONNECTIONS)
            beside = typical("beside")
    figures = {"alone s": alone, "beside s": beside, "ratio": beside / alone}
    yield "one release beside a silent webhook", TRIMTAB.name, figures


def footprint(options):
    """Five releases of kube-prometheus-stack, to hold against the chart's memory request."""
    # Nothing answers its webhooks here, so they may fail.
    lenient = {"prometheusOperator": {"admissionWebhooks": {"failurePolicy": "Ignore"}}}
    with rig() as bench:
        bench.serve(options.chart("kube-prometheus-stack"))
        stacks = bench.releases("stack", 5, "kube-prometheus-stack", values=lenient)
        with bench.meter() as meter:
            bench.converge(stacks)
        bench.settle()
        # The operator gives memory back once it has been quiet for 20 s.
        time.sleep(30)
        figures = {
            "at rest MiB": resident_mib(bench.pids),
            "peak MiB": meter.peak,
            "with children": meter.peak_all,
        }
    yield "five of kube-prometheus-stack", TRIMTAB.name, figures

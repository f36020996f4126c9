"""How soon `trimtab ui` shows many releases and a change to one, in Chromium, and in what memory.

It needs what `make browser` installs. No operator runs: the releases are copies of one that was
installed, with its status, and each has its HelmChart.
"""

import statistics
import time

from benchmarks.harness.meter import Meter
from benchmarks.harness.podinfo import podinfo
from benchmarks.harness.rig import SOURCES, rig
from benchmarks.harness.systems import TRIMTAB

_TRIES = 9
_PATIENCE_MS = 600_000


def ui(options):
    from tests.browser.rig import chromium, served

    count = options.releases
    with rig() as bench, chromium() as browser:
        releases = _copies(bench, options.chart("podinfo"), count)
        page = browser.new_page()
        page.set_default_timeout(_PATIENCE_MS)
        began = time.monotonic()
        with served(bench.cluster.kubeconfig, "-A") as ui:
            pid = ui.process.pid
            with Meter([pid], bench.cluster.plane.api_server_pid) as meter:
                printed = time.monotonic()
                page.goto(ui.url)
                _until(page, "document.querySelector('#list')")
                first = time.monotonic()
                _until(
                    page,
                    f"document.querySelector('#kind-releases').innerText.includes('{count:,}')",
                )
                _until(page, "!document.querySelector('#reading')")
                start = {
                    "URL after s": printed - began,
                    "then first rows s": first - printed,
                    "then all s": time.monotonic() - printed,
                }
                loads = [_load(page, ui.root) for _ in range(_TRIES)]
                changes = [_fail(bench, page, each) for each in releases[-_TRIES:]]
            yield f"ui, starting on {count} releases", TRIMTAB.name, start
            yield "ui, the overview", TRIMTAB.name, _spread(loads)
            yield "ui, a change", TRIMTAB.name, _spread(changes)
            yield "ui, memory", TRIMTAB.name, {"peak MiB": meter.peak}


def _copies(bench, archive, count):
    cluster = bench.cluster
    bench.serve(archive)
    bench.converge(podinfo(bench, "model", 1))
    (release,), (chart,) = cluster.list("HelmRelease"), cluster.list("HelmChart")
    cluster.operator.terminate()
    made = podinfo(bench, "copy", count - 1)
    for each in made:
        namespace, name = each["metadata"]["namespace"], each["metadata"]["name"]
        own_chart = {**chart, "metadata": {"namespace": SOURCES, "name": f"{namespace}-{name}"}}
        for obj, model in ((each, release), (own_chart, chart)):
            stored = cluster.create(obj) | {"status": model["status"]}
            place = obj["metadata"]["namespace"], obj["metadata"]["name"]
            cluster.request("PUT", f"{cluster.path(obj['kind'], *place)}/status", stored)
    return [each | {"status": release["status"]} for each in made[-_TRIES:]]


def _until(page, expression):
    page.wait_for_function(f"() => {expression}", polling=10)


def _load(page, root):
    """From the request until the first page of rows is there."""
    began = time.monotonic()
    page.goto(root)
    _until(page, "document.querySelector('#list')")
    return time.monotonic() - began


def _fail(bench, page, release):
    """From the write of a failed status until the release's row says so."""
    namespace, name = release["metadata"]["namespace"], release["metadata"]["name"]
    ready = next(each for each in release["status"]["conditions"] if each["type"] == "Ready")
    failed = ready | {"status": "False", "reason": "UpgradeFailed"}
    began = time.monotonic()
    status = {"status": {"conditions": [failed]}}
    bench.cluster.patch("HelmRelease", namespace, name, status, subresource="status")
    _until(
        page, f"document.getElementById('row:/helmrelease/{namespace}/{name}')?.matches('.failing')"
    )
    return time.monotonic() - began


def _spread(seconds):
    return {"median s": statistics.median(seconds), "at worst": max(seconds)}

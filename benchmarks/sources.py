"""Sources. Each function yields rows of (what, system, figures)."""

import hashlib
import threading
import time

from benchmarks.meter import MIB, resident_mib
from benchmarks.rig import rig
from benchmarks.systems import TRIMTAB
from tests.support.manifests import helm_repository

_ENTRY = """\
  - annotations:
      category: Infrastructure
      images: |
        - name: {name}
          image: example/{name}:{version}
    apiVersion: v2
    appVersion: {version}
    created: "2024-01-01T00:00:00.123456789Z"
    dependencies:
    - name: common
      tags:
      - shared
      version: 2.x.x
    description: A chart that stands for one of the thousands in a large public index, with
      a description long enough to be folded.
    digest: {digest}
    keywords:
    - example
    - {name}
    name: {name}
    urls:
    - {name}-{version}.tgz
    version: {version}
"""


def _index(size):
    parts, length, number = ["apiVersion: v1\nentries:\n"], 0, 0
    while length < size - 1000:
        name, version = f"chart-{number // 400}", f"{number % 400 // 20}.{number % 20}.0"
        digest = hashlib.sha256(str(number).encode()).hexdigest()
        heading = "" if number % 400 else f"  {name}:\n"
        parts.append(heading + _ENTRY.format(name=name, version=version, digest=digest))
        length, number = length + len(parts[-1]), number + 1
    return "".join(parts).encode()


def index(options):
    """A 50 MiB index. The event loop's stalls show as the delay of its answers to /readyz."""
    with rig() as bench:
        bench.charts.files["index.yaml"] = _index(50 * MIB)
        repository = helm_repository(bench.charts.url, timeout="5m")
        repository["metadata"] |= {"namespace": "default", "labels": {"group": "large"}}
        delays, done = [], threading.Event()

        def probe():
            while not done.wait(0.02):
                began = time.monotonic()
                bench.cluster.operator.is_ready()
                delays.append(time.monotonic() - began)

        prober = threading.Thread(target=probe)
        idle = resident_mib(bench.pids, children=True)
        prober.start()
        try:
            with bench.meter() as meter:
                bench.converge([repository])
        finally:
            done.set()
            prober.join()
    figures = {
        "CPU s": meter.cpu,
        "MiB above idle": meter.peak_all - idle,
        "longest stall ms": 1000 * max(delays),
    }
    yield "a 50 MiB index", TRIMTAB.name, figures

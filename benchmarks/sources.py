"""Sources. Each function yields rows of (what, system, figures)."""

import hashlib
import re
import textwrap
import threading
import time

import yaml

from benchmarks.harness.meter import MIB, resident_mib
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from tests.support.manifests import helm_repository
from tests.support.observing import get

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


def _reformatted(**style):
    """The template of an entry, as another program would write it."""
    sample = yaml.safe_load(_ENTRY.format(name="NAME", version="VERSION", digest="DIGEST"))
    text = yaml.dump(sample, Dumper=_Dumper, **style).replace("{", "{{").replace("}", "}}")
    text = re.sub("NAME|VERSION|DIGEST", lambda word: f"{{{word[0].lower()}}}", text)
    return textwrap.indent(text, "    ")


class _Dumper(yaml.SafeDumper):
    """Indents each list below its key, and writes text of several lines as a literal block."""

    def increase_indent(self, flow=False, indentless=False):
        super().increase_indent(flow, indentless=False)

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _index(count, template):
    parts = ["apiVersion: v1\nentries:\n"]
    for number in range(count):
        name, version = f"chart-{number // 400}", f"{number % 400 // 20}.{number % 20}.0"
        digest = hashlib.sha256(str(number).encode()).hexdigest()
        heading = "" if number % 400 else f"  {name}:\n"
        parts.append(heading + template.format(name=name, version=version, digest=digest))
    return "".join(parts).encode()


def _entries_in(size, template):
    longest = template.format(name="chart-999", version="19.19.0", digest="0" * 64)
    return size // (len(longest) + 1)


def index(options):
    """An index of up to 50 MiB in several layouts, with the CPU for a MiB relative to Helm's."""
    layouts = {
        "as Helm writes it": _ENTRY,
        "indented by four": _reformatted(indent=4),
        "with lists in brackets": _reformatted(default_flow_style=None),
    }
    usual = None
    for layout, template in layouts.items():
        content = _index(_entries_in(50 * MIB, template), template)
        figures = _fetch(content)
        cost = figures["CPU s"] / len(content)
        usual = usual or cost
        yield (
            f"a 50 MiB index {layout}",
            TRIMTAB.name,
            figures | {"times Helm's layout": cost / usual},
        )


def _repository(bench, name):
    repository = helm_repository(bench.charts.url, name, timeout="5m")
    repository["metadata"] |= {"namespace": "default", "labels": {"group": name}}
    return repository


def _fetch(content):
    """The event loop's stalls show as the delay of a 404. Threads of their own answer probes."""
    with rig() as bench:
        # A process's first fetch also loads the system's certificates.
        bench.converge([_repository(bench, "small")])
        bench.cluster.delete("HelmRepository", "default", "small")
        bench.charts.files["index.yaml"] = content
        delays, done = [], threading.Event()

        def probe():
            while not done.wait(0.02):
                began = time.monotonic()
                get(bench.cluster.operator.metrics_url)
                delays.append(time.monotonic() - began)

        prober = threading.Thread(target=probe)
        idle = resident_mib(bench.pids, children=True)
        prober.start()
        try:
            with bench.meter() as meter:
                bench.converge([_repository(bench, "large")])
        finally:
            done.set()
            prober.join()
    return {
        "CPU s": meter.cpu,
        "MiB above idle": meter.peak_all - idle,
        "longest stall ms": 1000 * max(delays),
    }

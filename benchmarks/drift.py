"""What somebody's change to an object costs, and how soon many are corrected from afar."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import yaml
from yarl import URL

from benchmarks.composites import API, placed
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from tests.support.charts import chart
from tests.support.composites import child, enrol, note
from tests.support.manifests import config_map, manifest, secret
from trimtab.sandbox.process import LOOPBACK

_FEW = 10
# Each object is corrected three times before the pauses begin.
_CHANGES = 3 * _FEW
_DRIFTING = 100
_ROUND_TRIP = 0.2
# After so long, the operator has closed the connections that it has not used.
_IDLE_SECONDS = 16
_MAPS = """\
{{- range until (int .Values.count) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: map-{{ . }}
data:
  word: ours
{{- end }}
"""


@contextlib.contextmanager
def _far_away(url):
    """The address of a TCP relay that adds a round trip to each exchange, and to connecting."""
    loop, target = asyncio.new_event_loop(), URL(url)

    async def carry(reader, writer):
        under_way = asyncio.Queue()

        async def deliver():
            while chunk := await under_way.get():
                await asyncio.sleep(chunk[0] - loop.time())
                writer.write(chunk[1])
            writer.close()

        delivering = asyncio.create_task(deliver())
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(2**16):
                under_way.put_nowait((loop.time() + _ROUND_TRIP / 2, data))
        under_way.put_nowait(None)
        await delivering

    async def relay(reader, writer):
        await asyncio.sleep(_ROUND_TRIP)
        far_reader, far_writer = await asyncio.open_connection(target.host, target.port)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    async def stop():
        server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    server = loop.run_until_complete(asyncio.start_server(relay, LOOPBACK, 0, backlog=512))
    # A connection that is cut off at the end is no news.
    loop.set_exception_handler(lambda *_: None)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield str(target.with_port(server.sockets[0].getsockname()[1]))
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)


def _release(bench, group, count, **spec):
    detection = {"mode": "enabled"}
    (release,) = bench.releases(
        group, 1, "app", values={"count": count}, driftDetection=detection, **spec
    )
    namespace, name = release["metadata"]["namespace"], release["metadata"]["name"]
    bench.converge([release])
    bench.cluster.wait_condition("HelmRelease", namespace, name, "Drifted", "False")
    return namespace


def _composite(bench, group, children, **spec):
    stack = manifest(API, "Composite", group, spec={"children": children, **spec})
    bench.converge([placed(stack, bench.namespace(group), group)])
    return group


def _children(count):
    return [note(f"c{index}", f"map-{index}", word="ours") for index in range(count)]


def _edit(cluster, namespace, index):
    cluster.patch("ConfigMap", namespace, f"map-{index}", {"data": {"word": "theirs"}})


def _cost_of_a_change(bench, namespace):
    cluster = bench.cluster
    before = bench.metric("rest_client_requests_total")
    with bench.meter() as meter:
        for number in range(_CHANGES):
            index = number % _FEW
            _edit(cluster, namespace, index)
            cluster.wait(
                "ConfigMap", namespace, f"map-{index}", lambda obj: obj["data"]["word"] == "ours"
            )
            # So that each change has a pass of its own, and its echo is counted.
            time.sleep(0.05)
    requests = bench.metric("rest_client_requests_total") - before
    return {"CPU ms": 1000 * meter.cpu / _CHANGES, "requests": requests / _CHANGES}


def _seconds_to_correct(cluster, namespace):
    """From the first edit to the last correction."""
    edited, corrected = set(), set()
    with ThreadPoolExecutor(4) as editors:
        for change, seen in cluster.watch("ConfigMap", namespace, timeout=120):
            if change == "LISTED":
                began = time.monotonic()
                edits = editors.map(lambda n: _edit(cluster, namespace, n), range(_DRIFTING))
                continue
            name = seen[0]["metadata"]["name"]
            (corrected if seen[0]["data"]["word"] == "ours" else edited).add(name)
            if len(edited & corrected) == _DRIFTING:
                list(edits)
                return time.monotonic() - began
    raise TimeoutError(f"only {len(corrected)} objects were corrected")


def _from_afar(bench, server):
    """By what they are, the namespaces of objects that the operator reaches through the relay."""
    config = yaml.safe_load(bench.cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = server

    def kubeconfig(group):
        # Equal kubeconfigs would share their connections.
        return f"# {group}\n{yaml.safe_dump(config)}"

    def fan_out(group, children):
        enrol(bench.cluster, bench.namespace(group), "far", kubeconfig(group))
        return _composite(bench, group, children, clusters={})

    bench.cluster.apply(secret("far", {"value": kubeconfig("far")}), bench.namespace("far-0"))
    item = config_map("map-${string(item)}", {"word": "ours"})
    listed = child("maps", item, forEach=f"${{{list(range(_DRIFTING))}}}")
    remote = {"secretRef": {"name": "far"}}
    with ThreadPoolExecutor() as pool:
        made = {
            "a release": pool.submit(_release, bench, "far", _DRIFTING, kubeConfig=remote),
            "a Composite": pool.submit(fan_out, "far-children", _children(_DRIFTING)),
            "a forEach": pool.submit(fan_out, "far-items", [listed]),
        }
    return {what: making.result() for what, making in made.items()}


def drift(options):
    """One change among ten objects and among a thousand, and a hundred at once, 200 ms away."""
    many = 200 if options.small else 1000
    with rig() as bench, _far_away(bench.cluster.plane.url) as server:
        bench.serve(chart({"templates/maps.yaml": _MAPS}))
        far, idle_since = _from_afar(bench, server), time.monotonic()
        for what, make in (
            ("a release", lambda count: _release(bench, f"release-{count}", count)),
            ("a Composite", lambda count: _composite(bench, f"stack-{count}", _children(count))),
        ):
            namespaces = [make(count) for count in (_FEW, many)]
            bench.settle()
            few, most = (_cost_of_a_change(bench, namespace) for namespace in namespaces)
            yield f"one change in {what} of {_FEW}", TRIMTAB.name, few
            ratio = {f"CPU against {_FEW}": most["CPU ms"] / few["CPU ms"]}
            yield f"one change in {what} of {many}", TRIMTAB.name, most | ratio
        time.sleep(max(idle_since + _IDLE_SECONDS - time.monotonic(), 0))
        for what, namespace in far.items():
            seconds = _seconds_to_correct(bench.cluster, namespace)
            figures = {"wall s": seconds, "round trips": seconds / _ROUND_TRIP}
            yield f"{_DRIFTING} drift in {what}, 200 ms away", TRIMTAB.name, figures

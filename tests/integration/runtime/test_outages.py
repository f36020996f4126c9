"""The caches end up true, whatever happens to the watches."""

import asyncio
import contextlib
from urllib.parse import urlsplit

import aiohttp
import pytest

from tests.support.manifests import config_map
from tests.support.runtime import caching, connect, names, running, sources, until
from trimtab.api.kinds import CONFIG_MAP, HELM_REPOSITORY
from trimtab.app import watching as feed_module
from trimtab.errors import Failure
from trimtab.kube import transport
from trimtab.kube.objects import Ref
from trimtab.runtime.cache import Cache
from trimtab.runtime.controller import control
from trimtab.runtime.outcomes import Done
from trimtab.runtime.sweep import sweep


class Gateway:
    """Passes connections on to the API server, and can lose track of them as a NAT does."""

    def __init__(self, url):
        self._port = urlsplit(url).port
        self._era = 0
        self._writers = []
        self.open = True

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def forget(self):
        """Nothing more arrives on the connections so far. One that sends is reset."""
        self._era += 1

    def cut(self):
        self.open = False
        for writer in self._writers:
            writer.transport.abort()

    async def _accept(self, reader, writer):
        era = self._era

        async def forward(source, sink, reset):
            with contextlib.suppress(OSError):
                while data := await source.read(2**16):
                    if era == self._era:
                        sink.write(data)
                    elif reset:
                        writer.transport.abort()

        if not self.open:
            writer.transport.abort()
            return
        answers, requests = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [writer, requests]
        await asyncio.gather(forward(reader, requests, True), forward(answers, writer, False))


async def test_a_watch_that_dies_silently_is_replaced_and_misses_nothing(plane, ns, monkeypatch):
    monkeypatch.setattr(feed_module, "WATCH_SILENCE", 2)
    monkeypatch.setattr(transport, "_WATCH", aiohttp.ClientTimeout(sock_read=2))
    sources(plane, ns, "deleted")
    async with (
        Gateway(plane.url) as gateway,
        running(plane, ns, caching, server=gateway.url) as (runtime, _),
    ):
        cache, changes = runtime.watch(HELM_REPOSITORY), []
        runtime.kube.watches.subscribe(Ref.to(CONFIG_MAP, ns, "values"), changes.append)
        await until(lambda: changes)
        plane.apply(config_map("values"), ns)
        sources(plane, ns, "kept")
        await until(lambda: names(cache) == ["deleted", "kept"] and len(changes) > 1)

        gateway.forget()
        changes.clear()
        plane.delete("HelmRepository", ns, "deleted")
        plane.delete("ConfigMap", ns, "values")
        sources(plane, ns, "added")
        await until(lambda: names(cache) == ["added", "kept"] and changes)


async def test_a_deletion_while_the_api_server_restarts_is_noticed(new_cluster):
    cluster = new_cluster()
    sources(cluster, "default", "deleted", "kept")
    async with (
        Gateway(cluster.url) as gateway,
        running(cluster, "default", caching, server=gateway.url) as (runtime, feed),
    ):
        gateway.cut()
        cluster.delete("HelmRepository", "default", "deleted")
        # The new server has no history, so no watch can deliver that deletion.
        cluster.plane.stop_api_server()
        await asyncio.to_thread(cluster.plane.start_api_server)
        sources(cluster, "default", "added")
        cache = runtime.watch(HELM_REPOSITORY)
        assert names(cache) == ["deleted", "kept"]
        assert feed.dead_watches() == []
        gateway.open = True
        await until(lambda: names(cache) == ["added", "kept"])


async def test_a_sweep_that_cannot_end_does_not_hold_up_passes_for_good(plane, ns, monkeypatch):
    passes = []

    async def reconcile(turn):
        passes.append(turn.ref.name)
        return Done()

    def setup(runtime):
        control(runtime, "test", HELM_REPOSITORY, reconcile)

    monkeypatch.setattr(feed_module, "_LONGEST_PAUSE", 0.5)
    async with (
        Gateway(plane.url) as gateway,
        running(plane, ns, setup, server=gateway.url) as (runtime, feed),
        feed._sweeping,
    ):
        gateway.cut()
        await until(lambda: not runtime.current.is_set())
        gateway.open = True
        sources(plane, ns, "a")
        await until(lambda: passes == ["a"])


@pytest.mark.parametrize("count", [2, 30])
async def test_a_sweep_removes_only_what_the_server_says_is_gone(plane, ns, count):
    cache = Cache(HELM_REPOSITORY)
    for obj in sources(plane, ns, "kept", *(f"gone-{number}" for number in range(count))):
        cache.put(obj)
    for number in range(count):
        plane.delete("HelmRepository", ns, f"gone-{number}")
    async with connect(plane) as kube:
        with pytest.raises(Failure, match="forbidden"):
            await sweep(kube.as_account(ns, "default"), cache, ns)
        assert len(cache) == count + 1
        assert await sweep(kube, cache, ns)
    assert names(cache) == ["kept"]

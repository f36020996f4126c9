"""A runtime inside the test's own process, for one namespace of a real API server."""

import asyncio
import contextlib
from dataclasses import replace

from tests.support.manifests import helm_repository
from trimtab.api.kinds import HELM_REPOSITORY
from trimtab.app.watching import KopfWatch
from trimtab.kube.client import Kube
from trimtab.kube.connection import from_tenant
from trimtab.runtime.manager import Runtime
from trimtab.runtime.options import Options


@contextlib.asynccontextmanager
async def connect(cluster, user="trimtab", server=None, **options):
    connection = from_tenant(cluster.plane.kubeconfig_text(user).encode())
    kube = Kube.connect(replace(connection, server=server or connection.server), **options)
    try:
        yield kube
    finally:
        await kube.close()


@contextlib.asynccontextmanager
async def running(cluster, namespace, setup, *, server=None, **options):
    """`setup(runtime)` registers controllers. Yields the runtime and its feed, at work."""
    async with connect(cluster, server=server) as kube:
        storage = cluster.plane.directory / "storage"
        scope = {"namespace": namespace, "watch_all_namespaces": False}
        runtime = Runtime(kube, Options(storage_path=storage, **scope, **options))
        setup(runtime)
        feed = KopfWatch(runtime, after_start=lambda: None)
        tasks = [asyncio.create_task(work) for work in (feed.watch(), feed.sweep_regularly())]
        try:
            await asyncio.wait_for(feed.full.wait(), 120)
            tasks += [asyncio.create_task(service()) for service in runtime.services]
            runtime.start()
            yield runtime, feed
        finally:
            await runtime.stop(0)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def until(condition, timeout=120, pause=0.01):
    """For state in this process, which announces nothing."""
    async with asyncio.timeout(timeout):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(pause)


def sources(cluster, namespace, *names):
    return cluster.apply_all(namespace, *(helm_repository("http://127.0.0.1:1", n) for n in names))


def names(cache):
    return sorted(obj["metadata"]["name"] for obj in cache)


def caching(runtime):
    runtime.watch(HELM_REPOSITORY)

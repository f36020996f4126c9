"""The HTTP servers for metrics and artifacts. Each answers its own paths and nothing else."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import disable_created_metrics

from trimtab.app.lease import Lease
from trimtab.app.scrape import page
from trimtab.app.settings import Address
from trimtab.artifacts import server
from trimtab.runtime.manager import Runtime

_PIECES_AT_ONCE = 200


@contextlib.asynccontextmanager
async def serving(app: web.Application, address: Address, flag: str) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port).start()
        except OSError as error:
            raise address.unusable(flag, error) from None
        yield
    finally:
        await runner.cleanup()


def metrics_app(runtime: Runtime) -> web.Application:
    # Or the library doubles each counter with the time it was made, which nobody queries.
    disable_created_metrics()  # type: ignore[no-untyped-call]

    async def handle(request: web.Request) -> web.StreamResponse:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        response = web.StreamResponse(headers=headers)
        response.enable_compression()
        await response.prepare(request)
        pieces = page(runtime)
        # A scraper that has timed out hangs up, which is no error of ours.
        with contextlib.suppress(ConnectionError):
            while batch := "".join(itertools.islice(pieces, _PIECES_AT_ONCE)):
                await response.write(batch.encode())
                await asyncio.sleep(0)
        return response

    app = web.Application()
    app.router.add_get("/metrics", handle)
    return app


def storage_app(runtime: Runtime, lease: Lease | None) -> web.Application:
    """A standby is ready, so its Service sends it requests. It points them at the leader."""

    @web.middleware
    async def to_leader(request: web.Request, handler: Handler) -> web.StreamResponse:
        if lease is None or lease.held or request.match_info.http_exception:
            return await handler(request)
        if leader := lease.leader_storage_addr:
            raise web.HTTPTemporaryRedirect(f"http://{leader}{request.rel_url.raw_path}")
        raise web.HTTPServiceUnavailable(text="no replica leads", headers={"Retry-After": "2"})

    app = server.application(runtime.store)
    app.middlewares.append(to_leader)
    return app

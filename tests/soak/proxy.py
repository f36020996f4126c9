"""A loopback proxy in front of the API server that spoils some requests while told to."""

import asyncio
import contextlib
import random
import ssl
import threading
from collections import Counter

import aiohttp
import yaml
from aiohttp import web
from yarl import URL

from trimtab.sandbox.plane import OPERATOR
from trimtab.sandbox.process import LOOPBACK

REFUSALS = {409: "Conflict", 429: "TooManyRequests", 500: "InternalError"}
LOST_REPLY = "lost reply"
_SHARE = 0.25
_PASSED_ON = ("accept", "content-type", "impersonate-user")


class Proxy:
    """It speaks plain HTTP, and signs every request in as the operator."""

    def __init__(self, plane, seed):
        # A key of REFUSALS, LOST_REPLY, or None for an honest proxy.
        self.spoiling = None
        self.spoiled = Counter()
        # The body of every write of an Event or a status.
        self.sent = {"events": [], "status": []}
        self.kubeconfig = plane.directory / "proxy.kubeconfig"
        self._plane = plane
        self._random = random.Random(seed)
        self._watches = set()
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        port = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        config = yaml.safe_load(self._plane.kubeconfig_text(OPERATOR))
        config["clusters"][0]["cluster"] = {"server": f"http://{LOOPBACK}:{port}"}
        self.kubeconfig.write_text(yaml.safe_dump(config))
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def cut_watches(self):
        self._loop.call_soon_threadsafe(self._cut)

    def _cut(self):
        self.spoiled["cut watch"] += len(self._watches)
        for watch in list(self._watches):
            watch.abort()

    async def _start(self):
        tls = ssl.create_default_context(cafile=self._plane.ca_file)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0), timeout=aiohttp.ClientTimeout()
        )
        application = web.Application(client_max_size=2**24)
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0).start()
        return self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        await self._session.close()

    def _draw(self, request):
        fault = self.spoiling
        applies = request.method != "GET" or fault not in (409, LOST_REPLY)
        if fault is None or not applies or self._random.random() > _SHARE:
            return None
        self.spoiled[fault] += 1
        return fault

    async def _handle(self, request):
        fault, connection = self._draw(request), request.transport
        if fault in REFUSALS:
            status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": fault}
            status |= {"reason": REFUSALS[fault], "message": "injected fault"}
            return web.json_response(
                status, status=fault, headers={"Retry-After": "1"} if fault == 429 else {}
            )
        headers = {k: v for k, v in request.headers.items() if k.lower() in _PASSED_ON}
        headers["Authorization"] = f"Bearer {self._plane.tokens[OPERATOR]}"
        url = URL(self._plane.url + request.raw_path, encoded=True)
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            body = await request.read() or None
            for part in self.sent.keys() & request.path.split("/") if body else ():
                self.sent[part].append(body)
            async with self._session.request(
                request.method, url, headers=headers, data=body
            ) as reply:
                if fault != LOST_REPLY:
                    return await self._relay(request, reply)
        connection.abort()
        return web.Response()

    async def _relay(self, request, reply):
        headers = {"Content-Type": reply.headers.get("Content-Type", "text/plain")}
        if request.query.get("watch") != "true":
            return web.Response(status=reply.status, headers=headers, body=await reply.read())
        response, connection = (
            web.StreamResponse(status=reply.status, headers=headers),
            request.transport,
        )
        await response.prepare(request)
        self._watches.add(connection)
        try:
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
        finally:
            self._watches.discard(connection)
        return response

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
LOST_REPLY, LOST_REQUEST, DELAY = "lost reply", "lost request", "delay"
# In a storm, this share of all requests is spoiled.
_SHARE = 0.25
_OVERHEARD = {"events": "an Event", "status": "a status"}
_PASSED_ON = ("accept", "content-type", "impersonate-user")


class Proxy:
    """It speaks plain HTTP, and signs every request in as the operator."""

    def __init__(self, plane, seed, overhear):
        """`overhear(place, body)` is given every write of an Event or a status."""
        self.requests = 0
        self.spoiled = Counter()
        self._overhear = overhear
        # How the next request is to be spoiled, and how a share of all requests is.
        self._order = self._storm = None
        self.kubeconfig = plane.directory / "proxy.kubeconfig"
        self._plane = plane
        self._random = random.Random(seed)
        self._watches = set()
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        port = self._call(self._start())
        config = yaml.safe_load(self._plane.kubeconfig_text(OPERATOR))
        config["clusters"][0]["cluster"] = {"server": f"http://{LOOPBACK}:{port}"}
        self.kubeconfig.write_text(yaml.safe_dump(config))
        return self

    def __exit__(self, *_):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def spoil_one(self, how):
        """Spoil the next request that lends itself to it. Returns whether one came in time."""
        return self._call(self._spoil_one(how))

    def storm(self, how, seconds):
        """Spoil a share of all requests, the Lease's too. Returns whether there was one."""
        return self._call(self._rage(how, seconds))

    def cut_watches(self, most=None):
        """Returns whether one was open."""
        return self._call(self._cut(most))

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _spoil_one(self, how):
        self._order = how, (taken := asyncio.Event())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(taken.wait(), 1)
        self._order = None
        return taken.is_set()

    async def _rage(self, how, seconds):
        before, self._storm = self.spoiled[how], how
        await asyncio.sleep(seconds)
        self._storm = None
        return self.spoiled[how] > before

    async def _cut(self, most):
        watches = self._random.sample(list(self._watches), len(self._watches))[:most]
        self.spoiled["cut watch"] += len(watches)
        for watch in watches:
            watch.abort()
        return bool(watches)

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
        self.requests += 1
        # A standby asks for the Lease all the time, and would use up the faults of an outage.
        if self._order and _applies(self._order[0], request) and "/leases" not in request.path:
            (fault, taken), self._order = self._order, None
            taken.set()
        elif self._storm and _applies(self._storm, request) and self._random.random() < _SHARE:
            fault = self._storm
        else:
            return None
        self.spoiled[fault] += 1
        return fault

    async def _handle(self, request):
        fault, connection = self._draw(request), request.transport
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            body = await request.read() or None
            for part in _OVERHEARD.keys() & request.path.split("/") if body else ():
                self._overhear(_OVERHEARD[part], body)
            if fault in REFUSALS:
                return _refusal(fault)
            if fault == DELAY:
                await asyncio.sleep(self._random.uniform(0.2, 1.5))
            if fault != LOST_REQUEST:
                async with self._forward(request, body) as reply:
                    if fault != LOST_REPLY:
                        return await self._relay(request, reply)
        if connection:
            connection.abort()
        return web.Response()

    def _forward(self, request, body):
        headers = {k: v for k, v in request.headers.items() if k.lower() in _PASSED_ON}
        headers["Authorization"] = f"Bearer {self._plane.tokens[OPERATOR]}"
        url = URL(self._plane.url + request.raw_path, encoded=True)
        return self._session.request(request.method, url, headers=headers, data=body)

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


def _applies(fault, request):
    return request.method != "GET" or fault not in (409, LOST_REPLY)


def _refusal(code):
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
    status |= {"reason": REFUSALS[code], "message": "injected fault"}
    headers = {"Retry-After": "1"} if code == 429 else {}
    return web.json_response(status, status=code, headers=headers)

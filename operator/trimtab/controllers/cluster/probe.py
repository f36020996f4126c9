"""Whether a cluster answers and accepts its kubeconfig. A probe only reads."""

import asyncio
import re

import orjson

from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.errors import ApiError

TIMEOUT = 10.0
_VERSION = re.compile(r"[\w.+-]{1,100}")


async def probe(kube: Kube) -> str:
    """The cluster's version. Raises a Failure whose reason is Unauthorized or Unreachable."""
    try:
        async with asyncio.timeout(TIMEOUT):
            await _read(kube, "/readyz")
            # The other two paths are open to anybody, so only this one tests the credentials.
            await _read(kube, "/api")
            return _version(await _read(kube, "/version"))
    except TimeoutError:
        raise Failure("Unreachable", f"the API server did not answer in {TIMEOUT:g}s") from None


async def _read(kube: Kube, path: str) -> bytes:
    try:
        return await kube.read(path)
    except ApiError as error:
        if error.status == 401:
            raise Failure("Unauthorized", "the API server rejects the credentials") from None
        if error.status == 403:
            raise Failure("Unauthorized", f"the credentials may not read {path}") from None
        if error.status:
            message = f"the API server is not ready: {path} gives HTTP status {error.status}"
            raise Failure("Unreachable", message) from None
        raise Failure("Unreachable", error.message) from None


def _version(content: bytes) -> str:
    try:
        version: str = orjson.loads(content)["gitVersion"]
        if _VERSION.fullmatch(version):
            return version
    except (orjson.JSONDecodeError, KeyError, TypeError):
        pass
    raise Failure("Unreachable", "what answers at the kubeconfig's server is no API server")

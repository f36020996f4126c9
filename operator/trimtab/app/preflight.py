"""What must hold before the operator starts. It waits for an API server that is away."""

import asyncio
import logging

from trimtab.doctor import apis
from trimtab.errors import Failure
from trimtab.kube.errors import ApiError, UnknownKind, is_transient
from trimtab.kube.objects import Ref
from trimtab.runtime.manager import Runtime

log = logging.getLogger(__name__)


async def check_cluster(runtime: Runtime) -> None:
    said = ""
    while True:
        try:
            await _check(runtime)
            return
        except ApiError as error:
            # Credentials that are wrong at the start are a mistake, and no outage.
            if error.status == 401 or not is_transient(error):
                raise Failure(error.reason, f"the API server refused: {error.message}") from None
            if error.message != said:
                log.warning("Waiting for the API server: %s", said := error.message)
        await asyncio.sleep(1)


async def _check(runtime: Runtime) -> None:
    """Every watched kind is served or optional, and can be listed with the given selector."""
    options = runtime.options
    namespace = "" if options.watch_all_namespaces else options.namespace
    await runtime.kube.read("/version")
    missing = []
    for cache in runtime.caches.values():
        try:
            scope = Ref.to(cache.kind, namespace)
            await runtime.kube.current_version(scope, labels=options.watch_label_selector)
        except UnknownKind:
            if cache.kind not in runtime.optional:
                missing.append(cache.kind)
    if missing:
        raise Failure("MissingCRDs", f"the cluster {await apis.lack(runtime.kube, missing)}")

"""An admission webhook that allows the operator's writes, and hangs on one when told to."""

import queue
import threading
import time

from tests.soak.specs import NAMESPACE
from tests.support.webhooks import admission_webhook
from trimtab.sandbox.plane import OPERATOR

_TIMEOUT = 1
_RULE = {
    "apiGroups": ["", "apps", "batch"],
    "apiVersions": ["v1"],
    "resources": ["configmaps", "secrets", "deployments", "jobs"],
    "operations": ["CREATE", "UPDATE", "DELETE"],
}
_OURS = f"request.userInfo.username == '{OPERATOR}' || request.?name.orValue('') == 'probe'"


class Webhook:
    def __init__(self):
        self._orders = queue.SimpleQueue()

    def installed(self, hub):
        return admission_webhook(
            hub,
            NAMESPACE,
            hub.plane.directory,
            self._judge,
            timeoutSeconds=_TIMEOUT,
            rules=[_RULE],
            matchConditions=[{"name": "ours", "expression": _OURS}],
        )

    def hang(self):
        """Leave the next write unanswered until it times out. Returns whether one came."""
        self._orders.put(timed_out := threading.Event())
        timed_out.wait(3)
        return self._take_order() is None and timed_out.wait()

    def _judge(self, _):
        if timed_out := self._take_order():
            time.sleep(_TIMEOUT + 0.2)
            timed_out.set()

    def _take_order(self):
        try:
            return self._orders.get_nowait()
        except queue.Empty:
            return None

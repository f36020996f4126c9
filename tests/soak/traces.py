"""What the operator leaves behind: requests in the audit logs, and text. Each is read only once."""

import base64
from collections import Counter

from tests.soak.specs import COMPOSITE, INSTANCE
from trimtab.sandbox.plane import OPERATOR

MARK = "marked-secret-value"
PLACES = ("an Event", "a status", "a log", "a metric")
# In base64 it has three forms, by where in a text it begins.
_FORMS = [MARK.encode(), *(base64.b64encode(MARK[n : n + 15].encode()) for n in range(3))]
_CHILDREN = (COMPOSITE.lower(), INSTANCE.lower())


class Traces:
    def __init__(self, sites):
        self._sites = sites
        # The writes that the API servers accepted.
        self.progress = Counter(dict.fromkeys(["revisions", "hooks", "children"], 0))
        # On each cluster, the hooks that have run.
        self.hooks = {site: set() for site in sites}
        self.repeated_hooks = set()
        # The places that have had any text, and those that have had a Secret's value.
        self.heard, self.betrayed = set(), set()
        self._offsets = Counter()

    def overhear(self, place, text):
        if text:
            self.heard.add(place)
        if any(form in text for form in _FORMS):
            self.betrayed.add(place)

    def read_log(self, path):
        with path.open("rb") as log:
            # A value may have been half written at the last reading.
            log.seek(max(self._offsets[path] - 100, 0))
            self.overhear("a log", log.read())
            self._offsets[path] = log.tell()

    def read_audits(self):
        for site, cluster in self._sites.items():
            for event in filter(_is_our_write, cluster.plane.take_audit_events()):
                self._note(site, event)

    def _note(self, site, event):
        resource, name = event["objectRef"]["resource"], event["objectRef"].get("name", "")
        created = event["responseStatus"]["code"] == 201
        if resource == "jobs" and created:
            self.progress["hooks"] += 1
            if name in self.hooks[site]:
                self.repeated_hooks.add(name)
            self.hooks[site].add(name)
        elif resource == "secrets" and name.startswith("sh.helm."):
            self.progress["revisions"] += created
        elif resource in ("configmaps", "secrets") and name.startswith(_CHILDREN):
            self.progress["children"] += 1


def _is_our_write(event):
    return (
        event["user"]["username"] == OPERATOR
        and event["verb"] in ("create", "update", "patch")
        and event.get("responseStatus", {}).get("code") in (200, 201)
        and "objectRef" in event
        and "dryRun" not in event["requestURI"]
    )

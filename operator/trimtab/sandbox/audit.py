"""An API server's audit log, read so that it holds every request whose effect has been seen.

The server tells watchers of a write before it logs the answer. But it logs a request's arrival
before it acts, so a reader knows which answers to wait for.
"""

import json
import os
import time
from pathlib import Path

from trimtab.errors import Failure
from trimtab.sandbox.client import Object, Objects

_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}
# The server gives up on a request after a minute.
_PATIENCE = 120


class AuditLog:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "audit.log"
        self._policy = directory / "audit.json"
        self._offset = 0
        self._answered: Objects = []
        self._unanswered: dict[str, Object] = {}

    def server_flags(self) -> list[str]:
        """The flags for a server that is about to start. Its predecessor will answer no more."""
        if self._path.exists():
            self._read()
            # If it was killed in the middle of a line, the next one would be joined to that.
            os.truncate(self._path, self._offset)
        self._unanswered.clear()
        self._policy.write_text(json.dumps(_POLICY))
        return [
            f"--audit-policy-file={self._policy}",
            f"--audit-log-path={self._path}",
            "--audit-log-mode=blocking",
            "--audit-log-maxsize=10000",
        ]

    def events(self, *, server_runs: bool) -> Objects:
        self._read()
        awaited = set(self._unanswered if server_runs else ())
        deadline = time.monotonic() + _PATIENCE
        while awaited := awaited & self._unanswered.keys():
            if time.monotonic() > deadline:
                uri = self._unanswered[awaited.pop()]["requestURI"]
                raise Failure("Timeout", f"the API server has not answered {uri}")
            time.sleep(0.01)
            self._read()
        return list(self._answered)

    def take(self) -> Objects:
        """The answers that are logged so far, which are then forgotten."""
        self._read()
        taken, self._answered = self._answered, []
        return taken

    def _read(self) -> None:
        with self._path.open("rb") as log:
            log.seek(self._offset)
            *lines, unfinished = log.read().split(b"\n")
            self._offset = log.tell() - len(unfinished)
        for event in map(json.loads, lines):
            if event["stage"] == "RequestReceived":
                self._unanswered[event["auditID"]] = event
                continue
            self._unanswered.pop(event["auditID"], None)
            # A request that failed to sign in has no user name.
            event["user"].setdefault("username", "")
            self._answered.append(event)

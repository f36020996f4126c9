"""A real OCI registry on loopback."""

import contextlib
import json
import socket
import tempfile
from pathlib import Path
from typing import Self

from trimtab import programs
from trimtab.sandbox.client import Object
from trimtab.sandbox.process import LOOPBACK, Process, reserve_port
from trimtab.sandbox.programs import run


class Registry:
    """Plain HTTP and open to all, unless given the registry's own `auth` or `tls` settings."""

    host: str
    directory: Path
    log: Path

    def __init__(self, *, auth: Object | None = None, tls: Object | None = None) -> None:
        self._auth = auth
        self._tls = tls

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="trimtab-"))
            self.directory = Path(folder)
            self.log = self.directory / "registry.log"
            port = reserve_port(stack)
            self.host = f"{LOOPBACK}:{port}"
            settings = self.directory / "registry.json"
            settings.write_text(json.dumps(self._settings()))
            process = Process([programs.find("docker-registry"), "serve", settings], self.log, {})
            stack.callback(process.kill)
            process.wait_until(lambda: _is_listening(port))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def push(self, chart: Path | bytes, repository: str = "charts", *flags: str) -> str:
        """Push a chart archive with `helm push`, and return the URL of its `repository`."""
        url = f"oci://{self.host}/{repository}"
        with tempfile.NamedTemporaryFile(suffix=".tgz") as archive:
            archive.write(chart if isinstance(chart, bytes) else chart.read_bytes())
            archive.flush()
            run("helm", "push", archive.name, url, *flags, *([] if self._tls else ["--plain-http"]))
        return url

    def _settings(self) -> Object:
        return {
            "version": "0.1",
            "storage": {
                "filesystem": {"rootdirectory": str(self.directory / "storage")},
                "delete": {"enabled": True},
            },
            "http": {"addr": self.host, **({"tls": self._tls} if self._tls else {})},
            **({"auth": self._auth} if self._auth else {}),
        }


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0

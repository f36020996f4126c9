"""Chromium, and our commands as processes."""

import base64
import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import urllib3
import yaml
from playwright.sync_api import sync_playwright

from tests.support.cluster import Cluster
from tests.support.manifests import manifest
from trimtab.sandbox.plane import ADMIN
from trimtab.sandbox.process import LOOPBACK, Process
from trimtab.sandbox.programs import environment

_RBAC = "rbac.authorization.k8s.io"
# No name resolves, and no other address than loopback's, so nothing leaves the machine.
_CLOSED = [
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
]


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert program, "Chromium is not installed: run `make browser`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*_CLOSED, "--disable-gpu"])


@contextlib.contextmanager
def started(command, folder, env, last_words):
    """The process and what it has printed, once that is `last_words`."""
    log = Path(tempfile.mkdtemp(dir=folder), "command.log")
    process = Process(command, log, env)
    try:
        process.wait_until(lambda: last_words in log.read_text(), timeout=500)
        yield process, log.read_text()
    finally:
        process.terminate()


@contextlib.contextmanager
def served(kubeconfig, *flags):
    """`trimtab ui`, with its `url`, the `root` of that, and its `process`."""
    command = [sys.executable, "-m", "trimtab", "ui", "--no-browser", *flags]
    env = environment(kubeconfig)
    with started(command, kubeconfig.parent, env, "until Ctrl-C") as (process, said):
        url = re.search(r"http://\S+", said)[0]
        yield SimpleNamespace(url=url, root=url.partition("/?")[0], process=process)


class Visitor:
    """Requests with the cookie, for what needs no browser."""

    def __init__(self, url):
        self.root = url.partition("/?")[0]
        cookie = urllib3.request("GET", url, redirect=False).headers["Set-Cookie"]
        self._headers = {"Cookie": cookie.partition(";")[0], "Origin": self.root}

    def get(self, path):
        return urllib3.request("GET", self.root + path, headers=self._headers, timeout=120)

    def text(self, path):
        return self.get(path).data.decode()

    def offer(self, path):
        text = self.text(path)
        found = re.search(r'name="offer" value="([^"]+)"', text)
        assert found, text[-1500:]
        return found[1]

    def confirm(self, offer):
        headers = self._headers | {"Content-Type": "application/x-www-form-urlencoded"}
        url = f"{self.root}/confirm"
        return urllib3.request("POST", url, body=f"offer={offer}", headers=headers, timeout=120)


class Tour:
    """A sandbox that runs as a command, known only by what it has printed."""

    def __init__(self, url, kubeconfig, folder, stack):
        self.url, self.root, self.folder = url, url.partition("/?")[0], folder
        self._config = yaml.safe_load(kubeconfig.read_text())
        server, ca = self._config["clusters"][0]["cluster"], folder / "ca.crt"
        ca.write_bytes(base64.b64decode(server["certificate-authority-data"]))
        tokens = {ADMIN: self._config["users"][0]["user"]["token"]}
        self.port = int(server["server"].rpartition(":")[2])
        plane = SimpleNamespace(
            url=server["server"], ca_file=ca, tokens=tokens, kubeconfig=kubeconfig
        )
        self.cluster = Cluster(plane, stack)
        self.visitor = Visitor(url)

    def kubeconfig_of(self, namespace, rules, port):
        """For an account with these rights in its namespace, which reaches the server by `port`."""
        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": "developer"},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
        }
        self.cluster.apply(manifest(f"{_RBAC}/v1", "Role", "developer", rules=rules), namespace)
        self.cluster.apply(manifest(f"{_RBAC}/v1", "RoleBinding", "dev", **binding), namespace)
        path = f"{self.cluster.path('ServiceAccount', namespace, 'default')}/token"
        token = self.cluster.request("POST", path, {"spec": {}})["status"]["token"]
        self._config["users"][0]["user"]["token"] = token
        self._config["clusters"][0]["cluster"]["server"] = f"https://{LOOPBACK}:{port}"
        self._config["contexts"][0]["context"]["namespace"] = namespace
        kubeconfig = self.folder / f"{namespace}.kubeconfig"
        kubeconfig.write_text(yaml.safe_dump(self._config))
        return kubeconfig

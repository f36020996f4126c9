"""A real Kubernetes control plane in a temporary folder, all on loopback."""

import base64
import contextlib
import os
import secrets
import shutil
import signal
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import urllib3
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from trimtab import programs
from trimtab.sandbox.audit import AuditLog
from trimtab.sandbox.client import Objects, RefusedRequest, SandboxClient
from trimtab.sandbox.node import Node
from trimtab.sandbox.process import LOOPBACK, Process, reserve_port

ADMIN = "admin"
# The operator's own identity, so that an audit log tells its requests from everyone else's.
OPERATOR = "trimtab"


class ControlPlane:
    """etcd, the API server, the controller manager, and a node that runs no containers.

    `users` maps further user names to their groups. With `audit`, requests are logged.
    A program that nears `memory_mib` spends its time collecting garbage.
    """

    directory: Path
    kubeconfig: Path
    ca_file: Path
    url: str
    etcd_url: str
    client: SandboxClient

    def __init__(
        self,
        *,
        audit: bool = False,
        users: Mapping[str, Sequence[str]] | None = None,
        memory_mib: int = 1500,
    ) -> None:
        self._memory_mib = memory_mib
        self._audit = audit
        self._groups = {ADMIN: ["system:masters"], OPERATOR: ["system:masters"], **(users or {})}
        self.tokens = {user: secrets.token_hex(16) for user in self._groups}
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def kubeconfig_text(self, user: str = ADMIN, *, token: str | None = None) -> str:
        """A self-contained kubeconfig for one of `users`, or for any other token."""
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "sandbox", "cluster": cluster}],
                "users": [{"name": user, "user": {"token": token or self.tokens[user]}}],
                "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
                "current-context": "sandbox",
            }
        )

    def kubeconfig_for(self, user: str, *, token: str | None = None) -> Path:
        """`kubeconfig_text`, as a file."""
        path = self.directory / f"{user}.kubeconfig"
        path.touch(mode=0o600)
        path.write_text(self.kubeconfig_text(user, token=token))
        return path

    def audit_events(self) -> Objects:
        """Requests so far: `verb`, `user.username`, `objectRef`, `requestURI` and so on.

        Those under way are waited for. A watch is listed when it begins, and again when it ends.
        """
        return self._audit_log.events(server_runs=self._api_server.running)

    def take_audit_events(self) -> Objects:
        """For a long run: the requests answered since the last call. None is kept or waited for."""
        return self._audit_log.take()

    @property
    def api_server_pid(self) -> int:
        return self._api_server.pid

    def stop_api_server(self) -> None:
        self._api_server.kill()

    def start_api_server(self) -> None:
        """Start the API server, at the same address and with the same data as before."""
        self._api_server = self._spawn("kube-apiserver", self._api_server_flags())
        self._api_server.wait_until(self._is_ready)

    def take_snapshot(self) -> None:
        """Copy etcd's data, in place of any earlier copy."""
        shutil.rmtree(self.directory / "snapshot", ignore_errors=True)
        os.kill(self._etcd.pid, signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self._etcd.pid, os.WSTOPPED)
            shutil.copytree(self.directory / "etcd", self.directory / "snapshot")
        finally:
            os.kill(self._etcd.pid, signal.SIGCONT)

    def restore_snapshot(self) -> None:
        """Start all three programs anew on that copy. Resource versions go back with it."""
        for process in (self._manager, self._api_server, self._etcd):
            process.kill()
        self._node.forget()
        shutil.rmtree(self.directory / "etcd")
        (self.directory / "snapshot").rename(self.directory / "etcd")
        self._start_etcd()
        self.start_api_server()
        self._start_manager()

    def _start(self) -> None:
        self._start_storage()
        self.start_api_server()
        self._start_controllers()

    def _start_storage(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="trimtab-")
        self.directory = Path(self._stack.enter_context(folder))
        self._port, etcd_port, peer_port = (reserve_port(self._stack) for _ in range(3))
        self.url = f"https://{LOOPBACK}:{self._port}"
        self.etcd_url = f"http://{LOOPBACK}:{etcd_port}"
        self.ca_file = self.directory / "apiserver.crt"
        self._audit_log = AuditLog(self.directory)
        self._signing_key = self.directory / "service-account.key"
        self.client = SandboxClient(self.url, self.ca_file, self.tokens[ADMIN])
        self._stack.callback(self.client.close)
        self._write_credentials()
        self._peer_url = f"http://{LOOPBACK}:{peer_port}"
        self._start_etcd()

    def _start_etcd(self) -> None:
        self._etcd = self._spawn(
            "etcd",
            [
                f"--data-dir={self.directory / 'etcd'}",
                f"--listen-client-urls={self.etcd_url}",
                f"--advertise-client-urls={self.etcd_url}",
                f"--listen-peer-urls={self._peer_url}",
                f"--initial-advertise-peer-urls={self._peer_url}",
                f"--initial-cluster=default={self._peer_url}",
                "--unsafe-no-fsync",
            ],
        )

    def _start_controllers(self) -> None:
        self.kubeconfig = self.kubeconfig_for(ADMIN)
        self._start_manager()
        self._start_node()
        self._manager.wait_until(
            lambda: bool(self.client.find("ServiceAccount", "default", "default"))
        )

    def _start_manager(self) -> None:
        self._manager = self._spawn(
            "kube-controller-manager",
            [
                f"--kubeconfig={self.kubeconfig}",
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
                f"--service-account-private-key-file={self._signing_key}",
                f"--root-ca-file={self.ca_file}",
                f"--flex-volume-plugin-dir={self.directory / 'volume-plugins'}",
                # Our node sends no heartbeats, and binds claims to no volume.
                "--controllers=*,-node-lifecycle-controller,-persistentvolume-binder-controller",
            ],
        )

    def _start_node(self) -> None:
        key = self.directory / "apiserver.key"
        self._node = self._stack.enter_context(Node(self.client, self.ca_file, key))

    def _write_credentials(self) -> None:
        self._signing_key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        (self.directory / "tokens.csv").write_text(
            "".join(
                f'{self.tokens[user]},{user},{user},"{",".join(groups)}"\n'
                for user, groups in self._groups.items()
            )
        )

    def _api_server_flags(self) -> list[str]:
        flags = [
            f"--etcd-servers={self.etcd_url}",
            f"--secure-port={self._port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",
            # Without these two, the server would dial a chart's webhook at its Service's address,
            # which is somebody else's network. With them it finds no endpoints, and says so.
            "--service-cluster-ip-range=127.96.0.0/16",
            "--enable-aggregator-routing",
            f"--cert-dir={self.directory}",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self._signing_key}",
            f"--service-account-signing-key-file={self._signing_key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--allow-privileged",
        ]
        if self._audit:
            flags += self._audit_log.server_flags()
        return flags

    def _spawn(self, name: str, flags: list[str]) -> Process:
        # Nothing is inherited: a user's ETCD_* or proxy variables must not reach these programs.
        # Collecting garbage less often saves them much of their CPU time.
        env = {"GOGC": "300", "GOMEMLIMIT": f"{self._memory_mib}MiB"}
        process = Process([programs.find(name), *flags], self.directory / f"{name}.log", env)
        self._stack.callback(process.kill)
        return process

    def _is_ready(self) -> bool:
        try:
            self.client.request("GET", "/readyz")
        except (RefusedRequest, OSError, urllib3.exceptions.HTTPError):
            return False
        return True

"""An operator in a closed network, where each cloud has a domain under `.test`.

Every endpoint and credential that a library could look for is given explicitly.
"""

import contextlib
import os
import ssl
import sys
import time

import urllib3
from cryptography import x509

from tests.support.clouds import aws, azure, google
from tests.support.clouds.certificates import issue, pem
from tests.support.clouds.sigstore import Sigstore
from tests.support.manifests import manifest
from tests.support.network.netns import ClosedNetwork
from tests.support.network.relays import accepting, relay, splice
from tests.support.observing import answers
from tests.support.sources.websites import LOOPBACK, Website, forward, private_pem
from trimtab import programs
from trimtab.sandbox.plane import ADMIN
from trimtab.sandbox.process import Process

# A cluster that trusts the hub's tokens, a store like MinIO, and a host of no cloud.
SPOKE, STORE, STRANGER = "spoke.test", "store.test", "stranger.test"
_NAMES = (*aws.HOSTS, *google.HOSTS, *azure.HOSTS, SPOKE, STORE, STRANGER)
_MOTO, _STORAGE, _HEALTH = 5000, 9090, 9440


class CloudWorld(contextlib.AbstractContextManager):
    """`aws`, `google` and `azure` are the stand-ins. All their requests are in `site.requests`."""

    def __init__(self, cluster, registry, folder):
        self.cluster, self.registry, self.folder = cluster, registry, folder
        self.log = folder / "operator.log"
        self.process = self._flags = None

    def __enter__(self):
        with contextlib.ExitStack() as self._stack:
            self.network = self._stack.enter_context(ClosedNetwork(*_NAMES))
            self.site = self._stack.enter_context(Website(self._answer, self._tls()))
            self.plain = self._stack.enter_context(Website(self._answer_plainly))
            self.network.serve(lambda caller: relay(caller, _port(self.site.host)), 443)
            for host in (self.plain.host, self.registry.host, self.cluster.plane.url):
                self.network.admit(_port(host))
            self._kubeconfig = self.cluster.kubeconfig_of("trimtab")
            self.allow("cluster-admin")
            self.aws, self.google = aws.Aws(self), google.Google(self)
            self.azure, self.sigstore = azure.Azure(self), Sigstore()
            (self.folder / "trusted_root.json").write_text(self.sigstore.trusted_root())
            self._storage, self._health = self.publish(_STORAGE), self.publish(_HEALTH)
            self._stack.callback(self.stop)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, *flags):
        """Have an operator with these flags running."""
        if flags == self._flags:
            return
        self.stop()
        addresses = (
            f"--health-addr={LOOPBACK}:{_HEALTH}",
            f"--metrics-addr={LOOPBACK}:8080",
            f"--storage-addr={LOOPBACK}:{_STORAGE}",
            f"--storage-adv-addr={self._storage}",
            f"--storage-path={self.folder / 'storage'}",
        )
        programs.find("helm")
        command = self.network.command(sys.executable, "-m", "trimtab", "run", *addresses, *flags)
        self.process = Process(command, self.log, self.environment())
        self.cluster.operator = self
        self.process.wait_until(lambda: answers(f"http://{self._health}/readyz"))
        self._flags = flags

    def allow(self, *roles):
        """Give the operator these ClusterRoles, and no others."""
        rbac, mark = "rbac.authorization.k8s.io", {"labels": {"of": "operator"}}
        path = f"/apis/{rbac}/v1/clusterrolebindings?labelSelector=of=operator"
        self.cluster.request("DELETE", path)
        for role in roles:
            binding = manifest(
                f"{rbac}/v1",
                "ClusterRoleBinding",
                f"operator-{role}",
                roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": role},
                subjects=[{"kind": "ServiceAccount", "name": "trimtab", "namespace": "default"}],
            )
            self.cluster.apply(binding | {"metadata": binding["metadata"] | mark})

    def account(self, namespace, name, provider, trusted=None):
        """Make a service account for the cloud's identity that trusts it, or trusts another."""
        whose = f"{namespace}:{trusted or name}"
        notes = {
            "aws": {"eks.amazonaws.com/role-arn": aws.role(whose)},
            "gcp": {
                "iam.gke.io/gcp-service-account": f"{trusted or name}@shop.iam.gserviceaccount.com"
            },
            "azure": {
                "azure.workload.identity/tenant-id": azure.TENANT,
                "azure.workload.identity/client-id": azure.client(whose),
            },
        }
        account = manifest("v1", "ServiceAccount", name)
        account["metadata"]["annotations"] = notes.get(provider, {})
        self.cluster.apply(account, namespace)

    def stop(self):
        if self.process:
            self.process.kill()
        self.process = self._flags = None

    def environment(self):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "XDG_CACHE_HOME": str(programs.cache_directory().parent),
            "KUBECONFIG": str(self._kubeconfig),
            "SSL_CERT_FILE": str(self.folder / "ca.crt"),
            **self.aws.environment(),
            **self.google.environment(),
            **self.azure.environment(),
            # Or the public Sigstore would be asked for its root.
            "TRIMTAB_TRUSTED_ROOT": str(self.folder / "trusted_root.json"),
        }

    def start_moto(self):
        """The address of a new moto server, as the test reaches it."""
        server = (sys.executable, "-m", "moto.server", "-H", LOOPBACK, "-p", _MOTO)
        variables = {"PATH": os.environ["PATH"], **self.aws.environment()}
        moto = Process(self.network.command(*server), self.folder / "moto.log", variables)
        self._stack.callback(moto.kill)
        host = self.publish(_MOTO)
        moto.wait_until(lambda: answers(f"http://{host}/moto-api/data.json"))
        return host

    def publish(self, port):
        """An address at which the test reaches a port of the inside."""

        def join(caller):
            with self.network.socket() as inside:
                inside.connect((LOOPBACK, port))
                splice(caller, inside)

        return f"{LOOPBACK}:{self._stack.enter_context(accepting(join))}"

    def token_file(self, audience):
        """A projected token of the operator's account, as a cloud's webhook mounts one."""
        path = f"{self.cluster.path('ServiceAccount', 'default', 'trimtab')}/token"
        made = self.cluster.request("POST", path, {"spec": {"audiences": [audience]}})
        file = self.folder / f"token-{time.monotonic_ns()}"
        file.write_text(made["status"]["token"])
        return str(file)

    def account_of(self, token, audience):
        """Whose token the hub says that this is, if it is for that audience."""
        review = {"spec": {"token": token, "audiences": [audience] if audience else []}}
        path = "/apis/authentication.k8s.io/v1/tokenreviews"
        return self.cluster.request("POST", path, review)["status"]["user"].get("username")

    def asked(self, host, path=""):
        every = self.site.requests + self.plain.requests
        return [r for r in every if r.headers["Host"] == host and path in r.target]

    def as_registry(self, request, signed_in):
        if not signed_in:
            return 401, {"WWW-Authenticate": 'Basic realm="cloud"'}, b""
        return forward(request, self.registry.host)

    def as_cluster(self, request, signed_in):
        """The hub plays the other cluster too. Without watches, the operator polls it."""
        if not signed_in or "watch" in request.query:
            return 405 if signed_in else 401
        plane = self.cluster.plane
        headers = dict(request.headers) | {"Authorization": f"Bearer {plane.tokens[ADMIN]}"}
        with urllib3.PoolManager(ca_certs=str(plane.ca_file)) as pool:
            url = plane.url + request.target
            answer = pool.request(request.method, url, body=request.body, headers=headers)
        return answer.status, {"Content-Type": answer.headers["Content-Type"]}, answer.data

    def _answer(self, request):
        host = request.headers["Host"]
        if host == SPOKE:
            token = request.headers.get("Authorization", "").removeprefix("Bearer ")
            return self.as_cluster(request, token and self.account_of(token, f"https://{SPOKE}"))
        if host == STORE:
            return self.aws.store(request)
        for cloud, hosts in ((self.aws, aws), (self.google, google), (self.azure, azure)):
            if host in hosts.HOSTS:
                return cloud(request)
        return 403

    def _answer_plainly(self, request):
        if request.path.startswith("/computeMetadata") or request.path == "/":
            return self.google.metadata(request)
        return self.aws.store(request)

    def _tls(self):
        authority = issue("authority")
        names = x509.SubjectAlternativeName(map(x509.DNSName, _NAMES))
        server, key = issue("clouds", authority, (names, False))
        self.ca = pem(authority[0])
        (self.folder / "ca.crt").write_text(self.ca)
        (self.folder / "server.pem").write_text(pem(server) + private_pem(key))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "server.pem")
        return context


def _port(address):
    return int(address.rpartition(":")[2])

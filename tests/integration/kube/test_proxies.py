"""Trimtab takes the way that kubectl takes, in a network that has only loopback."""

import base64
import json
import os
import subprocess
import sys

import pytest

from tests.integration.kube.oracle import TRIMTAB, kubeconfig, write
from tests.support.network.netns import ClosedNetwork
from tests.support.network.relays import relay
from tests.support.sources.git import GitRepository, git_http
from tests.support.sources.websites import Website
from trimtab import programs

API = "api.example.test"
# One process for all rows. It prints what went wrong with each, if anything.
CLIENTS = """
import json, os, subprocess, sys
from trimtab.testing import Client, Failure
for line in sys.stdin:
    who, variables = json.loads(line)
    os.environ.update(variables)
    try:
        if who == "kubectl":
            command = [sys.argv[1], "get", "--raw=/api"]
            said = subprocess.run(command, capture_output=True, text=True).stderr
        else:
            with Client() as client:
                said = "" if client.get("v1", "Namespace", "default") else "not found"
    except Failure as failure:
        said = failure.message
    print(json.dumps(said), flush=True)
    for name in variables:
        del os.environ[name]
"""
SOURCES = """
import asyncio, sys
from yarl import URL
from trimtab.artifacts.git import command
from trimtab.artifacts.git.remote import GitRemote
from trimtab.artifacts.net import web
async def main(url):
    client = web.Web()
    async with client.request(URL(f"{url}/info/refs?service=git-upload-pack")) as response:
        web.expect_ok(response)
    await client.close()
    remote = GitRemote(URL(url), web.ANONYMOUS, 60)
    print((await command.run(remote, "ls-remote", url, size_limit=2**20)).decode())
asyncio.run(main(sys.argv[1]))
"""


class Proxies:
    """An HTTP and a SOCKS proxy. Whatever they are asked for, they lead to the one given port."""

    def __init__(self, network, port):
        self.used = []
        self._port = port
        self.http = f"proxy.test:{network.serve(self._http)}"
        self.socks = f"proxy.test:{network.serve(self._socks)}"

    def _http(self, connection):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
            head += byte
        login = head.partition(b"Proxy-Authorization: Basic ")[2].partition(b"\r")[0]
        if self._admits(
            "http", head.split()[1].decode().partition(":")[0], base64.b64decode(login)
        ):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            relay(connection, self._port)
        else:
            connection.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")

    def _socks(self, connection):
        def counted():
            return connection.recv(connection.recv(1)[0])

        connection.recv(1)
        login, methods = b"", counted()
        connection.sendall(b"\5\2" if 2 in methods else b"\5\0")
        if 2 in methods:
            connection.recv(1)
            login = counted() + b":" + counted()
            connection.sendall(b"\1\0")
        assert connection.recv(4) == b"\5\1\0\3", "the proxy is the one to resolve the name"
        host = counted().decode()
        connection.recv(2)
        admitted = self._admits("socks", host, login)
        connection.sendall(bytes([5, 0 if admitted else 2, 0, 1, 0, 0, 0, 0, 0, 0]))
        if admitted:
            relay(connection, self._port)

    def _admits(self, kind, host, login):
        self.used.append(f"{kind} {login.decode()}@{host}" if login else f"{kind} {host}")
        return b"hunter2" not in login


@pytest.fixture
def network():
    with ClosedNetwork(API, "example.test", "proxy.test") as network:
        yield network


def test_an_api_server_is_reached_the_way_kubectl_reaches_it(plane, known, home, network):
    port = int(plane.plane.url.rpartition(":")[2])
    network.admit(port)
    proxies = Proxies(network, port)
    http, socks = f"http://{proxies.http}", f"socks5://{proxies.socks}"
    by_http, by_socks, direct = f"http {API}", f"socks {API}", None

    def config(name, host=API, **more):
        cluster = known.cluster | {"server": f"https://{host}:{port}", **more}
        cluster["tls-server-name"] = "kubernetes"
        return write(home / name, kubeconfig("it", cluster, {"token": known.admin}))

    rows = [
        ({}, direct),
        ({"HTTPS_PROXY": http}, by_http),
        ({"https_proxy": proxies.http}, by_http),
        ({"HTTPS_PROXY": socks, "https_proxy": http}, by_socks),
        ({"HTTP_PROXY": http, "ALL_PROXY": socks}, direct),
        ({"HTTPS_PROXY": f"http://me:p%40ss@{proxies.http}"}, f"http me:p@ss@{API}"),
        ({"HTTPS_PROXY": f"socks5://me:p%40ss@{proxies.socks}"}, f"socks me:p@ss@{API}"),
        ({"HTTPS_PROXY": http, "NO_PROXY": "*.example.test"}, direct),
        ({"HTTPS_PROXY": http, "no_proxy": "other.test, Example.test"}, direct),
        ({"HTTPS_PROXY": http, "NO_PROXY": f"{API}:{port}"}, direct),
        ({"HTTPS_PROXY": http, "NO_PROXY": f"{API}:1,ample.test,.{API}"}, by_http),
        ({"HTTPS_PROXY": http, "NO_PROXY": "*"}, direct),
        ({"HTTPS_PROXY": http, "KUBECONFIG": config("local", "localhost")}, direct),
        (
            {
                "HTTPS_PROXY": http,
                "NO_PROXY": "*",
                "KUBECONFIG": config("own", "inside.test", **{"proxy-url": socks}),
            },
            "socks inside.test",
        ),
    ]
    refusals = {
        f"http://me:hunter2@{proxies.http}": "the proxy answered 407",
        f"socks5://me:hunter2@{proxies.socks}": "the SOCKS proxy refused",
        "socks5://me:hunter2@proxy.test:1": "cannot connect to the proxy",
    }
    usual = {"KUBECONFIG": config("config")}
    command = network.command(sys.executable, "-c", CLIENTS, programs.find("kubectl"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:

        def attempt(who, variables):
            proxies.used.clear()
            print(json.dumps([who, usual | variables]), file=run.stdin, flush=True)
            return json.loads(run.stdout.readline()), next(iter(proxies.used), None)

        for variables, way in rows:
            for who in ("kubectl", "trimtab"):
                assert attempt(who, variables) == ("", way), (who, variables)
        for proxy, cause in refusals.items():
            said, _ = attempt("trimtab", {"HTTPS_PROXY": proxy})
            assert cause in said
            assert "hunter2" not in said

    proxies.used.clear()
    variables = os.environ | usual | {"HTTPS_PROXY": socks}
    subprocess.run(network.command(*TRIMTAB, "status"), env=variables, check=True)
    assert set(proxies.used) == {by_socks}


def test_sources_take_the_environments_socks_proxy(home, network):
    commit = GitRepository(home / "repositories" / "app").commit({"a": "b"})
    with Website(git_http(home / "repositories")) as site:
        proxies = Proxies(network, int(site.host.rpartition(":")[2]))
        command = network.command(sys.executable, "-c", SOURCES, "http://git.inside.test/app")
        variables = os.environ | {"HTTP_PROXY": f"socks5://{proxies.socks}"}

        listed = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True).stdout

    assert commit in listed
    assert set(proxies.used) == {"socks git.inside.test"}

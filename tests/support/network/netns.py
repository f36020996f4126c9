"""A network that has only loopback, for programs that are given names or proxies to dial.

The test stays outside. Its servers listen on sockets that were made inside, so they are all that a
program in there can reach, whatever it resolves.
"""

import contextlib
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.network.relays import accepting, relay
from trimtab.sandbox.process import LOOPBACK

_UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
# Brings loopback up, and then hands out a socket for each byte that it is sent.
_KEEPER = """
import fcntl, socket, struct, subprocess, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
subprocess.run(["mount", "--bind", sys.argv[1], "/etc/hosts"], check=True)
test = socket.socket(fileno=0)
while test.recv(1):
    with socket.socket() as made:
        socket.send_fds(test, [b"."], [made.fileno()])
"""


class ClosedNetwork:
    """`names`, which end in `.test`, resolve to loopback. Skips where the kernel forbids this."""

    def __init__(self, *names):
        assert all(name.endswith(".test") for name in names)
        self._names = names

    def __enter__(self):
        if sys.platform != "linux" or subprocess.run([*_UNSHARE, "true"]).returncode:
            pytest.skip("this system gives no network namespace")
        with contextlib.ExitStack() as self._stack:
            hosts = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "hosts")
            hosts.write_text(f"{LOOPBACK} localhost {' '.join(self._names)}\n")
            self._line, theirs = socket.socketpair()
            with theirs:
                command = [*_UNSHARE, sys.executable, "-S", "-c", _KEEPER, hosts]
                self._keeper = self._stack.enter_context(subprocess.Popen(command, stdin=theirs))
            self._stack.enter_context(self._line)
            # The first answer says that the network is ready.
            self.socket().close()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def command(self, *command):
        """The command line that runs `command` inside, in the present folder."""
        enter = ["nsenter", f"--target={self._keeper.pid}", "--user", "--net", "--mount"]
        return [*enter, "--preserve-credentials", f"--wd={Path.cwd()}", *map(str, command)]

    def socket(self):
        """A TCP socket of the inside."""
        self._line.sendall(b".")
        _, [descriptor], _, _ = socket.recv_fds(self._line, 1, 1)
        return socket.socket(fileno=descriptor)

    def serve(self, handle, port=0):
        """Calls `handle(connection)` in a thread for each caller inside. Returns the port."""
        listener = self._stack.enter_context(self.socket())
        listener.bind((LOOPBACK, port))
        listener.listen()
        return self._stack.enter_context(accepting(handle, listener))

    def admit(self, port):
        """Lets programs inside reach the test's own server, at the same port of loopback."""
        self.serve(lambda connection: relay(connection, port), port)

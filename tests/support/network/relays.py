"""TCP connections on loopback, accepted and passed on."""

import contextlib
import select
import socket
import threading

from trimtab.sandbox.process import LOOPBACK


@contextlib.contextmanager
def accepting(handle, listener=None):
    """Calls `handle(connection)` in a thread for each caller. Yields the port."""

    def answer(connection):
        with connection, contextlib.suppress(OSError):
            handle(connection)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()

    with listener or socket.create_server((LOOPBACK, 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def relay(connection, port):
    """Joins a connection to a port of the test's loopback, until either side closes."""
    with socket.create_connection((LOOPBACK, port)) as upstream:
        splice(connection, upstream)


def splice(one, another):
    other = {one: another, another: one}
    while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
        other[source].sendall(data)


class Cable:
    """A way to a port of loopback, which can be cut and mended."""

    def __init__(self, to):
        # How many connections it has ended or turned away.
        self.broken = 0
        self._to, self._open, self._is_cut = to, set(), False
        self._stack = contextlib.ExitStack()
        self.port = self._stack.enter_context(accepting(self._carry))

    def cut(self):
        self._is_cut = True
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
                self.broken += 1

    def mend(self):
        self._is_cut = False

    def close(self):
        self._stack.close()

    def _carry(self, connection):
        self._open.add(connection)
        try:
            if self._is_cut:
                self.broken += 1
            else:
                relay(connection, self._to)
        finally:
            self._open.discard(connection)

"""An HTTP server on a loopback port, in a thread, that answers GET requests from a function."""

import contextlib
import ssl
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from trimtab.sandbox.process import LOOPBACK


@contextlib.contextmanager
def serve(
    answer: Callable[[str], bytes | None], tls: ssl.SSLContext | None = None
) -> Iterator[int]:
    """Yield the port. `answer` gets the path with its query, and returns None for a 404."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = answer(self.path)
            with contextlib.suppress(ConnectionError):
                self.send_response(404 if body is None else 200)
                self.send_header("Content-Length", str(len(body or b"")))
                self.end_headers()
                self.wfile.write(body or b"")

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()

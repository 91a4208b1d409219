"""A fake Service on loopback: each new connection goes to one of the endpoints that are ready."""

import contextlib
import random
import select
import socket
import socketserver
import threading


class FakeService(socketserver.ThreadingTCPServer):
    """Like kube-proxy, it leaves an open connection where it is when `endpoints` changes, and retries nothing."""

    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port: int = self.server_address[1]
        self.endpoints: list[int] = []
        self.connections = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def relay(self, client: socket.socket) -> None:
        self.connections += 1
        with socket.create_connection(("127.0.0.1", random.choice(self.endpoints))) as backend:
            other = {client: backend, backend: client}
            for connection in other:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(2**16)):
                        return
                    other[source].sendall(data)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class _Relay(socketserver.BaseRequestHandler):
    server: FakeService

    def handle(self) -> None:
        # With no endpoint, or a dead one, the client sees its connection closed.
        with contextlib.suppress(OSError, IndexError):
            self.server.relay(self.request)

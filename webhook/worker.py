"""The gunicorn worker class: it accepts connections, reloads the certificate, closes stalled connections and drains."""

import asyncio
import math
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import uvloop
from gunicorn.workers import base
from prometheus_client import Gauge

from webhook.app import App
from webhook.connection import Connection, Serving

BACKLOG = 2048
THREADS = 16
# After the drain, the time left to requests that are still being answered.
FINISH_SECONDS = 3
_TICK_SECONDS = 0.25
# While a cache is listed again, its thread holds the GIL for this long before each review. Python's default is 5 ms.
_SWITCH_SECONDS = 0.0005


class Worker(base.Worker):  # type: ignore[misc]
    """Serves the app over TLS on its first socket, and only the probes and metrics in plain HTTP on a second."""

    _stop_at = math.inf

    def handle_exit(self, *_: object) -> None:
        self.app.serving.draining = True
        self._stop_at = min(self._stop_at, time.monotonic() + self.app.serving.drain_seconds)

    def handle_quit(self, *_: object) -> None:
        self._stop_at = -math.inf

    def run(self) -> None:
        serving: Serving = self.app.serving
        # Registered here, so that a process which serves no certificate never reports one as missing.
        expiry = Gauge("podtailor_certificate_expiry_timestamp_seconds", "When the served certificate expires, or 0.")
        expiry.set_function(lambda: serving.certificate.expires_at or 0)
        sys.setswitchinterval(_SWITCH_SECONDS)
        loop = uvloop.new_event_loop()
        loop.set_default_executor(ThreadPoolExecutor(THREADS))
        loop.run_until_complete(self._serve(self.wsgi, serving))

    async def _serve(self, app: App, serving: Serving) -> None:
        self._tick(serving)
        accept = partial(asyncio.get_running_loop().create_server, backlog=BACKLOG)
        tls, *plain = (socket.socket(fileno=listener.detach()) for listener in self.sockets)
        context, timeout = serving.certificate.context, serving.stall_seconds
        servers = [await accept(lambda: Connection(app, serving), sock=tls, ssl=context, ssl_handshake_timeout=timeout)]
        # More clients can reach the plain port, so it has no hooks.
        servers += [await accept(lambda: Connection(App({}, app.flask), serving), sock=listener) for listener in plain]
        while time.monotonic() < self._stop_at:
            if self.ppid != os.getppid():
                self.log.warning("the master process is gone; stopping")
                return
            await asyncio.sleep(_TICK_SECONDS)
            self._tick(serving)
        for server in servers:
            server.close()
        while time.monotonic() < self._stop_at + FINISH_SECONDS and not all(c.idle for c in serving.connections):
            await asyncio.sleep(0.02)

    def _tick(self, serving: Serving) -> None:
        self.notify()
        serving.certificate.refresh()
        now = time.monotonic()
        for connection in [connection for connection in serving.connections if connection.deadline < now]:
            # A polite TLS close would wait on the same silent peer.
            connection.transport.abort()

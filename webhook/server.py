"""Opens ports, and runs an app on them under gunicorn."""

import logging
import math
import os
import signal
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from certs.reloading import ServingCertificate
from webhook.app import App
from webhook.connection import Serving
from webhook.worker import BACKLOG, FINISH_SECONDS, Worker

__all__ = ["App", "ListenError", "Serving", "listen", "serve"]

# The API server gives a hook 30 s at the very most, so nobody is still waiting for a slower request.
STALL_SECONDS = 30.0


class ListenError(Exception):
    """A port cannot be opened. The message is fit to show."""


def listen(host: str, port: int) -> socket.socket:
    """Opens a port. On `::` it takes IPv4 as well, and only IPv4 on a machine that has no IPv6."""
    try:
        if host == "::" and not socket.has_dualstack_ipv6():
            host = "0.0.0.0"
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
    except OverflowError:
        raise ListenError(f"cannot listen on port {port}: a port is a number from 0 to 65535") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ListenError(f"cannot listen on {host} port {port}: {cause.lower()}") from None


def serve(
    make_app: Callable[[Serving], App],
    listener: socket.socket,
    cert_dir: Path,
    *,
    plain_listener: socket.socket | None = None,
    drain_seconds: float = 0,
    stall_seconds: float = STALL_SECONDS,
) -> int:
    """Serves until a signal stops it, then returns an exit status. Call it on the main thread.

    `make_app` runs in the worker, after the fork, so threads that it starts survive. It must not wait on anything.
    SIGTERM drains for `drain_seconds`; SIGINT stops at once. The listeners are taken over, and closed.
    """
    listeners = [listener, plain_listener] if plain_listener else [listener]
    serving = Serving(ServingCertificate(cert_dir), drain_seconds, stall_seconds)
    master = os.getpid()
    status = 0
    try:
        _Application(make_app, serving, [listener.detach() for listener in listeners]).run()
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 0
    if os.getpid() != master:
        # The worker leaves through this frame too, and must not go on to run the caller's clean-up.
        logging.shutdown()
        os._exit(status)
    return status


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, make_app: Callable[[Serving], App], serving: Serving, descriptors: list[int]) -> None:
        self.serving = serving
        self._make_app = make_app
        self._descriptors = descriptors
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": [f"fd://{descriptor}" for descriptor in self._descriptors],
            # One worker: the caches and the metrics are in its memory. More replicas are the way to scale.
            "workers": 1,
            "worker_class": Worker,
            "logger_class": _StandardLogger,
            "graceful_timeout": math.ceil(self.serving.drain_seconds) + FINISH_SECONDS + 2,
            # SIGHUP means that the terminal has closed. Gunicorn would reload, but there is nothing to read again.
            "when_ready": lambda _: signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM)),
            # These two let it run on a read-only root.
            "control_socket_disable": True,
            "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> App:
        return self._make_app(self.serving)


class _StandardLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's messages to the process's own handlers, so that they have its format."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True
        self.error_log.setLevel(logging.NOTSET)

    def info(self, msg: str, *args: Any, **kwargs: Any) -> None:
        # Its notes on starting say `http://` of a port that the worker serves over TLS.
        self.debug(msg, *args, **kwargs)

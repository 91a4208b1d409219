"""Serves the watcher's /healthz, /readyz and /metrics, on a thread of their own."""

import asyncio
import socket
import threading
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest

# A connection on which no request comes for this long is closed.
IDLE_SECONDS = 10


def serve_probes(listener: socket.socket, why_not_healthy: Callable[[], str], why_not_ready: Callable[[], str]) -> None:
    checks = {"healthz": why_not_healthy, "readyz": why_not_ready}

    async def check(request: web.Request) -> web.Response:
        reason = checks[request.match_info["probe"]]()
        return web.Response(text=f"{reason or 'ok'}\n", status=503 if reason else 200)

    async def scrape(request: web.Request) -> web.Response:
        names = request.query.getall("name[]", [])
        # On another thread, so that a long scrape delays no probe.
        body = await asyncio.to_thread(generate_latest, REGISTRY.restricted_registry(names) if names else REGISTRY)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    def run() -> None:
        # Probes come every few seconds, and are not worth a log line each.
        web.run_app(
            app, sock=listener, keepalive_timeout=IDLE_SECONDS, handle_signals=False, access_log=None, print=None
        )

    app = web.Application()
    app.add_routes([web.get("/{probe:healthz|readyz}", check), web.get("/metrics", scrape)])
    threading.Thread(target=run, name="probes", daemon=True).start()

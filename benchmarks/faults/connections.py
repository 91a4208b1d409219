"""Clients that stall, or send too much, at the rig's own webhook."""

import contextlib
import http.client
import itertools
import json
import socket
import ssl
import time

from benchmarks.faults.rig import Rig
from benchmarks.faults.stream import Stream
from podtailor.install.hooks import TIMEOUT_SECONDS
from webhook.review import MAX_BODY
from webhook.server import STALL_SECONDS

STALLED, DEPTH = 500, 100_000
PATHS = ("/mutate/pods", "/validate/policies")
_HEAD = "POST {} HTTP/1.1\r\nHost: webhook\r\nContent-Type: application/json\r\n{}\r\n\r\n"

# The webhook is our own child on a loopback port, with a certificate for its Service's name.
_TLS = ssl.create_default_context()
_TLS.check_hostname, _TLS.verify_mode = False, ssl.CERT_NONE


def _connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), timeout=20)


def _send(port: int, data: bytes) -> ssl.SSLSocket:
    connection = _TLS.wrap_socket(_connect(port))
    connection.sendall(data)
    return connection


def _post(port: int, path: str, body: bytes) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", port, timeout=20, context=_TLS)) as connection:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


def _review(stream: Stream) -> bytes:
    request = {"uid": "u", "kind": {"kind": "Pod"}, "namespace": stream.namespace, "object": stream.group_pod()}
    return json.dumps({"request": request}).encode()


def _time_a_review(port: int, stream: Stream) -> float:
    started = time.monotonic()
    status, answer = _post(port, PATHS[0], _review(stream))
    assert status == 200, f"a plain review got {status}"
    assert b'"patch"' in answer, "a plain review got no patch"
    return time.monotonic() - started


def _is_closed(connection: socket.socket) -> bool:
    connection.setblocking(False)
    try:
        return not connection.recv(4096)
    except (BlockingIOError, ssl.SSLWantReadError):
        return False
    except OSError:
        return True


def stall_connections(rig: Rig, stream: Stream) -> str:
    """A quarter each stall before the handshake, after it, within the headers, and within the body."""
    port, head = next(iter(rig.webhooks)), _HEAD.format(PATHS[0], "Content-Length: 5000").encode()
    beginnings = [None, b"", head[:30], head + b'{"request":']
    with contextlib.ExitStack() as stack:
        stalled = [
            stack.enter_context(_connect(port) if data is None else _send(port, data))
            for data in beginnings * (STALLED // len(beginnings))
        ]
        opened, slowest = time.monotonic(), 0.0
        assert not any(map(_is_closed, stalled)), "a connection was closed before it had stalled"
        while stalled := [connection for connection in stalled if not _is_closed(connection)]:
            assert time.monotonic() < opened + 2 * STALL_SECONDS, f"{len(stalled)} stalled connections are still open"
            slowest = max(slowest, _time_a_review(port, stream))
            time.sleep(0.5)
    assert slowest < TIMEOUT_SECONDS, f"a review took {slowest:.1f} s"
    return f"{STALLED} closed within {time.monotonic() - opened:.0f} s; slowest other review {slowest * 1000:.0f} ms"


def _status(connection: ssl.SSLSocket) -> int:
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status


def send_large_bodies(rig: Rig, stream: Stream) -> str:
    port = next(iter(rig.webhooks))
    for path in PATHS:
        with _send(port, _HEAD.format(path, f"Content-Length: {MAX_BODY + 1}").encode()) as connection:
            assert (status := _status(connection)) == 413, f"a stated length over the limit got {status} at {path}"
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    head = _HEAD.format(PATHS[0], "Transfer-Encoding: chunked").encode()
    with _send(port, head + chunk * (MAX_BODY // 0x10000) + b"1\r\n \r\n") as connection:
        assert (status := _status(connection)) == 413, f"chunks over the limit got {status}"
    status, answer = _post(port, PATHS[0], _review(stream).ljust(MAX_BODY))
    assert (status, b'"patch"' in answer) == (200, True), f"a body at the limit got {status}"
    return "413 before any of the body was sent, and for chunks; a body at the limit is served"


def send_deep_json(rig: Rig, stream: Stream) -> str:
    port, statuses = next(iter(rig.webhooks)), set()
    log = rig.webhooks[port]
    starts = log.output().count("webhook started")
    places = (
        b"%s",
        b'{"request": {"uid": "u", "object": {"unknown": %s}}}',
        b'{"request": {"uid": "u", "kind": {"kind": "SizingPolicy"}, "object": {"spec": %s}}}',
    )
    nests = (b"[" * DEPTH + b"]" * DEPTH, b'{"a":' * DEPTH + b"1" + b"}" * DEPTH, b"[" * DEPTH)
    for path, place, nest in itertools.product(PATHS, places, nests):
        status, answer = _post(port, path, place % nest)
        statuses.add(status)
        assert status in (200, 400), f"{path} answered {status}"
        assert path != PATHS[0] or b'"allowed":false' not in answer, "the pod hook refused"
    _time_a_review(port, stream)
    assert log.output().count("webhook started") == starts, "the worker died"
    return f"{len(PATHS) * len(places) * len(nests)} bodies {DEPTH:,} deep got {sorted(statuses)}; the worker lives"

"""One HTTP/1.1 connection, as an asyncio protocol on the httptools parser.

A request is answered on the event loop, in a batch with those of other connections, which makes a pod's review fast. A
request that may block moves to a thread. Replies keep the order of their requests, and a client that sends ahead waits.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from http import HTTPStatus
from typing import cast

import httptools

from certs.reloading import ServingCertificate
from webhook.app import App, HttpReply
from webhook.batch import Batch, Stages, finish
from webhook.review import MAX_BODY, MustWaitError

log = logging.getLogger(__name__)

# Longer than the 90 s for which the API server keeps an idle connection, so that it is the one to hang up.
KEEP_ALIVE_SECONDS = 120
# After a refusal, the time for a client to finish sending. Closing at once would reset it before it read the reply.
LINGER_SECONDS = 2
MAX_HEADERS = 2**16
_BODY_TOO_LARGE = HttpReply(413, b"the body is over the limit of %d MiB\n" % (MAX_BODY // 2**20))
_HEADERS_TOO_LARGE = HttpReply(431, b"the headers are over the limit of %d KiB\n" % (MAX_HEADERS // 2**10))


@cache
def _head(status: int, content_type: str, keep_alive: bool) -> bytes:
    """A reply's status line and headers, with %d for the length of its body."""
    return (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: {content_type}\r\n"
        f"content-length: %d\r\nconnection: {'keep-alive' if keep_alive else 'close'}\r\n\r\n"
    ).encode()


@dataclass
class Serving:
    """The server's settings and state, which its connections and the readiness probe share."""

    certificate: ServingCertificate
    drain_seconds: float
    stall_seconds: float
    draining: bool = False
    connections: set["Connection"] = field(default_factory=set)
    batch: Batch[HttpReply] = field(default_factory=Batch)

    def why_not_ready(self) -> str | None:
        if self.draining:
            return "shutting down"
        return None if self.certificate.loaded else "no serving certificate yet"


class Connection(asyncio.Protocol):
    """The `on_*` methods are the parser's callbacks. The worker aborts a connection that is past its `deadline`."""

    transport: asyncio.Transport

    def __init__(self, app: App, serving: Serving) -> None:
        self._app, self._serving, self._loop = app, serving, asyncio.get_running_loop()
        self._parser = httptools.HttpRequestParser(self)
        # For each request that is read and not yet answered: its reply or what makes it, and whether to stay open.
        self._unanswered: deque[tuple[HttpReply | Callable[[bool], Stages[HttpReply]], bool]] = deque()
        self._header_bytes = 0
        self._refused = self._is_paused = False
        self.on_message_begin()

    @property
    def idle(self) -> bool:
        return not (self._receiving or self._unanswered)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(MAX_BODY)
        self._serving.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._serving.connections.discard(self)
        # The parser refers back to this object, so a body would otherwise stay until a garbage collection.
        self._body.clear()
        self._unanswered.clear()

    def pause_writing(self) -> None:
        """Hangs up on a client that sends requests and does not read the replies."""
        self.transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._refused:
            return
        is_being_answered = bool(self._unanswered)
        self._header_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass  # The request is answered in HTTP/1.1, and the connection is closed.
        except httptools.HttpParserError as error:
            self._refuse(HttpReply(400, f"not an HTTP request: {error}\n".encode()))
        if self._header_bytes > MAX_HEADERS:
            self._refuse(_HEADERS_TOO_LARGE)
        if is_being_answered:
            self._pause()
        elif self._unanswered:
            self._answer()

    def on_message_begin(self) -> None:
        self._url, self._body = b"", bytearray()
        self._receiving, self._expects_continue = True, False
        self.deadline = time.monotonic() + self._serving.stall_seconds

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"content-length" and int(value) > MAX_BODY:
            self._refuse(_BODY_TOO_LARGE)
        elif name == b"expect":
            self._expects_continue = True

    def on_headers_complete(self) -> None:
        if self._expects_continue and not self._unanswered:
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        if self._app.hooks:  # Only a review has a use for a body.
            self._body += body
        if len(self._body) > MAX_BODY:
            self._refuse(_BODY_TOO_LARGE)

    def on_message_complete(self) -> None:
        parser, path = self._parser, self._url.partition(b"?")[0].decode("latin-1")
        respond = partial(self._app.respond, parser.get_method().decode(), path, bytes(self._body))
        if not self._refused:
            self._unanswered.append((respond, parser.should_keep_alive() and not parser.should_upgrade()))
        self._body.clear()
        self._header_bytes, self._receiving = 0, False

    def _refuse(self, reply: HttpReply) -> None:
        if not self._refused:
            self._refused = True
            self._unanswered.append((reply, False))

    def _pause(self) -> None:
        """Reads nothing more until every request is answered."""
        if not self._is_paused:
            self._is_paused = True
            self.transport.pause_reading()

    def _answer(self) -> None:
        """Makes the reply to the oldest request."""
        respond, _ = self._unanswered[0]
        if isinstance(respond, HttpReply):
            self._loop.call_soon(self._send, respond)
        else:
            self._serving.batch.add(respond(False), self._send, self._answer_in_thread)

    def _answer_in_thread(self, error: Exception) -> None:
        if not isinstance(error, MustWaitError):
            log.error("cannot answer a request", exc_info=error)
            self.transport.abort()
        elif not self.transport.is_closing() and callable(respond := self._unanswered[0][0]):
            self._pause()
            in_thread = self._loop.run_in_executor(None, finish, respond(True))
            in_thread.add_done_callback(lambda reply: self._send(reply.result()))

    def _send(self, reply: HttpReply) -> None:
        if self.transport.is_closing():
            return
        # While draining, `close` moves the API server to another replica.
        keep_alive = self._unanswered.popleft()[1] and not self._serving.draining
        self.transport.write(_head(reply.status, reply.content_type, keep_alive) % len(reply.body) + reply.body)
        if self._refused and not self._unanswered:
            self.deadline = time.monotonic() + LINGER_SECONDS
        elif not keep_alive:
            self.transport.close()
        elif self._unanswered:
            self._answer()
        elif not self._receiving:
            self.deadline = time.monotonic() + KEEP_ALIVE_SECONDS
        if self._is_paused and not self._unanswered and not self.transport.is_closing():
            self._is_paused = False
            self.transport.resume_reading()

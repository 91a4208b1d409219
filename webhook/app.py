"""The webhook's routes: reviews go to their hook, and probes and metrics to Flask."""

import io
from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec
from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from werkzeug.exceptions import HTTPException

from webhook.batch import Stages
from webhook.review import MalformedReviewError, MustWaitError

# Takes a review's bytes and whether it may block, and returns the answer's bytes.
Answer = Callable[[bytes, bool], Stages[bytes]]


class HttpReply(msgspec.Struct, frozen=True, gc=False):
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class App(NamedTuple):
    """What one port serves. `hooks` are keyed by their path."""

    hooks: Mapping[str, Answer]
    flask: Flask

    def respond(self, method: str, path: str, body: bytes, may_wait: bool) -> Stages[HttpReply]:
        """Returns the reply to a request. Without `may_wait`, raises MustWaitError for one that needs a thread."""
        if answer := self.hooks.get(path):
            if method != "POST":
                return HttpReply(405, b"")
            try:
                return HttpReply(200, (yield from answer(body, may_wait)), "application/json")
            except MalformedReviewError as error:
                return HttpReply(400, f"{error}\n".encode())
        if not may_wait:
            raise MustWaitError
        environ = {"REQUEST_METHOD": method, "PATH_INFO": path, "SERVER_NAME": "podtailor", "SERVER_PORT": "80"}
        response = Response.from_app(self.flask, environ | {"wsgi.url_scheme": "http", "wsgi.input": io.BytesIO()})
        return HttpReply(response.status_code, response.get_data(), response.content_type)


def _text(message: str, status: int = 200) -> Response:
    return Response(f"{message}\n", status, mimetype="text/plain")


def create_app(hooks: Mapping[str, Answer], why_not_ready: Callable[[], str | None]) -> App:
    flask = Flask("podtailor", static_folder=None)

    @flask.get("/healthz")
    def healthz() -> Response:
        return _text("ok")

    @flask.get("/readyz")
    def readyz() -> Response:
        reason = why_not_ready()
        return _text(reason, 503) if reason else _text("ok")

    @flask.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(), content_type=CONTENT_TYPE_LATEST)

    @flask.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _text(error.name, error.code or 500)

    return App(hooks, flask)

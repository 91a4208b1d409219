"""The server with a hook that only echoes, as a process for its tests: CERT_DIR DRAIN_SECONDS STALL_SECONDS."""

import logging
import os
import sys
from pathlib import Path

from webhook.app import create_app
from webhook.review import MalformedReviewError, MustWaitError
from webhook.server import listen, serve


def echo(body, may_wait):
    yield
    if body.startswith(b"wait") and not may_wait:
        raise MustWaitError
    if body == b"nonsense":
        raise MalformedReviewError("not a review")
    return body


def make_app(serving):
    app = create_app({"/echo": echo}, serving.why_not_ready)
    app.flask.add_url_rule("/pid", "pid", lambda: str(os.getpid()))
    return app


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="LOG %(name)s %(message)s")
    tls, plain = listen("127.0.0.1", 0), listen("127.0.0.1", 0)
    print(tls.getsockname()[1], plain.getsockname()[1], flush=True)
    drain, stall = map(float, sys.argv[2:])
    status = serve(make_app, tls, Path(sys.argv[1]), plain_listener=plain, drain_seconds=drain, stall_seconds=stall)
    print("returned", status)

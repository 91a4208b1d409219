"""Decodes an AdmissionReview, calls a hook, and encodes and counts its answer."""

import logging
import time

from prometheus_client import Counter, Histogram

from webhook.batch import Stages, finish
from webhook.review import (
    Hook,
    MalformedReviewError,
    MustWaitError,
    ReviewOutcome,
    Verdict,
    encode_response,
    request_uid,
)

log = logging.getLogger(__name__)

_REVIEWS = Counter("podtailor_admission_reviews", "Admission reviews answered.", ["hook", "outcome"])
_DURATION = Histogram(
    "podtailor_admission_duration_seconds",
    "Time from a review's last byte to its answer.",
    ["hook"],
    buckets=(0.0002, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5),
)


class Answerer:
    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self._counts = {outcome: _REVIEWS.labels(hook.name, outcome) for outcome in ReviewOutcome}
        self._duration = _DURATION.labels(hook.name)

    def __call__(self, body: bytes, may_wait: bool) -> bytes:
        return finish(self.in_stages(body, may_wait))

    def in_stages(self, body: bytes, may_wait: bool) -> Stages[bytes]:
        """Returns the encoded answer, which is the hook's `on_error` if the hook fails.

        Raises MalformedReviewError, and MustWaitError if the hook needs to block and `may_wait` is false.
        """
        started, hook = time.perf_counter(), self._hook
        try:
            request = hook.decoder.decode(body).request
            uid, decided = request.uid, hook.decide(request, may_wait)
            verdict = decided if isinstance(decided, Verdict) else (yield from decided)
        except MustWaitError:
            raise
        except Exception as error:
            uid, verdict = self._uid(body), hook.on_error
            fields = {"hook": hook.name, "uid": uid[:64], "error": str(error)[:500]}
            log.error("cannot decide on a review", extra=fields, exc_info=not isinstance(error, ValueError))
        answer = encode_response(uid, verdict)
        self._counts[verdict.outcome].inc()
        self._duration.observe(time.perf_counter() - started)
        return answer

    def _uid(self, body: bytes) -> str:
        try:
            return request_uid(body)
        except MalformedReviewError:
            self._counts[ReviewOutcome.MALFORMED].inc()
            raise

"""The AdmissionReview envelope. It knows nothing of what a hook decides."""

from collections.abc import Sequence
from enum import StrEnum, auto
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from kube.objects import Wire
from webhook.batch import Stages

T = TypeVar("T")

# The API server sends up to 7 MiB: an object and its earlier state, of 3 MiB each, and the envelope.
MAX_BODY = 7 * 2**20
MAX_WARNING = 256


class MalformedReviewError(ValueError):
    """The body is not an AdmissionReview, so there is no request to answer."""


class _Kind(Wire, frozen=True):
    kind: str = ""


class Request(Wire, Generic[T], frozen=True):
    uid: str
    kind: _Kind = _Kind()
    namespace: str = ""
    operation: str = "CREATE"
    sub_resource: str = ""
    object: T | None = None
    old_object: T | None = None


class Review(Wire, Generic[T], frozen=True):
    request: Request[T]


class ReviewOutcome(StrEnum):
    """The label under which a review is counted."""

    PATCHED = auto()
    UNCHANGED = auto()
    ALLOWED = auto()
    DENIED = auto()
    ERROR = auto()
    MALFORMED = auto()


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """A hook's decision on one review. A `refusal` denies the request, with that message."""

    outcome: ReviewOutcome
    patch: Sequence[Any] = ()
    warnings: Sequence[str] = ()
    refusal: str = ""


UNCHANGED = Verdict(ReviewOutcome.UNCHANGED)


class MustWaitError(Exception):
    """The work would block the event loop, so the caller must run it again in a thread."""


class Hook(Protocol):
    """An admission hook. `decoder` reads a Review of its object type, and `on_error` answers if `decide` fails."""

    name: str
    decoder: msgspec.json.Decoder[Any]
    on_error: Verdict

    def decide(self, request: Request[Any], may_wait: bool) -> Verdict | Stages[Verdict]: ...


class _Uid(Wire, frozen=True):
    uid: str


class _Envelope(Wire, frozen=True):
    request: _Uid


def request_uid(body: bytes) -> str:
    """Returns the review's UID, without which it cannot be answered."""
    try:
        return msgspec.json.decode(body, type=_Envelope).request.uid
    except (ValueError, RecursionError) as error:
        raise MalformedReviewError(f"not an AdmissionReview: {error}") from error


def encode_response(uid: str, verdict: Verdict) -> bytes:
    response: dict[str, object] = {"uid": uid, "allowed": not verdict.refusal}
    if verdict.patch:
        # Bytes are encoded as base64, which is how a patch travels.
        response["patchType"], response["patch"] = "JSONPatch", msgspec.json.encode(verdict.patch)
    if verdict.warnings:
        response["warnings"] = [_header_safe(warning) for warning in verdict.warnings]
    if verdict.refusal:
        response["status"] = {"code": 400, "reason": "BadRequest", "message": verdict.refusal}
    return msgspec.json.encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})


def _header_safe(warning: str) -> str:
    """Returns the warning without control characters, for which the API server would drop it from its headers."""
    return "".join(letter if letter.isprintable() else " " for letter in f"podtailor: {warning}"[:MAX_WARNING])

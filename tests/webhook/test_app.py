"""The routes, called as a connection calls them."""

import json
import logging

import pytest

from kube.client.caches import Caches
from lab.workloads import pod
from tests.estimators.builders import NOW, box, cache_of, policy
from webhook.answering import Answerer
from webhook.app import create_app
from webhook.batch import finish
from webhook.pods import PodHook
from webhook.policies import PolicyHook
from webhook.review import MustWaitError, Verdict, encode_response


@pytest.fixture
def hooks():
    cache = cache_of(policy({"cpu": {"limit": 1}}))
    pods = PodHook(cache, None, Caches(), lambda: NOW)
    return {"/mutate/pods": Answerer(pods).in_stages, "/validate/policies": Answerer(PolicyHook(cache)).in_stages}


def call(hooks, path, body=b"", method="POST", not_ready=""):
    reply = finish(create_app(hooks, lambda: not_ready).respond(method, path, body, may_wait=True))
    return reply.status, reply.body


def review(subject, **request):
    fields = {"uid": "u", "namespace": "shop", "kind": {"kind": subject["kind"]}, "object": subject, **request}
    return json.dumps({"request": fields}).encode()


@pytest.mark.parametrize("path", ["/mutate/pods", "/validate/policies"])
@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"{}", b'{"request": {}}', b"\xff", b'{"x":' + b"[" * 100_000], ids=len
)
def test_a_malformed_review_gets_400(hooks, path, body):
    status, answer = call(hooks, path, body)
    assert (status, answer.startswith(b"not an AdmissionReview")) == (400, True)


@pytest.mark.parametrize("given", [pod("a", box(cpu="lots/-")), {"kind": "Pod", "spec": {"containers": 7}}])
def test_a_pod_that_cannot_be_sized_is_allowed_unchanged_and_logged(hooks, given, caplog):
    status, answer = call(hooks, "/mutate/pods", review(given))
    assert (status, json.loads(answer)["response"]) == (200, {"uid": "u", "allowed": True})
    assert [record.levelno for record in caplog.records] == [logging.ERROR]


def test_a_pod_is_patched_without_a_thread(hooks):
    body = review(pod("a", unknownField={"x": 1}), dryRun=True)
    reply = finish(create_app(hooks, str).respond("POST", "/mutate/pods", body, may_wait=False))
    assert (reply.content_type, json.loads(reply.body)["response"]["patchType"]) == ("application/json", "JSONPatch")


def test_only_creation_is_patched(hooks):
    assert b"patch" not in call(hooks, "/mutate/pods", review(pod("a"), operation="UPDATE"))[1]


def test_a_review_that_must_wait_is_answered_by_a_thread(hooks):
    with pytest.raises(MustWaitError):
        finish(
            create_app(hooks, str).respond("POST", "/validate/policies", review(policy({"mode": "x"})), may_wait=False)
        )
    answer = json.loads(call(hooks, "/validate/policies", review(policy({"mode": "x"})))[1])["response"]
    assert (answer["allowed"], "spec.mode" in answer["status"]["message"]) == (False, True)


def test_the_other_routes(hooks):
    assert call(hooks, "/healthz", method="GET", not_ready="listing") == (200, b"ok\n")
    assert call(hooks, "/readyz", method="GET", not_ready="listing") == (503, b"listing\n")
    assert b"podtailor_admission_reviews_total" in call(hooks, "/metrics", method="GET")[1]
    assert (call(hooks, "/mutate/pods", method="GET")[0], call(hooks, "/nothing")[0]) == (405, 404)


def test_a_warning_is_fit_for_a_header():
    (warning,) = json.loads(encode_response("u", Verdict("allowed", warnings=["a\r\nb" * 99])))["response"]["warnings"]
    assert (warning.isprintable(), len(warning)) == (True, 256)

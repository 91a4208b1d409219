import json

import pytest

from kube.objects import Object
from kube.resources import PODS
from kube.store import Store
from kube.unreadable import SkipReason, UnreadableError


def labelled(name, count, namespace="shop"):
    labels = {f"key-{number}": f"value-{number}" for number in range(count)}
    return json.dumps({"metadata": {"name": name, "namespace": namespace, "labels": labels}}).encode()


@pytest.fixture
def store():
    return Store(PODS, Object, lambda body: body.metadata.labels)


def refusal(store, body):
    with pytest.raises(UnreadableError) as raised:
        store.put(body)
    return raised.value.key, raised.value.reason


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (labelled("a", 50_000), SkipReason.TOO_LARGE),
        *(
            (labelled("a", 1)[:-1] + b',"x":' + b"[" * n + b"]" * n + b"}", SkipReason.TOO_DEEP)
            for n in (200, 950, 9999)
        ),
        (labelled("a", 1).replace(b'"value-0"', b"7"), SkipReason.MALFORMED),
    ],
    ids=["huge", "201 deep", "951 deep", "10,000 deep", "malformed"],
)
def test_a_bad_object_is_named_and_its_earlier_state_goes(store, body, reason):
    store.put(labelled("a", 1))
    assert refusal(store, body) == (("shop", "a"), reason)
    assert not list(store)


def test_any_failure_in_reading_names_the_object():
    assert refusal(Store(PODS, Object, lambda body: 1 / 0), labelled("a", 1)) == (("shop", "a"), SkipReason.MALFORMED)


def test_a_huge_field_that_is_not_kept_costs_nothing(store):
    store.put(labelled("a", 1)[:-1] + b',"x":"' + b"x" * 5_000_000 + b'"}')
    assert store.get("shop", "a") == {"key-0": "value-0"}


def test_the_large_objects_of_a_namespace_share_a_budget(store):
    kept = 0
    with pytest.raises(UnreadableError, match="large pods of its namespace already take 16Mi"):  # noqa: PT012
        for kept in range(20):
            store.put(labelled(f"big-{kept}", 15_000))
    assert store.count("shop") == kept > 1

    store.put(labelled("big-0", 15_000))
    store.put(labelled("ordinary", 20))
    store.put(labelled("big", 15_000, namespace="other"))
    store.set(("shop", "big-1"), None)
    store.put(labelled("next", 15_000))
    assert refusal(store, labelled("last", 15_000)) == (("shop", "last"), SkipReason.TOO_LARGE)

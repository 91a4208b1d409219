"""What the watcher of a release stored is still in force: floors, caps, holds and history."""

from datetime import datetime
from pathlib import Path

import msgspec
import pytest
import yaml

from estimators.usage.learning import time_series
from estimators.view import view_of_new_pod
from kube.quantity import MI
from kube.times import to_datetime
from lab.workloads import pod
from planning.plan import plan
from policies.profile import ProfileSpec
from policies.profile_actions import Change
from policies.profile_edits import edited
from tests.estimators.builders import REQUEST_AT_FLOOR, box, cache_of, policy, read, thing

STORED = list(yaml.safe_load_all((Path(__file__).parents[1] / "policies/stored/v1alpha1-0e6add7.yaml").read_text()))
PROFILES = [body for body in STORED if body["kind"] == "WorkloadProfile"]
FOLLOW = {"usage": {"resources": ["cpu", "memory"], "minHistory": "2h", "limits": "Follow"}}


def at(text):
    return datetime.fromisoformat(text).timestamp()


def view_of(name, revision, container, spec, now):
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "controller": True}
    replica_set = thing("ReplicaSet", revision, "apps/v1")
    replica_set["metadata"]["ownerReferences"] = [owner]
    new = pod(name, container)
    new["metadata"]["ownerReferences"] = [owner | {"kind": "ReplicaSet", "name": revision}]
    return view_of_new_pod(cache_of(policy(spec), replica_set, *PROFILES), read(new), at(now))


@pytest.mark.parametrize(
    ("name", "revision", "author", "spec", "now", "expected"),
    [
        ("api", "api-8664fccf8c", box(memory="256Mi/1Gi"), {}, "2026-12-30T06:00Z", "256Mi / 1229Mi"),  # Capped.
        ("api", "api-8664fccf8c", box(memory="256Mi/1Gi"), {}, "2026-12-30T07:00Z", "308Mi / 1229Mi"),
        ("api", "api-next", box(memory="256Mi/1Gi"), REQUEST_AT_FLOOR, "2026-12-30T07:00Z", "1229Mi / 1229Mi"),
        ("api", "api-8664fccf8c", box(memory="256Mi/1Gi"), {}, "2027-01-07T00:00Z", "256Mi / 1Gi"),  # Lapsed.
        ("held", "held-7bf6f68c65", box(memory="64Mi/64Mi"), {}, "2026-12-30T06:00Z", "164Mi / 164Mi"),
        ("cut", "api-cd8bf4cc4", box(cpu="1/2", memory="1Gi/2Gi"), FOLLOW, "2026-12-31T00:00Z", "1Gi / 2Gi"),  # Undone.
        ("cut", "api-cd8bf4cc4", box(cpu="1/2", memory="1Gi/2Gi"), FOLLOW, "2027-01-03T00:00Z", "210Mi / 2Gi"),
    ],
)
def test_the_next_pod(name, revision, author, spec, now, expected):
    [sized] = plan(view_of(name, revision, author, spec, now)).next_pod.containers
    assert sized.size.memory.describe("memory") == expected


def test_holds_evictions_and_usage_are_kept_through_a_write():
    stored = {body["spec"]["workload"]["name"]: body["spec"] for body in PROFILES}
    for spec in stored.values():
        before = msgspec.convert(spec, ProfileSpec)
        written = edited(spec, before, before.with_change(Change(to_datetime(0), "Resized")))
        assert {key: value for key, value in written.items() if key != "changes"} == spec
    hours = time_series(msgspec.convert(stored["cut"], ProfileSpec).container("app").usage)
    assert [round(hour.memory_peak / MI) for hour in hours] == [200] * 4

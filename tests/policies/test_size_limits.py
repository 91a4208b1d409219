import json

import pytest

from kube.owners import Workload
from policies.kind import PolicyObject
from policies.kinds import POLICY_KINDS, SIZING
from policies.precedence import PolicyIndex, resolve_policies

SELECTORS = {
    "SizingPolicy": "podSelector",
    "ClusterSizingPolicy": "namespaceSelector",
    "CpuReaperPolicy": "podSelector",
    "RebalancePolicy": "namespaceSelector",
    "ZonePolicy": "clientSelector",
}


def selector(count, value="team-{}"):
    return {"matchExpressions": [{"key": "app", "operator": "In", "values": list(map(value.format, range(count)))}]}


@pytest.mark.parametrize("kind", POLICY_KINDS)
@pytest.mark.parametrize(
    ("count", "fault"), [(5000, ""), (5001, "5,001 labels and values are too many"), (120_000, "use 256 KiB at most")]
)
def test_every_kind_has_the_limits(kind, count, fault):
    faults = POLICY_KINDS[kind].read(PolicyObject(spec={SELECTORS[kind]: selector(count)})).faults

    assert [fault in found for found in faults if "too many" in found] == ([True] if fault else [])


def test_thousands_of_faults_make_a_short_refusal():
    faults = SIZING.read(PolicyObject(spec={"podSelector": selector(5000, "no good {}")})).faults
    assert faults[100:] == ("and 4,900 more",)


def test_a_deep_spec_is_a_fault():
    spec = {"memory": {"max": json.loads("[" * 600 + "]" * 600)}}
    assert SIZING.read(PolicyObject(spec=spec)).faults == ("spec: is nested more than 200 levels deep",)


def test_the_most_overrides_and_a_long_selector_fit_and_match():
    rules = {"memory": {"min": "64Mi", "max": "4Gi", "oom": {"bumpRatio": 1.5}}, "cpu": {"limit": "500m"}}
    overrides = [{"workload": f"Deployment/{'w' * 60}{number}", **rules} for number in range(200)]
    store = SIZING.new_store()
    spec = {"podSelector": selector(5000), "overrides": overrides}
    store.put(json.dumps({"metadata": {"name": "p", "namespace": "shop"}, "spec": spec}).encode())
    index = PolicyIndex(resolve_policies(store))
    [policy] = index.matching({"app": "team-4999"})
    assert policy.rules(Workload("shop", "Deployment", f"{'w' * 60}199"), "app").cpu_limit == 500
    assert not index.matching({"app": "other"})

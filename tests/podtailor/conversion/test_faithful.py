"""A converted policy does what its autoscaler did, or a note says how it differs."""

import random
import time

import pytest

from lab.profiles import killed, policy, profile
from lab.workloads import container, deployment
from tests.podtailor.conversion.test_convert import convert, descheduler, rules, run, vpa
from tests.podtailor.running import preview

APP = container(requests={"cpu": "100m", "memory": "256Mi"}, limits={"memory": "1Gi"})
API = deployment("api", APP)
HEALING = policy({}, "all", "ClusterSizingPolicy")
BOOST = {"cpu": {"type": "Factor", "factor": 3}}


def with_metadata(document, **metadata):
    return document | {"metadata": document["metadata"] | metadata}


def for_operator(name="db"):
    source = vpa(name)
    source["spec"]["targetRef"] = {"apiVersion": "example.com/v1", "kind": "Database", "name": name}
    return source


def owned_stateful_set(name, kind="Database", owner="db"):
    reference = {"apiVersion": "example.com/v1", "kind": kind, "name": owner, "controller": True}
    return with_metadata(deployment(name, APP), ownerReferences=[reference]) | {"kind": "StatefulSet"}


@pytest.mark.parametrize("manifests", [[API], []])
@pytest.mark.parametrize("order", [1, -1])
def test_the_active_one_of_two_autoscalers_governs(manifests, order):
    both = [with_metadata(vpa("api", "Off"), name="a-watch"), vpa("api", "Auto")]
    [converted], notes = convert(*both[::order], *manifests)
    assert rules(converted, "api").mode == "Auto"
    assert "VerticalPodAutoscaler/a-watch: left out" in notes


def test_the_older_of_two_active_autoscalers_governs():
    newer = with_metadata(vpa("api", "Auto"), name="a", creationTimestamp="2025-02-01T00:00:00Z")
    older = with_metadata(vpa("api", "Initial"), name="b", creationTimestamp="2025-01-01T00:00:00Z")
    [converted], _ = convert(newer, older, API)
    assert (converted["metadata"]["name"], converted["spec"]["mode"]) == ("b", "OnCreate")


def test_an_operators_stateful_sets_are_governed():
    shard = with_metadata(
        {"apiVersion": "example.com/v1", "kind": "Shard", "metadata": {"name": "s"}},
        ownerReferences=[{"kind": "Database", "name": "db", "controller": True}],
    )
    owned = [owned_stateful_set("one"), owned_stateful_set("two", "Shard", "s")]
    policies, _ = convert(for_operator(), shard, *owned)
    text = preview([*policies, *owned]).stdout
    assert "StatefulSet/one in default: unchanged under SizingPolicy/db-one" in text
    assert "StatefulSet/two in default: unchanged under SizingPolicy/db-two" in text


def test_an_operator_with_no_manifests_is_taken_to_own_its_pods():
    [converted], notes = convert(for_operator())
    assert converted["spec"]["replacedBy"] == ["example.com/Database"]
    assert "only pods that Database/db owns directly" in notes


def test_a_selector_that_reaches_another_workload_is_not_used():
    canary = deployment("canary", APP)
    canary["spec"]["template"]["metadata"]["labels"] = {"app": "api"}
    [converted], notes = convert(vpa("api"), API, canary)
    assert (rules(converted, "api").oom_enabled, rules(converted, "canary").oom_enabled) == (True, False)
    assert "selector matches another's pods" in notes


def test_a_group_is_named_as_the_product_names_it():
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "api"}, "spec": {}}
    job["spec"]["template"] = API["spec"]["template"] | {"metadata": {"labels": {"podtailor.io/workload": "night"}}}
    source = vpa("api")
    source["spec"]["targetRef"]["kind"] = "Job"
    [converted], _ = convert(source, job)
    assert converted["spec"]["overrides"][0]["workload"] == "Group/night"


def test_no_bump_turns_healing_off():
    [converted], _ = convert(vpa("api", None, {"containerName": "*", "oomBumpUpRatio": 1, "oomMinBumpUp": 0}), API)
    assert converted["spec"]["memory"] == {"oom": {"enabled": False}}


def test_controlled_values_carry_over_for_each_container():
    [converted], _ = convert(vpa("api", None, {"containerName": "log", "controlledValues": "RequestsOnly"}), API)
    app, log = rules(converted, "api"), rules(converted, "api", "log")
    assert (app.oom_request, app.usage_limits) == ("Proportional", "Follow")
    assert (log.oom_request, log.usage_limits) == ("Floor", "Unchanged")


def test_a_containers_minimum_may_be_above_the_maximum_of_the_others():
    others = {"containerName": "*", "maxAllowed": {"cpu": "200m", "memory": "256Mi"}}
    app = {"containerName": "app", "minAllowed": {"cpu": "1", "memory": "1Gi"}}
    [converted], notes = convert(vpa("api", None, others, app), API)
    assert (rules(converted, "api").min_request, rules(converted, "api").min_memory) == (1000, 2**30)
    assert (rules(converted, "api", "log").max_request, rules(converted, "api", "log").max_memory) == (200, 2**28)
    assert "container app cannot go above its minAllowed.cpu" in notes
    assert "container app cannot go above its minAllowed.memory" in notes


def test_the_note_on_max_allowed_is_true():
    policies, notes = convert(vpa("api", None, {"containerName": "*", "maxAllowed": {"memory": "512Mi"}}), API)
    assert "container app is never healed: its limit of 1Gi is not below memory.max, 512Mi" in notes
    assert "1229Mi\n" not in preview([*policies, API, profile("api", killed((1, 1024), now=time.time()))]).stdout


@pytest.mark.parametrize("with_manifests", [True, False])
def test_300_autoscalers_in_one_namespace(with_manifests):
    sources = [vpa(f"w{n}", None, {"containerName": "*", "minAllowed": {"cpu": f"{n + 2}m"}}) for n in range(300)]
    policies, notes = convert(*sources, *(deployment(f"w{n}", APP) for n in range(300) if with_manifests))
    assert len(policies) == (300 if with_manifests else 1)
    assert rules(policies[-1], "w299").min_request == 301
    assert notes.count("\n") < 10


def test_more_autoscalers_than_one_policy_can_name(monkeypatch):
    monkeypatch.setattr("podtailor.conversion.vpa_policies.MAX_OVERRIDES", 1)
    result = run(vpa("a"), vpa("b"))
    assert (result.exit_code, result.stdout) == (1, "")
    assert "add their workloads' manifests" in result.stderr


@pytest.mark.parametrize("manifests", [[deployment("web", APP)], []])
@pytest.mark.parametrize("watched", [[vpa("api", "Off")], []])
@pytest.mark.parametrize(("mode", "is_healed"), [("Auto", True), ("Recommend", False)])
def test_a_workload_with_no_active_autoscaler_keeps_the_clusters_rules(manifests, watched, mode, is_healed):
    cluster = HEALING | {"spec": {"mode": mode}}
    policies, notes = convert(vpa("web", "Auto"), *manifests, *watched, API, cluster)
    text = preview([*policies, cluster, API, profile("api", killed((1, 1024), now=time.time()))]).stdout
    assert ("1 of 1 workload would change" in text) is is_healed
    assert "no longer heal" not in notes


@pytest.mark.parametrize("inputs", [[API], [HEALING]])
def test_a_converted_workload_inherits_the_clusters_other_rules(inputs):
    policies, _ = convert(vpa("api", "Auto"), *inputs)
    text = preview([*policies, HEALING | {"spec": {"cpu": {"limit": "700m"}}}, API]).stdout
    assert "changed by SizingPolicy/" in text
    assert "100m / 700m" in text


HPA = {"kind": "HorizontalPodAutoscaler", "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "api"}}}
IGNORED = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}
NOTED = {
    "are not healed, even if a ClusterSizingPolicy heals them now": [vpa("api", "Off"), API],
    "it is Off and needs no policy": [vpa("api", "Off"), vpa("web"), API, HEALING],
    "ClusterSizingPolicy/all for Deployment/api; its OOM kills are no longer healed": [
        vpa("api", None, {"controlledResources": ["cpu"]}),
        API,
        HEALING,
    ],
    "governed by ClusterSizingPolicy/all, which differs": [vpa(), API, HEALING | {"spec": {"enforce": True}}],
    "governed by SizingPolicy/default, which differs from the autoscaler in OOM bump, controlled": [
        vpa(),
        policy({"memory": {"oom": {"enabled": False}}}),
    ],
    "SizingPolicy/api replaces the one of that name": [vpa(), API, policy({}, "api")],
    "SizingPolicy/api: spec.cpu.startupBoost: does nothing": [vpa("api", "Off", startupBoost=BOOST), API],
    "overrides[1].cpu.startupBoost: does nothing": [vpa("a", "Auto"), vpa("b", "Initial", startupBoost=BOOST)],
    "cpu.quantity does not carry over": [vpa(startupBoost={"cpu": {"type": "Quantity", "quantity": 1}})],
    "factor: 20 becomes 10": [vpa(startupBoost={"cpu": {"factor": 20}})],
    "bumpRatio: 4 reaches the ceiling": [vpa("api", None, {"containerName": "*", "oomBumpUpRatio": 4})],
    "maxAllowed.memory bounded only requests": [vpa("api", None, {"maxAllowed": {"memory": "512Mi"}})],
    "memoryAggregationIntervalCount does not": [vpa("api", None, {"memoryAggregationIntervalCount": 2})],
    "controlledResources: storage does not": [vpa("api", None, {"controlledResources": ["cpu", "storage"]})],
    "evictAfterOOMSeconds does not": [vpa(updatePolicy={"evictAfterOOMSeconds": 60})],
    "does nothing: namespace kube-system is always exempt": [with_metadata(vpa(), namespace="kube-system")],
    "no policy governs Deployment/api": [vpa(), API, with_metadata(IGNORED, labels={"podtailor.io/ignore": "true"})],
    "see usage.besideHpa": [vpa(), API, HPA],
    "a limit on evictions was lost": [descheduler(DefaultEvictor={"minPodAge": "5m"})],
}


@pytest.mark.parametrize("note", NOTED)
def test_a_difference_is_noted(note):
    assert note in convert(*NOTED[note])[1]


@pytest.mark.parametrize("seed", range(30))
def test_each_container_gets_its_own_policys_rules_and_no_others(seed):
    pick = random.Random(seed).choice
    options = [
        {},
        {"mode": "Off"},
        {"controlledResources": ["cpu"], "controlledValues": "RequestsOnly"},
        {"oomBumpUpRatio": 1, "oomMinBumpUp": 0},
        {"oomBumpUpRatio": 2, "oomMinBumpUp": "1Gi", "minAllowed": {"memory": "64Mi"}},
        {"startupBoost": {"cpu": {"type": "Factor", "factor": 2}}},
    ]
    sources = [
        vpa(
            name,
            pick(["Off", "Initial", "InPlace", "Recreate"]),
            *({"containerName": name} | pick(options) for name in ("*", "app", "log")),
            startupBoost=pick([None, BOOST]),
        )
        for name in ("api", "web", "db")
    ]
    _, notes = convert(*sources, API)
    assert "differs from" not in notes
    assert "now also has" not in notes

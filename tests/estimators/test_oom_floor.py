import random

import pytest
from msgspec.structs import replace

from estimators.record_kills import KILLS_KEPT, ObservedKill, record_kill
from kube.quantity import GI, MI, to_bytes
from kube.times import DAY, to_datetime
from lab.workloads import pod
from policies.container_profile import ContainerProfile, KillCause
from policies.rules import Rules
from tests.estimators.builders import NOW, admit, box, cache_of, node, policy, profile, quota, resize, sizes, thing


def killed(size, at=NOW, ran_for=3600, uid="a", run=None):
    return ObservedKill("api-1", uid, at, to_bytes(size), ran_for, run=run)


def record(*kills, known=None, ceiling=64 * GI, **rules):
    known = known or ContainerProfile()
    for kill in kills:
        known = record_kill(known, kill, Rules(**rules), ceiling, NOW + 100)
    return known


def next_pod(spec, known, memory):
    stored = profile({})
    stored["spec"]["containers"] = {"app": known}
    return admit(cache_of(policy(spec), stored), pod("api", box(memory=memory)))


def rules_of(spec):
    return cache_of(policy(spec)).index("shop").ranked[0].rules(None, "app")


@pytest.mark.parametrize(
    ("size", "memory", "age", "expected", "warns"),
    [
        ("64Mi", {}, 0, "164Mi", False),
        ("1Gi", {}, 0, "1229Mi", False),
        ("1Gi", {"oom": {"bumpRatio": 1.5}}, 0, "1536Mi", False),
        ("1Gi", {"max": "1100Mi"}, 0, "1100Mi", True),
        ("1Gi", {}, 8 * DAY, "1Gi", False),
        ("512Mi", {}, 0, "615Mi", False),
        # 1000 x 1.1 is 1100.0000000000002 in floats, which would round up to 1101.
        ("1000Mi", {"oom": {"bumpRatio": 1.1}}, 0, "1100Mi", False),
        ("64Mi", {"min": "512Mi"}, 0, "512Mi", False),
        ("64Mi", {"oom": {"enabled": False}}, 0, "64Mi", False),
        ("1Gi", {"max": "512Mi"}, 0, "1Gi", True),
        ("1G", {}, 0, "1145Mi", False),
    ],
)
def test_the_next_pod_after_a_kill(size, memory, age, expected, warns):
    rules = rules_of({"memory": memory})
    known = record_kill(ContainerProfile(), killed(size, NOW - age), rules, rules.max_memory or 4 * GI, NOW)
    patched, sizing = next_pod({"memory": memory}, known, f"{size}/{size}")
    assert sizes(patched, "memory") == [f"{expected}/{expected}"]
    assert bool(sizing.warnings) == warns


def test_quick_repeats_double():
    known, floors = ContainerProfile(), []
    for step, size in enumerate(["256Mi", "356Mi", "712Mi"]):
        known = record(killed(size, NOW + step, ran_for=5), known=known)
        floors.append(known.floor.size)
    assert floors == ["356Mi", "712Mi", "1424Mi"]


@pytest.mark.parametrize(("ran_for", "floor"), [(600, "712Mi"), (601, "456Mi"), (None, "456Mi")])
def test_a_repeat_is_quick_only_within_ten_minutes(ran_for, floor):
    assert record(killed("256Mi"), killed("356Mi", NOW + 1, ran_for)).floor.size == floor


def test_ten_replicas_with_three_kills_each_are_one_bump():
    known = record(*(killed("256Mi", NOW + n, 5, f"pod-{replica}") for n in range(3) for replica in range(10)))
    assert (known.floor.size, known.kill_count) == ("356Mi", 30)
    assert [kill.floor for kill in known.kills if kill.floor] == ["356Mi"]
    assert len(known.kills) == KILLS_KEPT


def test_an_old_pods_kill_neither_lowers_nor_renews_the_floor():
    before = record(killed("256Mi", NOW, 5), killed("356Mi", NOW + 1, 5))
    after = record(killed("256Mi", NOW + 50, 5, "old"), known=before)
    assert after.floor == before.floor
    assert after.floor.size == "712Mi"


def test_a_forgotten_kill_does_not_count_again_but_a_later_one_does():
    forgotten = ContainerProfile(forgotten_at=to_datetime(NOW))
    assert record(killed("64Mi"), known=forgotten) == forgotten
    assert record(killed("64Mi", NOW + 1), known=forgotten).floor.size == "164Mi"


def test_a_lapsed_floor_is_started_afresh():
    old = record(killed("1Gi"))
    old = replace(old, floor=replace(old.floor, killed_at=to_datetime(NOW - 8 * DAY)))
    assert record(killed("64Mi", NOW + 1), known=old).floor.size == "164Mi"


@pytest.mark.parametrize("seed", range(50))
def test_seeing_the_same_kills_again_changes_nothing(seed):
    dice = random.Random(seed)
    kills = [
        killed(f"{dice.choice([64, 164, 328, 700, 2048])}Mi", NOW + n // 3, dice.choice([5, 9999]), f"pod-{n}", 0)
        for n in range(dice.randint(1, 80))
    ]
    known = record(*kills, ceiling=2 * GI)
    assert record(*dice.sample(kills, len(kills)), known=known, ceiling=2 * GI) == known
    assert to_bytes(known.floor.size) % MI == 0
    assert min(max(kill.size for kill in kills) + 100 * MI, 2 * GI) <= to_bytes(known.floor.size) <= 2 * GI


@pytest.mark.parametrize(
    ("memory", "expected"),
    [
        ("64Mi/512Mi", "64Mi/512Mi"),
        ("64Mi/-", "164Mi/-"),
        ("-/-", "164Mi/-"),
        ("-/64Mi", "164Mi/164Mi"),
        ("1G/2G", "1G/2G"),
        ("0/0", "164Mi/-"),
    ],
)
def test_the_floor_lowers_nothing_and_adds_no_limit(memory, expected):
    patched, _ = admit(cache_of(policy(), profile({"app": "164Mi"})), pod("api", box(memory=memory)))
    assert sizes(patched, "memory") == [expected]


def test_the_floor_lapses_remember_for_after_the_kill():
    cache, small = cache_of(policy(), profile({"app": "164Mi"})), pod("api", box(memory="64Mi/64Mi"))
    assert admit(cache, small, now=NOW + 7 * DAY - 1)[1].changed
    assert not admit(cache, small, now=NOW + 7 * DAY)[1].changed


@pytest.mark.parametrize(
    ("memory", "ceiling"), [("64Mi/64Mi", "2Gi/2Gi"), ("64Mi/1Gi", "256Mi/4Gi"), ("3Gi/-", "12Gi/-")]
)
def test_the_default_ceiling_follows_the_authors_size(memory, ceiling):
    patched, _ = admit(cache_of(policy(), profile({"app": "50Gi"})), pod("api", box(memory=memory)))
    assert sizes(patched, "memory") == [ceiling]


@pytest.mark.parametrize("claim", ['{"app":{"limits":{"memory":"100Gi"}}}', "[", '{"app":{"limits":{"memory":"x"}}}'])
def test_a_forged_annotation_does_not_widen_the_ceiling(claim):
    forged = pod("api", box(memory="64Mi/64Mi"), annotations={"podtailor.io/original-resources": claim})
    assert sizes(admit(cache_of(policy(), profile({"app": "50Gi"})), forged)[0], "memory") == ["2Gi/2Gi"]


@pytest.mark.parametrize(("ran_for", "passed_on"), [(5, False), (3600, True)])
def test_a_floor_that_a_bound_keeps_pods_under_is_not_passed_on_while_they_die(ran_for, passed_on):
    kills = [killed("256Mi", NOW, 5), killed("300Mi", NOW + 1, ran_for, "b")]
    known = record(*(kill._replace(revision="bad") for kill in kills))
    assert known.floor.size == "400Mi"
    assert known.floor.holds_for("next") == passed_on


def hpa_on_memory():
    metric = {"resource": {"name": "memory", "target": {"averageUtilization": 70}}}
    spec = {"scaleTargetRef": {"kind": "Pod", "name": "api"}, "metrics": [metric]}
    return thing("HorizontalPodAutoscaler", "api", "autoscaling/v2", spec=spec)


def node_with_swap():
    body = node("a", "64Gi")
    body["status"]["nodeInfo"] = {"swap": {"capacity": GI}}
    return body


ACTIVE_VPA = thing(
    "VerticalPodAutoscaler", "api", "autoscaling.k8s.io/v1", spec={"targetRef": {"kind": "Pod", "name": "api"}}
)
BY_NODE = {"cause": KillCause.NODE_PRESSURE, "ran_for": None}


@pytest.mark.parametrize(
    ("cpu", "memory", "kills", "around", "expected"),
    [
        (None, "256Mi/4Gi", [killed("4Gi")], [], "308Mi/4916Mi"),
        (None, "1Gi/1Gi", [killed("1Gi")], [], "1229Mi/1229Mi"),
        # No limit protects against a node that runs out, and a later kill at the limit does not undo that.
        (None, "256Mi/4Gi", [killed("1Gi")._replace(**BY_NODE)], [], "1229Mi/4Gi"),
        (None, "256Mi/4Gi", [killed("1Gi")._replace(**BY_NODE), killed("4Gi", NOW + 1, uid="b")], [], "1229Mi/4916Mi"),
        # A raise moves no HPA, unless only the request can heal and the kills go on.
        (None, "256Mi/4Gi", [killed("4Gi")], [hpa_on_memory()], "256Mi/4916Mi"),
        (None, "256Mi/4Gi", [killed("4Gi", ran_for=5)], [hpa_on_memory()], "256Mi/4916Mi"),
        ("1/1", "1Gi/1Gi", [killed("1Gi")], [hpa_on_memory()], "1Gi/1Gi"),
        ("1/1", "1Gi/1Gi", [killed("1Gi"), killed("1Gi", NOW + 1, uid="b")], [hpa_on_memory()], "1Gi/1Gi"),
        ("1/1", "1Gi/1Gi", [killed("1Gi", NOW - 3600), killed("1Gi")], [hpa_on_memory()], "1229Mi/1229Mi"),
        ("1/1", "1Gi/1Gi", [killed("1Gi", ran_for=5, run=1)], [hpa_on_memory()], "1229Mi/1229Mi"),
        ("1/1", "1Gi/1Gi", [killed("1Gi", ran_for=240, run=0)], [hpa_on_memory()], "1Gi/1Gi"),
        (None, "1Gi/-", [killed("1Gi")], [hpa_on_memory()], "1Gi/-"),
        (None, "1Gi/-", [killed("1Gi", ran_for=5, run=1)], [hpa_on_memory()], "1229Mi/-"),
        (None, "256Mi/4Gi", [killed("4Gi")], [ACTIVE_VPA], "256Mi/4916Mi"),
        # A container that has swap keeps it.
        (None, "256Mi/1Gi", [killed("1Gi")._replace(**BY_NODE)], [], "1229Mi/1229Mi"),
        (None, "256Mi/1Gi", [killed("1Gi")._replace(**BY_NODE)], [node_with_swap()], "1228Mi/1229Mi"),
        (None, "1Gi/1Gi", [killed("1Gi")], [node_with_swap()], "1229Mi/1229Mi"),
    ],
)
def test_the_limit_heals_and_the_request_takes_nothing_from_others(cpu, memory, kills, around, expected):
    stored = profile({})
    stored["spec"]["containers"] = {"app": record(*kills)}
    patched, _ = admit(cache_of(policy(), stored, *around), pod("api", box(cpu=cpu, memory=memory)))
    assert sizes(patched, "memory") == [expected]


def test_a_request_follows_only_as_far_as_a_quota_lets_its_limit_rise():
    for room, expected in (("512Mi", "128Mi/512Mi"), ("560Mi", "140Mi/560Mi")):
        cache = cache_of(policy(), profile({"app": "615Mi"}), quota({"limits.memory": room}))
        assert sizes(admit(cache, pod("api", box(memory="128Mi/512Mi")))[0], "memory") == [expected]


@pytest.mark.parametrize(("mode", "expected"), [("Auto", "1Gi/1229Mi"), ("OnCreate", "1229Mi/1229Mi")])
def test_a_pod_that_can_preempt_gets_its_higher_request_in_place(mode, expected):
    cache, urgent = (
        cache_of(policy({"mode": mode}), profile({"app": "1229Mi"})),
        pod("api", box(memory="1Gi/1Gi"), priority=10),
    )
    patched, _ = admit(cache, urgent)
    assert sizes(patched, "memory") == [expected]
    assert resize(cache, patched).of("app").size.memory.describe("memory") == "1229Mi / 1229Mi"

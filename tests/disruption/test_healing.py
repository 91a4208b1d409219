import pytest
from msgspec.structs import replace

from disruption import healing
from estimators.view import view_of_pods
from kube.objects import OwnerReference
from kube.owners import Workload
from kube.quantity import MI
from kube.records import ContainerState, OomKill
from kube.times import to_datetime
from lab.workloads import pod
from policies.container_profile import ContainerProfile, Floor, Kill, Resize
from policies.fields import POLICY_ANNOTATION
from policies.profile import empty_profile
from policies.profile_actions import Disruption
from tests.estimators.builders import NOW, box, cache_of, policy, running

API = Workload("shop", "Pod", "api")
QUICK, SLOW = OomKill(NOW - 20, NOW - 10), OomKill(NOW - 9000, NOW - 10)
FLOOR = Floor("164Mi", to_datetime(NOW - 10), "64Mi")


def record(limit="64Mi", ready=False, resized_at=0, **state):
    base = running(pod("api", box(memory=f"{limit}/{limit}")), ready=ready, resized_at=resized_at)
    return replace(base, states=(ContainerState("app", size=base.pod.containers[0].size, **state),))


def crashed_at(record, spec=None, can_resize=True, floor=FLOOR, resizes=()):
    profile = empty_profile(API).with_container("app", ContainerProfile(floor, resizes=resizes))
    view = view_of_pods(cache_of(policy(spec)), API, [record], NOW, profile=profile)
    return healing.crashes(view, view.members[0], can_resize)


UNTRUSTED = (Resize("uid-api", to_datetime(NOW), run=0, before="64Mi"),)


@pytest.mark.parametrize(
    ("found", "needs_a_new_pod"),
    [
        (crashed_at(record(kills=(QUICK,))), True),
        (crashed_at(record(kills=(SLOW,))), False),
        (crashed_at(record(kills=(SLOW,), backing_off=True)), True),
        (crashed_at(record(kills=(QUICK,), running_since=NOW)), False),
        (crashed_at(record(kills=(QUICK,), running_since=NOW), can_resize=False), True),
        (crashed_at(record(kills=(QUICK,), running_since=NOW + 601), can_resize=False), False),
        (crashed_at(record(kills=(QUICK,), ready=True)), False),
        (crashed_at(record(kills=(QUICK,), completed=True)), False),
        (crashed_at(record(backing_off=True)), False),
        (crashed_at(record(kills=(QUICK,)), floor=None), False),
        (crashed_at(record(kills=(QUICK,)), {"mode": "OnCreate"}), False),
        (crashed_at(record(kills=(QUICK,)), {"overrides": [{"container": "*", "ignore": True}]}), False),
        (crashed_at(record("164Mi", resized_at=NOW, kills=(QUICK,))), False),
        # By the clocks this kill came before the resize. By its run it came after.
        (crashed_at(record("164Mi", resized_at=NOW, kills=(SLOW,)), resizes=UNTRUSTED), True),
    ],
)
def test_which_container_needs_a_new_pod(found, needs_a_new_pod):
    assert [crash[:2] for crash in found] == [("app", 64 * MI)] * needs_a_new_pod


EVICTION = Disruption(
    to_datetime(NOW), "heal", "old", "old", memory={"app": "64Mi"}, newest_pod_at=to_datetime(NOW - 9)
)


def new_pod(limit, sized=True, **state):
    new = replace(record(limit, **state), created=NOW)
    return replace(new, pod=replace(new.pod, annotations={POLICY_ANNOTATION: "x"} if sized else {}))


def outcome_with(pods, after=0, floor=FLOOR):
    profile = empty_profile(API).with_container("app", ContainerProfile(floor))
    return healing.outcome(EVICTION, view_of_pods(cache_of(policy()), API, pods, NOW + after, profile=profile))


@pytest.mark.parametrize(
    ("pods", "after", "outcome"),
    [
        ([], 299, None),
        ([], 300, "NoHelp"),
        ([new_pod("164Mi", running_since=NOW)], 1, "Helped"),
        ([new_pod("164Mi")], 299, None),
        ([new_pod("164Mi")], 300, "NoHelp"),
        ([new_pod("64Mi", running_since=NOW)], 1, "NoHelp"),
        ([new_pod("64Mi", sized=False)], 1, "Unsized"),
    ],
)
def test_an_eviction_helped_only_if_a_bigger_pod_has_started(pods, after, outcome):
    assert outcome_with(pods, after) == outcome


def test_a_replacement_that_needed_no_patch_does_not_show_the_hook_to_be_down():
    assert outcome_with([new_pod("64Mi", sized=False)], floor=None) == "NoHelp"


@pytest.mark.parametrize(("name", "outcome"), [("old", "Helped"), ("sibling", None)])
def test_only_a_stateful_sets_pod_of_the_same_name_is_the_replacement(name, outcome):
    new, owner = new_pod("164Mi", running_since=NOW), OwnerReference(kind="StatefulSet", name="api")
    assert outcome_with([replace(new, pod=replace(new.pod, name=name, owner=owner))]) == outcome


@pytest.mark.parametrize(
    ("state", "confirmed"),
    [({"running_since": NOW}, True), ({}, False), ({"running_since": NOW, "restarts": 1}, False)],
)
def test_a_resize_is_trusted_only_within_its_run(state, confirmed):
    resized = record("164Mi", **state)
    assert healing.is_confirmed(resized, resized.pod.containers[0], run=0) == confirmed


@pytest.mark.parametrize(
    ("state", "restarts_on_resize", "is_repeated"),
    [
        ({}, (), False),
        ({"restarts": 1}, (), True),
        ({"restarts": 1}, ("memory",), False),
        ({"restarts": 1, "kills": (QUICK,)}, ("memory",), True),
    ],
)
def test_a_resize_is_repeated_if_its_run_ended_before_it_was_confirmed(state, restarts_on_resize, is_repeated):
    resized = record("164Mi", resized_at=NOW, running_since=NOW, **state)
    containers = (replace(resized.pod.containers[0], restarts_on_resize=restarts_on_resize),)
    resized = replace(resized, pod=replace(resized.pod, containers=containers))
    bounds = healing.retry_bounds(
        resized, empty_profile(API).with_container("app", ContainerProfile(resizes=UNTRUSTED))
    )
    assert [bound.amounts.limit for bound in bounds.values()] == [165 * MI] * is_repeated


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"restarts": 1, "kills": (QUICK,), "running_since": NOW}, [163 * MI]),
        ({"restarts": 1, "kills": (QUICK,)}, []),
        ({"restarts": 1, "running_since": NOW}, []),
        ({"running_since": NOW}, []),
    ],
)
def test_a_late_resize_is_repeated_from_below_only_while_a_killed_container_runs(state, expected):
    profile = empty_profile(API).with_container("app", ContainerProfile(resizes=UNTRUSTED))
    sizes = healing.retry_from_below(record("164Mi", resized_at=NOW, **state), profile)
    assert [size.memory.limit for size in sizes.values()] == expected


def test_a_pod_that_is_killed_between_the_killed_size_and_the_floor_counts_as_killed_at_its_size():
    known = ContainerProfile(FLOOR, kills=(Kill(to_datetime(NOW), "api", "uid-api", "100Mi"),))
    for limit, expected in (("100Mi", ["app"]), ("164Mi", [])):
        pods, profile = [record(limit, kills=(QUICK,))], empty_profile(API).with_container("app", known)
        view = view_of_pods(cache_of(policy()), API, pods, NOW, profile=profile)
        assert [container.name for container, _ in healing.killed_at_present_size(view, view.members[0])] == expected

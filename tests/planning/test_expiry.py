import msgspec
import pytest

from kube.times import DAY, MINUTE, to_datetime
from planning.expiry import last_used, without_expired
from planning.surplus_profiles import surplus_profiles
from policies.container_profile import ContainerProfile, Floor, Kill
from policies.profile import ProfileSpec, WorkloadName
from policies.profile_actions import Disruption
from state.pods import PodIndex
from tests.estimators.builders import NOW, cache_of, profile, thing
from tests.state.batch_pods import batch_pod

THEN = to_datetime(NOW)
KILL = Kill(THEN, "api-0", "uid", "64Mi")


def spec(known=None, **fields):
    return ProfileSpec(WorkloadName("Deployment", "api"), {"app": known} if known else {}, **fields)


@pytest.mark.parametrize(
    ("stored", "lasts"),
    [
        (spec(ContainerProfile(Floor("164Mi", THEN), (KILL,), 1)), 3 * DAY),
        (spec(ContainerProfile(Floor("164Mi", THEN, needed_at=to_datetime(NOW + DAY)), (KILL,), 1)), 4 * DAY),
        (spec(ContainerProfile(kills=(KILL,), kill_count=1)), 3 * DAY),
        (spec(ContainerProfile(forgotten_at=THEN)), 3 * DAY),
        (spec(disruptions=(Disruption(THEN, "reap", "api-0", "uid"),)), 7 * DAY),
        (spec(quota_refused_at=THEN), 2 * MINUTE),
    ],
    ids=["floor", "renewed floor", "kill", "forgotten", "disruption", "quota"],
)
def test_each_part_is_whole_until_it_expires_and_then_leaves_nothing(stored, lasts):
    assert without_expired(stored, lambda name: 3 * DAY, NOW + lasts - 1) == stored
    assert without_expired(stored, lambda name: 3 * DAY, NOW + lasts).is_empty


def test_a_profile_was_last_used_at_its_latest_record():
    later = Disruption(to_datetime(NOW + 5), "reap", "api-0", "uid")
    assert [
        last_used(profile) for profile in (spec(), spec(ContainerProfile(kills=(KILL,)), disruptions=(later,)))
    ] == [
        0,
        NOW + 5,
    ]


@pytest.mark.parametrize(
    ("limit", "removed"),
    [
        (8, set()),
        (7, {"dead"}),
        (6, {"dead", "deleted"}),
        (5, {"dead", "deleted"}),
        (2, {"dead", "deleted", "nightly", "runs", "paused"}),
        (1, {"dead", "deleted", "nightly", "runs", "paused", "lone"}),
    ],
)
def test_profiles_of_workloads_that_are_gone_go_first_and_leave_room(limit, removed):
    kinds = {"db": "StatefulSet", "lone": "Pod", "paused": "StatefulSet", "nightly": "CronJob", "runs": "Group"}
    kinds |= {"dead": "Pod", "deleted": "Deployment"}
    cache = cache_of(
        thing("StatefulSet", "paused", "apps/v1", spec={"replicas": 0}),
        *(profile({"app": "1Gi"}, name, kind) for name, kind in kinds.items()),
    )
    pods = PodIndex(cache)
    for pod in (batch_pod("db-0", {}, ("apps/v1", "StatefulSet", "db")), batch_pod("lone", {})):
        pods.store.put(msgspec.json.encode(pod))
    assert {profile.workload.name for profile in surplus_profiles(cache, pods, "shop", limit)} == removed

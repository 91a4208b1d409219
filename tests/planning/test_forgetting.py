import pytest
from msgspec.structs import replace

from estimators.record_kills import ObservedKill, record_kill
from kube.pods import Container, Pod
from kube.quantity import GI, MI
from kube.records import ContainerState, OomKill, PodRecord
from kube.times import HOUR, to_datetime
from planning.forgetting import forget
from policies.container_profile import ContainerProfile
from policies.profile import ProfileSpec, WorkloadName
from policies.profile_actions import Disruption, Hold
from policies.rules import Rules
from policies.usage import Usage

NOW = 1_790_000_000
EMPTY = ProfileSpec(WorkloadName("Deployment", "api"))


def record(known, at):
    return record_kill(known, ObservedKill("pod", "uid", at, 256 * MI), Rules(), 2 * GI, NOW)


@pytest.mark.parametrize("users_clock", [NOW - HOUR, NOW, NOW + HOUR])
def test_kills_so_far_stay_forgotten_and_the_next_one_counts(users_clock):
    not_recorded_yet = ContainerState("app", kills=(OomKill(0, NOW - 5),))
    pod = PodRecord(Pod("shop", "pod", {}, {}, None, (Container("app"),)), "uid", states=(not_recorded_yet,))
    profile = EMPTY.with_container("app", record(ContainerProfile(), NOW - 60))
    known = forget(profile, [pod], None, users_clock).container("app")
    assert (known.floor, known.kills) == (None, ())
    assert record(known, NOW - 60) == record(known, NOW - 5) == known
    assert record(known, NOW).floor.size == "356Mi"


def test_back_off_goes_but_an_eviction_under_way_stays():
    futile = Disruption(to_datetime(NOW - 90), "reap", "a", "a", outcome="NoHelp")
    under_way = Disruption(to_datetime(NOW - 5), "reap", "b", "b", ready_before=3)
    profile = replace(EMPTY, disruptions=(futile, under_way), holds={"reap": Hold("BackOff")})
    assert forget(profile, [], None, NOW) == replace(EMPTY, disruptions=(under_way,))
    assert forget(profile, [], "app", NOW) == profile


def test_usage_goes_and_is_not_filled_in_again():
    def forgotten(usage):
        return forget(EMPTY.with_container("app", ContainerProfile(usage=usage)), [], None, NOW)

    assert forgotten(Usage("history", memory="1Gi")).is_empty
    left = forgotten(Usage("history", memory="1Gi", backfilled=True)).container("app").usage
    assert (left.history, left.memory, left.backfilled) == ("", None, True)

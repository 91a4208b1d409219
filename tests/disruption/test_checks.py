import pytest

from disruption.checks import DisruptionLimits, backoff_until, replacements
from disruption.opt_out import DO_NOT_DISRUPT, PREFER_NO_EVICTION, SAFE_TO_EVICT, opt_out_annotation
from kube.pods import Pod
from kube.records import PodRecord
from kube.times import to_datetime
from policies.profile import ProfileSpec, WorkloadName
from policies.profile_actions import Disruption


@pytest.mark.parametrize(
    ("outcomes", "until"),
    [([], 0), (["NoHelp"], 160), (["NoHelp", "Unsized", ""], 220), (["NoHelp", "Helped"], 0), (["NoHelp"] * 20, 3700)],
)
def test_back_off(outcomes, until):
    at = to_datetime(100)
    evictions = tuple(Disruption(at, "heal", "a", "a", outcome=outcome, judged_at=at) for outcome in outcomes)
    profile = ProfileSpec(WorkloadName("Deployment", "api"), disruptions=evictions)
    assert (backoff_until(profile, "heal", DisruptionLimits()), backoff_until(profile, "reap", DisruptionLimits())) == (
        until,
        0,
    )


def test_a_replacement_is_told_from_a_sibling_of_the_same_second_whatever_our_clock_says():
    eviction = Disruption(
        to_datetime(9999), "heal", "a", "victim", newest_pod_at=to_datetime(50), newest_pods=("sibling",)
    )
    pods = [
        PodRecord(Pod("shop", f"api-{uid}", {}, {}, None, ()), uid, created)
        for uid, created in [("old", 49), ("victim", 50), ("sibling", 50), ("new", 50), ("newer", 51)]
    ]
    assert [replacement.uid for replacement in replacements(eviction, pods)] == ["new", "newer"]


@pytest.mark.parametrize(
    ("key", "value", "stops"),
    [
        (SAFE_TO_EVICT, "false", ["heal", "reap", "rebalance"]),
        (SAFE_TO_EVICT, "true", []),
        (DO_NOT_DISRUPT, "true", ["heal", "reap", "rebalance"]),
        (DO_NOT_DISRUPT, "30m", ["heal", "reap", "rebalance"]),
        (DO_NOT_DISRUPT, "false", []),
        (PREFER_NO_EVICTION, "", ["rebalance"]),
    ],
)
def test_opt_outs(key, value, stops):
    pod = Pod("shop", "api", {}, {key: value}, None, ())
    assert [purpose for purpose in ("heal", "reap", "rebalance") if opt_out_annotation(pod, purpose) == key] == stops

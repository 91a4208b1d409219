import random
from fractions import Fraction

import pytest
from msgspec.structs import replace

from estimators import pipeline
from estimators.estimator import SizingInput
from estimators.in_place import propose_in_place
from kube.pods import Amounts, Container, Size, parse, qos_class
from kube.quantity import GI, MI
from kube.runtimes import FlagEffect, MemoryFlag, Runtime, RuntimeSettings
from kube.times import DAY, to_datetime
from policies.container_profile import ContainerProfile, Floor
from policies.rules import Rules
from policies.sizing import OomRequest, UsageLimits
from policies.usage import Growth, LimitCut, ReductionHold, Requests, Usage
from state.autoscalers import AbsoluteTarget

NOW = 1_800_000_000
BOTH = frozenset({"cpu", "memory"})
MEASURED = Usage(updated_at=to_datetime(NOW), observed_seconds=7 * DAY, cpu="100m", memory="220Mi", peak_memory="200Mi")
HELD = ReductionHold(to_datetime(NOW + 1), "it was killed", Requests("400m", "600Mi"))
GROWN = Growth(to_datetime(NOW), "640Mi")
STOPPED = {"growth": replace(GROWN, stopped=True), "memory": "700Mi", "peak_memory": "630Mi"}


def halved(resource, uncut, limit):
    """The usage of pods that have run at this limit for a week, and were not throttled."""
    since = to_datetime(NOW - 7 * DAY)
    return {"limit_cuts": {resource: LimitCut(limit, since, uncut, uncut, 0, to_datetime(NOW), since)}}


def amounts(resource, text):
    return Amounts(*(None if part == "-" else parse(resource, part) for part in text.split("/")))


def app(cpu="-/-", memory="-/-", usage=None, floor=None, in_place=False, heap=None, restarts=(), **rules):
    size = Size(amounts("cpu", cpu), amounts("memory", memory))
    known = ContainerProfile(floor and Floor(floor, to_datetime(NOW)), usage=replace(MEASURED, **usage or {}))
    runtime = heap and RuntimeSettings((MemoryFlag("-Xmx", Runtime.JVM, FlagEffect.MAX_HEAP, heap),))
    container = Container("app", size, restarts_on_resize=restarts, runtime=runtime)
    rules = Rules(**{"usage_resources": BOTH, "usage_limits": UsageLimits.FOLLOW, **rules})
    return SizingInput(
        container, size, rules, known, NOW, qos_class([size]) == "Guaranteed", running=size if in_place else None
    )


def propose(given):
    return propose_in_place(given) if given.in_place else pipeline.propose(given)


def again(before, in_place=False):
    """The pod that came out, at a second pass of admission or once it runs."""
    size = propose(before).size
    guaranteed = qos_class([size]) == "Guaranteed"
    if in_place:
        return replace(before, guaranteed=guaranteed, running=size)
    return replace(before, container=replace(before.container, size=size), guaranteed=guaranteed)


@pytest.mark.parametrize(
    ("given", "expected", "why"),
    [
        (app(memory="1Gi/2Gi"), "220Mi/2Gi", "calls for 220Mi"),
        (app(memory="-/-"), "220Mi/-", "calls for"),
        (app(memory="64Mi/128Mi"), "220Mi/275Mi", "calls for"),
        (app(memory="64Mi/128Mi", max_memory=200 * MI), "200Mi/200Mi", "ceiling"),
        (app(memory="1Gi/2Gi", min_memory=300 * MI), "300Mi/2Gi", ""),
        (app(memory="1Gi/2Gi", usage_resources=frozenset({"cpu"})), "1Gi/2Gi", ""),
        (app("1/1", "1Gi/1Gi"), "512Mi/512Mi", "at most halved"),
        (app("1/1", "1Gi/1Gi", halved("memory", "1Gi", "512Mi")), "300Mi/300Mi", "well above the peak"),
        (app("1/1", "512Mi/512Mi", STOPPED), "640Mi/640Mi", "fills whatever limit"),
        (app("1/1", "512Mi/512Mi", STOPPED, min_memory=GI), "1Gi/1Gi", ""),
        (app(memory="256Mi/512Mi", usage=STOPPED), "640Mi/640Mi", "fills whatever limit"),
        (app("1/1", "128Mi/128Mi", usage={"memory": "8Mi", "peak_memory": "4Mi"}), "68Mi/68Mi", "well above"),
        (app(memory="220Mi/600Mi", usage={"hold": HELD}, in_place=True), "600Mi/600Mi", "undone"),
        (app("1/1", "256Mi/256Mi"), "256Mi/256Mi", "well above the peak"),
        (app(memory="1Gi/2Gi", usage={"observed_seconds": 7200}), "1Gi/2Gi", "nothing is lowered on 2h"),
        (app(memory="64Mi/2Gi", usage={"observed_seconds": 7200}), "220Mi/2Gi", ""),
        (app(memory="1Gi/2Gi", usage={"memory": None, "abstained": "too new"}), "1Gi/2Gi", "too new"),
        (app(memory="1Gi/2Gi", usage={"memory": "lots"}), "1Gi/2Gi", "no recommendation"),
        (app(memory="1Gi/2Gi", usage={"updated_at": to_datetime(NOW - 15 * DAY)}), "1Gi/2Gi", "too old"),
        (app(memory="1Gi/2Gi", usage={"memory_left_alone": "an HPA"}), "1Gi/2Gi", "left alone: an HPA"),
        (app(memory="1Gi/2Gi", floor="700Mi", oom_request=OomRequest.FLOOR), "700Mi/2Gi", "OOM-killed"),
        (app(memory="2Gi/2Gi", heap=GI), "1280Mi/2Gi", "JVM"),
        (app(memory="512Mi/2Gi", heap=GI), "512Mi/2Gi", "JVM"),
        (app(memory="64Mi/2Gi", heap=GI), "1280Mi/2Gi", "JVM"),
        (app(memory="1Gi/2Gi", usage={"hold": HELD}), "600Mi/2Gi", "as it was killed"),
        (app(memory="220Mi/2Gi", usage={"hold": HELD}, in_place=True), "600Mi/2Gi", "undone"),
        (app(memory="1Gi/2Gi", usage={"hold": replace(HELD, until=to_datetime(NOW))}), "220Mi/2Gi", ""),
        (app(memory="256Mi/512Mi", usage={"growth": GROWN}), "220Mi/640Mi", "close to its memory limit"),
        (app("1/1", "512Mi/512Mi", usage={"growth": GROWN}), "640Mi/640Mi", "close to"),
        (app(memory="256Mi/-", usage={"growth": GROWN}), "220Mi/-", ""),
        (app(memory="240Mi/1Gi", in_place=True), "240Mi/1Gi", "too small a change"),
        (app(memory="205Mi/1Gi", in_place=True), "220Mi/1Gi", ""),
        (app(memory="1Gi/1Gi", in_place=True, restarts=("memory",)), "1Gi/1Gi", "would restart"),
    ],
)
def test_memory(given, expected, why):
    sized = propose(given)
    assert sized.size.memory == amounts("memory", expected)
    assert why in " ".join(step.why for step in sized.steps)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (app("1/2"), "100m/2"),
        (app("10m/-"), "100m/-"),
        (app("10m/50m"), "49m/50m"),
        (app("10m/-", cpu_limit=80), "79m/80m"),
        (app("1/-", limit_ratio=Fraction(2)), "100m/2"),
        (app("1/2", min_request=250), "250m/2"),
        (app("10m/2", max_request=50), "50m/2"),
        (app("1/1", "1Gi/1Gi"), "1/1"),
        (app("1/1", "1Gi/1Gi", halved("cpu", "1", "160m")), "150m/150m"),
        (app("1/1", "1Gi/1Gi", usage_limits=UsageLimits.UNCHANGED), "1/1"),
        (app("150m/150m", "1Gi/1Gi", usage={"cpu": "5m", **halved("cpu", "150m", "110m")}), "100m/100m"),
        (app("40m/40m", "1Gi/1Gi", usage={"cpu": "5m", **halved("cpu", "40m", "22m")}, min_request=20), "20m/20m"),
        (app("150m/150m", "1Gi/1Gi", usage={"hold": HELD}, in_place=True), "400m/400m"),
        (app("100m/100m", "1Gi/1Gi"), "100m/100m"),
        (app("100m/100m", "1Gi/1Gi", max_request=1000), "150m/150m"),
        (app("1/2", usage={"cpu_left_alone": "an HPA"}), "1/2"),
        (app("1/2", usage={"observed_seconds": 6 * DAY}), "1/2"),
        (app("1/2", usage={"hold": HELD}), "400m/2"),
    ],
)
def test_cpu(given, expected):
    assert propose(given).size.cpu == amounts("cpu", expected)


@pytest.mark.parametrize(("container", "limit"), [("", "875Mi"), ("app", "875Mi"), ("proxy", "512Mi")])
def test_no_limit_is_lowered_to_where_an_hpas_absolute_target_could_not_be_reached(container, limit):
    given = replace(app("1/1", "1Gi/1Gi"), absolute_targets=[AbsoluteTarget("memory", container, 700 * MI, "api")])
    assert propose(given).size.memory == amounts("memory", f"{limit}/{limit}")


@pytest.mark.parametrize(("age", "size"), [(DAY - 1, "3Gi/4Gi"), (DAY, "220Mi/4Gi")])
def test_a_resize_by_hand_stands_for_min_history(age, size):
    given = replace(app(memory="3Gi/4Gi", in_place=True), resized_by_hand_at=NOW - age)
    assert propose(given).size.memory == amounts("memory", size)


def boosting(cpu, memory="-/-", **more):
    return app(cpu, memory, **{"usage_resources": frozenset(), "startup_boost": Fraction(3), **more})


@pytest.mark.parametrize(
    ("given", "starting", "ready"),
    [
        (boosting("200m/1"), "600m/3", "200m/1"),
        (boosting("200m/-"), "600m/-", "200m/-"),
        (boosting("1/1", "1Gi/1Gi"), "1/1", "1/1"),
        (boosting("400m/400m", "1Gi/1Gi"), "1200m/1200m", "400m/400m"),
        (boosting("-/-"), "-/-", "-/-"),
        (boosting("-/-", cpu_limit=500), "30m/1500m", "10m/500m"),
        (boosting("200m/-", limit_ratio=Fraction(2)), "600m/1200m", "200m/400m"),
        (boosting("200m/400m", max_limit=500), "499m/500m", "200m/400m"),
        (boosting("1/2", usage_resources=BOTH), "300m/6", "100m/2"),
        (boosting("200m/1", restarts=("cpu",)), "200m/1", "200m/1"),
        (replace(boosting("200m/1"), resizable=False), "200m/1", "200m/1"),
    ],
)
def test_the_startup_boost_is_given_once_and_taken_back(given, starting, ready):
    assert propose(given).size.cpu == amounts("cpu", starting)
    assert propose(again(given)).size.cpu == amounts("cpu", starting)
    assert propose(again(given, in_place=True)).size.cpu == amounts("cpu", ready)


def test_a_false_claim_about_the_author_gains_no_cpu():
    claimed = replace(boosting("200m/1"), author=Size(Amounts(50_000, 50_000)))
    assert propose(claimed).size.cpu == amounts("cpu", "600m/3")


def random_app(rng):
    pick = rng.choice
    limit_rule = pick([{}, {}, {"cpu_limit": 500}, {"limit_ratio": Fraction(2)}, {"remove_limit": True}])
    return app(
        pick(["-/-", "50m/-", "2/-", "50m/200m", "1/4", "1/1", "100m/100m"]),
        pick(["-/-", "64Mi/-", "64Mi/128Mi", "1Gi/2Gi", "1Gi/1Gi", "256Mi/256Mi"]),
        {
            "cpu": pick(["20m", "100m", "700m", "3"]),
            "memory": pick(["220Mi", "256Mi", "900Mi"]),
            "observed_seconds": pick([3600, 7 * DAY]),
            "hold": pick([None, None, HELD]),
            "growth": pick([None, None, GROWN]),
        },
        floor=pick([None, None, "356Mi"]),
        heap=pick([None, None, 512 * MI]),
        usage_resources=pick([BOTH, BOTH, frozenset({"cpu"}), frozenset({"memory"}), frozenset()]),
        startup_boost=pick([None, Fraction(2)]),
        overwrite=pick([False, False, True]),
        max_limit=pick([None, None, 800]),
        max_request=pick([None, None, 1500]),
        **limit_rule,
    )


def test_any_size_is_valid_and_a_second_pass_changes_nothing():
    rng = random.Random(7)
    for _ in range(2000):
        given = random_app(rng)
        size = propose(given).size
        for amounts in (size.cpu, size.memory):
            assert amounts.limit is None or amounts.request <= amounts.limit, given
        if given.guaranteed:
            assert qos_class([size]) == "Guaranteed", given
        elif given.author.memory.limit:
            assert size.memory.limit >= given.author.memory.limit, given
        assert propose(again(given)).size == size, given


def test_a_running_pod_settles_within_two_resizes():
    rng = random.Random(8)
    for _ in range(2000):
        running = again(random_app(rng), in_place=True)
        resized = running
        for _ in range(2):
            resized = replace(again(resized, in_place=True), guaranteed=running.guaranteed)
        assert propose(resized).size == resized.running, running

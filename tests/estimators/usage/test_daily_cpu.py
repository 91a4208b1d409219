import pytest
from msgspec.structs import replace

from estimators.estimator import SizingInput
from estimators.in_place import propose_in_place
from estimators.pipeline import propose
from estimators.usage.history import UsageSample
from estimators.usage.learning import learn, stored_millis
from kube.pods import Amounts, Container, Size
from kube.quantity import GI, MI
from kube.times import DAY, HOUR, to_datetime
from policies.container_profile import ContainerProfile
from policies.rules import Rules
from policies.sizing import Mode
from policies.usage import CpuSchedule, Usage

START = 1_700_000_000 // DAY * DAY
DAILY = Rules(usage_resources=frozenset({"cpu"}), daily_cpu=True)


def office_hours(hour):
    return 2 if 9 <= hour % 24 < 17 else 0.2


def learnt(hours, cores=office_hours):
    times = range(0, int(hours * HOUR), 600)
    return learn(None, (UsageSample(START + time, cores(time / HOUR), 100 * MI) for time in times), daily_cpu=True)


def schedule(usage):
    return [stored_millis(request) for request in usage.cpu_schedule.requests]


@pytest.mark.parametrize(
    ("hours", "cores", "expected"),
    [
        (72 + 3.5, office_hours, [212, 212, 212]),
        (72 + 7.5, office_hours, [212, 2120, 2120]),
        (72 + 17.5, office_hours, [2120, 2120, 2120]),
        (72 + 18.5, office_hours, [212, 212, 212]),
        (72 + 3.5, lambda hour: 1 if hour > 75 else office_hours(hour), [1060, 1060, 1060]),
        (72 + 3.5, lambda hour: 5 if 24 < hour < 30 else office_hours(hour), [212, 212, 212]),
    ],
    ids=["night", "an hour ahead of the load", "load just over", "evening", "a busy night", "one odd day"],
)
def test_the_schedule_for_the_next_three_hours(hours, cores, expected):
    assert schedule(learnt(hours, cores)) == pytest.approx(expected, rel=0.01)


def test_the_schedule_covers_a_load_that_comes_once_a_week():
    assert schedule(learnt(7 * 24 + 8.5, lambda hour: office_hours(hour) if hour < 24 else 0.2))[0] > 2000


def test_there_is_no_schedule_before_the_third_day_or_without_the_option():
    assert learnt(47).cpu_schedule is None
    assert learn(learnt(75), ()).cpu_schedule is None


def request(usage, now, rules=DAILY, cpu=1000, guaranteed=False, in_place=True):
    size = Size(Amounts(cpu, cpu if guaranteed else None), Amounts(GI, GI))
    known = ContainerProfile(usage=usage)
    sizing = SizingInput(
        Container("app", size), size, rules, known, now, guaranteed=guaranteed, running=size if in_place else None
    )
    return (propose_in_place if in_place else propose)(sizing).size.cpu.request


STORED = Usage(
    updated_at=to_datetime(START),
    observed_seconds=7 * DAY,
    cpu="600m",
    cpu_schedule=CpuSchedule(to_datetime(START), ("100m", "800m", "oops")),
)


@pytest.mark.parametrize(
    ("after", "given", "expected"),
    [
        (0, {}, 100),
        (HOUR, {}, 800),
        (HOUR, {"cpu": 860}, 800),
        (HOUR, {"cpu": 830}, 830),
        (0, {"rules": replace(DAILY, min_request=250)}, 250),
        (2 * HOUR, {}, 600),
        (3 * HOUR, {}, 600),
        (-1, {}, 600),
        (0, {"in_place": False}, 600),
        (0, {"rules": replace(DAILY, daily_cpu=False)}, 600),
        (0, {"rules": replace(DAILY, mode=Mode.ON_CREATE), "in_place": False}, 600),
        (0, {"guaranteed": True, "cpu": 1500}, 1500),
    ],
)
def test_where_the_schedule_applies_and_where_the_steady_recommendation_does(after, given, expected):
    assert request(STORED, START + after, **given) == expected

import pytest
from msgspec.structs import replace

from estimators.usage.floors import review_floors
from estimators.usage.growth import MemorySample, limit_needed, review_growth
from estimators.usage.observed import NearLimit, ObservedContainer, Replica
from kube.pods import Amounts, Container, Size
from kube.quantity import GI, MI, to_bytes
from kube.times import DAY, HOUR, to_datetime
from policies.container_profile import ContainerProfile, Floor
from policies.rules import Rules
from policies.usage import Growth, Usage

NOW = 1_800_000_000
RULES = Rules(usage_resources=frozenset({"cpu", "memory"}))


def reviewed_floor(entry, used, authors_limit):
    author = Size(memory=Amounts(authors_limit, authors_limit))
    seen = ObservedContainer("app", Rules(), [Replica(Container("app", author), author, 0)], used=used)
    return review_floors(entry, seen, NOW).floor


def known(floor, peak="300Mi", observed=2 * DAY):
    usage = Usage(updated_at=to_datetime(NOW), observed_seconds=observed, memory="100Mi", peak_memory=peak)
    return ContainerProfile(floor, usage=usage)


def doubled(age=2 * DAY):
    return Floor("712Mi", to_datetime(NOW - age), "356Mi", plain="456Mi")


@pytest.mark.parametrize(
    ("entry", "size"),
    [
        (known(doubled()), "456Mi"),
        (known(doubled(), peak="500Mi"), "600Mi"),
        (known(doubled(), peak="700Mi"), "712Mi"),
        (known(doubled(age=23 * HOUR)), "712Mi"),
        (known(doubled(), observed=23 * HOUR), "712Mi"),
        (known(replace(doubled(), plain=None)), "712Mi"),
    ],
)
def test_a_doubled_floor_relaxes_to_the_plain_bump_or_the_need(entry, size):
    assert reviewed_floor(entry, 100 * MI, 256 * MI).size == size


@pytest.mark.parametrize(
    ("age", "used_mi", "authors_limit", "renewed"),
    [
        (6 * DAY, 300, 256 * MI, True),
        (6 * DAY, 200, 256 * MI, False),
        (6 * DAY, 300, GI, False),
        (6 * DAY, 300, None, True),
        (HOUR, 300, 256 * MI, False),
        (8 * DAY, 300, 256 * MI, False),
    ],
)
def test_a_floor_is_renewed_while_the_authors_size_would_be_killed(age, used_mi, authors_limit, renewed):
    entry = ContainerProfile(Floor("356Mi", to_datetime(NOW - age), "256Mi"))
    floor = reviewed_floor(entry, used_mi * MI, authors_limit)
    assert floor.needed_at == (to_datetime(NOW) if renewed else None)


@pytest.mark.parametrize(
    ("before_mi", "used_mi", "needed_mi"),
    [
        (None, 840, 0),
        (None, 860, 1250),
        (690, 700, 0),
        (580, 700, 1325),
        (100, 550, 0),
        (100, 800, 2000),
        (990, 800, 0),
    ],
)
def test_a_limit_of_1000_mi_grows_when_it_is_near_or_about_to_be_reached(before_mi, used_mi, needed_mi):
    before = before_mi and MemorySample(NOW - 60, before_mi * MI)
    assert limit_needed(1000 * MI, MemorySample(NOW, used_mi * MI), before) == needed_mi * MI


def test_growth_stops_at_the_ceiling_and_lapses_once_it_is_not_used():
    growth = review_growth(Usage(), NearLimit(3 * GI, 1800 * MI), 2 * GI, False, RULES, NOW)
    assert growth == Growth(to_datetime(NOW), "2Gi", wanted="3Gi", before="1800Mi", raises=1)
    assert (
        review_growth(Usage(growth=growth, peak_memory="1500Mi"), None, 2 * GI, False, RULES, NOW + 8 * DAY) == growth
    )
    assert review_growth(Usage(growth=growth, peak_memory="500Mi"), None, 2 * GI, False, RULES, NOW + 6 * DAY) == growth
    assert review_growth(Usage(growth=growth, peak_memory="500Mi"), None, 2 * GI, False, RULES, NOW + 8 * DAY) is None


@pytest.mark.parametrize(
    ("first_mi", "fills_in", "killed_after", "limits_mi"),
    [
        (128, None, None, [160, 200, 200, 200, 200]),
        (1024, 15, None, [2048] * 5),
        (128, None, 3, [160, 200, 200, 250, 313]),
    ],
    ids=["cache", "cache that fills fast", "a leak"],
)
def test_growth_stops_once_raises_only_get_filled(first_mi, fills_in, killed_after, limits_mi):
    usage, limit, limits = Usage(), first_mi * MI, []
    for number in range(5):
        before = fills_in and MemorySample(NOW - fills_in, limit // 2)
        near = NearLimit(limit_needed(limit, MemorySample(NOW, limit * 9 // 10), before), limit)
        for _ in range(3):  # The resize takes a few rounds.
            growth = review_growth(usage, near, 16 * GI, number >= (killed_after or 99), RULES, NOW)
            usage = Usage(growth=growth)
        limit = to_bytes(growth.limit)
        limits.append(limit // MI)
    assert (limits, growth.stopped) == (limits_mi, not killed_after)

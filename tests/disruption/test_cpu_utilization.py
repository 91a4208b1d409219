from decimal import ROUND_HALF_UP, Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disruption.cpu_utilization import Capacity, capacity, container_capacities, extend, is_fresh, is_load, percent_used
from kube.pods import Amounts, Container, Pod, Size
from kube.samples import Sample, Used


def cpu(request=None, limit=None):
    return Size(Amounts(request, limit))


def pod(pod_level=None, **containers):
    roles = {"sidecar": "sidecar", "init": "init"}
    listed = tuple(Container(name, size, roles.get(name, "app")) for name, size in containers.items())
    return Pod("shop", "web", {}, {}, None, listed, pod_level or Size())


def sample(at=0, **nanocores):
    return Sample(at, 15, {name: Used(used, 0) for name, used in nanocores.items()})


@pytest.mark.parametrize(
    ("given_pod", "author", "expected"),
    [
        (pod(app=cpu(100, 500)), {}, (500, ("app",), True)),
        (pod(app=cpu(100)), {}, (100, ("app",), False)),
        (pod(app=cpu(100, 0)), {}, (100, ("app",), False)),
        (pod(app=cpu()), {}, None),
        (pod(app=cpu(0, 0)), {}, None),
        (pod(sidecar=cpu(50), app=cpu(100, 500)), {}, (550, ("sidecar", "app"), False)),
        (pod(init=cpu(2000), app=cpu(100, 500)), {}, (500, ("app",), True)),
        (pod(app=cpu(100, 500), other=cpu()), {}, (500, ("app",), False)),
        (pod(cpu(200, 2000), app=cpu(100, 500), other=cpu()), {}, (2000, ("app", "other"), True)),
        (pod(app=cpu(100)), {"app": cpu(100, 1000)}, (1000, ("app",), True)),
        (pod(app=cpu(20)), {"app": cpu(400)}, (400, ("app",), False)),
        (pod(app=cpu(600)), {"app": cpu(400)}, (600, ("app",), False)),
        (pod(app=cpu(1000, 1000)), {"app": cpu(2000, 4000)}, (1000, ("app",), True)),
        (pod(app=cpu(100, 100)), {"app": cpu(1000, 1000)}, (1000, ("app",), True)),
        (pod(app=cpu(10, 500)), {"app": cpu()}, (500, ("app",), True)),
    ],
)
def test_capacity(given_pod, author, expected):
    assert capacity(given_pod, author) == expected


@pytest.mark.parametrize(
    ("used", "percent"),
    [
        (sample(app=998_712_345), 100),
        (sample(app=995_000_000), 100),
        (sample(app=994_999_999), 99),
        (sample(app=945_000_000), 95),
        (sample(app=0), 0),
        (sample(app=2_500_000_000), 250),
        (sample(app=100_000_000, uncounted=900_000_000), 10),
        (sample(other=10**9), None),
    ],
)
def test_percent_of_one_core(used, percent):
    assert percent_used(used, Capacity(1000, ("app",), True)) == percent


@settings(derandomize=True)
@given(st.integers(0, 10**12), st.integers(1, 10**6))
def test_percent_agrees_with_decimal_rounding(nanocores, millis):
    exact = (Decimal(nanocores) / Decimal(millis * 10**4)).quantize(Decimal(1), ROUND_HALF_UP)
    assert percent_used(sample(app=nanocores), Capacity(millis, ("app",), True)) == exact


@pytest.mark.parametrize(("age", "fresh"), [(0, True), (120, True), (121, False), (-5, True), (-121, False)])
def test_freshness(age, fresh):
    assert is_fresh(sample(at=1000 - age), now=1000, stale_after=120) == fresh


@pytest.mark.parametrize(
    ("checks", "lasted"),
    [
        pytest.param([(0, 0)], 0, id="one sample"),
        pytest.param([(0, 0), (10, 10), (20, 20), (30, 30)], 30, id="fresh samples"),
        pytest.param([(0, 0), (10, 0), (20, 0), (90, 0)], 0, id="one sample repeated"),
        pytest.param([(0, 0), (30, 0), (60, 60)], 60, id="a slow metrics server"),
        pytest.param([(0, -50), (10, 10)], 10, id="samples further apart than the checks"),
        pytest.param([(0, 0), (500, 500), (510, 510)], 10, id="a long gap"),
        pytest.param([(0, 0), (30, 30), (40, 5)], 0, id="time runs backwards"),
    ],
)
def test_how_long_a_streak_has_lasted(checks, lasted):
    streak = None
    for now, sampled_at in checks:
        streak = extend(streak, 100, sampled_at, now, longest_gap=130)
    assert streak.lasted(checks[-1][0]) == lasted


@pytest.mark.parametrize(
    ("hot", "pods", "max_hot_percent", "load"),
    [(1, 1, 50, False), (1, 1, 0, False), (1, 2, 50, False), (2, 2, 50, True), (2, 3, 50, True), (9, 9, 100, False)],
)
def test_load(hot, pods, max_hot_percent, load):
    assert is_load(hot, pods, max_hot_percent) == load


@pytest.mark.parametrize(
    ("given_pod", "expected"),
    [
        (pod(init=cpu(900), sidecar=cpu(50), app=cpu(100, 500), other=cpu()), {"sidecar": 50, "app": 500}),
        (pod(cpu(200, 2000), app=cpu(100, 500), other=cpu(10)), {"app": 500, "other": 2000}),
    ],
)
def test_each_containers_own_capacity(given_pod, expected):
    assert {capacity.containers[0]: capacity.millis for capacity in container_capacities(given_pod, {})} == expected

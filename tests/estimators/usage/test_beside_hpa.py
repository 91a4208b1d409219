import pytest
from msgspec.structs import replace

from benchmarks.beside_hpa import LOADS, simulate
from estimators.estimator import SizingInput
from estimators.pipeline import propose
from estimators.usage.history import UsageSample
from estimators.usage.learning import learn
from estimators.usage.observed import ObservedContainer, Replica, Sibling
from estimators.usage.review import review
from kube.pods import Amounts, Container, Size
from kube.quantity import GI, MI
from kube.times import DAY, HOUR
from policies.container_profile import ContainerProfile
from policies.rules import Rules
from state.autoscalers import AutoscaledResource

NOW = 1_800_000_000
RULES = Rules(usage_resources=frozenset({"cpu", "memory"}), beside_hpa=True, min_cpu_history=DAY)
AUTHOR = Size(Amounts(2000), Amounts(4 * GI))
HPA = AutoscaledResource("cpu", "", "an HPA", utilization=50, last_scaled="long ago")
USAGE = learn(None, [UsageSample(NOW - hours * HOUR, 0.1, 200 * MI) for hours in range(48, -1, -1)], batch=True)
SIDECAR = Sibling(Size(Amounts(10)), cpu=100, memory=0)


def sized(autoscaled=(HPA,), *, waited=DAY, between=None, live=None, rules=RULES, author=AUTHOR, siblings=()):
    known, replicas = ContainerProfile(usage=USAGE), [Replica(Container("app", author), author, 0)]
    for at, seen in ((NOW - waited, autoscaled), (NOW - HOUR, between or autoscaled), (NOW, autoscaled)):
        known = review(known, ObservedContainer("app", rules, replicas, seen, siblings=siblings), at)
    return propose(
        SizingInput(Container("app", author), author, rules, known, NOW, autoscalers=live or autoscaled)
    ).size


@pytest.mark.parametrize(
    ("given", "millis"),
    [
        ({}, 250),
        ({"waited": DAY - 1}, 2000),
        ({"rules": replace(RULES, beside_hpa=False)}, 2000),
        ({"rules": replace(RULES, max_request=100)}, 250),
        ({"rules": replace(RULES, min_request=400)}, 400),
        ({"author": Size(Amounts(200))}, 200),
        ({"author": Size()}, None),
        ({"autoscaled": [HPA, HPA._replace(utilization=25)]}, 500),
        ({"autoscaled": [HPA, AutoscaledResource("cpu", "", "a VPA")]}, 2000),
        ({"between": [HPA._replace(scaled_out=True)]}, 2000),
        ({"between": [HPA._replace(last_scaled="unseen")]}, 2000),
        ({"live": [HPA._replace(scaled_out=True)]}, 2000),
        ({"siblings": [SIDECAR]}, 490),
        ({"siblings": [SIDECAR], "autoscaled": [HPA._replace(container="app")]}, 250),
    ],
)
def test_the_cpu_request_beside_an_hpa(given, millis):
    assert sized(**given).cpu.request == pytest.approx(millis, abs=1)


def test_the_memory_request_beside_an_hpa():
    assert 500 * MI <= sized([HPA._replace(resource="memory")]).memory.request <= 503 * MI


def test_growing_load_gets_its_capacity_with_fewer_cores_and_no_more_scaling():
    plain, beside = (simulate(LOADS["grows 30% a day"], podtailor, days=2) for podtailor in (False, True))
    assert beside.cores < 0.8 * plain.cores
    assert (beside.scalings, beside.minutes_short) == (plain.scalings, 0)

import math
import random
from statistics import fmean

import pytest

from estimators.leaks import leak_sign
from estimators.record_kills import ObservedKill, record_kill
from estimators.usage.learning import Hour
from kube.quantity import GI, MI
from kube.times import HOUR
from policies.container_profile import ContainerProfile
from policies.rules import Rules


@pytest.mark.parametrize(
    ("sizes", "ran_for", "said"),
    [
        ([256, 256, 256], HOUR, ""),
        ([256, 356], HOUR, ""),
        ([256, 356, 456], HOUR, "outgrown 3 sizes, from 256Mi to 456Mi"),
        ([256, 356, 712], 5, ""),
        ([1024, 1229, 2048], 5, "killed even at the ceiling of 2Gi"),
        ([2048, 2048], HOUR, ""),
    ],
)
def test_kills(sizes, ran_for, said):
    known = ContainerProfile()
    for at, size in enumerate(sizes, start=1):
        known = record_kill(known, ObservedKill("pod", "uid", at, size * MI, ran_for), Rules(), 2 * GI, at)
    assert leak_sign(known, []).endswith(said)
    assert bool(leak_sign(known, [])) == bool(said)


WEEK = range(192)


def sawtooth(length, phase=0):
    """The hourly means of memory that climbs from 200Mi to 900Mi and starts again."""
    return [fmean(200 + 700 * ((hour + tenth / 10 + phase) % length) / length for tenth in range(10)) for hour in WEEK]


def sign(means):
    return leak_sign(ContainerProfile(), [Hour(at * HOUR, 0, 0, mean * MI, mean * MI) for at, mean in enumerate(means)])


@pytest.mark.parametrize(
    ("means", "leaks"),
    [
        pytest.param([100] * 30 + [100 + 5 * hour for hour in range(20)], True, id="a steady climb"),
        pytest.param([100 + 50 * hour for hour in range(6)], False, id="warming up"),
        pytest.param([100 + hour / 10 for hour in range(48)], False, id="a slight climb"),
        pytest.param([200 - 100 * math.cos(hour * math.pi / 12) for hour in range(61)], False, id="a daily wave"),
        pytest.param([500 + 2 * hour + 30 * math.sin(hour * math.pi / 12) for hour in WEEK], True, id="under a wave"),
        pytest.param(sawtooth(30), True, id="a sawtooth of 30 hours"),
        pytest.param(sawtooth(8), True, id="a sawtooth of 8 hours"),
        pytest.param(sawtooth(80), True, id="a sawtooth of 80 hours"),
        pytest.param(sawtooth(30)[:90] + [200] * 100, False, id="a leak that was fixed"),
        pytest.param([200 + 600 * min(hour % 30, 6) / 6 for hour in WEEK], False, id="a cache that fills and levels"),
        pytest.param([200 + 60 * (hour % 24 - 8) * (8 < hour % 24 < 18) for hour in WEEK], False, id="office hours"),
        pytest.param([200] * 150 + [400] * 42, False, id="a release that needs more"),
    ],
)
def test_usage(means, leaks):
    assert bool(sign(means)) == leaks


@pytest.mark.parametrize("seed", range(40))
def test_noise_and_the_moment_of_looking_neither_hide_a_sawtooth_nor_make_one_of_a_daily_wave(seed):
    chance = random.Random(seed)
    length, depth, shift = chance.uniform(8, 60), chance.uniform(0.05, 0.7), chance.uniform(0, 60)
    wave = [500 * (1 + depth * math.sin((hour + shift) * math.pi / 12)) for hour in WEEK]
    leaking, healthy = ([mean * chance.gauss(1, 0.02) for mean in means] for means in (sawtooth(length, shift), wave))
    assert "climbed and dropped" in sign(leaking)
    assert sign(healthy) == ""

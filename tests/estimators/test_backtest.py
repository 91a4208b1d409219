import random
from itertools import groupby

import pytest

from estimators.backtest import Decision, Score, decide_hourly, score, total
from estimators.usage.history import UsageSample
from estimators.usage.learning import learn, stored_bytes, stored_millis
from kube.times import DAY, HOUR
from policies.sizing import UsageHeadroom

START = 1_700_000_000 // DAY * DAY


def test_each_sample_is_scored_against_the_latest_decision_at_its_time():
    samples = [UsageSample(*values) for values in [(0, 9, 900), (10, 1, 50), (20, 3, 150), (21, 1, 120), (DAY, 1, 100)]]
    decisions = [Decision(5, 2, 100), Decision(DAY, 2, 400), Decision(DAY + 1, 1, 1)]
    scored = score(samples, decisions, warm_up=0)
    assert (scored.samples, scored.days, scored.overrun_days) == (4, 2, 1)
    assert (scored.memory_changes, scored.cpu_changes) == (1, 0)
    assert (scored.memory_slack, scored.cpu_slack, scored.cpu_short) == ((0.5 + 0.75) / 4, 1.5 / 4, 1 / 4)


def test_the_warm_up_is_not_scored():
    samples = [UsageSample(START + hour * HOUR, 1, 200 if hour < 48 else 50) for hour in range(50)]
    scored = score(samples, [Decision(0, 1, 100)])
    assert (scored.samples, scored.overrun_days) == (2, 0)


def test_a_total_weighs_workloads_by_their_samples():
    assert total([Score(samples=1, memory_slack_sum=1), Score(samples=3)]).memory_slack == 0.25
    assert total([]) == Score()


@pytest.mark.parametrize("headroom", UsageHeadroom)
def test_the_decisions_are_those_that_the_watcher_stores(headroom):
    rng = random.Random(1)
    times = range(START, START + 10 * DAY, 600)
    samples = [UsageSample(time, rng.lognormvariate(0, 1), rng.lognormvariate(20, 0.2)) for time in times]
    usage, stored = None, []
    for hour, batch in groupby(samples, key=lambda sample: sample.time // HOUR):
        usage = learn(usage, batch, headroom=headroom)
        if not usage.abstained:
            stored.append(Decision((hour + 1) * HOUR, stored_millis(usage.cpu) / 1000, stored_bytes(usage.memory)))
    assert list(decide_hourly(samples, headroom)) == stored

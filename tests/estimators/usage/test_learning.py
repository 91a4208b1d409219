import random

import pytest

from estimators.usage.history import UsageSample
from estimators.usage.learning import history_from_hours, learn, stored_bytes, stored_millis, time_series
from kube.quantity import MI
from kube.times import DAY, HOUR
from policies.sizing import UsageHeadroom
from policies.usage import Usage

START = 1_700_000_000 // DAY * DAY


def samples(hours, mi=lambda hour: 1000, cores=lambda hour: 1):
    times = range(0, int(hours * HOUR), 300)
    return [UsageSample(START + time, cores(time / HOUR), mi(time / HOUR) * MI) for time in times]


def recommended_mi(hours, mi):
    return stored_bytes(learn(None, samples(hours, mi)).memory) / MI


def spikes_at(*hours):
    return lambda hour: 2000 if hour in hours else 1000


def test_it_abstains_on_too_little_history_and_says_so():
    usage = learn(None, samples(0.5))
    assert (usage.cpu, usage.memory) == (None, None)
    assert usage.abstained == "25m of usage is known, and 1h is needed"
    assert learn(usage, samples(2)).abstained is None


def test_a_steady_workload_gets_little_headroom():
    assert 1040 < recommended_mi(72, lambda hour: 1000) < 1060


def test_a_jittery_workload_gets_more_at_the_same_peak():
    rng = random.Random(1)
    assert recommended_mi(72, lambda hour: rng.uniform(850, 1000)) > 1100


def test_a_spike_counts_at_once():
    assert recommended_mi(73, spikes_at(72)) > 2000


@pytest.mark.parametrize("days", [7, 31, 35])
def test_a_peak_that_was_seen_once_is_covered_when_it_comes_again(days):
    usage = None
    for day in range(days):
        today = [sample._replace(time=sample.time + day * DAY) for sample in samples(24, spikes_at(10 - 24 * day))]
        usage = learn(usage, today)
    usage = learn(usage, [UsageSample(START + days * DAY + 9 * HOUR, 1, 1000 * MI)])
    assert stored_bytes(usage.memory) > 2000 * MI
    assert stored_bytes(usage.peak_memory) / MI == pytest.approx(2000, abs=2)


def test_a_peak_is_forgotten_after_five_weeks():
    assert recommended_mi(36 * 24 + 1, spikes_at(10)) < 1100


def test_each_headroom_setting_doubles_the_margin_of_the_one_before():
    rng = random.Random(1)
    trace = samples(72, lambda hour: rng.uniform(850, 1000))
    lean, balanced, safe = (
        stored_bytes(learn(None, trace, headroom=headroom).memory) / MI for headroom in UsageHeadroom
    )
    assert lean > 1000
    assert (balanced - 1000, safe - 1000) == pytest.approx((2 * (lean - 1000), 4 * (lean - 1000)), rel=0.05)


def test_it_stays_ahead_of_a_leak_that_begins_after_a_quiet_week():
    def leak(hour):
        return 1000 + max(0, hour - 168) * 150

    for hours in range(173, 190):
        assert recommended_mi(hours, leak) > leak(hours + 1)


def test_cpu_follows_a_surge_within_the_hour_but_not_one_sample():
    assert stored_millis(learn(None, samples(72, cores=lambda hour: 3 if hour >= 71 else 1)).cpu) > 3000
    assert stored_millis(learn(None, samples(72, cores=lambda hour: 3 if hour == 60 else 1)).cpu) < 1250


@pytest.mark.parametrize(
    "is_busy",
    [lambda hour: hour < 120, lambda hour: hour < 120 and 9 <= hour % 24 < 12, lambda hour: 9 <= hour < 10],
    ids=["weekdays", "weekday mornings", "one hour each Monday"],
)
def test_cpu_covers_last_weeks_load_on_monday_morning(is_busy):
    week = samples(7 * 24 + 9, cores=lambda hour: 0.8 if is_busy(hour) else 0.04)
    for before in (None, Usage(cpu="46m"), Usage(cpu="790m")):
        assert 800 <= stored_millis(learn(before, week).cpu) < 950


def test_cpu_forgets_a_load_that_did_not_come_again_the_next_week():
    assert stored_millis(learn(Usage(cpu="3450m"), samples(200, cores=lambda hour: 3 if hour < 1 else 1)).cpu) < 1200


def test_batch_work_counts_the_time_that_its_runs_span():
    runs = [sample for sample in samples(8 * 24) if (sample.time - START) % DAY < 900]
    assert learn(None, runs).observed_seconds < 2 * HOUR
    assert learn(None, runs, batch=True).observed_seconds == pytest.approx(7 * DAY, abs=HOUR)


def test_a_recommendation_stands_while_the_need_is_near_it():
    usage = learn(Usage(cpu="1100m", memory="1070Mi"), samples(72))
    assert (usage.cpu, usage.memory) == ("1100m", "1070Mi")


def test_an_idle_container_still_gets_a_request():
    usage = learn(None, samples(3, lambda hour: 0, lambda hour: 0))
    assert (usage.cpu, usage.memory) == ("5m", "8Mi")


def test_an_edited_profile_is_learnt_again():
    assert learn(Usage(history="oops", cpu="lots", memory="-1"), samples(3)) == learn(None, samples(3))


def test_the_time_series_gives_each_hour():
    series = time_series(learn(None, samples(3, spikes_at(1))))
    assert [hour.time for hour in series] == [START, START + HOUR, START + 2 * HOUR]
    assert series[1][1:] == pytest.approx((1, 1, 13000 / 12 * MI, 2000 * MI), rel=1e-3)
    assert time_series(Usage()) == []


def test_a_history_built_from_hours_gives_the_same_recommendation():
    learnt = learn(None, samples(72, spikes_at(10, 30)))
    built = learn(None, (), earlier=history_from_hours(time_series(learnt)))
    assert (built.cpu, built.memory, time_series(built)) == (learnt.cpu, learnt.memory, time_series(learnt))
    assert built.observed_seconds == 72 * HOUR

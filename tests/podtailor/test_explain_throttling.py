import pytest

from kube.pods import Amounts, Size
from kube.times import DAY, to_datetime
from podtailor.explain.containers import explain_container
from policies.container_profile import ContainerProfile
from policies.rules import Rules
from policies.throttling import Throttling

NOW = 1_800_000_000


def explained(limit, stored):
    known = ContainerProfile(throttling=stored)
    return explain_container("app", known, Rules(), Size(Amounts(100, limit)), "", "", NOW).throttling


def test_throttling_is_shown_as_a_slowdown_with_the_limit_that_would_end_it():
    shown = explained(100, Throttling(to_datetime(NOW), "100m", 8.4))
    assert (shown.slowdown, shown.needed_limit) == (9.4, "940m")
    assert "cpu.throttling.heal" in shown.notes[0]


@pytest.mark.parametrize("stored", [None, Throttling(to_datetime(NOW - 2 * DAY), "100m", 0)])
def test_what_was_not_measured_lately_is_not_shown_as_zero(stored):
    assert (explained(100, stored).slowdown, explained(100, stored).summary) == (None, "not measured")


def test_a_container_with_no_cpu_limit_has_no_throttling():
    assert explained(None, None) is None

"""A quick run of the simulation. `make faults` runs a thousand histories."""

import pytest

from lab.simulation.findings import Harm
from lab.simulation.history import random_history
from lab.simulation.in_memory import run_in_memory
from lab.simulation.real import run_on
from tests.simulation.planted_faults import PLANTED_FAULTS


def harms(findings):
    return [finding for finding in findings if isinstance(finding.what, Harm)]


@pytest.mark.parametrize("seed", [1, 3, 1544])
def test_a_random_history_shows_no_harm(seed):
    assert harms(run_in_memory(random_history(seed))) == []


@pytest.mark.parametrize("harm", Harm, ids=lambda harm: harm.name)
def test_each_harm_shows_with_its_planted_fault(harm):
    assert harm in [finding.what for finding in run_in_memory(*PLANTED_FAULTS[harm])]


@pytest.mark.parametrize("harm", Harm, ids=lambda harm: harm.name)
def test_no_harm_shows_without_the_planted_fault(harm):
    assert harms(run_in_memory(PLANTED_FAULTS[harm].history)) == []


def test_a_real_quota_is_given_back_to_replicas_that_need_it(own_cluster):
    assert run_on(own_cluster, PLANTED_FAULTS[Harm.FEWER_READY].history, with_twin=False) == []

"""A quick run of the simulation. `make faults` runs a thousand histories."""

import pytest

from lab.simulation.findings import Harm
from lab.simulation.history import random_history
from lab.simulation.in_memory import run_in_memory
from lab.simulation.real import run_on
from tests.simulation.planted_faults import PLANTED_FAULTS

pytestmark = pytest.mark.integration


def harms(findings):
    return [finding for finding in findings if isinstance(finding.what, Harm)]


# Each goes wrong without the rule that it is named for.
TELLING_SEEDS = {
    "a late resize at the ceiling is repeated from below": 1544,
    "a pod with data waits for the room of a rollout": 2602,
    "a pod with data waits for a quota's hold to end": 1131,
    "a killed container restarts for a limit above its floor": 2983,
    "a refused restart holds up no other container": 3684,
    "a crash loop preempts nobody": 2878,
    "a rolling update preempts nobody": 2089,
    "a StatefulSet's smallest pod preempts nobody": 1231,
    "a nominated pod keeps its room": 1232,
    "a cap is renewed before it ends": 2299,
    "a cap gives way to free room": 4356,
    "a replacement is capped to fit beside the old pod": 2320,
    "one event on nodes whose clocks differ is no crash loop": 2207,
    "one kill takes no room of a rollout": 5651,
    "what cannot be given back leaves room for rollouts": 2793,
    "what cannot be given back leaves room for Pending pods": 4766,
    "a Pending sibling gets the limit first": 3052,
    "a rollback does not show the hook to be down": 2971,
}


@pytest.mark.parametrize("seed", TELLING_SEEDS.values(), ids=TELLING_SEEDS)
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

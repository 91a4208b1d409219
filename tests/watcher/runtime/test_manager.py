"""Leader election, with real threads and a real Lease, whose clock the test moves."""

import pytest

from kube.client.api import NOT_SENT, ApiError
from kube.client.connect import connect
from kube.client.lease import Lease
from lab.waiting import eventually
from podtailor.processes.registration import prepare
from tests.watcher.harness import FakeClock
from watcher.main import Settings, Watcher
from watcher.runtime.controller import Reconciler

DURATION = 150


class Candidate(Reconciler):
    """A watcher with a controller that counts its steps, and whose lease is tried only when the test says so."""

    def __init__(self, cluster, namespace, name, clock):
        super().__init__()
        self.lease = Lease(connect(str(cluster.kubeconfig)), namespace, "test", name, DURATION, clock)
        self.lease.retry_seconds = 3600
        self.api, self.steps, self.handovers = connect(str(cluster.kubeconfig)), 0, []
        watcher = Watcher(self.api, Settings())
        watcher.controllers = [self]
        watcher.gate.forget_rate = lambda: self.handovers.append(self.lease.held)
        self.watcher = watcher.start(self.lease)
        eventually(lambda: not self.watcher.why_not_ready(), "the caches")

    def resync(self):
        return ["key"]

    def reconcile(self, key):
        self.steps += 1
        return 0.01

    def wait_for_a_step(self):
        steps = self.steps
        eventually(lambda: self.steps > steps, "a step")


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def start(cluster, namespace, clock):
    prepare(connect(str(cluster.kubeconfig)), "podtailor")
    started = []
    yield lambda name: started.append(Candidate(cluster, namespace, name, clock)) or started[-1]
    for process in started:
        process.watcher.stop()


def test_one_acts_and_the_other_takes_over_when_it_stops(start):
    first = start("first")
    first.wait_for_a_step()
    second = start("second")
    first.wait_for_a_step()
    assert second.steps == 0
    assert not second.watcher.why_not_healthy()
    first.watcher.stop()
    eventually(second.lease.try_hold)
    second.wait_for_a_step()


def test_a_leader_that_was_paused_past_its_lease_writes_nothing(start, clock, namespace):
    leader = start("first")
    leader.wait_for_a_step()
    clock.advance(DURATION)
    with pytest.raises(ApiError) as refused:
        leader.api.request("POST", f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": "a"}})
    assert refused.value.status == NOT_SENT
    eventually(lambda: leader.handovers == [True, False], "it to stand down")


def test_a_lease_lost_and_won_again_unseen_is_a_handover_all_the_same(start):
    leader = start("first")
    leader.wait_for_a_step()
    leader.lease.term += 1
    eventually(lambda: len(leader.handovers) == 3, "it to stand down and start afresh")
    leader.wait_for_a_step()

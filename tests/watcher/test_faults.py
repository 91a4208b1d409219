"""What `make faults` has found in the watcher's loops, each in a quick form."""

import pytest

from benchmarks.faults.edits import NONSENSE
from disruption.checks import DisruptionLimits
from kube.client.api import ApiError
from kube.owners import Workload
from kube.times import MINUTE
from policies.profile import PROFILES
from tests.watcher.harness import Harness, drain


def fail_with_500(scene, monkeypatch, subresource, carried_out):
    request = scene.watcher.api.request

    def failing(method, path, *body, **options):
        if not path.endswith(subresource):
            return request(method, path, *body, **options)
        if carried_out:
            request(method, path, *body, **options)
        raise ApiError(500, "etcdserver: request timed out")

    monkeypatch.setattr(scene.watcher.api, "request", failing)


@pytest.mark.parametrize(("carried_out", "reasons"), [(True, [None, "RateLimit"]), (False, ["Refused", "Refused"])])
def test_an_eviction_that_got_500_counts_if_it_happened(scene, monkeypatch, carried_out, reasons):
    scene.restart_watcher(limits=DisruptionLimits(per_minute=1, burst=1))
    victims = [scene.watcher.record(scene.deploy(name)[0]) for name in "ab"]
    fail_with_500(scene, monkeypatch, "/eviction", carried_out)
    refusals = [scene.watcher.gate.evict(victim, "reap", "a test") for victim in victims]
    assert [refusal and refusal.reason for refusal in refusals] == reasons
    assert len(scene.profile("a").disruptions) == carried_out


def test_a_resize_that_got_500_is_not_trusted(scene, monkeypatch):
    scene.policy()
    scene.kill(scene.deploy()[0], then="running")
    fail_with_500(scene, monkeypatch, "/resize", carried_out=True)
    with pytest.raises(ApiError):
        scene.heal()
    assert [resize.before for resize in scene.profile().container("app").resizes] == ["64Mi"]


def test_a_profile_that_cannot_be_written_does_not_stop_upkeep(scene, monkeypatch):
    scene.policy()
    for name in "ab":
        scene.kill(scene.deploy(name)[0])
        scene.reconcile(name)
    scene.watcher.catch_up(scene.namespace)
    asked = []

    def refuse(workload, change):
        asked.append(workload)
        raise ApiError(403, "another hook denied the request")

    monkeypatch.setattr(scene.watcher.profiles, "update", refuse)
    drain(scene.watcher.expiry, scene.clock)
    assert {workload.name for workload in asked if workload.namespace == scene.namespace} == {"a", "b"}


@pytest.mark.parametrize("nonsense", NONSENSE, ids=range(len(NONSENSE)))
def test_nonsense_in_a_profile_stops_neither_healing_nor_upkeep(scene, nonsense):
    scene.policy()
    (victim,) = scene.deploy()
    scene.kill(victim)
    scene.reconcile()
    scene.cluster.patch(PROFILES.path(scene.namespace, "deployment-api"), {"spec": nonsense})
    scene.clock.advance(5)
    with Harness(scene.cluster, scene.clock) as watcher:
        for profile in watcher.cache.profiles.in_namespace(scene.namespace):
            watcher.expiry.reconcile(profile.workload)
        for _ in range(2):
            watcher.workloads.reconcile(Workload(scene.namespace, "Deployment", "api"))
            scene.clock.advance(10 * MINUTE)
        assert watcher.profile(scene.namespace, "api").container("app").floor.size == "164Mi"
    assert scene.is_evicted(victim)

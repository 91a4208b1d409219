import pytest

from disruption.checks import DisruptionLimits
from kube.client.api import ApiError
from kube.owners import Workload
from kube.pods import Amounts, Size
from kube.quantity import MI
from lab.waiting import eventually
from policies.profile_actions import DisruptionOutcome
from tests.estimators.builders import box
from tests.watcher.scene import SMALL, controller


def evict(scene, victim, **options):
    """The refusal's reason, or None."""
    refusal = scene.watcher.gate.evict(scene.watcher.record(victim), "reap", "a test", **options)
    return refusal and refusal.reason


def budget(scene, name="budget", **spec):
    body = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}}
    spec = {"selector": {"matchLabels": {"app": "api"}}, **spec}
    path = scene.cluster.path(scene.cluster.create({**body, "spec": spec}, scene.namespace))
    eventually(lambda: scene.cluster.get(path)["status"].get("observedGeneration"), "the budget's status")
    return path


def test_one_ready_pod_is_down_at_a_time_across_a_restart(scene):
    first, second, _ = scene.deploy(replicas=3)
    assert evict(scene, first) is None
    assert evict(scene, second) == "OneAtATime"
    scene.restart_watcher()
    assert evict(scene, second) == "OneAtATime"
    scene.pods(count=3)
    assert evict(scene, second) is None


def test_the_rate_holds_across_workloads_and_a_restart(scene):
    limits = DisruptionLimits(per_minute=6, burst=2)
    scene.restart_watcher(limits=limits)
    victims = [scene.deploy(name)[0] for name in "abc"]
    assert [evict(scene, victim) for victim in victims] == [None, None, "RateLimit"]
    scene.restart_watcher(limits=limits)
    assert evict(scene, victims[2]) == "RateLimit"
    scene.clock.advance(10)
    assert evict(scene, victims[2]) is None


def test_the_wait_doubles_after_each_eviction_that_did_not_help(scene):
    (victim,), waits = scene.deploy(), []
    for _ in range(3):
        assert evict(scene, victim) is None
        (victim,) = scene.pods()
        scene.watcher.gate.judge(
            Workload(scene.namespace, "Deployment", "api"), scene.profile().disruptions[-1], DisruptionOutcome.NO_HELP
        )
        scene.restart_watcher(limits=DisruptionLimits(max_backoff=200))
        waits.append(scene.watcher.gate.evict(scene.watcher.record(victim), "reap", "a test").retry_in)
        scene.clock.advance(waits[-1])
    assert waits == [60, 120, 200]


@pytest.mark.parametrize(("budgets", "reason"), [(1, "Budget"), (2, "TwoBudgets")])
def test_a_budgets_refusal_is_retried_with_back_off_and_said_once(scene, budgets, reason):
    (victim,) = scene.deploy()
    paths, waits = [budget(scene, f"budget-{n}", minAvailable=1) for n in range(budgets)], []
    for _ in range(3):
        refusal = scene.watcher.gate.evict(scene.watcher.record(victim), "reap", "a test")
        waits.append((refusal.reason, refusal.retry_in))
        scene.clock.advance(refusal.retry_in)
    assert waits == [(reason, 5), (reason, 10), (reason, 20)]
    assert (scene.is_evicted(victim), len(scene.messages(reason)), scene.profile().disruptions) == (False, 1, ())
    for path in paths:
        scene.cluster.delete(path)
    assert (evict(scene, victim), scene.is_evicted(victim), scene.hold(purpose="reap")) == (None, True, None)


def test_a_budget_that_blocks_a_crash_loop_is_told_the_remedy(scene):
    scene.policy()
    (victim,) = scene.deploy()
    scene.kill(victim)
    budget(scene, minAvailable=1)
    scene.heal()
    assert not scene.is_evicted(victim)
    assert "unhealthyPodEvictionPolicy: AlwaysAllow" in scene.messages("Budget")[0]


def test_a_new_pod_of_the_same_name_is_not_evicted_in_the_old_ones_place(scene):
    (old,) = scene.run(controller("StatefulSet", "api", SMALL))
    stale = scene.watcher.record(old)
    scene.watcher.caches.stop()
    scene.kubelet.finish(old)
    (new,) = scene.pods()
    assert scene.watcher.gate.evict(stale, "reap", "a test").reason == "Gone"
    assert (new["metadata"]["name"], scene.is_evicted(new)) == (old["metadata"]["name"], False)


def test_the_last_check_is_made_on_fresh_state(scene):
    (victim,) = scene.deploy()
    scene.kubelet.set_ready(victim, False)
    stale = scene.watcher.record(victim)
    scene.kubelet.set_ready(victim, True)
    assert scene.watcher.gate.evict(stale, "heal", "a test", still_wanted=lambda fresh: not fresh.ready)
    assert not scene.is_evicted(victim)


def test_an_eviction_that_was_stored_but_never_sent_is_made_by_the_next_watcher(scene, monkeypatch):
    (victim,) = scene.deploy()
    monkeypatch.setattr(scene.watcher.gate._evictor, "ask", lambda *_, **__: pytest.exit("killed"))
    with pytest.raises(pytest.exit.Exception):
        evict(scene, victim)
    scene.restart_watcher()
    scene.clock.advance(31)
    assert (evict(scene, victim), scene.is_evicted(victim), len(scene.profile().disruptions)) == (None, True, 1)


def test_a_resize_that_restarts_keeps_to_the_budget_and_takes_turns(scene):
    restarts = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    first, second = scene.deploy("api", box(memory="64Mi/64Mi", resizePolicy=restarts), replicas=2)

    def resize(victim):
        bigger = {"app": Size(memory=Amounts(164 * MI, 164 * MI))}
        refusal = scene.watcher.resizer.resize(scene.watcher.record(victim), bigger, "heal", "a test")
        return refusal and refusal.reason

    path = budget(scene, minAvailable=2)
    assert (resize(first), scene.memory()) == ("Budget", ["64Mi/64Mi"] * 2)
    scene.cluster.delete(path)
    scene.clock.advance(5)
    assert (resize(first), resize(second)) == (None, "OneAtATime")
    scene.kubelet.confirm_resize(first)
    assert (resize(second), scene.memory(), scene.is_evicted(first)) == (None, ["164Mi/164Mi"] * 2, False)


def test_a_restart_that_was_stored_but_never_sent_is_settled(scene):
    restarts = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    first, second = scene.deploy("api", box(memory="64Mi/64Mi", resizePolicy=restarts), replicas=2)

    def lost():
        raise ApiError(0, "the connection broke")

    with pytest.raises(ApiError):
        scene.watcher.gate.restart(scene.watcher.record(first), "heal", "a test", lost)
    assert evict(scene, second) == "OneAtATime"
    scene.clock.advance(31)
    assert (evict(scene, second), [disruption.restart for disruption in scene.profile().disruptions]) == (None, [False])


def test_a_heal_goes_ahead_of_the_reaps_that_wait_for_the_rate(scene):
    scene.restart_watcher(limits=DisruptionLimits(per_minute=6, burst=1))
    scene.policy()
    *hot, crashing = (scene.deploy(name)[0] for name in ("a", "b", "c", "api"))
    assert [evict(scene, victim) for victim in hot] == [None, "RateLimit", "RateLimit"]
    scene.kill(crashing)
    scene.heal()
    assert scene.hold() == "RateLimit"
    scene.clock.advance(3)
    assert [evict(scene, victim) for victim in hot[1:]] == ["RateLimit"] * 2
    scene.reconcile()
    assert scene.is_evicted(crashing)

"""The CPU reaper against a real API server, on a clock that the test moves."""

import pytest

from kube.times import format_time
from lab.waiting import eventually
from lab.workloads import deployment, pod, pod_template
from tests.watcher.controllers.reaper.scene import INTERVAL, ONE_CORE


def uid(pod):
    return pod["metadata"]["uid"]


def test_a_hot_pod_is_reaped_on_time_and_its_idle_sibling_is_not(scene):
    hot, idle = scene.run(deployment("web", ONE_CORE, replicas=2), 2)
    scene.metrics.set_pod(hot, cpu="998712345n")
    scene.metrics.set_pod(idle, cpu="994000000n")
    scene.policy()
    assert 0 < scene.check() <= INTERVAL
    since = format_time(scene.clock())

    scene.after(20)
    assert scene.evicted() == []
    [listed] = scene.status()["hotPods"]
    assert (listed["uid"], listed["percent"], listed["since"]) == (uid(hot), 100, since)
    assert scene.metrics_condition() == ("True", "Available")

    scene.after(10)
    assert scene.evicted() == [uid(hot)]
    [reaped] = scene.status()["reaped"]
    assert (reaped["uid"], reaped["since"], reaped["evictedAt"]) == (uid(hot), since, format_time(scene.clock()))
    assert scene.status()["hot"] == 0
    [message] = scene.messages("Reaped")
    assert "100% of its CPU capacity" in message
    assert "30s (CpuReaperPolicy/test)" in message


@pytest.mark.parametrize("pause", ["cool", "no sample", "metrics down", "watcher restart", "policy edit"])
def test_a_break_of_one_check_starts_the_clock_over(scene, pause):
    web = scene.hot_pod()
    scene.policy()
    scene.hot_for(20)
    match pause:
        case "cool":
            scene.metrics.set_pod(web, cpu="10m")
        case "no sample":
            scene.metrics.forget(web)
        case "metrics down":
            scene.metrics.down = True
    if pause == "watcher restart":
        scene.restart_watcher()
    elif pause == "policy edit":
        scene.policy(thresholdPercent=90)
    else:
        scene.after(10)
        assert scene.status()["hot"] == 0
    scene.metrics.down = False
    scene.metrics.set_pod(web, cpu="1")

    scene.hot_for(20)
    assert scene.evicted() == []
    scene.after(10)
    assert scene.evicted() == [uid(web)]


def test_with_metrics_down_nothing_is_evicted_and_a_condition_says_why(scene):
    scene.hot_pod()
    scene.policy()
    scene.metrics.down = True
    scene.after(60, step=20)
    assert (scene.evicted(), scene.metrics_condition()) == ([], ("False", "Unavailable"))
    scene.metrics.down = False
    scene.after(10)
    assert scene.metrics_condition() == ("True", "Available")


def test_one_sample_that_repeats_evicts_nothing_and_goes_stale(scene):
    web = scene.hot_pod()
    scene.metrics.set_pod(web, cpu="1", at=scene.clock())
    scene.policy()
    scene.after(150, step=30)
    assert (scene.evicted(), scene.metrics_condition()) == ([], ("False", "Stale"))


def test_two_policies_keep_separate_clocks_share_one_list_and_evict_once(scene):
    web = scene.hot_pod()
    scene.metrics.set_pod(web, cpu="850m")
    scene.policy("slow", thresholdPercent=80, forSeconds=50)
    scene.policy("quick", thresholdPercent=100, forSeconds=20)
    scene.hot_for(20)
    scene.metrics.set_pod(web, cpu="1")
    scene.after(20)
    assert scene.evicted() == []
    assert scene.status("slow")["hotPods"][0]["since"] < scene.status("quick")["hotPods"][0]["since"]

    scene.after(10)  # Both fall due.

    assert scene.evicted() == [uid(web)]
    assert len(scene.profile().disruptions) == len(scene.messages("Reaped")) == 1
    assert len(scene.status("slow")["reaped"] + scene.status("quick")["reaped"]) == 1
    assert sum(scene.namespace in request for request in scene.metrics.requests) == 6


def test_a_statefulset_pod_made_again_under_its_name_starts_afresh(scene):
    [first] = scene.run({**deployment("web", ONE_CORE), "kind": "StatefulSet"})
    scene.metrics.set_pod(first, cpu="1")
    scene.policy()
    scene.hot_for(20)
    # The watcher's cache stays behind, so it finds the first pod due while the second has the name.
    store = scene.harness.pods.store
    outdated = scene.harness.record(first)
    scene.cluster.delete(first, gracePeriodSeconds=0)
    [second] = scene.pods()
    current = scene.harness.record(second)
    store.set((scene.namespace, "web-0"), outdated)
    scene.clock.advance(10)
    scene.reaper.reconcile(scene.namespace)
    assert scene.evicted() == []

    store.set((scene.namespace, "web-0"), current)
    scene.hot_for(20)
    assert scene.evicted() == []
    scene.after(10)
    assert scene.evicted() == [uid(second)]


JOB = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "web"},
    "spec": {"template": pod_template("web", ONE_CORE, restartPolicy="Never")},
}
OPTED_OUT = deployment("web", ONE_CORE, annotations={"karpenter.sh/do-not-disrupt": "true"})


@pytest.mark.parametrize(
    ("manifest", "dry_run", "reason"),
    [
        (pod("web", ONE_CORE), False, "NoController"),
        (JOB, False, "Job"),
        (JOB, True, "Job"),
        (OPTED_OUT, False, "OptedOut"),
        (deployment("web", ONE_CORE), True, "DryRun"),
    ],
)
def test_a_pod_that_is_held_back_is_named_in_one_event_and_in_the_status(scene, manifest, dry_run, reason):
    [web] = scene.run(manifest)
    scene.metrics.set_pod(web, cpu="1")
    scene.policy(dryRun=dry_run, forSeconds=10)
    scene.hot_for(30)
    assert scene.evicted() == []
    [message] = scene.messages(reason)
    assert f"{web['metadata']['name']} is not reaped" in message
    assert scene.status()["hotPods"][0]["action"].startswith(f"{reason}: ")


def test_a_budget_holds_a_reap_back_until_it_is_lifted(scene):
    web = scene.hot_pod()
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    budget = scene.cluster.path(scene.cluster.create(budget, scene.namespace))
    eventually(lambda: scene.cluster.get(budget)["status"]["currentHealthy"] == 1)
    scene.policy(forSeconds=10)
    scene.hot_for(30)
    assert (scene.evicted(), len(scene.messages("Budget"))) == ([], 1)

    scene.cluster.delete(budget)
    scene.after(30)
    assert scene.evicted() == [uid(web)]


def test_load_evicts_none_and_the_last_pod_to_cool_gets_its_full_time(scene):
    first, second = scene.run(deployment("web", ONE_CORE, replicas=2), 2)
    for hot in (first, second):
        scene.metrics.set_pod(hot, cpu="1")
    scene.policy()
    scene.hot_for(40)
    assert (scene.evicted(), len(scene.messages("Load")), scene.profile().holds["reap"].reason) == ([], 1, "Load")

    scene.metrics.set_pod(first, cpu="0")
    scene.after(20)
    assert (scene.evicted(), scene.profile().holds) == ([], {})
    scene.after(10)
    assert scene.evicted() == [uid(second)]


def test_the_wait_doubles_while_replacements_run_hot_and_ends_with_one_that_stays_cool(scene):
    def seconds_until_reaped(web):
        scene.metrics.set_pod(web, cpu="1")
        scene.after(30, step=30)
        started = scene.clock()
        while scene.evicted() != [uid(web)] and scene.clock() < started + 600:
            scene.after(30, step=30)
        return scene.clock() - started

    scene.policy()
    scene.run(deployment("web", ONE_CORE))
    assert [seconds_until_reaped(*scene.pods()) for _ in range(3)] == [30, 30 + 60, 30 + 120]

    [calm] = scene.pods()
    scene.metrics.set_pod(calm, cpu="10m")
    scene.after(600, step=300)
    assert [disruption.outcome for disruption in scene.profile().disruptions] == ["NoHelp", "NoHelp", "Helped"]
    assert seconds_until_reaped(calm) == 30
    assert len(scene.status()["reaped"]) == 4


def test_pods_that_are_not_selected_or_are_exempt_are_not_even_listed(scene):
    [web], [other] = scene.run(deployment("web", ONE_CORE)), scene.run(deployment("other", ONE_CORE))
    scene.cluster.patch(web, {"metadata": {"labels": {"podtailor.io/ignore": "true"}}})
    for hot in (web, other):
        scene.metrics.set_pod(hot, cpu="1")
    scene.policy(podSelector={"matchLabels": {"app": "web"}}, forSeconds=10)
    scene.hot_for(20)
    assert (scene.evicted(), scene.status()["hot"]) == ([], 0)


@pytest.mark.parametrize("end", ["deleted", "made invalid"])
def test_a_policy_that_ends_leaves_no_hold_and_no_hot_pods(scene, end):
    scene.hot_pod()
    scene.policy(dryRun=True, forSeconds=10)
    scene.hot_for(10)
    assert scene.profile().holds["reap"].reason == "DryRun"
    if end == "deleted":
        scene.cluster.kubectl("delete", "cpureaperpolicy", "test", "-n", scene.namespace)
    else:
        scene.policy(thresholdPercent=0)
    scene.check()
    assert (scene.evicted(), scene.profile().holds) == ([], {})
    assert end == "deleted" or "hotPods" not in scene.status()


def test_a_check_that_finds_nothing_new_writes_nothing(scene):
    web = scene.hot_pod()
    scene.policy(thresholdPercent=90, forSeconds=600)
    scene.check()
    before = scene.status()
    scene.metrics.set_pod(web, cpu="950m")
    scene.after(20)
    assert scene.status() == before


def test_one_hot_container_of_two_is_reaped_only_with_scope_container(scene):
    [web] = scene.run(deployment("web", ONE_CORE, ONE_CORE | {"name": "proxy"}))
    scene.metrics.set_pod(web, containers={"app": {}, "proxy": {"cpu": "1"}})
    scene.policy(forSeconds=10)
    scene.hot_for(10)
    assert scene.evicted() == []
    scene.policy(forSeconds=10, scope="Container")
    scene.hot_for(10)
    assert scene.evicted() == [uid(web)]
    assert "container proxy is at 100%" in scene.messages("Reaped")[0]


def test_a_hot_pod_is_listed_while_the_windows_are_closed_and_reaped_when_they_open(scene):
    web = scene.hot_pod()
    opening = (scene.clock() // 60 + 3) * 60
    scene.policy(windows=[{"kind": "Allow", "schedule": f"{opening // 60 % 60:.0f} * * * *", "duration": "5m"}])
    scene.hot_for(60)
    assert scene.evicted() == []
    assert f"the next opening is at {format_time(opening)}" in scene.status()["hotPods"][0]["action"]
    scene.after(120, step=20)
    assert scene.evicted() == [uid(web)]


def test_a_frozen_policy_reaps_nothing(scene):
    scene.hot_pod()
    scene.policy(freeze=True)
    scene.hot_for(40)
    assert scene.evicted() == []
    assert "freeze: true" in scene.status()["hotPods"][0]["action"]

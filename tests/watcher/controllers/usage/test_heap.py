"""memory.oom.heap, from a termination message to the bigger pod, on a real API server."""

import json

from kube.times import HOUR
from tests.podtailor.running import run
from tests.watcher.controllers.usage.test_real_workloads import FOLLOW, GUARANTEED

HEAP = {"memory": {"oom": {"heap": True}}}
ONE_GI = {"requests": {"memory": "1Gi"}, "limits": {"memory": "1Gi"}}
LOG = 'password=hunter2\nException in thread "main" java.lang.OutOfMemoryError: Java heap space\n'


def explain(stage):
    return run("explain", "deployment/api", "-n", stage.namespace, "--kubeconfig", stage.cluster.kubeconfig).stdout


def is_running(stage, pod):
    return pod["metadata"]["uid"] in [pod["metadata"]["uid"] for pod in stage.pods()]


def test_a_crash_loop_for_lack_of_heap_is_healed_and_the_log_is_kept_nowhere(hooked):
    [pod] = hooked.deploy(HEAP, **ONE_GI)
    assert pod["spec"]["containers"][0]["terminationMessagePolicy"] == "FallbackToLogsOnError"
    hooked.crash(pod, LOG, then="backoff")
    said = explain(hooked)
    for _ in range(2):
        hooked.reconcile()
        hooked.clock.advance(10)
    assert [(kill.cause, kill.size, kill.floor) for kill in hooked.known().kills] == [("Heap", "1Gi", "1229Mi")]
    assert not is_running(hooked, pod)
    hooked.kubelet.run_pods(hooked.namespace, 1)
    assert hooked.sizes("memory") == ["1229Mi/1229Mi"]
    events = json.dumps(hooked.cluster.events(hooked.namespace))
    assert "out of heap" in events
    assert "hunter2" not in said + events + repr(hooked.known())


def test_a_process_that_is_resized_keeps_its_heap_until_it_starts_anew(stage):
    [pod] = stage.deploy(HEAP, **ONE_GI)
    stage.clock.advance(HOUR)
    stage.crash(pod, LOG)
    stage.reconcile()
    stage.apply(after=0)
    stage.confirm()
    assert stage.sizes("memory") == ["1229Mi/1229Mi"]
    assert "grows only when the container next starts" in stage.events("Resized")[0]
    assert "started at 1Gi, and keeps that heap" in explain(stage)

    stage.clock.advance(60)
    stage.crash(pod, LOG, then="backoff")
    stage.reconcile()
    assert ([kill.size for kill in stage.known().kills], stage.known().floor.size) == (["1Gi", "1Gi"], "1229Mi")
    assert is_running(stage, pod)
    assert not stage.harness.profile(stage.namespace, "api").holds

    stage.kubelet.restart(pod)
    stage.clock.advance(HOUR)
    stage.crash(pod, LOG)
    stage.reconcile()
    assert stage.known().floor.size == "1475Mi"


def test_a_fixed_heap_gives_no_floor_and_no_eviction_but_names_the_flag(stage):
    [pod] = stage.deploy(HEAP, **ONE_GI, args=["-Xmx64m"])
    stage.crash(pod, LOG, then="backoff")
    stage.reconcile()
    assert (stage.known().floor, is_running(stage, pod)) == (None, True)
    [event] = stage.cluster.events(stage.namespace, "HeapTooSmall")
    assert (event["type"], "raise -Xmx" in event["message"]) == ("Warning", True)
    assert "-Xmx fixes at 64Mi" in explain(stage)


def test_without_the_setting_a_heap_death_is_no_kill(stage):
    [pod] = stage.deploy({}, **ONE_GI)
    stage.crash(pod, LOG, then="backoff")
    stage.reconcile()
    assert (stage.known().kills, is_running(stage, pod)) == ((), True)


def test_a_pod_that_cannot_start_at_a_cut_limit_is_replaced_by_one_without_the_cut(hooked):
    hooked.deploy(FOLLOW, **GUARANTEED)
    hooked.learn("600Mi")
    cut = hooked.replace_the_pod()
    hooked.sample()
    hooked.crash(cut, then="backoff")
    hooked.sample()
    for _ in range(2):
        hooked.reconcile()
        hooked.clock.advance(10)
    assert not is_running(hooked, cut)
    hooked.kubelet.run_pods(hooked.namespace, 1)
    assert hooked.sizes("memory") == ["4Gi/4Gi"]

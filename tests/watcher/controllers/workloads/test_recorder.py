import pytest

from kube.times import DAY, format_time
from lab.binaries import KUBERNETES_MINOR
from lab.waiting import eventually
from lab.workloads import deployment, pod, pod_template
from tests.estimators.builders import box, sizes
from tests.watcher.harness import step
from tests.watcher.scene import SMALL, controller, event


@pytest.fixture
def scene(scene):
    scene.policy(mode="OnCreate")
    return scene


def test_the_floor_comes_from_the_limit_with_an_event_on_the_workload(scene):
    (victim,) = scene.deploy("api", box(memory="64Mi/512Mi"))
    scene.kill(victim)
    scene.reconcile()
    assert scene.floor() == "615Mi"
    (said,) = scene.cluster.events(scene.namespace, "FloorRaised")
    owner = scene.cluster.get(f"/apis/apps/v1/namespaces/{scene.namespace}/deployments/api")
    assert said["involvedObject"]["uid"] == owner["metadata"]["uid"]
    assert "at 512Mi; its floor is now 615Mi" in said["message"]


def test_a_pod_that_never_restarts_is_recorded(scene):
    (victim,) = scene.run(pod("once", SMALL, restartPolicy="Never"))
    scene.kill(victim, then="terminated")
    scene.reconcile("once", "Pod")
    assert scene.floor("once", "Pod") == "164Mi"


@pytest.mark.parametrize("fields", [{}, {"restartPolicy": "Always"}])
def test_an_init_container_or_sidecar_is_recorded_and_patched(scene, tmp_path, fields):
    scene.serve_hook(tmp_path)
    (victim,) = scene.deploy("api", SMALL, initContainers=[box("first", memory="32Mi/32Mi", **fields)])
    scene.kill(victim, "first")
    scene.reconcile()
    scene.watcher.catch_up(scene.namespace)
    scene.cluster.delete(scene.cluster.path(victim | {"apiVersion": "v1", "kind": "Pod"}))
    assert sizes(scene.pods()[0], "memory") == ["132Mi/132Mi", "64Mi/64Mi"]


def test_many_kills_at_one_size_are_one_bump_also_after_a_restart(scene):
    pods = scene.deploy("api", box(memory="256Mi/256Mi"), replicas=10)
    for _ in range(3):
        for victim in pods:
            scene.kill(victim)
        scene.reconcile()
    before = scene.profile()
    assert (scene.floor(), before.container("app").kill_count) == ("356Mi", 30)
    scene.restart_watcher()
    scene.reconcile()
    assert scene.profile() == before
    assert len(scene.messages("FloorRaised")) == 1


def test_a_kill_that_moves_to_last_state_is_still_one_kill(scene):
    (victim,) = scene.deploy()
    scene.kill(victim, then="terminated")
    scene.reconcile()
    scene.kubelet.back_off(victim)
    scene.reconcile()
    assert scene.profile().container("app").kill_count == 1


def test_exit_code_137_alone_is_no_oom_kill(scene):
    (victim,) = scene.deploy()
    ended = {"terminated": {"reason": "Error", "exitCode": 137, "finishedAt": format_time(scene.clock())}}
    scene.kubelet.update(victim, lambda fresh: fresh["status"]["containerStatuses"][0].update(lastState=ended))
    scene.reconcile()
    assert scene.profile().is_empty


def test_after_node_pressure_the_usage_is_the_killed_size(scene):
    (victim,) = scene.run(pod("big", box(memory="64Mi/4Gi"), box("other", memory="64Mi/64Mi")))
    message = (
        "The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. "
        "Container app was using 307200Ki, request is 64Mi, has larger consumption of memory. "
    )
    scene.kubelet.update(
        victim, lambda fresh: fresh["status"].update(phase="Failed", reason="Evicted", message=message)
    )
    scene.reconcile("big", "Pod")
    scene.reconcile("big", "Pod")
    profile = scene.profile("big", "Pod")
    assert (scene.floor("big", "Pod"), list(profile.containers), profile.summary.kills) == ("400Mi", ["app"], 1)


def test_after_a_system_oom_or_with_no_limit_the_last_usage_is_the_killed_size(scene, metrics_api):
    (limited,) = scene.deploy("limited", box(memory="64Mi/4Gi"))
    (unlimited,) = scene.deploy("unlimited", box(memory="64Mi/-"))
    node = scene.cluster.get(f"/api/v1/nodes/{limited['spec']['nodeName']}")
    said = scene.cluster.create(event(node, "SystemOOM", "System OOM encountered", scene.clock() + 5), "default")
    scene.restart_watcher()
    for victim in (limited, unlimited):
        metrics_api.set_pod(victim, cpu="1m", memory="300Mi", at=scene.clock())
        scene.kill(victim)
        scene.reconcile(victim["metadata"]["labels"]["app"])
    scene.cluster.delete(said)
    assert (scene.floor("limited"), scene.floor("unlimited")) == ("400Mi", "400Mi")


def test_a_kill_from_before_a_resize_is_not_taken_for_one_at_the_new_size(scene):
    (victim,) = scene.deploy()
    scene.kubelet.oom_kill(victim, then="running", at=scene.clock() - 3600)
    bigger = {"spec": {"containers": [box(memory="164Mi/164Mi")]}}
    scene.cluster.patch(
        f"/api/v1/namespaces/{scene.namespace}/pods/{victim['metadata']['name']}/resize", bigger, "strategic"
    )
    scene.kubelet.confirm_resize(victim)
    scene.reconcile()
    assert scene.floor() == "164Mi"


def test_a_limit_too_small_to_start_is_named(scene):
    scene.kubelet.add_node()
    scene.cluster.create(deployment("tiny", box(memory="2Mi/2Mi")), scene.namespace)
    (tiny,) = eventually(lambda: scene.cluster.pods(scene.namespace))
    failure = "Failed to create pod sandbox: container init was OOM-killed (memory limit too low?)"
    scene.cluster.create(
        event(tiny | {"apiVersion": "v1", "kind": "Pod"}, "FailedCreatePodSandBox", failure, scene.clock()),
        scene.namespace,
    )
    scene.restart_watcher()
    scene.reconcile("tiny")
    assert scene.hold("tiny", purpose="start") == "MemoryLimitTooLow"
    assert "container app, 2Mi, is too small" in scene.messages("MemoryLimitTooLow")[0]


def test_workloads_with_like_names_share_nothing(scene):
    other = scene.cluster.create_namespace()
    scene.watcher.policy(other, {"mode": "OnCreate"})
    scene.cluster.create(deployment("api", box(memory="400Mi/400Mi")), other)
    stateful = controller("StatefulSet", "set", box(memory="300Mi/300Mi")) | {"metadata": {"name": "api"}}
    scene.cluster.create(stateful, scene.namespace)
    victims = scene.deploy("api", box(memory="100Mi/100Mi")) + scene.deploy("api-gateway", box(memory="200Mi/200Mi"))
    for victim in victims + scene.pods("set") + scene.kubelet.run_pods(other, 1):
        scene.kill(victim)
    workloads = [
        (scene.namespace, "api"),
        (scene.namespace, "api-gateway"),
        (scene.namespace, "api", "StatefulSet"),
        (other, "api"),
    ]
    for workload in workloads:
        scene.watcher.reconcile(*workload)
    floors = [scene.watcher.profile(*workload).summary.floors for workload in workloads]
    scene.cluster.delete_namespace(other)
    assert floors == ["app=200Mi", "app=300Mi", "app=400Mi", "app=500Mi"]


def test_the_next_run_of_a_cron_job_gets_the_floor(scene, tmp_path):
    scene.serve_hook(tmp_path)
    job = {"spec": {"backoffLimit": 0, "template": pod_template("etl", SMALL, restartPolicy="Never")}}
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": job}
    scene.cluster.create(
        {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "etl"}, "spec": spec}, scene.namespace
    )
    scene.cluster.kubectl("-n", scene.namespace, "create", "job", "first", "--from=cronjob/etl")
    scene.kill(scene.pods("etl")[0], then="terminated")
    scene.reconcile("etl", "CronJob")
    scene.watcher.catch_up(scene.namespace)
    scene.cluster.kubectl("-n", scene.namespace, "create", "job", "second", "--from=cronjob/etl")
    (second,) = eventually(lambda: scene.cluster.pods(scene.namespace, "job-name=second"))
    assert sizes(second, "memory") == ["164Mi/164Mi"]


@pytest.mark.skipif(KUBERNETES_MINOR < 34, reason="such a Deployment gets no ReplicaSet")
def test_a_name_of_253_characters_is_recorded(scene):
    name = "n" * 253
    scene.cluster.create(deployment("long", SMALL) | {"metadata": {"name": name}}, scene.namespace)
    scene.kill(scene.pods("long")[0])
    scene.reconcile(name)
    assert scene.floor(name) == "164Mi"
    assert len(scene.messages("FloorRaised")) == 1


def test_a_kill_is_recorded_even_if_its_pod_has_gone_by_then(scene):
    (victim,) = scene.run(pod("brief", SMALL, restartPolicy="Never"))
    scene.watcher.catch_up(scene.namespace)
    scene.watcher.workloads.activate(True)
    scene.kill(victim, then="terminated")
    scene.kubelet.finish(victim)
    scene.reconcile("brief", "Pod")
    assert scene.floor("brief", "Pod") == "164Mi"


def test_a_floor_is_announced_a_day_before_it_lapses_and_then_the_profile_goes(scene):
    scene.kill(scene.deploy()[0], then="running")
    scene.reconcile()
    seen = []
    for wait in (6 * DAY - 1, 1, DAY):
        scene.clock.advance(wait)
        scene.watcher.catch_up(scene.namespace)
        step(scene.watcher.expiry)
        seen.append((scene.floor(), len(scene.messages("FloorLapsing"))))
    assert seen == [("164Mi", 0), ("164Mi", 1), (None, 1)]
    scene.reconcile()
    assert scene.cluster.items(f"/apis/podtailor.io/v1alpha1/namespaces/{scene.namespace}/workloadprofiles") == []


def test_the_least_recently_used_profile_goes_first(scene):
    scene.restart_watcher(max_profiles=2)
    for name in ("b", "a", "c"):
        scene.kill(scene.run(pod(name, SMALL))[0])
        scene.reconcile(name, "Pod")
    scene.watcher.catch_up(scene.namespace)
    step(scene.watcher.expiry)
    scene.watcher.catch_up(scene.namespace)
    assert [scene.floor(name, "Pod") for name in "abc"] == ["164Mi", None, "164Mi"]


def test_a_profile_is_whole_after_get_and_apply_elsewhere(scene):
    scene.kill(scene.deploy()[0])
    scene.reconcile()
    before = scene.profile()
    saved = scene.cluster.kubectl("-n", scene.namespace, "get", "workloadprofiles", "-o", "yaml")
    scene.cluster.kubectl("-n", scene.namespace, "delete", "workloadprofiles", "--all")
    scene.cluster.kubectl("apply", "-f", "-", stdin=saved)
    scene.restart_watcher()
    assert scene.profile() == before


@pytest.mark.parametrize(("used", "ours"), [("100Mi", True), ("190Mi", False)])
def test_a_quota_refusal_stops_raises_only_if_a_raise_caused_it(scene, used, ours):
    scene.deploy()
    (replica_set,) = scene.cluster.items(f"/apis/apps/v1/namespaces/{scene.namespace}/replicasets")
    scene.watcher.catch_up(scene.namespace)
    figures = f"requested: limits.memory=164Mi, used: limits.memory={used}, limited: limits.memory=200Mi"
    about = replica_set | {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    refusal = event(about, "FailedCreate", f'pods "a" is forbidden: exceeded quota: q, {figures}', scene.clock())
    name = scene.cluster.create(refusal, scene.namespace)["metadata"]["name"]
    eventually(lambda: any(watch.store.get(scene.namespace, name) for watch in scene.watcher.caches.watches))
    eventually(lambda: scene.reconcile() or bool(scene.profile().quota_refused_at) == ours)
    assert bool(scene.messages("QuotaRefused")) == ours

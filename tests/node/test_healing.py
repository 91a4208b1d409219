"""Healing and reaping, with real kernel OOM kills and real CPU counters."""

import pytest

from lab.local import apply_policy, podtailor_local
from lab.node.appetites import Appetite, mebibytes, seconds_to_heal
from lab.node.programs import IDLE, LEAK, SPIN, grow_into_empty_dir
from lab.waiting import eventually
from lab.workloads import container, deployment

pytestmark = [pytest.mark.node, pytest.mark.usefixtures("evidence")]


@pytest.fixture(scope="module", autouse=True)
def podtailor(cluster):
    with podtailor_local(cluster) as process:
        yield process


def soon(check, what):
    return eventually(check, what, timeout=240, interval=1)


def ready_pods(cluster, namespace, count, selector=""):
    def all_ready():
        pods = cluster.pods(namespace, selector)
        return [app_status(pod)["ready"] for pod in pods] == [True] * count and pods

    return soon(all_ready, f"{count} ready pods")


def app_status(pod):
    return pod["status"]["containerStatuses"][0]


def limit_in_force(pod):
    return app_status(pod)["resources"]["limits"]["memory"]


def uids(pods):
    return {pod["metadata"]["uid"] for pod in pods}


def profile(cluster, namespace, name):
    return cluster.get(f"/apis/podtailor.io/v1alpha1/namespaces/{namespace}/workloadprofiles/deployment-{name}")["spec"]


def memory_in_use(cluster, namespace, pod):
    """In Mi, by the kubelet's own counter."""
    return mebibytes(cluster.kubectl("top", "pod", pod["metadata"]["name"], "-n", namespace, "--no-headers").split()[2])


@pytest.mark.parametrize(
    ("appetite", "healed_size"),
    [(Appetite(1, 64, 150), "164Mi"), (Appetite(2, 256, 900), "1424Mi")],
    ids=["one", "two"],
)
def test_replicas_that_need_more_than_their_limit_are_healed(cluster, namespace, metrics_api, appetite, healed_size):
    kernel_kills = cluster.console().count("Memory cgroup out of memory")
    apply_policy(cluster, namespace, {})

    seconds_to_heal(cluster, namespace, [appetite])

    pods = cluster.pods(namespace)
    assert [limit_in_force(pod) for pod in pods] == [healed_size] * appetite.replicas
    assert cluster.console().count("Memory cgroup out of memory") > kernel_kills
    soon(lambda: all(memory_in_use(cluster, namespace, pod) >= appetite.need for pod in pods), "all the memory in use")


def test_a_running_sibling_grows_with_no_restart(cluster, namespace):
    apply_policy(cluster, namespace, {})
    app = container(limits={"memory": "64Mi"}, command=IDLE)
    cluster.create(deployment("web", app, replicas=2, terminationGracePeriodSeconds=1), namespace)
    victim, sibling = ready_pods(cluster, namespace, 2)

    cluster.run_kubectl("exec", "-n", namespace, victim["metadata"]["name"], "--", *LEAK)

    soon(lambda: limit_in_force(cluster.get(cluster.path(sibling))) == "164Mi", "the sibling to be resized")
    # It can now hold what would have killed it before.
    fill = ["dd", "if=/dev/zero", "of=/dev/null", "bs=120M", "count=1"]
    cluster.kubectl("exec", "-n", namespace, sibling["metadata"]["name"], "--", *fill)
    after = app_status(cluster.get(cluster.path(sibling)))
    assert (after["containerID"], after["restartCount"]) == (app_status(sibling)["containerID"], 0)


def with_empty_dir(name, command):
    app = container(limits={"memory": "64Mi"}, command=command, volumeMounts=[{"name": "data", "mountPath": "/data"}])
    return deployment(name, app, volumes=[{"name": "data", "emptyDir": {}}], terminationGracePeriodSeconds=1)


def test_a_pod_with_a_file_in_an_empty_dir_is_healed_and_keeps_it(cluster, namespace, metrics_api):
    apply_policy(cluster, namespace, {})
    cluster.create(with_empty_dir("cache", grow_into_empty_dir(150, after=30)), namespace)
    [before] = ready_pods(cluster, namespace, 1)
    read = ["exec", "-n", namespace, before["metadata"]["name"], "--", "cat", "/data/made"]
    made = cluster.kubectl(*read)
    soon(lambda: limit_in_force(cluster.get(cluster.path(before))) == "164Mi", "the same pod to be resized")
    soon(lambda: memory_in_use(cluster, namespace, before) >= 150, "all the memory in use")
    [after] = ready_pods(cluster, namespace, 1)
    assert (uids([after]), app_status(after)["restartCount"]) == (uids([before]), 1)
    assert cluster.kubectl(*read) == made != ""


def test_a_pod_whose_runs_are_too_short_for_a_resize_is_healed_and_a_loss_is_named(cluster, namespace, metrics_api):
    apply_policy(cluster, namespace, {})
    cluster.create(with_empty_dir("quick", grow_into_empty_dir(150, after=0)), namespace)
    [first] = soon(lambda: cluster.pods(namespace), "a pod")
    soon(lambda: memory_in_use(cluster, namespace, cluster.pods(namespace)[0]) >= 150, "all the memory in use")
    # A resize can still win the race with the second kill.
    evictions = [event["message"] for event in cluster.events(namespace, "EvictedToHeal")]
    assert len(evictions) == (uids(cluster.pods(namespace)) != uids([first]))
    assert all("loses the data in its emptyDir" in message for message in evictions)


def test_a_leak_stops_at_the_ceiling_with_no_more_evictions(cluster, namespace):
    apply_policy(cluster, namespace, {"memory": {"max": "200Mi"}})
    cluster.create(deployment("leak", container(limits={"memory": "64Mi"}, command=LEAK)), namespace)

    def says_leak():
        return any(
            event["type"] == "Warning" and "like a leak" in event["message"] for event in cluster.events(namespace)
        )

    soon(says_leak, "a warning that it looks like a leak")
    [pod] = soon(
        lambda: [pod for pod in cluster.pods(namespace) if limit_in_force(pod) == "200Mi"],
        "the ceiling",
    )
    restarts = app_status(pod)["restartCount"]
    disruptions = len(profile(cluster, namespace, "leak")["disruptions"])

    soon(lambda: app_status(cluster.pods(namespace)[0])["restartCount"] >= restarts + 2, "two more kills")

    assert uids(cluster.pods(namespace)) == uids([pod])
    after = profile(cluster, namespace, "leak")
    assert (after["containers"]["app"]["floor"]["size"], len(after["disruptions"])) == ("200Mi", disruptions)


def test_a_spin_loop_is_reaped_and_an_idle_pod_beside_it_is_not(cluster, namespace, metrics_api):
    for name, command in (("spin", SPIN), ("idle", IDLE)):
        app = container(limits={"cpu": "100m"}, command=command)
        cluster.create(deployment(name, app, terminationGracePeriodSeconds=1), namespace)
    [spin], [idle] = ready_pods(cluster, namespace, 1, "app=spin"), ready_pods(cluster, namespace, 1, "app=idle")
    spec = {"podSelector": {}, "thresholdPercent": 95, "forSeconds": 30}
    policy = apply_policy(cluster, namespace, spec, "CpuReaperPolicy")

    [reaped] = soon(lambda: cluster.get(policy)["status"]["reaped"], "a pod to be reaped")

    assert reaped["uid"] == spin["metadata"]["uid"]
    assert 95 <= reaped["percent"] <= 110
    assert uids(ready_pods(cluster, namespace, 1, "app=spin")) != uids([spin])
    assert uids(cluster.pods(namespace, "app=idle")) == uids([idle])

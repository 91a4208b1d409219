import json

import pytest

from kube.times import HOUR
from lab.waiting import eventually
from lab.workloads import deployment, pod
from tests.estimators.builders import box, sizes, thing
from tests.watcher.scene import controller


def test_a_pod_that_was_never_patched_stops_at_four_times_its_authors_size(run):
    [victim] = run.run(pod("api", box(memory="1Gi/1Gi")))
    for _ in range(11):
        run.kill_after_a_long_run(victim)
        run.tick()
        run.tick()
    run.becomes(["4Gi/4Gi"])
    assert run.profile(kind="Pod").container("app").authors[0].limits == {"memory": "1Gi"}


def test_a_pod_that_the_last_release_resized_gets_its_ceiling_from_its_template(run):
    [victim] = run.deploy("api", box(memory="1Gi/1Gi"))
    resize_as_podtailor(run, victim, "3600Mi")
    run.tick()
    run.kill_after_a_long_run(victim)
    run.becomes(["4Gi/4Gi"])


def test_a_guess_at_the_authors_size_widens_no_ceiling(run):
    [victim] = run.run(pod("api", box(memory="256Mi/256Mi")))
    resize_as_podtailor(run, victim, "1900Mi")
    run.tick()
    run.kill_after_a_long_run(victim)
    run.becomes(["2Gi/2Gi"])


def test_an_operators_pods_that_the_last_release_resized_each_keep_their_own_size(run):
    owner = {"apiVersion": "example.com/v1", "kind": "Database", "name": "api", "uid": "1", "controller": True}
    for name in ("api-0", "api-1"):
        body = pod(name, box(memory="256Mi/256Mi"))
        body["metadata"] |= {"labels": {"app": "api"}, "ownerReferences": [owner]}
        run.cluster.create(body, run.namespace)
    pods = sorted(run.pods(count=2), key=lambda pod: pod["metadata"]["name"])
    for member, size in zip(pods, ("512Mi", "3Gi"), strict=True):
        resize_as_podtailor(run, member, size)
    run.reconcile(kind="Database")
    run.tick()
    assert run.memory() == ["3Gi/3Gi", "512Mi/512Mi"]


def resize_as_podtailor(run, victim, size):
    path = f"/api/v1/namespaces/{run.namespace}/pods/{victim['metadata']['name']}/resize"
    patch = {"spec": {"containers": [box(memory=f"{size}/{size}")]}}
    run.cluster.patch(path, patch, "strategic", fieldManager="podtailor-watcher")
    run.kubelet.confirm_resize(victim)


def kill_revision_until_the_ceiling(run, is_bad):
    def at_ceiling():
        for member in filter(is_bad, run.live()):
            if "running" in member["status"].get("containerStatuses", [{}])[0].get("state", {}):
                run.kill(member)
        return run.messages("SuspectedLeak")

    run.until(at_ceiling, every=30)


def test_a_revision_that_dies_at_any_size_raises_neither_the_last_one_nor_the_next(run):
    run.kubelet.add_node(memory="8Gi")
    rolling = deployment("api", box(memory="128Mi/128Mi"), replicas=4)
    rolling["spec"] |= {"minReadySeconds": 590, "strategy": {"rollingUpdate": {"maxUnavailable": 0}}}
    run.run(rolling, 4)
    run.kubectl("set", "env", "deployment/api", "BAD=1")
    kill_revision_until_the_ceiling(run, lambda member: member["spec"]["containers"][0].get("env"))
    assert run.ready() == ["128Mi/128Mi"] * 4

    run.kubectl("patch", "deployment/api", "-p", '{"spec": {"minReadySeconds": 0}}')
    run.kubectl("rollout", "undo", "deployment/api")
    run.becomes(["128Mi/128Mi"] * 4)
    run.cluster.delete(run.cluster.path(run.live()[0] | {"apiVersion": "v1", "kind": "Pod"}))
    run.becomes(["128Mi/128Mi"] * 4)
    run.roll()
    run.until(lambda: all(pod["spec"]["containers"][0].get("env") for pod in run.live()))
    run.becomes(["128Mi/128Mi"] * 4)


def test_a_rollouts_canary_does_not_raise_its_stable_pods(run):
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "api", "uid": "1", "controller": True}
    created = 0
    for name, replicas in (("stable", 3), ("canary", 1)):
        replica_set = controller("ReplicaSet", name, box(memory="128Mi/128Mi"), spec={"replicas": replicas})
        replica_set["metadata"] |= {
            "ownerReferences": [owner],
            "annotations": {"rollout.argoproj.io/revision": str(created := created + 1)},
        }
        pods = run.run(replica_set, replicas)
    run.kill(pods[0])
    run.becomes(["228Mi/228Mi"], "canary")
    assert run.ready("stable") == ["128Mi/128Mi"] * 3


def test_a_stateful_sets_new_revision_does_not_raise_the_pods_behind_its_partition(run):
    spec = {"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}}
    run.run(controller("StatefulSet", "api", box(memory="128Mi/128Mi"), spec=spec), 2)
    run.roll("statefulset/api")
    [new] = run.until(lambda: [pod for pod in run.live() if pod["spec"]["containers"][0].get("env")])
    run.becomes(["128Mi/128Mi"] * 2)
    run.kill(new)
    run.becomes(["128Mi/128Mi", "228Mi/228Mi"])


def test_a_floor_that_healed_passes_to_the_next_revision(run):
    [victim] = run.deploy("api", box(memory="128Mi/128Mi"))
    for size in ("228Mi", "456Mi"):
        run.kill(victim)
        run.becomes([f"{size}/{size}"])
        [victim] = run.live()
    run.tick()
    run.roll()
    run.until(lambda: victim["metadata"]["uid"] not in [pod["metadata"]["uid"] for pod in run.live()])
    run.becomes(["456Mi/456Mi"])


@pytest.mark.parametrize("skew", [10, -HOUR])
def test_kills_are_counted_once_whatever_the_nodes_clock_says(run, skew):
    pods = run.deploy("api", box(memory="256Mi/256Mi"), replicas=30 if skew > 0 else 22)
    for member in pods:
        run.kubelet.oom_kill(member, then="running", at=run.clock() + skew)
    run.becomes(["356Mi/356Mi"] * len(pods))
    run.restart_watcher()
    run.tick()
    assert (run.floor(), run.profile().container("app").kill_count) == ("356Mi", len(pods))


def test_a_pod_whose_annotations_are_nearly_full_is_created(run):
    run.policy(cpu={"limit": "500m"})
    stored = run.cluster.create(pod("api", box(), annotations={"a": "x" * (256 * 1024 - 61)}), run.namespace)
    assert sizes(stored, "cpu") == ["-/-"]


def test_a_crash_looping_pod_that_cannot_be_sized_is_left_with_the_reason(run):
    [victim] = run.deploy("api", *(box(f"c{n}", memory="64Mi/64Mi") for n in range(101)))
    run.kill(victim)
    run.until(run.hold)
    assert (run.hold(), run.is_evicted(victim)) == ("CannotSize", False)
    assert "more than 100 containers" in run.messages("CannotSize")[0]


def test_the_event_says_what_a_floor_adds_and_the_request_can_be_given_back(run):
    pods = run.deploy("api", box(memory="256Mi/4Gi"), replicas=10)
    run.kill_after_a_long_run(pods[0])
    run.becomes(["308Mi/4916Mi"] * 10)
    assert "adds 520Mi to the memory requests of 10 pods" in run.messages("FloorRaised")[0]
    assert "memory.oom.request: Unchanged" in run.messages("FloorRaised")[0]
    run.policy(memory={"oom": {"request": "Unchanged"}})
    run.becomes(["256Mi/4916Mi"] * 10)


def hpa(run):
    run.kubectl("autoscale", "deployment/api", "--min=1", "--max=5", "--cpu-percent=80")
    run.watcher.catch_up(run.namespace)


def test_no_cpu_request_is_added_under_an_hpa_that_would_divide_by_it(run):
    run.policy(cpu={"limit": "500m"})
    run.kubelet.add_node()
    run.cluster.create(deployment("api", box(), replicas=0), run.namespace)
    hpa(run)
    run.kubectl("scale", "deployment/api", "--replicas=1")
    run.becomes(["-/-"], resource="cpu")
    [replica_set] = run.cluster.items(f"/apis/apps/v1/namespaces/{run.namespace}/replicasets")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True} | {
        key: replica_set["metadata"][key] for key in ("name", "uid")
    }
    second = thing("Pod", "second", spec=replica_set["spec"]["template"]["spec"])
    second["metadata"]["ownerReferences"] = [owner]
    created = run.cluster.run_kubectl(
        "-n", run.namespace, "create", "--dry-run=server", "-f", "-", stdin=json.dumps(second)
    )
    assert "would add a request, and HorizontalPodAutoscaler api scales" in created.stderr


def test_a_request_that_was_added_before_the_hpa_came_rises_to_its_limit(run):
    run.policy(cpu={"limit": "500m"})
    run.deploy("api", box())
    assert run.ready(resource="cpu") == ["10m/500m"]
    run.tick()
    hpa(run)
    run.becomes(["499m/500m"], resource="cpu")
    eventually(lambda: run.messages("Resized"))

from unittest.mock import patch

from kube.owners import Workload
from lab.workloads import container, deployment
from tests.watcher.harness import Harness, step
from watcher.controllers.storms import CALM, STORM_WORKLOADS


def take_turns(controller, turns, *namespaces):
    """Only these namespaces' turns count: what earlier tests left also queues keys, as it is deleted."""
    with patch.object(controller, "reconcile", wraps=controller.reconcile) as reconcile:
        while sum(call.args[0].namespace in namespaces for call in reconcile.call_args_list) < turns:
            assert controller.work(timeout=0)


def test_kills_are_stored_before_their_siblings_are_resized(cluster, namespace, kubelet):
    names = [f"app-{number}" for number in range(STORM_WORKLOADS)]
    for name in names:
        cluster.create(deployment(name, container(limits={"memory": "64Mi"}), replicas=2), namespace)
    pods = kubelet.run_pods(namespace, 2 * len(names))
    with Harness(cluster) as harness:
        harness.policy(namespace, {})
        harness.workloads.activate(True)
        while harness.workloads.work(timeout=0):
            pass
        for pod in {pod["metadata"]["labels"]["app"]: pod for pod in pods}.values():
            kubelet.oom_kill(pod)
        harness.catch_up(namespace)

        take_turns(harness.workloads, 3, namespace)
        assert sum(harness.profile(namespace, name).container("app").kill_count for name in names) == 3
        step(harness.workloads)
        assert not cluster.events(namespace, "Resized")

        while harness.workloads.work(timeout=0):
            pass
        harness.clock.advance(CALM)
        step(harness.workloads)
        assert {event["involvedObject"]["name"] for event in cluster.events(namespace, "Resized")} == set(names)


def test_a_storm_of_kills_does_not_hold_up_healing_in_another_namespace(cluster, namespace, kubelet):
    stormy = cluster.create_namespace()
    for number in range(STORM_WORKLOADS):
        cluster.create(deployment(f"app-{number}", container(limits={"memory": "64Mi"})), stormy)
    cluster.create(deployment("api", container(limits={"memory": "64Mi"}), replicas=2), namespace)
    killed = [*kubelet.run_pods(stormy, STORM_WORKLOADS), kubelet.run_pods(namespace, 2)[0]]
    with Harness(cluster) as harness:
        for name in (stormy, namespace):
            harness.policy(name, {})
        harness.workloads.activate(True)
        while harness.workloads.work(timeout=0):
            pass
        for pod in killed:
            kubelet.oom_kill(pod)
        harness.catch_up(namespace)

        take_turns(harness.workloads, 2, stormy, namespace)
        assert harness.profile(namespace, "api").container("app").kill_count == 1
        step(harness.workloads)
        assert harness.workloads.reconcile(Workload(stormy, "Deployment", "app-0")) == CALM
        assert cluster.events(namespace, "Resized")
    cluster.delete_namespace(stormy)

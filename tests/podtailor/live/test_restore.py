from lab.control_plane import ControlPlane
from lab.kubelet import Kubelet
from lab.local import apply_policy
from lab.waiting import eventually
from lab.workloads import deployment
from tests.estimators.builders import box, sizes
from tests.podtailor.running import run


def test_it_refuses_while_a_policy_would_resize_the_pod_again(cluster, kubelet, namespace):
    apply_policy(cluster, namespace, {})
    cluster.create(deployment("api", box(memory="128Mi/256Mi")), namespace)
    [pod] = kubelet.run_pods(namespace, 1)
    kubelet.oom_kill(pod, then="running")
    eventually(lambda: sizes(cluster.pods(namespace)[0], "memory") == ["178Mi/356Mi"])
    kubelet.confirm_resize(pod)

    refused = run("restore", "deployment/api", "-n", namespace, status=1)
    assert "SizingPolicy/test would resize it again; first delete that policy, or set mode Recommend" in refused.stderr
    apply_policy(cluster, namespace, {"mode": "Recommend"})
    run("restore", "deployment/api", "-n", namespace)
    assert sizes(cluster.pods(namespace)[0], "memory") == ["128Mi/356Mi"]


def test_it_works_where_not_even_the_crds_are_left():
    with ControlPlane() as cluster, Kubelet(cluster) as kubelet:
        namespace = cluster.create_namespace()
        cluster.create(deployment("api", box(cpu="1/2", memory="1Gi/2Gi")), namespace)
        [pod] = kubelet.run_pods(namespace, 1)
        lowered = {"spec": {"containers": [box(cpu="100m/2", memory="200Mi/2Gi")]}}
        path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/resize"
        cluster.patch(path, lowered, "strategic", fieldManager="podtailor-watcher")
        assert "Restored 1 pod." in run("restore", "-A", "--kubeconfig", cluster.kubeconfig).output
        assert [sizes(cluster.pods(namespace)[0], resource) for resource in ("cpu", "memory")] == [["1/2"], ["1Gi/2Gi"]]


def test_it_asks_what_to_restore():
    assert "name KIND/NAME or a namespace" in run("restore", status=2).stderr


def test_explain_says_why_a_pod_is_pending(cluster, kubelet, namespace):
    kubelet.add_node(memory="1Gi")
    cluster.create(deployment("api", box(memory="8Gi/8Gi")), namespace)
    eventually(lambda: cluster.pods(namespace)[0]["status"]["conditions"], ignoring=(LookupError,))
    printed = run("explain", "deployment/api", "-n", namespace).output
    assert "it is Pending: 0/1 nodes are available: 1 Insufficient memory" in printed
    assert "it requests no more than its author wrote" in printed

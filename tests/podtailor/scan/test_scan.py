"""`scan` on a cluster that has never had Podtailor's CRDs."""

import json

import pytest

from kube.quantity import MI, to_bytes
from kube.times import DAY, HOUR
from lab.control_plane import ControlPlane
from lab.egress import LoopbackEgress
from lab.kubelet import Kubelet
from lab.processes import free_port
from lab.profiles import policy
from lab.prometheus import NOW, PrometheusServer, encode_samples, encode_usage, labelled
from lab.waiting import eventually
from lab.workloads import container, deployment, pod
from tests.podtailor.running import run
from tests.podtailor.scan.scanned import APP, SMALL, WEEK, containers, kube_state, scan, stock
from tests.watcher.controllers.usage.partial_prometheus import partial_prometheus

AUDIT_ALL = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata"}],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    (folder / "audit.json").write_text(json.dumps(AUDIT_ALL))
    audit = [f"--audit-policy-file={folder / 'audit.json'}", f"--audit-log-path={folder / 'audit.log'}"]
    with LoopbackEgress(folder) as egress, ControlPlane([*audit, *egress.api_server_flags]) as control_plane:
        control_plane.audit_log = folder / "audit.log"
        yield control_plane


@pytest.fixture(scope="module")
def kubelet(cluster):
    with Kubelet(cluster) as fake:
        yield fake


@pytest.fixture(autouse=True)
def _kubeconfig(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    monkeypatch.setattr("podtailor.scan.past.RETRY_AFTER", 0)


@pytest.fixture(scope="module")
def pods(cluster, kubelet, prometheus):
    return stock(cluster, kubelet, prometheus, cluster.create_namespace("shop"))


@pytest.fixture
def shop(pods, prometheus):
    return "-n", "shop", "--prometheus-url", prometheus.url


def requests_made(cluster):
    entries = map(json.loads, cluster.audit_log.read_text().splitlines())
    return [entry for entry in entries if entry.get("userAgent", "").startswith("podtailor")]


def test_it_recommends_from_past_usage_and_kills(shop):
    report = scan(*shop, "--cpu-price", 0.03, "--memory-price", 0.004)
    found = containers(report)
    api = found["api", "app"]
    assert len(api["hours"]) == 192
    assert 440 < api["memory"]["recommended"] < 560, "its earlier pods peaked at 440Mi, and api-gateway is not its own"
    assert 200 < api["cpu"]["recommended"] < 260
    assert api["resources"]["author"] == api["resources"]["present"] == APP["resources"]
    assert to_bytes(api["resources"]["recommended"]["requests"]["memory"]) == api["memory"]["recommended"] * MI
    assert found["web", "app"]["cpu"]["recommended"] == 1000, "an HPA divides by it"
    assert found["web", "app"]["memory"]["recommended"] < 300
    worker = found["worker", "app"]["resources"]["recommended"]
    assert (worker["requests"]["memory"], worker["limits"]["memory"]) == ("356Mi", "356Mi")
    assert found["new", "app"]["memory"]["recommended"] is None
    assert [row["savings"] for row in report["workloads"] if row["name"] == "new"] == [None]
    assert "has no usage of shop/new" in report["notes"][-1]
    assert report["totals"] == report["namespaces"]["shop"]
    assert report["totals"]["requests"]["present"] == {"cpu": 4300, "memory": 4608}
    assert (report["totals"]["floorsAdd"], report["totals"]["floorsWouldAdd"]) == (0, 100)


def test_it_names_a_throttled_container_and_looks_back(shop):
    text = " ".join(run("scan", *shop).stdout.split())
    assert "shop/api container proxy is 3.1 times slower because of its CPU limit of 200m" in text
    assert "Looking back at 4 containers" in text
    look = scan(*shop)["lookBack"]
    assert look["recommended"]["memoryOverrunDays"] == look["present"]["memoryOverrunDays"] == 0
    assert look["recommended"]["memorySlack"] < 45 < 60 < look["present"]["memorySlack"]
    assert look["recommended"]["cpuSlack"] < 45 < 60 < look["present"]["cpuSlack"]


def test_the_look_back_does_not_know_the_future(cluster, kubelet, namespace, prometheus):
    cluster.create(deployment("api", APP), namespace)
    [running] = kubelet.run_pods(namespace, 1)
    usage = encode_usage(WEEK, lambda _: 0.1, lambda at: 800 if at > NOW - 10 * HOUR else 200)
    prometheus.write(labelled(usage, namespace=namespace, pod=running["metadata"]["name"], container="app"))
    report = scan("-n", namespace, "--prometheus-url", prometheus.url)
    look = report["lookBack"]
    assert containers(report)["api", "app"]["memory"]["recommended"] > 800
    assert (look["days"], look["recommended"]["memoryOverrunDays"], look["present"]["memoryOverrunDays"]) == (6, 1, 0)


def test_the_view_role_in_one_namespace_is_enough_and_nothing_is_written(cluster, shop):
    cluster.kubectl(
        "create", "rolebinding", "view", "--clusterrole=view", "--serviceaccount=shop:default", "-n", "shop"
    )
    viewer = ("--kubeconfig", cluster.kubeconfig_for("shop", "default"))
    result = eventually(lambda: run("scan", "-o", "json", *shop, *viewer), ignoring=(AssertionError,))
    assert [line for line in result.stderr.splitlines() if "odes" in line and "Nodes are left out" not in line] == []
    assert (result.stderr.count("Nodes are left out"), json.loads(result.stdout)["nodes"]) == (1, None)
    assert scan(*shop)["nodes"]["nodes"] == len(cluster.items("/api/v1/nodes"))
    sizes = [
        {key: container["resources"] for key, container in containers(report).items()}
        for report in (json.loads(result.stdout), scan(*shop))
    ]
    assert sizes[0] == sizes[1]
    assert "You may not list Services across the cluster" in run("scan", "-n", "shop", *viewer).stderr
    assert {request["verb"] for request in requests_made(cluster)} == {"get", "list"}


@pytest.fixture
def _services(cluster, kubelet, namespace, prometheus, pods):
    """The first does not answer, the second is a mesh's with six hours of series, and the last is no Prometheus."""
    cluster.create(pod("prometheus", container()), namespace)
    kubelet.run_pods(namespace, 1)
    with PrometheusServer() as mesh:
        usage = encode_usage(WEEK[-180:], lambda _: 0.1, lambda _: 100)
        mesh.write(labelled(usage, namespace="shop", pod=pods["api"][0]["metadata"]["name"], container="app"))
        ports = {"a-prometheus": free_port(), "mesh-prometheus": mesh.port, "prometheus-k8s": prometheus.port}
        for name, target in (ports | {"prometheus-adapter": free_port()}).items():
            spec = {"selector": {"app": "prometheus"}, "ports": [{"name": "web", "port": 9090, "targetPort": target}]}
            cluster.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}, namespace)
        yield
    cluster.kubectl("delete", "services", "--all", "-n", namespace)


@pytest.mark.usefixtures("_services")
def test_it_finds_prometheus_and_reaches_it_through_the_api_server(cluster, namespace, shop):
    def through_the_proxy():
        report = scan("-n", "shop")
        assert report["notes"][0] == f"Usage is from Service {namespace}/prometheus-k8s: 8 days."
        return report

    assert eventually(through_the_proxy)["totals"] == scan(*shop)["totals"]
    proxied = [
        request for request in requests_made(cluster) if request.get("objectRef", {}).get("subresource") == "proxy"
    ]
    assert {(request["verb"], request["objectRef"]["name"]) for request in proxied} == {
        ("get", "a-prometheus:9090"),
        ("get", "mesh-prometheus:9090"),
        ("get", "prometheus-k8s:9090"),
    }
    assert scan("-n", "shop", "--prometheus-selector", "cluster=other")["source"] == "none"

    cluster.kubectl(
        "create", "clusterrolebinding", namespace, "--clusterrole=view", f"--serviceaccount={namespace}:default"
    )
    viewer = ("--kubeconfig", cluster.kubeconfig_for(namespace, "default"))
    said = eventually(lambda: run("scan", "-A", *viewer), ignoring=(AssertionError,)).stderr
    assert "You lack the right to get services/proxy" in said
    assert "Give --prometheus-url" in said


def test_one_sample_shows_waste_and_cuts_nothing(pods, metrics_api):
    metrics_api.set_pod(pods["api"][0], cpu="10m", memory="24Mi")
    report = scan("-n", "shop")
    [api] = [row for row in report["workloads"] if row["name"] == "api"]
    assert (report["source"], api["waste"], api["reclaimable"]) == ("metricsApi", {"cpu": 2160, "memory": 2208}, None)
    assert api["requests"]["recommended"] == api["requests"]["present"]
    assert "one sample" in report["notes"][0]
    assert containers(report)["worker", "app"]["memory"]["recommended"] == 356


def test_with_no_usage_at_all_it_says_so(pods):
    result = run("scan", "-n", "shop")
    assert "The metrics API gave no usage (it is not installed)" in result.stderr
    assert "No Service looks like a Prometheus" in result.stderr
    assert "would free" not in result.stdout
    assert "Nothing was scanned: namespace kube-system is always exempt" in run("scan", "-n", "kube-system").stderr
    assert "There is no pod to scan in namespace default" in run("scan").stderr


def test_policies_from_a_file_are_assumed(shop, tmp_path):
    file = tmp_path / "policy.json"
    spec = {
        "podSelector": {"matchLabels": {"app": "api"}},
        "usage": {"resources": ["memory"]},
        "memory": {"min": "700Mi"},
    }
    file.write_text(json.dumps(policy(spec | {"cpu": {"startupBoost": 3}})))
    found = containers(scan(*shop, "-f", file))
    assert set(found) == {("api", "app"), ("api", "proxy")}
    assert found["api", "app"]["resources"]["recommended"]["requests"] == {"cpu": "1", "memory": "700Mi"}
    file.write_text(json.dumps(policy({"memory": {"max": "lots"}})))
    assert "spec.memory.max" in run("scan", *shop, "-f", file, status=1).stderr
    file.write_text(json.dumps(deployment("api")))
    assert "there is no SizingPolicy" in run("scan", *shop, "-f", file, status=1).stderr


def test_prometheus_is_not_blamed_for_a_workload_that_a_policy_ignores(shop, tmp_path):
    file = tmp_path / "policy.json"
    spec = {"usage": {"resources": ["memory"]}, "overrides": [{"workload": "api", "ignore": True}]}
    file.write_text(json.dumps(policy(spec)))
    [note] = [note for note in scan(*shop, "-f", file)["notes"] if "has no usage" in note]
    assert "shop/new" in note
    assert "shop/api" not in note


def test_kube_state_metrics_gives_past_kills_and_owners(cluster, kubelet, namespace, prometheus):
    cluster.create(deployment("api", SMALL), namespace)
    [running] = kubelet.run_pods(namespace, 1, at=NOW - DAY)
    kubelet.oom_kill(running, then="running", at=NOW - HOUR)
    name, earlier = running["metadata"]["name"], range(NOW - 4 * DAY, NOW - 2 * DAY, 60)
    kube_state(prometheus, namespace, name, range(NOW - DAY, NOW, 60), kills=[NOW - 5 * HOUR, NOW - HOUR + 10])
    gone = {
        "cut-short-x": {"kills": [earlier[0] + 60, NOW - 3 * DAY], "limit": 512},
        "cut-short-old": {"restarts_before": 3, "limit": 1024},
        "cut-short-once": {"kills": [NOW - 3 * DAY + HOUR], "limit": 300, "restart_policy": "Never"},
    }
    one = encode_samples(earlier[:2], lambda _: 1)

    def owned(metric, kind, owner, **labels):
        prometheus.write(labelled({metric: one}, namespace=namespace, owner_kind=kind, owner_name=owner, **labels))

    for earlier_pod, fate in gone.items():
        kube_state(prometheus, namespace, earlier_pod, earlier, **fate)
        owned("kube_pod_owner", "ReplicaSet", "cut-short", pod=earlier_pod)
    owned("kube_replicaset_owner", "Deployment", "api", replicaset="cut-short")
    owned("kube_pod_owner", "Workflow", "other", pod="api-5d4f8b7c9-x2k4z")
    for earlier_pod, mi in (("cut-short-x", 100), ("api-5d4f8b7c9-x2k4z", 900)):
        usage = encode_usage(earlier, lambda _: 0.1, lambda _, mi=mi: mi)
        prometheus.write(labelled(usage, namespace=namespace, pod=earlier_pod, container="app"))

    report = scan("-n", namespace, "--prometheus-url", prometheus.url)
    assert "Kills are those of the last 4d" in report["killsCounted"], "that is as far as the series go"
    api = containers(report)["api", "app"]
    kills = [(kill["pod"], kill["size"]) for kill in api["kills"]]
    assert kills == [("cut-short-x", 512), ("cut-short-x", 512), ("cut-short-once", 300), (name, 256), (name, 256)]
    assert (api["floor"], max(api["memory"]["peak"])) == (615, 100)


@pytest.mark.parametrize("mark", [{"warnings": ["store 2 is down"]}, {"isPartial": True}])
def test_a_partial_result_is_asked_for_again_and_never_recommended_from(pods, prometheus, mark):
    with partial_prometheus(prometheus.url, mark, times=3) as url:
        assert containers(scan("-n", "shop", "--prometheus-url", url))["api", "app"]["memory"]["recommended"]
    with partial_prometheus(prometheus.url, mark) as url:
        report = scan("-n", "shop", "--prometheus-url", url)
    assert containers(report)["api", "app"]["memory"]["recommended"] is None
    assert "Nothing is recommended from usage in shop, after two tries: Prometheus gave only part" in report["notes"][1]


def test_a_prometheus_that_does_not_answer_is_one_line(pods):
    said = run("scan", "-n", "shop", "--prometheus-url", f"http://127.0.0.1:{free_port()}", status=1).stderr
    assert said.startswith("Error: cannot query http://127.0.0.1")
    assert said.count("\n") == 1


def test_more_owners_than_an_answer_holds_leave_the_pods_to_be_placed_by_name(
    cluster, kubelet, namespace, prometheus, monkeypatch
):
    cluster.create(deployment("api", APP), namespace)
    kubelet.run_pods(namespace, 1)
    usage = encode_usage(WEEK[-100:], lambda _: 0.1, lambda _: 200)
    prometheus.write(labelled(usage, namespace=namespace, pod="api-5d4f8b7c9-x2k4z", container="app"))
    owner = {"kube_pod_owner": encode_samples(WEEK[-1:], lambda _: 1)}
    prometheus.write(
        series for number in range(100) for series in labelled(owner, namespace=namespace, pod=f"run-{number}")
    )
    monkeypatch.setattr("kube.client.prometheus.MAX_ANSWER_BYTES", 2000)
    assert set(
        containers(scan("-n", namespace, "--prometheus-url", prometheus.url))["api", "app"]["memory"]["peak"]
    ) == {200}


def test_it_shows_progress_on_a_terminal(shop, monkeypatch):
    shown = []
    monkeypatch.setattr("podtailor.scan.progress.show_progress", shown.append)
    monkeypatch.setattr("podtailor.scan.progress.SHOWN_EVERY", 0)
    scan(*shop)
    assert shown[0] == "0 of 4 workloads done; reading the past of namespace shop"
    assert shown[-2:] == ["4 of 4 workloads done; sizing namespace shop", ""]

"""The chart's processes at work, each on its own service account, watched by a real Prometheus."""

import json
import re

import pytest
import urllib3
import yaml

from deploy.chart import CHART
from deploy.dashboard import FIGURES, GRAPHS
from deploy.generate import ROOT
from lab.binaries import binary
from lab.installed import podtailor_installed
from lab.local import apply_policy
from lab.processes import Process, free_port
from lab.rest import RestError
from lab.waiting import eventually
from lab.workloads import container, deployment
from tests.deploy.test_alerts import RULES
from tests.deploy.test_rights import EVERY_FEATURE

EXAMPLES = sorted((ROOT / "deploy/examples").iterdir())


@pytest.fixture(scope="module")
def install(cluster):
    with podtailor_installed(cluster, EVERY_FEATURE) as install:
        yield install


@pytest.fixture
def prometheus(install, tmp_path):
    """Returns a function that runs a query."""
    targets = [f"127.0.0.1:{replica.metrics_port}" for replica in install.replicas]
    config = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "scrape_configs": [{"job_name": "podtailor", "static_configs": [{"targets": targets}]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        process.check_alive()
        answer = urllib3.request("GET", f"http://{address}/api/v1/query", fields={"query": expression}, timeout=30)
        assert answer.status == 200, answer.data
        return [float(series["value"][1]) for series in answer.json()["data"]["result"]]

    with Process([binary("prometheus"), f"--web.listen-address={address}"], tmp_path / "log", cwd=tmp_path) as process:
        eventually(lambda: query("up") == [1] * len(targets), ignoring=(urllib3.exceptions.HTTPError,))
        yield query


def memory_limit(pod):
    return pod["spec"]["containers"][0]["resources"]["limits"]["memory"]


def test_a_kill_is_healed_and_shows_on_the_dashboard(cluster, install, namespace, kubelet, prometheus):
    apply_policy(cluster, namespace, {})
    app = container(requests={"memory": "32Mi"}, limits={"memory": "64Mi"})
    cluster.create(deployment("api", app, replicas=2), namespace)
    killed, sibling = kubelet.run_pods(namespace, 2)
    kubelet.oom_kill(killed)

    with kubelet.automatic(namespace):
        eventually(lambda: [memory_limit(pod) for pod in cluster.pods(namespace)] == ["164Mi"] * 2)
    names = {pod["metadata"]["name"] for pod in cluster.pods(namespace)}
    assert killed["metadata"]["name"] not in names, "it should have been evicted"
    assert sibling["metadata"]["name"] in names, "it should have been resized in place"
    eventually(
        lambda: [event for event in cluster.events(namespace) if event["source"].get("component") == "podtailor"]
    )

    # One refusal as well, so that every panel has something to show.
    cluster.create(deployment("pinned", app, annotations={"karpenter.sh/do-not-disrupt": "true"}), namespace)
    kubelet.oom_kill(kubelet.run_pods(namespace, 1, "app=pinned")[0])

    def shown(panel):
        return prometheus(re.sub(r"\$__rate_interval|\$__range", "5m", panel.query))

    for panel in (*FIGURES, *GRAPHS):
        eventually(lambda panel=panel: shown(panel), panel.title)
    figures = {panel.title: panel for panel in FIGURES}
    assert shown(figures["Webhook replicas"]) == shown(figures["Leading watchers"]) == [1]
    eventually(lambda: shown(figures["OOM kills in this period"])[0] >= 1)
    assert [rule["alert"] for rule in RULES if prometheus(rule["expr"])] == []


def test_the_alerts_and_the_docs_name_the_metrics_that_are_served(install):
    exposed = "".join(replica.get("/metrics").data.decode() for replica in install.replicas)
    served = {name for name in re.findall(r"# TYPE (podtailor_\w+)", exposed) if not name.endswith("_created")}
    alerted = {name.removesuffix("_bucket") for rule in RULES for name in re.findall(r"podtailor_\w+", rule["expr"])}
    assert alerted <= served
    assert set(re.findall(r"podtailor_\w+", (ROOT / "docs/reference/metrics.md").read_text())) == served


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_accepted_without_a_warning(cluster, install, path):
    cluster.create(yaml.safe_load(path.read_text()), "default", dryRun="All", fieldValidation="Strict")
    assert [warning for warning in cluster.warnings if "can select the same pods" not in warning] == []


def test_the_reaper_has_the_rights_that_it_needs(cluster, install, namespace, kubelet, metrics_api):
    cluster.create(deployment("worker", container(limits={"cpu": "100m"})), namespace)
    (hot,) = kubelet.run_pods(namespace, 1)
    metrics_api.set_pod(hot, cpu="100m")
    spec = {"podSelector": {}, "thresholdPercent": 90, "forSeconds": 1, "checkIntervalSeconds": 1}
    apply_policy(cluster, namespace, spec, "CpuReaperPolicy")
    eventually(lambda: hot["metadata"]["name"] not in str(cluster.pods(namespace)))
    install.check_rights()


def test_rebalancing_has_the_rights_that_it_needs(cluster, install, namespace, kubelet):
    cluster.create(deployment("twins", replicas=2), namespace)
    kubelet.run_pods(namespace, 2)
    empty_node = kubelet.add_node()["metadata"]["name"]
    only_here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    policy = apply_policy(
        cluster, namespace, {"namespaceSelector": only_here, "removeDuplicates": {}}, "RebalancePolicy"
    )
    eventually(lambda: empty_node in [pod["spec"].get("nodeName") for pod in cluster.pods(namespace)])
    cluster.delete(policy)
    install.check_rights()


def test_zone_hints_have_the_rights_that_they_need(cluster, install, namespace, kubelet):
    for zone in "ab":
        kubelet.add_node(labels={"topology.kubernetes.io/zone": zone})
    cluster.create(deployment("web", replicas=4), namespace)
    kubelet.run_pods(namespace, 4)
    cluster.kubectl("-n", namespace, "expose", "deployment/web", "--port=80", "--labels=podtailor.io/zone-policy=test")

    def hinted():
        slices = cluster.items(f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices")
        return ["hints" in endpoint for part in slices for endpoint in part["endpoints"] or []]

    # The policy comes last, so the watcher must send the slice through the hook again.
    eventually(lambda: hinted() == [False] * 4)
    apply_policy(cluster, namespace, {}, "ZonePolicy")
    eventually(lambda: hinted() == [True] * 4)
    install.check_rights()


def test_a_bad_policy_is_rejected(cluster, install):
    with pytest.raises(RestError, match=r"spec\.memory\.oom\.bumpRatio"):
        apply_policy(cluster, "default", {"memory": {"oom": {"bumpRatio": 0.9}}})


def test_a_second_watcher_stands_by_and_takes_over(cluster, install, namespace):
    def leads(watcher):
        return b"\npodtailor_leader 1" in watcher.get("/metrics").data

    first, second = install.replicas[0], install.start_watcher()
    second.wait_until_ready()
    assert (leads(first), leads(second)) == (True, False)
    assert first.terminate() == 0
    eventually(lambda: leads(second))
    apply_policy(cluster, namespace, {})

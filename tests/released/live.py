"""What the product offers in a cluster: the chart is installed, and each feature is used as a user would use it."""

import contextlib
import http.client
import json
import re
import ssl
import subprocess
import time
from datetime import UTC, datetime

import yaml
from prometheus_client.parser import text_string_to_metric_families

from lab.installed import podtailor_installed
from lab.local import CHECKOUT, FROM_CHECKOUT, apply_policy
from lab.scenario import ZONE, Scenario
from lab.waiting import eventually
from lab.workloads import container, deployment, pod
from tests.released.offline import key_paths

NAMESPACE = "shop"
APP = container(requests={"cpu": "100m", "memory": "256Mi"}, limits={"memory": "256Mi"})
SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "web", "labels": {"podtailor.io/zone-policy": "test"}},
    "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]},
}
VPA = """
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: api}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}
---
"""


@contextlib.contextmanager
def shop(cluster):
    """Yields an install beside crowded pods, a Service with zone hints, and the sized Deployment `api`."""
    scenario = Scenario(NAMESPACE)
    for name in "abc":
        scenario.node(name, labels={ZONE: name})
    scenario.workload("web", "aaaabc", {"cpu": "500m"}).workload("cache", "aa", volumes=[{"name": "x", "emptyDir": {}}])
    features = {"rebalance": {"enabled": True}, "zoneHints": {"enabled": True}}
    with scenario.built(cluster) as kubelet, podtailor_installed(cluster, features) as install:
        apply_policy(cluster, NAMESPACE, {"mode": "OnCreate", "priority": -1}, name="loser")
        apply_policy(cluster, NAMESPACE, {"mode": "OnCreate", "cpu": {"limit": 1}})
        apply_policy(cluster, NAMESPACE, {}, "ZonePolicy")
        eventually(lambda: "cpu" in _admitted(cluster)["spec"]["containers"][0]["resources"]["limits"], "the hook")
        cluster.create(SERVICE, NAMESPACE)
        cluster.create(deployment("api", APP), NAMESPACE)
        kubelet.run_pods(NAMESPACE, 1, "app=api")
        yield install


def _admitted(cluster, **labels):
    return cluster.create(pod("one", APP) | {"metadata": {"name": "one", "labels": labels}}, NAMESPACE, dryRun="All")


def _run(install, *arguments, stdin=""):
    result = subprocess.run(
        [*FROM_CHECKOUT, *arguments], input=stdin, env=install.cluster.env, cwd=CHECKOUT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def annotations(install):
    """Yields the annotations that Podtailor writes, and the labels that it obeys."""
    cluster = install.cluster
    written = _admitted(cluster)["metadata"]["annotations"]
    yield from (f"Pod annotation {key}" for key in written)
    original = json.loads(written.get("podtailor.io/original-resources", "{}"))
    yield from (f"Pod annotation podtailor.io/original-resources {path}" for path in key_paths(original))
    if "annotations" not in _admitted(cluster, **{"podtailor.io/ignore": "true"})["metadata"]:
        yield "Pod label podtailor.io/ignore"
    cluster.create(pod("one", APP) | {"metadata": {"name": "one", "labels": {"podtailor.io/workload": "x"}}}, NAMESPACE)
    if json.loads(_run(install, "explain", "pod/one", "-n", NAMESPACE, "-o", "json"))["workload"] == "Group/x":
        yield "Pod label podtailor.io/workload"

    def hinted_slices():
        slices = cluster.items(f"/apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/endpointslices")
        return [part for part in slices if any("hints" in endpoint for endpoint in part["endpoints"] or ())]

    for part in eventually(hinted_slices, "the label podtailor.io/zone-policy to bring hints"):
        yield "Service label podtailor.io/zone-policy"
        yield from (f"EndpointSlice annotation {key}" for key in part["metadata"]["annotations"] if "podtailor" in key)


def routes(install):
    watcher, webhook = install.replicas
    [hook_port] = install.webhooks
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # Our own child, with a certificate for its Service.
    ports = {
        "watcher --metrics-port": http.client.HTTPConnection("127.0.0.1", watcher.metrics_port, timeout=30),
        "webhook --metrics-port": http.client.HTTPConnection("127.0.0.1", webhook.metrics_port, timeout=30),
        "webhook --port": http.client.HTTPSConnection("127.0.0.1", hook_port, timeout=30, context=tls),
    }
    gets = [("GET", path, None) for path in ("/healthz", "/readyz", "/metrics")]
    hooks = ("/mutate/pods", "/mutate/endpointslices", "/validate/policies")
    posts = [("POST", path, '{"request": {"uid": "u", "operation": "DELETE"}}') for path in hooks]
    for name, connection in ports.items():
        for method, path, body in gets + (posts if name == "webhook --port" else []):
            with contextlib.closing(connection):
                connection.request(method, path, body)
                if connection.getresponse().status == 200:
                    yield f"{name} {method} {path}"


def metrics(install):
    for process, replica in zip(("watcher", "webhook"), install.replicas, strict=True):
        for family in text_string_to_metric_families(replica.get("/metrics").data.decode()):
            if family.name.startswith("podtailor_") and not family.name.endswith("_created"):
                yield f"{process} {family.type} {family.name}"
            if family.name == "podtailor_cache_age_seconds":  # Made at each scrape, so it has no registered labels.
                yield from (f"{process} {family.name} {label}" for label in family.samples[0].labels)


def _full_profile():
    """The stored profile that has every field, moved to the present."""
    shift = time.time() - datetime.fromisoformat("2026-01-01T03:00:00Z").timestamp()

    def moved(found):
        return f"{datetime.fromtimestamp(datetime.fromisoformat(found[0]).timestamp() + shift, UTC):%FT%TZ}"

    text = (CHECKOUT / "tests/policies/stored/v1alpha1.yaml").read_text()
    *_, profile = yaml.safe_load_all(re.sub(r"\d{4}-[\d-]+T[\d:]+Z", moved, text))
    disruptions = profile["spec"]["disruptions"]
    disruptions.append(disruptions[0] | {"purpose": "reap", "restart": False})
    return profile


def output_keys(install):
    """Yields the keys of each command's JSON, and the columns of its CSV."""
    # The watcher would release the profile's hold.
    install.replicas[0].kill()
    install.cluster.apply(_full_profile(), NAMESPACE)
    here, api = ("-n", NAMESPACE), json.dumps(deployment("api", APP))
    for name, arguments, stdin in [
        ("explain", ("deployment/api", *here), ""),
        ("explain --patch", ("deployment/api", *here), ""),
        ("explain service", ("web", *here), ""),
        ("report", ("--cpu-price=1", "--memory-price=1", "--currency=EUR", *here), ""),
        ("rebalance --plan", (), ""),
        ("preview", ("-f", "-"), api),
        ("convert", ("-f", "-"), VPA + api),
        ("manifests", (), ""),
    ]:
        printed = json.loads(_run(install, *name.split(), *arguments, "-o", "json", stdin=stdin))
        # What a List holds is Kubernetes' objects, and ours are covered by their CRDs.
        yield from (f"{name} {path}" for path in key_paths(printed) if not path.startswith(".items[]."))
    for name, arguments in [("report", ("-o", "csv", *here)), ("replay", ("-",))]:
        header = _run(install, name, *arguments, stdin="workload,time,cpu,memory\na,0,1,64Mi\n").splitlines()[0]
        yield from (f"{name} column {column}" for column in header.split(","))

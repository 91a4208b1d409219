"""The chart beside a fake of AKS's admissions enforcer, which adds to the namespaceSelector of every hook."""

import json
import shutil

import pytest

from deploy.chart import CHART, render
from lab.installed import HOOK_CONFIGURATIONS, NAMESPACE, helm, install_chart

OPT_OUT = "admissions.enforcer/disabled"
ADDED = [
    {"key": "control-plane", "operator": "NotIn", "values": ["true"]},
    {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]},
]
ZONE_HINTS = {"zoneHints": {"enabled": True}}


@pytest.fixture(scope="module")
def cluster(own_cluster):
    return own_cluster


def enforce(cluster):
    for path in HOOK_CONFIGURATIONS:
        configuration = cluster.get(path)
        if configuration["metadata"].get("annotations", {}).get(OPT_OUT) != "true":
            for hook in configuration["webhooks"]:
                expressions = hook["namespaceSelector"].setdefault("matchExpressions", [])
                expressions += [expression for expression in ADDED if expression not in expressions]
            cluster.patch(path, {"webhooks": configuration["webhooks"]}, fieldManager="admissionsenforcer")


def selectors(cluster):
    return [hook["namespaceSelector"]["matchExpressions"] for hook in cluster.get(HOOK_CONFIGURATIONS[0])["webhooks"]]


def excluding(*names):
    return {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [*names, "kube-system", NAMESPACE]}


@pytest.fixture
def uninstall(cluster):
    yield
    helm(cluster, "uninstall", "podtailor")


def test_helm_upgrades_an_install_and_changes_its_selector(cluster, uninstall):
    install_chart(cluster, ZONE_HINTS)
    enforce(cluster)
    install_chart(cluster, ZONE_HINTS | {"excludeNamespaces": ["a"]})
    assert selectors(cluster) == [[excluding("a")]] * 2


def test_helm_upgrades_an_install_that_aks_has_edited(cluster, uninstall, tmp_path):
    """The chart of 0.1.0 did not opt out."""
    older = shutil.copytree(CHART, tmp_path / "older")
    hooks = older / "templates/hooks.yaml"
    hooks.write_text(hooks.read_text().replace(OPT_OUT, "unrelated"))
    install_chart(cluster, ZONE_HINTS, chart=older)
    enforce(cluster)

    install_chart(cluster, ZONE_HINTS | {"webhook": {"timeoutSeconds": 5}})
    assert selectors(cluster) == [[excluding(), *ADDED]] * 2

    # AKS still owns the selector, until it is taken back once.
    with pytest.raises(AssertionError, match=r"conflicts? with .*admissionsenforcer"):
        install_chart(cluster, ZONE_HINTS | {"excludeNamespaces": ["a"]})
    install_chart(cluster, ZONE_HINTS | {"excludeNamespaces": ["a"]}, "--force-conflicts")
    enforce(cluster)
    install_chart(cluster, ZONE_HINTS | {"excludeNamespaces": ["b"]})
    assert selectors(cluster) == [[excluding("b"), *ADDED]] * 2


@pytest.mark.parametrize("way", ["--server-side=false", "--server-side=true"])
def test_the_rendered_chart_does_not_drift(cluster, way):
    """Argo CD applies the output of `helm template`, and compares it with the cluster as `kubectl diff` does."""
    objects = [body for body in render(ZONE_HINTS) if body["kind"] != "CustomResourceDefinition"]
    manifests = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    cluster.kubectl("apply", way, "-f", "-", stdin=manifests)
    try:
        enforce(cluster)
        # What the watcher fills in.
        cluster.patch(f"/api/v1/namespaces/{NAMESPACE}/secrets/podtailor-self-signed", {"stringData": {"tls.crt": "x"}})
        for path in HOOK_CONFIGURATIONS:
            hooks = [
                {"name": webhook["name"], "clientConfig": {"caBundle": "eA=="}}
                for webhook in cluster.get(path)["webhooks"]
            ]
            cluster.patch(path, {"webhooks": hooks}, "strategic")
        diff = cluster.run_kubectl("diff", way, "-f", "-", stdin=manifests)
        assert (diff.returncode, diff.stdout + diff.stderr) == (0, "")
    finally:
        cluster.kubectl("delete", "-f", "-", stdin=manifests)

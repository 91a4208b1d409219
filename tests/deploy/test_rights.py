"""What the API server itself says that each account may do, with every optional feature on."""

import pytest

from deploy.chart import render
from lab.installed import chart_installed
from lab.waiting import eventually

EVERY_FEATURE = {"rebalance": {"enabled": True}, "zoneHints": {"enabled": True}}
HOOKS = "mutatingwebhookconfigurations.admissionregistration.k8s.io"


@pytest.fixture(scope="module", autouse=True)
def installed(cluster):
    with chart_installed(cluster, EVERY_FEATURE):
        yield


def may(cluster, user, verb, what, name="", namespace="podtailor"):
    what, _, subresource = what.partition("/")
    resource, _, group = what.partition(".")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {"user": user, "resourceAttributes": asked | {"name": name, "namespace": namespace}}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    return cluster.create(review)["status"]["allowed"]


@pytest.mark.parametrize(
    ("verb", "what", "name", "allowed"),
    [
        ("create", "pods/eviction", "", True),
        ("patch", "pods/resize", "", True),
        ("get", "secrets", "podtailor-self-signed", True),
        ("patch", HOOKS, "podtailor", True),
        ("update", "leases.coordination.k8s.io", "podtailor-watcher", True),
        *((verb, "pods", "", False) for verb in ("create", "delete", "deletecollection", "patch", "update")),
        *((verb, "pods/exec", "", False) for verb in ("create", "get")),
        *((verb, "secrets", "", False) for verb in ("list", "watch", "create")),
        ("get", "secrets", "another", False),
        ("patch", HOOKS, "another", False),
        ("create", HOOKS, "", False),
        ("update", "leases.coordination.k8s.io", "another", False),
        ("patch", "deployments.apps", "", False),
        ("patch", "sizingpolicies.podtailor.io", "", False),
        ("get", "nodes/proxy", "", False),
        ("get", "nodes/metrics", "", False),
        ("create", "serviceaccounts/token", "podtailor-kubelet-reader", True),
        ("create", "serviceaccounts/token", "podtailor-webhook", False),
    ],
)
def test_the_watchers_rights(cluster, verb, what, name, allowed):
    assert may(cluster, "system:serviceaccount:podtailor:podtailor-watcher", verb, what, name) == allowed


def granted_to(cluster, account, other_namespace):
    """The rules that one of Podtailor's accounts has, beyond those that any account has."""

    def rules_of(kubeconfig):
        flags = (f"--kubeconfig={kubeconfig}", "-n", "podtailor", "--no-headers")
        return {" ".join(line.split()) for line in cluster.kubectl("auth", "can-i", "--list", *flags).splitlines()}

    anyones = rules_of(cluster.kubeconfig_for(other_namespace, "default"))
    return rules_of(cluster.kubeconfig_for("podtailor", account)) - anyones


def test_the_account_whose_tokens_reach_the_nodes_only_reads_their_metrics(cluster, namespace):
    assert granted_to(cluster, "podtailor-kubelet-reader", namespace) == {"nodes/metrics [] [] [get]"}
    assert "kubelet-reader" not in str(render({"watcher": {"kubeletMetrics": False}}))


def test_the_webhook_only_reads_and_reads_no_secret(cluster, namespace):
    granted = granted_to(cluster, "podtailor-webhook", namespace)
    assert {verb for rule in granted for verb in rule.rpartition("[")[2].rstrip("]").split()} == {
        "get",
        "list",
        "watch",
    }
    assert not [rule for rule in granted if rule.startswith(("secrets", "*"))]


def test_the_rights_for_rebalancing_and_zone_hints_are_opt_in():
    def granted(values):
        return {name for body in render(values) for rule in body.get("rules", []) for name in rule["resources"]}

    assert granted(EVERY_FEATURE) - granted({}) >= {"poddisruptionbudgets", "csinodes", "services", "endpointslices"}


@pytest.mark.parametrize(
    ("role", "writes"),
    [("view", []), *((role, ["sizingpolicies", "workloadprofiles"]) for role in ("edit", "admin"))],
)
def test_the_built_in_roles_gain_podtailors_kinds(cluster, role, writes):
    user = f"someone-with-{role}"
    cluster.kubectl("create", "clusterrolebinding", user, f"--clusterrole={role}", f"--user={user}")
    kinds = ["sizingpolicies", "workloadprofiles", "clustersizingpolicies", "rebalancepolicies"]

    def allowed(verb):
        return [kind for kind in kinds if may(cluster, user, verb, f"{kind}.podtailor.io")]

    eventually(lambda: allowed("list") == kinds and allowed("update") == allowed("delete") == writes)

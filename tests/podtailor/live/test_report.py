import csv
import io
import json
import pty
import subprocess
import sys
import time

import msgspec
import pytest
import yaml

from lab.local import apply_policy
from lab.profiles import killed, measured, policy, profile
from lab.waiting import eventually
from lab.workloads import deployment
from tests.podtailor.live.api import APP, explain
from tests.podtailor.running import hpa, run


def test_usage_shows_in_explain_and_report(cluster, kubelet, namespace, tmp_path):
    usage = measured(20, 64, now=time.time(), days=2, swing=0.3)
    cluster.create(policy({"mode": "Recommend"}), namespace)
    cluster.create(deployment("api", APP), namespace)
    cluster.create(hpa(), namespace)
    kubelet.run_pods(namespace, 1)
    why = "HorizontalPodAutoscaler api scales on its cpu utilization"
    cluster.create(profile("api", killed(usage=msgspec.structs.replace(usage, cpu_left_alone=why))), namespace)
    text = explain(namespace, "deploy/api")
    assert f"recommended requests: cpu {usage.cpu}, memory {usage.memory}; usage.resources is empty" in text
    assert "request 256Mi (75% unused)" in text
    assert f"CPU is left alone: {why}" in text
    flags = ("-n", namespace, "--memory-price", 1, "--cpu-price", 1, "--html", tmp_path / "report.html")
    [row] = csv.DictReader(io.StringIO(run("report", *flags, "-o", "csv").stdout))
    freed = 256 - int(usage.memory.removesuffix("Mi"))
    assert (row["name"], row["pods"], row["cpu_reclaimable_millicores"]) == ("api", "1", "0")
    assert float(row["savings_per_month"]) == pytest.approx(freed / 1024 * 730, abs=0.01)
    assert '"name":"api"' in (tmp_path / "report.html").read_text()
    assert "Deployment/api" in run("report", "-A").stdout


def test_memory_added_in_place_is_reported(cluster, kubelet, namespace):
    apply_policy(cluster, namespace, {})
    cluster.create(deployment("api", APP), namespace)
    [running] = kubelet.run_pods(namespace, 1, at=time.time() - 3600)
    kubelet.oom_kill(running, then="running")
    eventually(
        lambda: (
            cluster.get(cluster.path(running))["spec"]["containers"][0]["resources"]["limits"]
            != APP["resources"]["limits"]
        )
    )
    [row] = json.loads(run("report", "-n", namespace, "-o", "json").stdout)["workloads"]
    assert (row["memoryAdded"], row["containers"][0]["memory"]["authorRequest"]) == (100, 256)
    assert "it has the sizes that a new pod would get" in explain(namespace, "deploy/api")


def test_progress_shows_on_a_terminal_only(cluster, namespace):
    command = [sys.executable, "-m", "podtailor", "report", "-n", namespace, "-o", "json"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=stderr, check=True)
        assert b"Reading workloadprofiles" in shown.read(4096)


def test_the_page_of_a_partly_healed_workload_with_two_containers_and_no_metrics(
    browser, cluster, kubelet, namespace, victim, tmp_path
):
    like_it = victim | {
        "metadata": {key: victim["metadata"][key] for key in ("generateName", "labels", "ownerReferences")}
    }
    eventually(lambda: "356Mi" in str(cluster.create(like_it, namespace, dryRun="All")), "the hook to know the floor")
    cluster.delete(victim, gracePeriodSeconds=0)
    kubelet.run_pods(namespace, 2)
    run("report", "-n", namespace, "--html", tmp_path / "report.html")
    browser.open(tmp_path / "report.html")
    assert browser.texts(".workload .flag") == ["replicas differ"]
    assert browser.texts(".workload .change small:first-child") == ["app", "side"] * 2
    assert [text for text in browser.texts("#totals div") if "waste" in text] == [
        "CPU wastenot measured",
        "Memory wastenot measured",
    ]
    assert "No usage is known for 1 workload" in browser.texts("#notes")[0]
    browser.click(".workload button")
    [legend] = browser.texts(".details figcaption")
    assert all(words in legend for words in ("replicas differ", "256Mi in 1 pod", "356Mi in 1 pod"))
    [block] = browser.texts(".block pre")
    assert yaml.safe_load(block)["resources"] == {
        "requests": {"cpu": "100m", "memory": "356Mi"},
        "limits": {"memory": "356Mi"},
    }
    assert "Floors add 100Mi of requests, and would add 200Mi" in browser.texts(".details")[0]
    assert browser.errors == []


def test_nodes_are_counted_where_the_user_may_list_them(cluster, kubelet, namespace):
    cluster.create(policy({}), namespace)
    cluster.create(deployment("api", APP), namespace)
    kubelet.run_pods(namespace, 1)
    report, nodes = (json.loads(run(*words, "-o", "json").stdout) for words in (["report", "-n", namespace], ["nodes"]))
    assert report["bill"] == report["nodes"]["monthlyCost"] == nodes["monthlyCost"] > 0
    saved = cluster.kubectl("get", "nodes,pods,pdb,pvc,pv,csinodes,namespaces,replicasets", "-A", "-o", "yaml")
    assert json.loads(run("nodes", "-f", "-", "-o", "json", stdin=saved).stdout)["before"] == nodes["before"]

    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "read"}, "rules": rules}
    cluster.create(role, namespace)
    account = f"--serviceaccount={namespace}:default"
    cluster.kubectl("create", "rolebinding", "read", "--role=read", account, "-n", namespace)
    as_tenant = ("--kubeconfig", cluster.kubeconfig_for(namespace, "default"))
    result = eventually(lambda: run("report", "-n", namespace, *as_tenant))
    refusal = "you lack the right to list nodes across the cluster"
    assert "Deployment/api" in result.stdout
    assert [line for line in result.stderr.splitlines() if "nodes" in line] == [f"Nodes are left out, as {refusal}."]
    assert run("nodes", *as_tenant, status=1).stderr == f"Error: {refusal}\n"

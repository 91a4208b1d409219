"""`podtailor rebalance --plan`, and the whole of `podtailor local`. They share this package's control plane."""

import json
import time

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from kube.owners import Workload
from kube.times import to_datetime
from lab.local import apply_policy, podtailor_local
from lab.rest import RestError
from lab.waiting import eventually
from lab.workloads import container, deployment
from podtailor.cli import cli
from policies.profile_actions import Disruption
from tests.placement.planning import DUPLICATES

HALF = {"cpu": "500m"}
POLICY = "{apiVersion: podtailor.io/v1alpha1, kind: RebalancePolicy, metadata: {name: trial}, spec: %s}"


def run(cluster, *arguments, stdin=None):
    return CliRunner().invoke(cli, ["rebalance", "--kubeconfig", str(cluster.kubeconfig), *arguments], input=stdin)


def test_it_prints_moves_nodes_and_why_pods_stay_before_podtailor_is_installed(cluster, scenario):
    scenario.nodes("abc").workload("web", "a" * 6, HALF).workload(
        "cache", "aa", volumes=[{"name": "x", "emptyDir": {}}]
    )
    with scenario.built(cluster):
        result = run(cluster, "--plan")
        assert len(cluster.pods(scenario.namespace)) == len(cluster.pods(scenario.namespace, terminating=True)) == 8
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0] == "RebalancePolicy/example: 4 moves"
    assert "a 8 -> 4 75 -> 25 0 7 -> 4 over-used -> -" in lines
    assert "b 0 -> 2 0 -> 25 0 0 -> 2 under-used -> -" in lines
    assert "cache-1  it has local storage" in result.stdout


def test_it_plans_for_a_stored_policy_or_one_in_a_file(bench, scenario):
    bench.build(scenario.nodes("abc").workload("web", "aaa", HALF))
    bench.policy(DUPLICATES | {"maxEvictionsPerRun": 1})
    [stored] = json.loads(run(bench.cluster, "--plan", "test", "-o", "json").stdout)["plans"]
    assert [(move["from"], move["mayLandOn"]) for move in stored["moves"]] == [("a", ["b", "c"])]
    assert [node["after"]["pods"] for node in stored["nodes"]] == [2, 1, 0]
    assert "trial: 2 moves" in run(bench.cluster, "--plan", "-f", "-", stdin=POLICY % "{removeDuplicates: {}}").stdout


def watcher_with(bench, *flags):
    """The chart's Deployment of the watcher, with no replicas."""
    watcher = container("watcher", args=["watcher", "--prometheus-token-file=/absent", "--newer-flag=1", *flags])
    bench.cluster.create_namespace(own := f"{bench.namespace}-system")
    bench.cluster.create(deployment("podtailor-watcher", watcher, replicas=0), own)
    return f"--own-namespace={own}"


def test_it_leaves_out_the_namespaces_that_the_installed_watcher_does(bench, scenario):
    bench.build(scenario.nodes("ab").workload("web", "aa", HALF))
    assert "1 move" in run(bench.cluster, "--plan").stdout
    result = run(bench.cluster, "--plan", watcher_with(bench, f"--exclude-namespace={bench.namespace}"))
    assert "no moves" in result.stdout
    assert f"namespace {bench.namespace} is always exempt" in result.stdout


def test_it_backs_off_for_as_long_as_the_installed_watcher_does(bench, scenario):
    bench.build(scenario.nodes("ab").workload("web", "aa", HALF))
    at = to_datetime(time.time() - 600)
    futile = Disruption(at, "rebalance", "web-old", "old", "a", "duplicate", outcome="NoHelp", judged_at=at)
    workload = Workload(bench.namespace, "ReplicaSet", "web")
    bench.harness.profiles.update(workload, lambda profile: replace(profile, disruptions=(futile,)))
    assert "1 move" in run(bench.cluster, "--plan").stdout
    assert "backed off until" in run(bench.cluster, "--plan", watcher_with(bench, "--backoff=30m")).stdout


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ([], None, "add --plan"),
        (["--plan", "other"], None, "no RebalancePolicy is named other; found none"),
        (["--plan", "-f", "-"], "kind: Pod", "found no RebalancePolicy"),
        (["--plan", "-f", "-"], POLICY % "{removeDuplicate: {}}", "did you mean removeDuplicates?"),
        (["--plan", "-f", "-"], POLICY % "{maxEvictionsPerRun: 0}", "<stdin>:1: RebalancePolicy/trial is invalid"),
    ],
)
def test_errors(cluster, arguments, stdin, message):
    result = run(cluster, *arguments, stdin=stdin)
    assert result.exit_code
    assert message in result.stderr


def test_podtailor_local_rebalances_and_its_hook_rejects_bad_thresholds(bench, scenario):
    bench.build(scenario.nodes("abc").workload("web", "a" * 6, HALF))
    cluster, first = bench.cluster, bench.uids()
    with podtailor_local(cluster), bench.kubelet.automatic(bench.namespace):
        bad = {"lowNodeUtilization": {"thresholds": {"cpu": 101}, "targetThresholds": {"memory": 50}}}
        with pytest.raises(RestError, match=r"(?s)has no match.*out of range"):
            apply_policy(cluster, "", bad, "RebalancePolicy")
        apply_policy(cluster, "", DUPLICATES, "RebalancePolicy")
        eventually(lambda: {condition["reason"] for condition in bench.status()["conditions"]} == {"Valid", "Balanced"})
    assert (bench.nodes(), len(first - bench.uids()), bench.status()["evicted"]) == ("aabbcc", 4, 4)

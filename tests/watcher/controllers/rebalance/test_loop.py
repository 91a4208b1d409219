"""The rebalancer, with the real scheduler and controllers."""

from datetime import UTC, datetime

import pytest
from prometheus_client import REGISTRY

from disruption.checks import DisruptionLimits
from kube.owners import Workload
from lab.lopsided import REQUIRED
from lab.waiting import eventually
from lab.workloads import container, deployment
from policies.container_profile import ContainerProfile, Floor
from tests.placement.planning import BOTH, DUPLICATES, UTILIZATION

HALF = {"cpu": "500m"}
SINGLES = {"evictSingleReplica": True}


def stays(status):
    return " | ".join(stay["reason"] for stay in status.get("stays", []))


def moves_counted(outcome):
    labels = {"policy": "test", "strategy": "removeDuplicates", "outcome": outcome}
    return REGISTRY.get_sample_value("podtailor_rebalance_moves_total", labels) or 0


def outcomes(bench, name="web", kind="ReplicaSet"):
    return [disruption.outcome for disruption in bench.harness.profile(bench.namespace, name, kind).disruptions]


def crowd_onto_a(bench, workload):
    """Starts a workload while nodes b and c are cordoned."""
    bench.cluster.create(workload, bench.namespace)
    bench.kubelet.run_pods(bench.namespace, workload["spec"]["replicas"])
    for node in "bc":
        bench.cluster.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": False}})


def cordoned(scenario):
    return scenario.node("a").node("b", unschedulable=True).node("c", unschedulable=True)


def test_six_pods_on_one_of_three_nodes_end_as_2_2_2_after_4_evictions(bench, scenario):
    bench.build(cordoned(scenario))
    crowd_onto_a(bench, deployment("web", container(requests=HALF), replicas=6))
    first, helped = bench.uids(), moves_counted("helped")
    bench.policy(BOTH)
    status = bench.run()
    assert (bench.nodes(), len(first - bench.uids())) == ("aabbcc", 4)
    assert (status["planned"], status["evicted"], bench.reason()) == (4, 4, "Balanced")
    assert sorted(move["to"] for move in status["moves"]) == list("bbcc")
    assert outcomes(bench, kind="Deployment") == [move["outcome"] for move in status["moves"]] == ["Helped"] * 4
    assert moves_counted("helped") == helped + 4
    assert len(bench.cluster.events(bench.namespace, "Rebalanced")) == 4
    settled = bench.uids()
    assert bench.next_run()["lastRunAt"] > status["lastRunAt"]
    assert bench.uids() == settled


def test_a_stateful_set_moves_too(bench, scenario):
    bench.build(cordoned(scenario))
    crowd_onto_a(bench, deployment("web", container(requests=HALF), replicas=3) | {"kind": "StatefulSet"})
    bench.policy(DUPLICATES)
    with bench.kubelet.automatic(bench.namespace):
        path = f"/apis/apps/v1/namespaces/{bench.namespace}/statefulsets/web"
        eventually(lambda: bench.cluster.get(path)["status"].get("readyReplicas") == 3)
        eventually(lambda: bench.step() and bench.reason() == "Balanced", "the run to end")
    assert (bench.nodes(), outcomes(bench, kind="StatefulSet")) == ("abc", ["Helped"] * 2)


ON_A = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a"]}]}
AFFINITY = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [ON_A]}}}
TAINTS = [{"key": "reserved", "effect": "NoSchedule"}]
FUTILE = {
    "too little cpu": lambda it: it.nodes("ab").workload("web", "aa", HALF).filler("b", {"cpu": "3800m"}),
    "a taint": lambda it: it.node("a").node("b", taints=TAINTS).workload("web", "aa", HALF),
    "affinity": lambda it: it.nodes("ab").workload("web", "aa", HALF, affinity=AFFINITY),
    "fits on no under-used node": lambda it: it.node("a").node("b", {"cpu": "2"}).workload("web", "a", {"cpu": "3"}),
    "above target": lambda it: it.nodes("ab").workload("web", "a", {"cpu": "3"}),
    "": lambda it: it.nodes("abc").workload("web", "aaabbcc", HALF),
}


@pytest.mark.parametrize("why", FUTILE, ids=lambda why: why or "seven replicas as 3/2/2")
def test_no_eviction_in_any_round(bench, scenario, why):
    bench.build(FUTILE[why](scenario))
    first = bench.uids()
    bench.policy(BOTH | SINGLES)
    statuses = [bench.next_run() for _ in range(3)]
    assert len({status["lastRunAt"] for status in statuses}) == 3
    assert bench.uids() == first
    assert why in stays(statuses[-1])
    assert bench.reason() == ("PodsStay" if why else "Balanced")


def test_an_over_used_node_is_brought_down_to_its_target(bench, scenario):
    bench.build(scenario.nodes("ab").workload("web", "a" * 7, HALF))
    bench.policy(UTILIZATION)
    assert (bench.run()["evicted"], bench.nodes()) == (3, "aaaabbb")


def hold_back_replacements(bench):
    """New pods go to a scheduler that does not exist, so the test can place them. The planner does not see that."""
    path = f"/apis/apps/v1/namespaces/{bench.namespace}/replicasets/web"
    bench.cluster.patch(path, {"spec": {"template": {"spec": {"schedulerName": "by-hand"}}}})


def bind_replacement(bench, node):
    [pod] = eventually(lambda: [pod for pod in bench.pods() if not pod["spec"].get("nodeName")])
    binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"kind": "Node", "name": node}}
    bench.cluster.request("POST", f"{bench.cluster.path(pod)}/binding", binding)


def test_a_replacement_that_lands_on_the_node_it_left_backs_the_workload_off_across_restarts(bench, scenario):
    bench.build(scenario.nodes("ab").workload("web", "aaaa", HALF))
    hold_back_replacements(bench)
    bench.policy(DUPLICATES | {"interval": "10s"})
    bench.step()
    bind_replacement(bench, "a")
    bench.restart()
    status = bench.run()
    assert [(move["to"], move["outcome"]) for move in status["moves"]] == [("a", "NoHelp")]
    assert "landed on a again" in bench.cluster.events(bench.namespace, "RebalanceFutile")[0]["message"]

    bench.restart()
    before = bench.uids()
    assert "backed off until" in stays(bench.next_run(after=59))
    assert bench.uids() == before
    bench.clock.advance(10)
    bench.step()
    assert len(before - bench.uids()) == 1


@pytest.mark.parametrize(("node", "outcome"), [("c", "Helped"), ("d", "NoHelp")])
def test_a_replacement_that_lands_elsewhere_is_judged_by_the_result(bench, scenario, node, outcome):
    bench.build(scenario.nodes("abcd").workload("web", "aaadd", HALF).filler("c", {"cpu": "2"}))
    hold_back_replacements(bench)
    bench.policy(DUPLICATES | {"maxEvictionsPerRun": 1})
    bench.step()
    assert bench.status()["moves"][0]["to"] == "b"
    bind_replacement(bench, node)
    bench.run()
    assert outcomes(bench) == [outcome]


def test_nothing_else_moves_while_a_replacement_is_pending(bench, scenario):
    bench.build(scenario.nodes("ab").workload("web", "aa", HALF).workload("worker", "aa", HALF))
    hold_back_replacements(bench)
    bench.policy(DUPLICATES)
    unplaced = moves_counted("unplaced")
    bench.step()
    bench.clock.advance(590)
    bench.step()
    assert (bench.status()["evicted"], outcomes(bench)) == (1, [""])
    bench.clock.advance(10)
    bench.step()
    assert (outcomes(bench), moves_counted("unplaced")) == (["NoHelp"], unplaced + 1)


def test_a_move_is_waited_for_before_the_cache_has_heard_of_it(bench, scenario, monkeypatch):
    bench.build(scenario.nodes("ab").workload("web", "aa", HALF).workload("worker", "aa", HALF))
    bench.policy(DUPLICATES)
    monkeypatch.setattr(bench.harness.cache.profiles, "set", lambda *_: None)
    for _ in range(2):
        bench.loop.reconcile()
    assert bench.status()["evicted"] == 1


def test_a_run_keeps_to_its_limit_and_its_interval_across_restarts(bench, scenario):
    bench.build(scenario.nodes("abc").workload("web", "a" * 6, HALF))
    bench.policy(DUPLICATES | {"maxEvictionsPerRun": 2})
    bench.step()
    bench.restart()
    assert "maxEvictionsPerRun" in stays(bench.run())
    bench.restart()
    bench.next_run(after=299)
    assert bench.nodes() == "aaaabc"
    bench.next_run(after=1)
    assert bench.nodes() == "aabbcc"


def test_moves_wait_for_the_cluster_wide_rate(bench, scenario):
    bench.build(scenario.nodes("abc").workload("web", "aaa", HALF), limits=DisruptionLimits(per_minute=1, burst=1))
    bench.policy(DUPLICATES)
    bench.step()
    bench.settle()
    assert (bench.step(), bench.nodes().count("a")) == (60, 2)
    bench.clock.advance(60)
    assert (bench.run()["evicted"], bench.nodes()) == (2, "abc")


@pytest.mark.parametrize(("spec", "settings"), [({"dryRun": True}, {}), ({}, {"dry_run": True})])
def test_a_dry_run_puts_the_plan_in_the_status(bench, scenario, spec, settings):
    bench.build(scenario.nodes("abc").workload("web", "a" * 6, HALF), **settings)
    bench.policy(DUPLICATES | spec)
    status = bench.run()
    assert [(move["from"], move["to"], move["outcome"]) for move in status["moves"]] == [
        ("a", node, "Planned") for node in "bcbc"
    ]
    assert (status["planned"], status["evicted"], bench.reason(), bench.nodes()) == (4, 0, "DryRun", "a" * 6)


def test_a_pod_stays_if_admission_would_make_its_replacement_too_big(bench, scenario):
    bench.build(scenario.node("a").node("b", {"memory": "1Gi"}).workload("web", "aa", {"memory": "256Mi"}))
    floor = ContainerProfile(Floor("1536Mi", datetime.now(UTC).replace(microsecond=0)))
    workload = Workload(bench.namespace, "ReplicaSet", "web")
    bench.harness.profiles.update(workload, lambda profile: profile.with_container("app", floor))
    bench.harness.policy(bench.namespace, {})
    bench.policy(DUPLICATES)
    assert "too little memory" in stays(bench.run())
    bench.harness.policy(bench.namespace, {"mode": "Recommend"})
    assert bench.next_run()["evicted"] == 1


def test_an_exempt_namespace_is_left_alone(bench, scenario):
    bench.build(scenario.nodes("ab").workload("web", "aa", HALF), excluded_namespaces=(scenario.namespace,))
    bench.policy(DUPLICATES)
    assert "exempt" in stays(bench.run())


def test_by_usage_it_needs_samples_from_after_the_last_move(bench, scenario, metrics_api):
    bench.build(scenario.nodes("abc").workload("web", "aaa", {"cpu": "10m"}))

    def sample(a, b, c, age=0):
        at = bench.clock() - age
        for node, cpu in zip("abc", (a, b, c), strict=True):
            metrics_api.set_node(node, cpu, "1Gi", at=at)
        for pod in bench.pods():
            metrics_api.set_pod(pod, cpu="1", memory="10Mi", at=at)

    metrics_api.down = True
    bench.policy({"lowNodeUtilization": {"measure": "Usage"}})
    bench.run()
    assert bench.reason() == "CannotRead"
    metrics_api.down = False
    bench.clock.advance(300)
    sample("3", "0", "0", age=121)
    eventually(lambda: bench.next_run() and bench.reason() == "NoSamples", "the metrics API to be back")

    bench.clock.advance(300)
    sample("3", "0", "0")
    bench.step()
    bench.settle()
    for _ in range(2):
        bench.step()
    assert (bench.status()["evicted"], bench.reason()) == (1, "Moving")
    bench.clock.advance(20)
    sample("2", "1", "0")
    assert (bench.run()["evicted"], bench.reason()) == (1, "Balanced")


def test_with_no_policy_nothing_is_listed(bench, scenario, monkeypatch):
    bench.build(scenario.nodes("ab").workload("web", "aa", HALF))
    monkeypatch.setattr(bench.harness.api, "pages", lambda *_: pytest.fail("listed"))
    assert bench.loop.reconcile() == 60


def test_a_run_lists_no_pods_and_each_other_kind_once(bench, scenario, monkeypatch):
    bench.build(scenario.nodes("abc").workload("web", "a" * 6, HALF))
    bench.policy(DUPLICATES)
    api, listed = bench.harness.api, []
    pages, reconcile = api.pages, bench.loop.reconcile

    def counted_reconcile():
        with monkeypatch.context() as patch:
            patch.setattr(api, "pages", lambda path, *more: listed.append(path.split("/")[-1]) or pages(path, *more))
            return reconcile()

    monkeypatch.setattr(bench.loop, "reconcile", counted_reconcile)
    assert bench.run()["evicted"] == 4
    # The watch of VerticalPodAutoscalers, whose CRD is missing, may try again at any time.
    assert sorted(set(listed) - {"verticalpodautoscalers"}) == ["csinodes", "nodes", "poddisruptionbudgets"]
    assert listed.count("nodes") == 1


def test_no_move_starts_while_frozen_or_closed_and_a_run_ends_with_its_window(bench, scenario):
    bench.build(cordoned(scenario))
    crowd_onto_a(bench, deployment("web", container(requests=HALF), replicas=6))
    first = bench.uids()
    bench.policy(BOTH | {"freeze": True})
    bench.run()
    opening = (bench.clock() // 60 + 10) * 60
    window = {"kind": "Allow", "schedule": f"{opening // 60 % 60:.0f} * * * *", "duration": "1m"}
    bench.policy(BOTH | {"windows": [window], "interval": "24h"})
    bench.run()
    assert bench.uids() == first

    bench.clock.now = opening
    bench.step()
    bench.settle()
    bench.clock.advance(60)
    assert (bench.run()["evicted"], bench.reason(), len(first - bench.uids())) == (1, "Closed", 1)

import hashlib
import random
import uuid

import msgspec
import pytest

from kube.owners import Workload
from policies.sizing_checks import _WORKLOAD
from state.batch import without_run_id
from state.pods import PodIndex
from tests.estimators.builders import cache_of, policy, profile, read
from tests.state.batch_pods import airflow, argo, batch_pod, generated, spark, tekton

SCHEDULED = {"sparkoperator.k8s.io/scheduled-app-name": "top-10"}


def workloads(pod, *objects):
    """As the hook sees the pod, and as the watcher files its lean record."""
    cache = cache_of(*objects)
    pods = PodIndex(cache)
    pods.store.put(msgspec.json.encode(pod))
    return {str(workload) for workload in (cache.workload(read(pod)), *pods.workloads())}


@pytest.mark.parametrize(
    ("name", "pod_of_run"),
    [
        ("airflow.sales.load", airflow),
        ("airflow.sales.eu.load", lambda n: airflow(n, "eu.load")),
        ("airflow-worker.sales.load", lambda n: airflow(n, launcher="kubernetes_executor")),
        ("argo.etl.load", lambda n: argo(f"etl-{generated(n)}", "[1].load")),
        ("argo.etl.load", lambda n: argo(f"etl-{1735689600 + 60 * n}", f".load({n % 3})")),
        ("argo.etl.eu.part-2", lambda n: argo(f"etl-{generated(n)}", f"[0].eu(0)[2].part-2({n}:s3://a.b/[{n}])(1)")),
        ("argo.flip.tails.toss", lambda n: argo("flip", "[1].tails" * (n % 9 + 1) + "[0].toss")),
        ("argo.hello", lambda n: argo(f"hello-{generated(n)}", "")),
        ("tekton.ci-2.test", lambda n: tekton(f"r{n}-test", pipeline="ci-2", pipelineRun=f"r{n}", pipelineTask="test")),
        (
            "tekton.pr.test",
            lambda n: tekton("x", pipeline=(run := f"pr-{generated(n)}"), pipelineRun=run, pipelineTask="test"),
        ),
        ("tekton.kaniko", lambda n: tekton(f"run{n}", task="kaniko")),
        ("tekton.lint", lambda n: tekton(f"lint-{generated(n)}")),
        ("spark.etl.driver", lambda n: spark(f"etl-2025-01-{n % 28 + 1:02}t{n % 24:02}-00-00z", "driver", n)),
        ("spark.etl.executor", lambda n: spark(f"etl-{uuid.UUID(int=random.Random(n).getrandbits(128))}", "executor")),
        ("spark.etl.executor-1", lambda n: spark("etl", "executor", n, **{"spark-exec-resourceprofile-id": "1"})),
        ("spark.top-10.executor", lambda n: spark(f"top-10-{n}", "executor", n, **SCHEDULED)),
        ("airflow.sales.sum.driver", lambda n: spark(f"sum-q{n}", "driver", dag_id="sales", task_id="sum")),
    ],
)
def test_a_thousand_runs_of_a_step_are_one_workload(name, pod_of_run):
    cache = cache_of()
    assert {str(cache.workload(read(pod_of_run(run)))) for run in range(1000)} == {f"Group/{name}"}
    assert workloads(pod_of_run(0)) == {f"Group/{name}"}


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("etl-20250101-eu", "etl-eu"),
        ("20250101-etl", "etl"),
        (f"build-{hashlib.sha256(b'').hexdigest()[:7]}-x7k2p", "build"),
        *((same, same) for same in ("s3-export", "customer360", "etl-daily", "etl-v2", "decaffed", "2025")),
    ],
)
def test_a_run_id_is_taken_out_of_a_name_and_a_word_is_not(name, kept):
    assert without_run_id(name) == kept


def test_steps_that_differ_get_different_names_which_an_override_can_name():
    pods = [
        airflow(0, "b.c", dag="a"),
        airflow(0, "c", dag="a.b"),
        *(argo("etl", f".{step}") for step in ("a b", "a/b", "x" * 300 + "1", "x" * 300 + "2")),
    ]
    names = {name for pod in pods for name in workloads(pod)}
    assert len(names) == len(pods)
    assert all(map(_WORKLOAD.fullmatch, names))


def labelled(pod, **labels):
    return pod | {"metadata": pod["metadata"] | {"labels": pod["metadata"]["labels"] | labels}}


BY_TEAM = policy({"groupBy": ["team", "step"]})
NIGHTLY = argo("nightly", ".load")


@pytest.mark.parametrize(
    ("pod", "objects", "workload"),
    [
        (labelled(airflow(0), team="a", step="b", **{"podtailor.io/workload": "own"}), [BY_TEAM], "Group/own"),
        (labelled(airflow(0), team="a", step="b"), [BY_TEAM], "Group/a.b"),
        (labelled(airflow(0), team="a", **{"podtailor.io/ignore": "true"}), [BY_TEAM], "Group/a"),
        (labelled(airflow(0), step="b"), [BY_TEAM], "Group/airflow.sales.load"),
        (batch_pod("db-0", {"dag_id": "a", "task_id": "b"}, ("apps/v1", "StatefulSet", "db")), [], "StatefulSet/db"),
        (batch_pod("lone", {"dag_id": "a"}), [], "Pod/lone"),
        (NIGHTLY, [profile({"main": "2Gi"}, "nightly", "Workflow")], "Workflow/nightly"),
        (NIGHTLY, [policy({"overrides": [{"workload": "nightly", "ignore": True}]})], "Workflow/nightly"),
        (NIGHTLY, [policy({"overrides": [{"workload": "group/argo.*", "ignore": True}]})], "Group/argo.nightly.load"),
    ],
)
def test_precedence(pod, objects, workload):
    assert workloads(pod, *objects) == {workload}


def test_pods_move_when_a_policy_or_a_profile_changes_their_workload():
    cache, heard = cache_of(), []
    pods = PodIndex(cache)
    pods.store.put(msgspec.json.encode(labelled(NIGHTLY, team="a")))
    pods.listeners.append(lambda workload, old, new: heard.append((workload.name, bool(new))))

    def after(store, body):
        store.put(msgspec.json.encode(body | {"metadata": body["metadata"] | {"namespace": "shop"}}))
        [workload] = pods.workloads()
        return workload.name

    assert after(cache.policies, BY_TEAM) == "a"
    assert heard == [("argo.nightly.load", False), ("a", True)]
    assert after(cache.policies, policy({"priority": 1}, "winner")) == "argo.nightly.load"
    assert after(cache.profiles, profile({"main": "2Gi"}, "nightly", "Workflow")) == "nightly"
    cache.profiles.set(("shop", "workflow-nightly"), None)
    assert pods.workloads() == [Workload("shop", "Group", "argo.nightly.load")]
    cache.policies.set(("shop", "winner"), None)
    assert after(pods.store, labelled(NIGHTLY, team="b")) == "b"

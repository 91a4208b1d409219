"""`preview` sizes a workload or names it as not checked, and shows all that the hook would patch."""

import time

import pytest

from estimators.patch import pod_patch
from lab.profiles import killed, policy, profile
from lab.workloads import container, deployment, pod_template
from tests.podtailor.running import preview, previewed, rollout

APP = container(requests={"cpu": "100m"}, limits={"memory": "256Mi"})
CAP = policy({"cpu": {"limit": "500m"}})
BORROWING = rollout("api", workloadRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"})


def custom(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "one"}, "spec": spec}


def test_a_rollout_is_sized_from_its_workload_ref():
    floor = profile("api", killed((1, 256), now=time.time()), kind="Rollout")
    documents = [BORROWING, deployment("source", APP, replicas=0), policy({}), floor]
    text = preview(documents, "--fail-on-change", status=3).stdout
    assert "Rollout/api in default: changed" in text
    assert "Deployment/source in default: unchanged" in text
    printed = previewed(documents)
    assert printed[0] == BORROWING
    assert printed[1]["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] == {"memory": "356Mi"}
    assert previewed(printed, "--fail-on-change") == printed


def test_a_workload_ref_may_name_a_pod_template():
    source = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "t"}, "template": pod_template("", APP)}
    documents = [rollout("api", workloadRef={"apiVersion": "v1", "kind": "PodTemplate", "name": "t"}), source, CAP]
    assert previewed(documents)[1]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "500m"


@pytest.mark.parametrize(
    "document",
    [
        BORROWING,
        rollout("api", replicas=2),
        custom("apps.kruise.io/v1alpha1", "CloneSet", template=pod_template("", APP)),
        custom("serving.knative.dev/v1", "Service", template={"spec": {"containers": [APP]}}),
        custom("postgresql.cnpg.io/v1", "Cluster", instances=3),
        custom("monitoring.coreos.com/v1", "Prometheus", resources={"requests": {"memory": "400Mi"}}),
        custom("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=[{"template": pod_template("", APP)}]),
        custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", nodeSets=[{"name": "data", "count": 3}]),
        custom("acid.zalan.do/v1", "postgresql", numberOfInstances=2),
        custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", chartRef={"name": "shop"}),
        custom("tekton.dev/v1", "PipelineRun", pipelineRef={"name": "build"}),
        custom("tekton.dev/v1", "TaskRun", taskRef={"name": "build"}),
        custom("argoproj.io/v1alpha1", "CronWorkflow", workflowSpec={"workflowTemplateRef": {"name": "etl"}}),
        custom("batch.volcano.sh/v1alpha1", "Job"),
        custom("apps/v1", "Deploymnet", template=pod_template("", APP)),
    ],
    ids=lambda body: body["kind"],
)
def test_a_workload_that_cannot_be_sized_is_named(document):
    named = f"<stdin>:1: {document['kind']}/{document['metadata']['name']} is not checked"
    result = preview([document, CAP], "--fail-on-change")
    assert named in result.stderr
    assert result.stdout == "Not checked: 1 document; see the warnings.\n"
    assert named in preview([document, CAP], "-o", "yaml").stderr


def test_objects_that_make_no_pods_pass_without_a_warning():
    others = [
        custom("monitoring.coreos.com/v1", "ServiceMonitor", endpoints=[{"port": "web"}]),
        custom("v1", "PersistentVolumeClaim", resources={"requests": {"storage": "1Gi"}}),
        custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", versions=[{"containers": {}}]),
        policy({"overrides": [{"container": "app", "ignore": True}]}),
    ]
    assert preview(others).stderr == ""


def test_any_operation_of_the_hook_is_shown_and_written(monkeypatch):
    more = {"op": "add", "path": "/spec/containers/0/imagePullPolicy", "value": "Never"}
    monkeypatch.setattr("podtailor.admission.admit.pod_patch", lambda *given: [*pod_patch(*given), more])
    documents = [deployment("api", APP), policy({})]
    assert "  app  imagePullPolicy -> Never\n" in preview(documents, "--fail-on-change", status=3).stdout
    assert previewed(documents)[0]["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] == "Never"


def test_an_override_sets_the_mode():
    watching = policy(CAP["spec"] | {"overrides": [{"workload": "batch-*", "mode": "Recommend"}]})
    text = preview([deployment("batch-1", APP), deployment("api", APP), watching]).stdout
    assert "batch-1 in default: unchanged, as an override of SizingPolicy/default is in mode Recommend" in text
    assert "api in default: changed" in text

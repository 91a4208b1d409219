"""`preview` says what the real API server admits."""

import random
import time

import pytest

from kube.quantity import parse_quantity
from lab.binaries import KUBERNETES_MINOR
from lab.local import apply_policy
from lab.profiles import killed, policy, profile
from lab.rest import RestError
from lab.waiting import eventually
from lab.workloads import container, deployment, pod, pod_template
from podtailor.admission.templates import containers_of, workload_kind
from podtailor.cluster.reader import open_reader
from podtailor.input.documents import Document, read_documents
from podtailor.input.json_values import dig
from podtailor.preview.live import read_cluster, with_stored_state
from tests.podtailor.running import hpa, limit_range, of_every_kind, preview, previewed, quota


def outcome(pod):
    """Every container's resources as numbers, and Podtailor's annotations."""
    sizes = {
        (holder.get("name"), field, resource): parse_quantity(value)
        for holder in (pod["spec"], *containers_of(pod))
        for field, values in holder.get("resources", {}).items()
        for resource, value in values.items()
    }
    annotations = pod["metadata"].get("annotations", {})
    ours = {key: value for key, value in annotations.items() if key.startswith("podtailor.io/")}
    # An unpatched template is printed as it was written, without the server's defaults.
    return (sizes, ours) if ours else None


def install(cluster, namespace, surroundings):
    """Returns once the hook has seen them, which a pod that only the last of them changes shows."""
    for surrounding in surroundings:
        stored = cluster.apply(surrounding, namespace)
        if surrounding["kind"] == "ResourceQuota":
            eventually(lambda stored=stored: cluster.get(cluster.path(stored))["status"].get("used"))
    spec = {"priority": 9, "podSelector": {"matchLabels": {"app": "probe"}}, "cpu": {"maxLimit": "150m"}}
    apply_policy(cluster, namespace, spec, name="probe")
    probe = pod("probe", container(limits={"cpu": "200m", "memory": "128Mi"}))
    eventually(lambda: outcome(cluster.create(probe, namespace, dryRun="All")), ignoring=(RestError,))


def floor_for(workload, size=256):
    name = containers_of(dig(workload, workload_kind(workload).path))[-1]["name"]
    return profile(workload["metadata"]["name"], killed((1, size), now=time.time()), workload["kind"], name)


def assert_agreement(cluster, kubelet, namespace, workloads, surroundings, floors):
    """The real controllers make the pods."""
    kubelet.add_node("big", cpu="64", memory="256Gi", labels={"kubernetes.io/os": "linux"})
    surroundings = [*surroundings, *floors]
    install(cluster, namespace, surroundings)
    for workload in workloads:
        cluster.apply(workload, namespace)
        if workload["kind"] == "CronJob":
            cluster.kubectl("create", "job", "run", f"--from=cronjob/{workload['metadata']['name']}", "-n", namespace)
    for printed in previewed([*workloads, *surroundings], "-n", namespace)[: len(workloads)]:
        template = dig(printed, workload_kind(printed).path)
        selector = ",".join(f"{key}={value}" for key, value in template["metadata"]["labels"].items())
        admitted = eventually(lambda selector=selector: cluster.pods(namespace, selector), f"a pod with {selector}")
        assert outcome(template) is not None
        assert outcome(template) == outcome(admitted[0])


SURROUNDINGS = {
    "cap": [policy({"cpu": {"limitRatio": 3, "overwrite": True, "maxLimit": "250m"}})],
    "limit range": [
        policy({"cpu": {"removeLimit": True}, "memory": {"oom": {"bumpRatio": 2}}}),
        limit_range({"type": "Container", "default": {"cpu": "700m"}, "max": {"memory": "600Mi"}}),
    ],
}


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_real_applications(cluster, kubelet, namespace, shared, name):
    documents = [document.body for document in read_documents([str(shared / "data/manifests")])]
    workloads = [document for document in documents if workload_kind(document)]
    for workload in workloads:
        workload["metadata"].pop("namespace", None)
        account = workload["spec"]["template"]["spec"].get("serviceAccountName", "default")
        cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}, namespace)
    assert len(workloads) == 15
    floors_above_all = [floor_for(workload, 550) for workload in workloads]
    assert_agreement(cluster, kubelet, namespace, workloads, SURROUNDINGS[name], floors_above_all)


def test_every_kind(cluster, kubelet, namespace):
    sidecar = container("proxy", limits={"cpu": "1"}, restartPolicy="Always")
    workloads = of_every_kind(pod_template("", container(limits={"memory": "256Mi"}), initContainers=[sidecar]))
    assert_agreement(cluster, kubelet, namespace, workloads, SURROUNDINGS["cap"], map(floor_for, workloads))


def random_pod(name, chance):
    def resources(cpus, memories):
        requests, limits = {}, {}
        for resource, values in (("cpu", cpus), ("memory", memories)):
            for field, value in zip((requests, limits), sorted(chance.choices(range(len(values)), k=2)), strict=True):
                if chance.random() < 0.6:
                    field[resource] = values[value]
        return {"requests": requests, "limits": limits}

    def random_container(name, **fields):
        return container(name, **resources(["50m", 0.25, "400m", 1], ["64Mi", "1e8", "256Mi"]), **fields)

    extras = {}
    if chance.random() < 0.4:
        extras["initContainers"] = [random_container("init", **chance.choice([{}, {"restartPolicy": "Always"}]))]
    if chance.random() < 0.3 and KUBERNETES_MINOR >= 34:  # An earlier API server drops pod-level resources.
        extras["resources"] = resources(["3", "4"], ["1Gi", "2Gi"])
    return pod(name, random_container("other"), random_container("app"), **extras)


BOUNDED = {
    "defaults": [
        policy({"cpu": {"removeLimit": True}}),
        limit_range({"type": "Container", "default": {"cpu": "500m"}, "min": {"memory": "32Mi"}}),
    ],
    "ratio and pod": [
        policy({"cpu": {"limitRatio": 6}}),
        limit_range(
            {"type": "Container", "max": {"memory": "300Mi"}, "maxLimitRequestRatio": {"memory": 3}},
            {"type": "Pod", "max": {"memory": "1Gi"}},
        ),
    ],
    "quota": [policy({"cpu": {"limit": "2", "startupBoost": 2}}), quota({"limits.cpu": "3", "requests.memory": "1Gi"})],
    "nothing": [policy({"cpu": {"maxLimit": "300m"}})],
}


@pytest.mark.parametrize("name", BOUNDED)
def test_random_pods(cluster, namespace, name):
    chance = random.Random(name)
    pods = [random_pod(f"pod-{number}", chance) for number in range(25)]
    surroundings = [*BOUNDED[name], *map(floor_for, pods)]
    install(cluster, namespace, surroundings)
    warnings = preview([*pods, *surroundings], "-n", namespace, "-o", "yaml").stderr
    compared = 0
    for written, expected in zip(pods, previewed([*pods, *surroundings], "-n", namespace), strict=False):
        is_refused = f"Pod/{written['metadata']['name']} in {namespace}: the API server would refuse" in warnings
        if is_refused:
            with pytest.raises(RestError):
                cluster.create(written, namespace, dryRun="All")
        else:
            assert outcome(expected) == outcome(cluster.create(written, namespace, dryRun="All")), written
            compared += outcome(expected) is not None
    assert compared >= 5


def test_live_adds_the_clusters_objects_and_documents_replace_them(cluster, namespace):
    api = deployment("api", container(limits={"memory": "256Mi"}))
    bound = limit_range({"type": "Container", "max": {"memory": "300Mi"}})
    install(cluster, namespace, [policy({}), floor_for(api), bound])
    assert "256Mi / 256Mi -> 300Mi / 300Mi" in preview([api], "--live", "-n", namespace).stdout
    wider = limit_range({"type": "Container", "max": {"memory": "1Gi"}})
    assert "256Mi / 256Mi -> 356Mi / 356Mi" in preview([api, wider], "--live", "-n", namespace).stdout


@pytest.mark.parametrize("spec", [{"memory": {"max": "500m", "oom": {"bumpRatio": 0.9}}}, {"mode": "auto"}])
def test_an_invalid_policy_gets_the_hooks_own_message(cluster, namespace, spec):
    with pytest.raises(RestError) as refused:
        cluster.create(policy(spec), namespace)
    assert refused.value.message.partition("denied the request: ")[2] in preview([policy(spec)], status=1).stderr
    assert "denied the request: SizingPolicy" in refused.value.message


def test_live_keeps_a_claims_volume_where_the_document_names_none(cluster, namespace):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    cluster.create(claim | {"spec": spec | {"volumeName": "disk"}}, namespace)
    with open_reader(None, None) as reader:
        applied = with_stored_state(reader, Document(claim, "in.yaml", 1), namespace)
    assert applied.body["spec"] == spec | {"volumeName": "disk"}


def test_live_reads_the_clusters_hpas(cluster, namespace):
    cluster.create(hpa(), namespace)
    with open_reader(None, None) as reader:
        cache, _ = read_cluster(reader, [Document(deployment("api"), "in.yaml", 1)], namespace)
    assert sum(map(len, cache.autoscalers.stores)) == 1

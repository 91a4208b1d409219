"""The hook, the watcher and every command give one size to each of a seeded set of random workloads.

`scan` reads no profiles; tests/podtailor/scan/test_agreement.py sets it beside the watcher.
"""

import json
import random
import time

import msgspec
import pytest
import yaml

from estimators.view import view_of_pods
from kube.owners import Workload
from kube.pods import RESOURCES, read_size
from kube.podspec import Requirements
from lab.waiting import eventually
from lab.workloads import deployment, pod
from planning.plan import plan
from podtailor.restore.plan import plan_restore
from tests.estimators.builders import box, policy, profile, sizes
from tests.estimators.generated import random_pod, random_policy, random_profile
from tests.podtailor.running import previewed, run
from tests.watcher.harness import Harness

WORKLOADS = 12


def random_workload(dice, name):
    """A Deployment, with a policy and a profile of its own."""
    spec = random_pod(dice)["spec"]
    workload = deployment(name, *spec["containers"], initContainers=spec["initContainers"])
    rules = random_policy(dice)["spec"]
    rules["cpu"].pop("startupBoost", None)  # It is for a pod's start, and no command recommends it.
    # `report` recommends as if both requests followed usage.
    rules["usage"] = {
        "resources": ["cpu", "memory"],
        "minHistory": "1d",
        "limits": dice.choice(["Follow", "Unchanged"]),
    }
    rules["memory"] |= {"oom": {"request": dice.choice(["Floor", "Proportional", "Unchanged"])}}
    known = random_profile(dice, time.time())
    known["metadata"]["name"], known["spec"]["workload"] = f"deployment-{name}", {"kind": "Deployment", "name": name}
    return workload, policy(rules | {"podSelector": {"matchLabels": {"app": name}}}, name), known


def sizes_in(spec):
    listed = [*spec.get("initContainers", []), *spec["containers"]]
    return {container["name"]: size_of(container.get("resources")) for container in listed}


def size_of(resources):
    return read_size(msgspec.convert(resources or {}, Requirements))


def explained_sizes(changes):
    found = {}
    for change in changes:
        for side in ("request", "limit"):
            resources = found.setdefault(change["container"], {"requests": {}, "limits": {}})
            if amount := change["after"][side]:
                resources[f"{side}s"][change["resource"]] = amount
    return {name: size_of(resources) for name, resources in found.items()}


@pytest.mark.parametrize("seed", [1, 2])
def test_they_agree(cluster, kubelet, namespace, tmp_path, seed):
    dice = random.Random(seed)
    workloads, policies, profiles = zip(*(random_workload(dice, f"w{n}") for n in range(WORKLOADS)), strict=True)
    names, here = [workload["metadata"]["name"] for workload in workloads], ["-n", namespace]
    for body in (*profiles, *policies):
        cluster.create(body, namespace)
    hook_has_seen_all(cluster, namespace)
    kubelet.add_node(cpu="256", memory="1Ti")
    for workload in workloads:
        cluster.create(workload, namespace)
    pods = {body["metadata"]["labels"]["app"]: body for body in kubelet.run_pods(namespace, WORKLOADS)}
    by_hook = {name: sizes_in(pods[name]["spec"]) for name in names}
    as_written = {name: sizes_in(body["spec"]["template"]["spec"]) for name, body in zip(names, workloads, strict=True)}
    assert sum(by_hook[name] != as_written[name] for name in names) > WORKLOADS / 2

    def of_manifests(documents):
        return {
            body["metadata"]["name"]: sizes_in(body["spec"]["template"]["spec"])
            for body in documents
            if body["kind"] == "Deployment"
        }

    assert of_manifests(previewed([*workloads, *policies, *profiles])) == by_hook

    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(workloads))))
    run("write", tmp_path / "all.yaml", *here, "--min-change", 0)
    assert of_manifests(yaml.safe_load_all((tmp_path / "all.yaml").read_text())) == by_hook

    for row in json.loads(run("report", *here, "-o", "json").stdout)["workloads"]:
        reported = {
            one["name"]: size_of(one["resources"]["recommended"]) for one in row["containers"] if one["resources"]
        }
        assert reported
        assert reported.items() <= by_hook[row["name"]].items()

    for name in names:
        explained = json.loads(run("explain", f"deployment/{name}", *here, "-o", "json").stdout)
        assert explained_sizes(explained["nextPod"]) == by_hook[name]

    # The watcher's plan leaves every pod as the hook made it, and restore's leads towards the author's size alone.
    with Harness(cluster, time.time) as watcher:
        watcher.catch_up(namespace)
        for name in names:
            workload = Workload(namespace, "Deployment", name)
            view = view_of_pods(watcher.cache, workload, watcher.pods.of(workload), time.time(), room=watcher.room)
            [member], [running] = view.members, plan(view, every_pod=True).running.values()
            assert member.authors == as_written[name]
            assert {sized.container.name: sized.size for sized in running.containers} == by_hook[name]
            for container, size in plan_restore(view, member).sizes.items():
                for resource in RESOURCES:
                    author, given = (
                        sizes[name][container].of(resource).request or 0 for sizes in (as_written, by_hook)
                    )
                    assert min(author, given) <= (size.of(resource).request or 0) <= max(author, given)


def hook_has_seen_all(cluster, namespace):
    """Each watch brings changes in order, so it is enough that the hook knows a last policy and a last profile."""
    cluster.create(profile({"app": "164Mi"}, "last", killed_at=time.time()), namespace)
    cluster.create(policy({"podSelector": {"matchLabels": {"app": "last"}}}, "last"), namespace)
    probe = pod("last", box(memory="64Mi/64Mi"))
    eventually(lambda: sizes(cluster.create(probe, namespace, dryRun="All"), "memory") == ["164Mi/164Mi"])
    cluster.delete(profile({}, "last") | {"metadata": {"name": "pod-last", "namespace": namespace}})

"""A pod that the real API server accepts without us, it accepts with us; and a second pass changes nothing."""

import json
import os
import random

import pytest

from lab.binaries import KUBERNETES_MINOR
from lab.hook_server import pod_hook
from lab.rest import RestError
from lab.waiting import eventually
from tests.estimators import generated
from tests.watcher.harness import Harness
from webhook.answering import Answerer
from webhook.pods import PodHook

SEEDS = int(os.environ.get("HARMLESS_SEEDS", "20"))
IGNORED = {"podtailor.io/ignore": "true"}


@pytest.fixture(scope="module")
def hooked(cluster, tmp_path_factory):
    namespace = cluster.create_namespace()
    with Harness(cluster) as harness:
        watcher = harness
        answer = Answerer(PodHook(watcher.cache, watcher.api, watcher.caches, harness.clock))
        with pod_hook(cluster, namespace, lambda body: answer(body, True), tmp_path_factory.mktemp("certs")):
            harness.policy(namespace, {"cpu": {"limit": 1}})
            plain = generated.pod("api")
            eventually(lambda: cluster.create(plain, namespace, dryRun="All")["metadata"].get("annotations"))
            yield harness, namespace
    cluster.delete_namespace(namespace)


def surround(cluster, namespace, dice):
    """A LimitRange and a quota, where the server takes the ones that were made up."""
    stored = []
    for make in (generated.random_limit_range, generated.random_quota):
        try:
            stored.append(cluster.create(make(dice), namespace))
        except RestError as error:
            if error.status != 422:
                raise
    quotas = [cluster.path(body) for body in stored if body["kind"] == "ResourceQuota"]
    eventually(lambda: all(cluster.get(path)["status"].get("used") for path in quotas), "the quota's status")
    return stored


def resources(pod):
    return [
        container.get("resources") for container in (*pod["spec"].get("initContainers", []), *pod["spec"]["containers"])
    ]


def test_no_pod_is_refused_because_of_us(cluster, hooked):
    (harness, namespace), accepted, patched = hooked, 0, 0
    for seed in range(SEEDS):
        dice = random.Random(seed)
        stored = surround(cluster, namespace, dice)
        stored.append(cluster.apply(generated.random_policy(dice), namespace))
        stored.append(cluster.apply(generated.random_profile(dice, harness.clock()), namespace))
        harness.catch_up(namespace)
        for _ in range(25):
            given = generated.random_pod(dice)
            if KUBERNETES_MINOR < 34:  # It drops pod-level resources, after the hooks have seen them.
                given["spec"].pop("resources", None)
            try:
                without = cluster.create(
                    {**given, "metadata": {"name": "api", "labels": IGNORED}}, namespace, dryRun="All"
                )
            except RestError:
                continue
            try:
                once = cluster.create(given, namespace, dryRun="All")
                again = {**once, "metadata": {"name": "api", "annotations": once["metadata"].get("annotations")}}
                assert resources(cluster.create(again, namespace, dryRun="All")) == resources(once)
            except (RestError, AssertionError) as error:
                pytest.fail(f"seed {seed}: {error}\n" + json.dumps([body["spec"] for body in (given, *stored)]))
            accepted, patched = accepted + 1, patched + (resources(once) != resources(without))
        for body in stored:
            cluster.delete(body)
    print(f"{accepted} pods accepted, {patched} of them patched")
    assert patched > SEEDS * 2

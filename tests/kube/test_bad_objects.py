"""One deep or huge object on a real API server, beside good ones."""

import json

import pytest
from msgspec.structs import replace
from prometheus_client import REGISTRY

from kube.client import api as api_module
from kube.client.connect import connect
from kube.client.watch import Watch
from kube.owners import Workload
from lab.waiting import eventually
from podtailor.processes.registration import prepare
from policies.kinds import SIZING
from policies.profile import PROFILES, read_profile
from policies.profile_actions import Hold
from policies.profile_salvage import ProfileStore
from tests.podtailor.running import run
from watcher.actions.profile_writer import ProfileWriter

FLOOR = {"size": "356Mi", "killedAt": "2100-01-01T00:00:00Z"}


@pytest.fixture(scope="module", autouse=True)
def _crds(cluster):
    prepare(connect(str(cluster.kubeconfig)), "podtailor")


@pytest.fixture
def create(cluster, namespace):
    """Creates a profile, in which the string "DEEP" stands for a value nested 2,000 deep."""

    def create(name, **spec):
        spec = {"workload": {"kind": "Deployment", "name": name}, "containers": {"app": {"floor": FLOOR}}} | spec
        head = {"apiVersion": PROFILES.api_version, "kind": PROFILES.kind, "metadata": {"name": f"deployment-{name}"}}
        body = json.dumps(head | {"spec": spec}).replace('"DEEP"', '{"a":' * 2000 + "1" + "}" * 2000)
        cluster.kubectl("create", "--raw", PROFILES.path(namespace), "-f", "-", stdin=body)

    yield create
    cluster.kubectl("delete", "--raw", PROFILES.path(namespace))


def skipped():
    labels = {"resource": PROFILES.qualified, "reason": "too_deep"}
    return REGISTRY.get_sample_value("podtailor_objects_skipped_total", labels) or 0


def test_a_deep_profile_fails_neither_its_page_nor_the_watch(api, namespace, create, caplog):
    store, before = ProfileStore(read_profile), skipped()
    create("a"), create("listed", later="DEEP"), create("z")
    watch = Watch(api, store, namespace=namespace).start()
    eventually(watch.synced.is_set)
    create("watched", later="DEEP"), create("zz")
    eventually(lambda: [profile.workload.name for profile in store] == ["a", "z", "zz"])
    watch.stop()
    assert skipped() - before == 2
    assert f"{namespace}/deployment-listed: it is nested" in caplog.text
    assert f"{namespace}/deployment-watched: it is nested" in caplog.text


def test_report_names_a_deep_profile_and_goes_on(cluster, namespace, create):
    create("deep", later="DEEP"), create("good")
    result = run("report", "-n", namespace, "--kubeconfig", cluster.kubeconfig)
    assert f"{namespace}/deployment-deep: it is nested more than 200 levels deep" in result.stderr
    assert "good" in result.stdout


@pytest.mark.parametrize(
    "spec",
    [
        {"later": "DEEP"},
        {"workload": {"kind": "Deployment", "name": "api", "later": "DEEP"}},
        {"containers": {"app": {"floor": FLOOR, "later": ["DEEP"]}}},
    ],
)
def test_the_next_write_sets_a_deep_field_aside_and_keeps_the_floor(api, cluster, namespace, create, spec):
    create("api", shallow={"a": 1}, **spec)
    writer, workload = ProfileWriter(api, ProfileStore(read_profile)), Workload(namespace, "Deployment", "api")
    writer.update(workload, lambda spec: replace(spec, holds={"heal": Hold("Test")}))
    assert writer.get(workload).container("app").floor.size == "356Mi"
    stored = cluster.get(PROFILES.path(namespace, "deployment-api"))["spec"]
    assert stored["shallow"] == {"a": 1}
    assert "later" in stored["unreadable"]


def test_huge_objects_come_in_smaller_pages(api, namespace, create, monkeypatch):
    monkeypatch.setattr(api_module, "MAX_PAGE_BYTES", 50_000)
    for name, length in {"a": 30_000, "b": 30_000, "c": 90_000, "d": 1, "e": 1, "f": 1}.items():
        create(name, later="x" * length)
    assert [len(page.items) for page in api.pages(PROFILES.path(namespace))] == [1, 1, 1, 1, 2]


def test_a_stored_policy_past_the_limit_is_kept_only_as_a_fault(api, cluster, namespace):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": list(map(str, range(120_000)))}]}
    head = {"apiVersion": PROFILES.api_version, "kind": "SizingPolicy", "metadata": {"name": "huge"}}
    stored, store = cluster.create(head | {"spec": {"podSelector": selector}}, namespace), SIZING.new_store()
    Watch(api, store, namespace=namespace).list()
    cluster.delete(stored)
    [policy] = store
    assert policy.spec is None
    assert "use 256 KiB at most" in policy.faults[0]

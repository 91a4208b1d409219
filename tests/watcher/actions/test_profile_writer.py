import pytest
from msgspec.structs import replace

from kube.client.api import ApiError
from kube.client.connect import connect
from kube.owners import Workload
from lab.proxy import Fault, Proxy, no_fault
from podtailor.processes.registration import prepare
from policies.profile import PROFILES, read_profile
from policies.profile_actions import Hold
from policies.profile_salvage import ProfileStore
from watcher.actions.profile_writer import ProfileWriter


@pytest.fixture(scope="module", autouse=True)
def _crds(cluster):
    prepare(connect(str(cluster.kubeconfig)), "podtailor")


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as running:
        yield running


@pytest.fixture
def new_profiles(cluster, proxy):
    """Each is a watcher whose watch has brought nothing yet."""
    api = connect(str(proxy.kubeconfig(cluster.kubeconfig)))
    return lambda: ProfileWriter(api, ProfileStore(read_profile))


@pytest.fixture
def workload(namespace):
    return Workload(namespace, "Deployment", "api")


@pytest.fixture
def path(namespace):
    return PROFILES.path(namespace, "deployment-api")


def hold(purpose):
    return lambda spec: replace(spec, holds={**spec.holds, purpose: Hold("Test")})


def release(spec):
    return replace(spec, holds={})


def test_a_write_is_read_back_at_once_and_not_sent_twice(new_profiles, workload, proxy):
    profiles = new_profiles()
    _, after = profiles.update(workload, hold("heal"))
    requests = proxy.seen["requests"]
    assert profiles.get(workload) == replace(after, summary=profiles.get(workload).summary)
    profiles.update(workload, hold("heal"))
    assert proxy.seen["requests"] == requests


@pytest.mark.parametrize("exists", [False, True])
def test_a_write_that_is_overtaken_is_made_again_on_top(new_profiles, workload, proxy, cluster, path, exists):
    if exists:
        new_profiles().update(workload, hold("first"))

    def overtake(method, _):
        if method != "GET":
            proxy.rule = no_fault
            new_profiles().update(workload, hold("theirs"))

    proxy.rule = overtake
    new_profiles().update(workload, hold("ours"))
    assert cluster.get(path)["spec"]["holds"].keys() == {"ours", "theirs"} | ({"first"} if exists else set())


def test_endless_conflicts_end_in_an_error_and_leave_nothing_to_read_back(new_profiles, workload, proxy):
    profiles = new_profiles()
    proxy.rule = lambda method, _: None if method == "GET" else Fault(409)
    with pytest.raises(ApiError):
        profiles.update(workload, hold("heal"))
    assert profiles.find(workload) is None


def test_a_write_whose_answer_was_lost_is_not_made_again(new_profiles, workload, proxy, cluster, path):
    profiles = new_profiles()
    proxy.rule = lambda method, _: None if method == "GET" else Fault(500, carried_out=True)
    with pytest.raises(ApiError):
        profiles.update(workload, hold("heal"))
    proxy.rule = lambda method, _: Fault(500, carried_out=True) if method == "PUT" else None
    before, after = profiles.update(workload, hold("heal"))
    assert before == after
    assert cluster.get(path)["metadata"]["generation"] == 1


def test_an_emptied_profile_goes_unless_a_later_version_has_something_in_it(new_profiles, workload, cluster, path):
    profiles = new_profiles()
    profiles.update(workload, hold("heal"))
    profiles.update(workload, release)
    assert cluster.find(path) is None
    profiles.update(workload, hold("heal"))
    cluster.patch(path, {"spec": {"later": {"a": [1]}}, "metadata": {"labels": {"team": "shop"}}})
    profiles.update(workload, release)
    stored = cluster.get(path)
    assert (stored["spec"]["later"], stored["metadata"]["labels"]) == ({"a": [1]}, {"team": "shop"})
    assert "holds" not in stored["spec"]


@pytest.mark.parametrize("nonsense", [{"disruptions": [{}]}, {"workload": {"name": "other"}}, {"workload": None}])
def test_a_damaged_profile_is_mended_even_by_a_change_that_it_holds(new_profiles, workload, cluster, path, nonsense):
    new_profiles().update(workload, hold("heal"))
    cluster.patch(path, {"spec": nonsense})
    profiles = new_profiles()
    profiles.update(workload, hold("heal"))
    assert list(profiles.get(workload).holds) == ["heal"]
    assert cluster.get(path)["spec"]["workload"] == {"kind": "Deployment", "name": "api"}

import pytest

from kube.client.api import ApiError
from kube.times import HOUR
from lab.workloads import deployment, pod
from tests.estimators.builders import REQUEST_AT_FLOOR, box, limit_range
from tests.watcher.scene import SMALL, controller


@pytest.mark.parametrize(
    "workload",
    [
        deployment("api", SMALL),
        controller("StatefulSet", "api", SMALL),
        controller("DaemonSet", "api", SMALL),
        controller("Job", "api", SMALL, restartPolicy="OnFailure"),
    ],
    ids=lambda body: body["kind"],
)
def test_a_crash_looping_only_replica_is_evicted_a_second_after_its_kill_is_stored(hooked, workload):
    kind = workload["kind"]
    (victim,) = hooked.run(workload)
    hooked.kill(victim)
    assert hooked.reconcile("api", kind) == 1
    assert (hooked.floor("api", kind), hooked.is_evicted(victim)) == ("164Mi", False)
    hooked.reconcile("api", kind, after=1)
    assert hooked.is_evicted(victim)
    assert "OOM-killed at 64Mi" in hooked.messages("EvictedToHeal")[0]
    if kind != "Job":  # Its controller waits 10 s of real time before it replaces a failed pod.
        hooked.pods()
        hooked.reconcile("api", kind)
        assert hooked.memory() == ["164Mi/164Mi"]
        assert hooked.profile("api", kind).disruptions[-1].outcome == "Helped"


def test_a_leak_stops_at_the_ceiling(hooked):
    hooked.policy(memory={"max": "1Gi"})
    (victim,), seen = hooked.deploy("api", box(memory="256Mi/256Mi")), []
    for _ in range(6):
        hooked.kill(victim)
        hooked.heal()
        (victim,) = hooked.pods()
        seen += hooked.memory()
    assert seen == ["356Mi/356Mi", "712Mi/712Mi", *["1Gi/1Gi"] * 4]
    assert (len(hooked.messages("EvictedToHeal")), hooked.hold()) == (3, "AtCeiling")
    (warning,) = hooked.cluster.events(hooked.namespace, "SuspectedLeak")
    assert (warning["type"], "looks like a leak" in warning["message"]) == ("Warning", True)


def test_a_running_sibling_is_resized_and_its_new_limit_trusted(hooked):
    victim, sibling = hooked.deploy(replicas=2)
    hooked.kill(victim)
    hooked.heal()
    hooked.pods(count=2)
    hooked.reconcile()
    assert (hooked.memory(), hooked.is_evicted(sibling)) == (["164Mi/164Mi"] * 2, False)
    assert hooked.profile().container("app").resizes == ()
    hooked.clock.advance(HOUR)
    hooked.kill(sibling)
    hooked.reconcile()
    assert hooked.floor() == "264Mi"


def test_after_a_quick_repeat_a_sibling_that_has_just_started_is_resized_only_once_it_lasts(hooked):
    for victim in hooked.deploy(replicas=2):
        hooked.kill(victim)
    hooked.heal()
    hooked.pods(count=2)
    hooked.reconcile()
    victim, sibling = hooked.pods(count=2)
    hooked.kill(victim)
    hooked.heal()
    hooked.pods(count=2)
    assert (hooked.reconcile(), hooked.memory()) == (23, ["164Mi/164Mi", "328Mi/328Mi"])
    hooked.reconcile(after=23)
    assert (hooked.is_evicted(sibling), hooked.memory()) == (False, ["328Mi/328Mi"] * 2)


def test_after_a_long_run_the_kubelet_restarts_it_and_it_is_resized_within_its_qos_class(hooked):
    hooked.policy(**REQUEST_AT_FLOOR)
    (victim,) = hooked.deploy("api", box(cpu="1/1", memory="32Mi/64Mi"))
    hooked.clock.advance(HOUR)
    hooked.kill(victim, then="terminated")
    hooked.heal()
    assert (hooked.is_evicted(victim), hooked.memory()) == (False, ["32Mi/64Mi"])
    hooked.kubelet.restart(victim)
    hooked.reconcile()
    assert (hooked.is_evicted(victim), hooked.memory()) == (False, ["163Mi/164Mi"])


def test_a_kill_at_an_untrusted_size_replaces_the_pod_with_no_further_bump(hooked):
    (victim,) = hooked.deploy()
    hooked.kill(victim, then="running")
    hooked.reconcile()
    assert hooked.memory() == ["164Mi/164Mi"]
    hooked.kill(victim)
    hooked.kubelet.confirm_resize(victim)
    hooked.heal()
    assert (hooked.floor(), hooked.is_evicted(victim)) == ("164Mi", True)


@pytest.mark.parametrize(("mode", "resized"), [("Recommend", False), ("OnCreate", False), ("InPlace", True)])
def test_only_mode_auto_evicts(hooked, mode, resized):
    hooked.policy(mode=mode)
    victim, _ = hooked.deploy(replicas=2)
    hooked.kill(victim)
    hooked.heal()
    assert (hooked.floor(), hooked.is_evicted(victim), "164Mi/164Mi" in hooked.memory()) == ("164Mi", False, resized)


def test_dry_run_records_and_touches_no_pod(hooked):
    hooked.restart_watcher(dry_run=True)
    victim, _ = hooked.deploy(replicas=2)
    hooked.kill(victim)
    hooked.heal()
    assert (hooked.floor(), hooked.hold(), hooked.memory()) == ("164Mi", "DryRun", ["64Mi/64Mi"] * 2)
    assert not hooked.is_evicted(victim)


def test_without_the_resize_subresource_crash_loops_are_healed_and_healthy_pods_left(hooked, monkeypatch):
    api, asked = hooked.watcher.api, []

    def patch(path, *arguments):
        # The real server's answer for a subresource that it does not have.
        asked.append(path)
        return type(api).patch(api, path.replace("/resize", "/absent"), *arguments)

    monkeypatch.setattr(api, "patch", patch)
    victim, sibling = hooked.deploy(replicas=2)
    hooked.kill(victim)
    hooked.heal()
    hooked.pods(count=2)
    hooked.reconcile()
    assert (hooked.memory(), hooked.is_evicted(sibling), len(asked)) == (["164Mi/164Mi", "64Mi/64Mi"], False, 1)
    assert "cannot resize" in hooked.messages("ResizeRefused")[0]
    assert hooked.profile().container("app").resizes == ()


def test_with_the_hook_down_one_pod_is_evicted_and_healing_resumes_once_pods_come_sized(hooked):
    victims = hooked.deploy(replicas=3)
    hooked.hook_is_up = False
    for _ in range(3):
        for victim in victims:
            hooked.kill(victim)
        hooked.heal()
        victims = hooked.pods(count=3)
        hooked.clock.advance(HOUR)
    assert (len(hooked.messages("EvictedToHeal")), hooked.hold()) == (1, "HookDown")
    assert "came back unsized" in hooked.messages("HookDown")[0]
    hooked.hook_is_up = True
    # Creation times are the API server's, in whole seconds.
    hooked.watcher.pods.last_sized_at = hooked.clock()
    hooked.reconcile()
    assert len(hooked.messages("EvictedToHeal")) == 2


def test_a_replacement_that_could_be_no_bigger_is_not_made(hooked):
    hooked.cluster.create(limit_range(max={"memory": "64Mi"}), hooked.namespace)
    (victim,) = hooked.deploy()
    hooked.kill(victim)
    hooked.heal()
    assert (hooked.is_evicted(victim), hooked.hold()) == (False, "NoRoom")
    assert "LimitRange test" in hooked.messages("NoRoom")[0]


@pytest.mark.parametrize(
    ("workload", "reason"),
    [
        (pod("api", SMALL), "NoController"),
        (deployment("api", SMALL, annotations={"karpenter.sh/do-not-disrupt": "true"}), "OptedOut"),
        (deployment("api", SMALL, annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}), "OptedOut"),
        (controller("Job", "api", SMALL, spec={"backoffLimit": 1}, restartPolicy="OnFailure"), "JobRetries"),
    ],
)
def test_what_is_never_evicted_says_why_once(hooked, workload, reason):
    (victim,), kind = hooked.run(workload), workload["kind"]
    hooked.kill(victim)
    hooked.heal("api", kind)
    hooked.heal("api", kind)
    assert (hooked.is_evicted(victim), hooked.hold("api", kind), len(hooked.messages(reason))) == (False, reason, 1)


def test_a_watcher_without_the_lease_writes_nothing(hooked):
    (victim,) = hooked.deploy()
    hooked.kill(victim)
    hooked.watcher.api.may_write = lambda: False
    with pytest.raises(ApiError, match="lease"):
        hooked.heal()
    assert hooked.profile().is_empty

"""The gate's checks: whether one pod may be disrupted now, and if not, why."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from disruption.losses import main_container_at_work, what_would_be_lost
from disruption.opt_out import opt_out_annotation
from kube.objects import OwnerReference
from kube.owners import Controller
from kube.pods import Pod
from kube.records import PodRecord
from kube.times import HOUR, MINUTE, doubling, format_time, to_seconds
from policies.container_profile import UID_PREFIX
from policies.profile import ProfileSpec
from policies.profile_actions import Disruption, DisruptionOutcome, Purpose
from policies.reasons import HoldReason
from state.batch import batch_step
from state.other_controllers import sizing_limits

# After this long, an eviction or a resize that reached the API server would show in the pod's record.
SETTLES_IN = 30.0
# How long a crash-looping pod waits for another's replacement that has started, and may never be Ready.
CRASH_LOOP_WAITS = 10 * MINUTE
# The pod is of no use as it is. These go first under the rate, and may spend a Job's retries.
HEALS = (Purpose.HEAL, Purpose.SCHEDULE)

# Any other controller may well treat the loss of a pod as the failure of all its work.
_REPLACERS = ("apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "/ReplicationController")


class DisruptionLimits(NamedTuple):
    per_minute: float = 30
    burst: int = 10
    backoff: float = MINUTE
    max_backoff: float = HOUR


class Refusal(NamedTuple):
    """Why a pod is not disrupted now. `retry_in` is how many seconds later it makes sense to ask again."""

    reason: HoldReason
    message: str
    retry_in: float = MINUTE
    warning: bool = False


class Candidate(NamedTuple):
    """A pod that is to be disrupted, with all that the checks read."""

    record: PodRecord
    purpose: Purpose
    pods: Sequence[PodRecord]  # All of its workload's.
    controller: Controller | None
    wanted: int | None  # How many pods its workload should have, if that is known.
    profile: ProfileSpec
    limits: DisruptionLimits
    now: float
    restart: bool = False  # A resize that restarts a container, and no eviction.
    replaced_by: Sequence[str] = ()  # From the sizing policy that governs it.
    killed: Collection[str] = ()  # The containers that a heal is for.

    @property
    def is_of_use(self) -> bool:
        """Whether the pod serves or holds anything, so that it may only go one at a time, and be replaced."""
        return self.record.ready or bool(self.killed and what_would_be_lost(self.record, self.killed))


def check_not_opted_out(candidate: Candidate) -> Refusal | None:
    key = opt_out_annotation(candidate.record.pod, candidate.purpose)
    if key:
        return Refusal(
            HoldReason.OPTED_OUT, f"the pod has the annotation {key}; delete it yourself when it suits", HOUR
        )
    claim = "" if candidate.restart else sizing_limits(candidate.record.pod).no_eviction
    return Refusal(HoldReason.NO_CONTROLLER, claim, HOUR) if claim else None


def check_owner_replaces_pods(candidate: Candidate) -> Refusal | None:
    """Refuses an eviction unless the owner is a built-in controller that wants pods, or is named in `replacedBy`."""
    owner, controller = candidate.record.pod.owner, candidate.controller
    if candidate.restart:
        return None
    if owner is None:
        message = "no controller would bring the pod back; delete it and create it again yourself"
        return Refusal(HoldReason.NO_CONTROLLER, message, HOUR)
    kind = _group_and_kind(owner)
    if kind not in _REPLACERS:
        if owner.kind in candidate.replaced_by or kind in candidate.replaced_by:
            return None
        if batch_step(candidate.record.pod):
            message = "its batch engine would take a lost pod for a failed step; retry the step there"
            return Refusal(HoldReason.NO_CONTROLLER, message, HOUR)
        advice = f"if it does, add {kind.lstrip('/')} to replacedBy in the pod's sizing policy"
        message = f"it is not known that its {owner.kind} would bring the pod back; {advice}"
        return Refusal(HoldReason.NO_CONTROLLER, message, warning=True)
    if owner.kind != "ReplicationController" and (not controller or controller.deleting or controller.wanted < 1):
        return Refusal(
            HoldReason.NO_CONTROLLER, f"{owner.kind}/{owner.name} is going away, and would not replace the pod"
        )
    return None


def _group_and_kind(owner: OwnerReference) -> str:
    return f"{owner.api_version.rpartition('/')[0]}/{owner.kind}"


def check_job_can_spare_the_pod(candidate: Candidate) -> Refusal | None:
    owner = candidate.record.pod.owner
    if owner is None or _group_and_kind(owner) != "batch/Job":
        return None
    if candidate.purpose not in HEALS:
        return Refusal(HoldReason.JOB, "the pod belongs to a Job, whose work would be lost", HOUR)
    if not candidate.restart and (main := main_container_at_work(candidate.record, candidate.killed)):
        message = f"container {main} may be doing the Job's work, which would be lost; its next pod gets more memory"
        return Refusal(HoldReason.JOB, message, warning=True)
    # The Job's status counts a pod that is on its way out only later.
    leaving = sum(record.deleting and record.pod.owner == owner for record in candidate.pods)
    left = candidate.controller.retries_left if candidate.controller else 0
    if left is not None and left - leaving < 2:
        message = f"it could spend the last retry of Job/{owner.name}; run the Job again, or raise its backoffLimit"
        return Refusal(HoldReason.JOB_RETRIES, message, warning=True)
    return None


def backoff_until(profile: ProfileSpec, purpose: Purpose, limits: DisruptionLimits) -> float:
    """When the next eviction may come: each in a row that did not help doubles the wait. 0 if the last helped."""
    judged = [disruption for disruption in profile.disruptions if disruption.purpose == purpose and disruption.outcome]
    strikes = next(
        (count for count, disruption in enumerate(reversed(judged)) if disruption.outcome == DisruptionOutcome.HELPED),
        len(judged),
    )
    if not strikes:
        return 0
    return to_seconds(judged[-1].judged_at) + doubling(limits.backoff, strikes, limits.max_backoff)


def check_not_backing_off(candidate: Candidate) -> Refusal | None:
    until = backoff_until(candidate.profile, candidate.purpose, candidate.limits)
    if candidate.now >= until:
        return None
    return Refusal(
        HoldReason.BACK_OFF,
        f"the last eviction did not help; waiting until {format_time(until)}",
        until - candidate.now,
    )


def check_last_disruption_is_over(candidate: Candidate) -> Refusal | None:
    """Refuses a pod that is of use until the workload has recovered from the last disruption of such a pod."""
    last = next((past for past in reversed(candidate.profile.disruptions) if past.ready_before or past.lost), None)
    if last is None or not candidate.is_of_use:
        return None
    if not (last.ready_before and candidate.record.ready):
        return _check_replacement_is_ready(candidate, last)
    ready = [record for record in candidate.pods if record.live and record.ready]
    recovered = sum(record.uid != last.pod_uid or _restart_is_over(last, record, candidate.now) for record in ready)
    if recovered >= min(last.ready_before, candidate.wanted or last.ready_before):
        return None
    waiting_for = f"pod {last.pod} to be Ready again" if last.restart else f"pod {last.pod}'s replacement to be Ready"
    return Refusal(HoldReason.ONE_AT_ATIME, f"waiting for {waiting_for}", 5)


def _check_replacement_is_ready(candidate: Candidate, last: Disruption) -> Refusal | None:
    """Crash-looping pods are Ready now and then, so they are not counted. A replacement never waits for itself."""
    record, others = candidate.record, [pod for pod in candidate.pods if pod.live and pod.uid != last.pod_uid]
    new = (
        [pod for pod in candidate.pods if pod.uid == last.pod_uid]
        if last.restart
        else replacements(last, candidate.pods)
    )
    if any(pod.uid == record.uid or pod.ready or pod.phase == "Succeeded" for pod in new):
        return None
    has_had_its_time = candidate.now > last.at.timestamp() + CRASH_LOOP_WAITS and all(pod.started for pod in new)
    if new and has_had_its_time and not record.ready:
        return None
    if not new and (
        last.restart or len(others) >= (candidate.wanted or 0) or waits_for(last, record.pod, candidate.controller)
    ):
        return None
    return Refusal(HoldReason.ONE_AT_ATIME, f"waiting for pod {last.pod}'s replacement to be Ready", 5)


def waits_for(eviction: Disruption, pod: Pod, controller: Controller | None) -> bool:
    """Whether an OrderedReady StatefulSet creates the evicted pod again only once this earlier pod is Ready."""
    ordered = bool(controller and controller.stateful_set and controller.stateful_set.ordered)
    return ordered and (len(pod.name), pod.name) < (len(eviction.pod), eviction.pod)


def _restart_is_over(disruption: Disruption, record: PodRecord, now: float) -> bool:
    """Whether the pod has restarted for its resize, or no longer will."""
    if not disruption.restart:
        return False
    if disruption.restarts is not None and restart_count(record) > disruption.restarts:
        return True
    return now > disruption.at.timestamp() + SETTLES_IN and not _has_unapplied_resize(record)


def restart_count(record: PodRecord) -> int:
    return sum(state.restarts for state in record.states)


def _has_unapplied_resize(record: PodRecord) -> bool:
    applied = (
        (container.size, record.state(container.name))
        for container in record.pod.containers
        if container.restarts_on_resize
    )
    differs = any(state and state.size and state.size != size for size, state in applied)
    return differs or record.resizing or bool(record.resize_pending)


CHECKS: tuple[Callable[[Candidate], Refusal | None], ...] = (
    check_not_opted_out,
    check_owner_replaces_pods,
    check_job_can_spare_the_pod,
    check_not_backing_off,
    check_last_disruption_is_over,
)


def refusal(candidate: Candidate) -> Refusal | None:
    """The first check's refusal. disruption/decision.py adds those that need the cluster."""
    return next((found for check in CHECKS if (found := check(candidate))), None)


def unjudged(profile: ProfileSpec, purpose: Purpose) -> list[Disruption]:
    """The evictions whose outcome is not known yet."""
    return [
        disruption
        for disruption in profile.disruptions
        if disruption.purpose == purpose and not disruption.outcome and not disruption.restart
    ]


def replacements(disruption: Disruption, pods: Sequence[PodRecord]) -> list[PodRecord]:
    """The pods that came after an eviction. Told by the API server's clock alone, as ours may differ from it."""
    newest = to_seconds(disruption.newest_pod_at)
    return [
        record
        for record in pods
        if record.uid != disruption.pod_uid
        # A StatefulSet brings a pod back under the same name.
        and (record.pod.name == disruption.pod or not record.pod.owner or record.pod.owner.kind != "StatefulSet")
        and (
            record.created > newest
            or (record.created == newest and record.uid[:UID_PREFIX] not in disruption.newest_pods)
        )
    ]


def never_happened(disruption: Disruption, pods: Sequence[PodRecord]) -> bool:
    """Whether its pod is untouched. A disruption is stored before it is sent, and the request can be lost."""
    record = next((pod for pod in pods if pod.uid == disruption.pod_uid and not pod.deleting), None)
    if record is None or not disruption.restart:
        return record is not None
    return restart_count(record) == disruption.restarts and not _has_unapplied_resize(record)

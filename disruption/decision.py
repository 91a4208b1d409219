"""The gate's decision about one pod, for the gate itself and for whoever only wants to know it."""

from collections.abc import Collection

from disruption.checks import Candidate, DisruptionLimits, Refusal, refusal
from disruption.replacement import check_replacement
from estimators.view import Member, WorkloadView, member_of, view_of_pods
from kube.records import PodRecord
from placement.room import FreeRoom
from policies.profile import ProfileSpec
from policies.profile_actions import Purpose
from policies.reasons import HoldReason
from state.cache import ClusterCache
from state.pods import PodIndex

GONE = Refusal(HoldReason.GONE, "the pod has gone, or has changed", 1)


def check_disruption(
    cache: ClusterCache,
    pods: PodIndex,
    room: FreeRoom,
    record: PodRecord,
    purpose: Purpose,
    limits: DisruptionLimits,
    now: float,
    *,
    profile: ProfileSpec | None = None,
    restart: bool = False,
    killed: Collection[str] = (),
) -> Refusal | None:
    """`check_member`, for a caller that has a pod and no view of its workload."""
    workload = pods.workload_of(record)
    if workload is None:
        return GONE
    view = view_of_pods(cache, workload, pods.of(workload), now, profile=profile, room=room)
    member = member_of(cache, workload, record, view.profile)
    return check_member(view, room, member, purpose, limits, restart=restart, killed=killed)


def check_member(
    view: WorkloadView,
    room: FreeRoom,
    member: Member,
    purpose: Purpose,
    limits: DisruptionLimits,
    *,
    restart: bool = False,
    killed: Collection[str] = (),
) -> Refusal | None:
    """Why the pod may not be evicted now, or with `restart` be restarted by a resize. None if it may.

    `killed` names the containers that a heal is for. The cluster's rate and PodDisruptionBudgets are left to the gate
    and the Eviction API.
    """
    record, policy = member.record, member.policy
    if not record.live or any(past.pod_uid == record.uid and not past.restart for past in view.profile.disruptions):
        return GONE
    # An enforced sizing policy overrides a pod's ignore label for sizing, and not for reaping or rebalancing.
    enforced = policy is not None and purpose not in (Purpose.REAP, Purpose.REBALANCE)
    if exemption := view.cluster.exemption(record.pod, enforced):
        return Refusal(HoldReason.EXEMPT, exemption)
    candidate = candidate_of(view, member, purpose, limits)._replace(restart=restart, killed=killed)
    if (refused := refusal(candidate)) or restart:
        return refused
    return check_replacement(view, room, member, must_come=candidate.is_of_use)


def candidate_of(view: WorkloadView, member: Member, purpose: Purpose, limits: DisruptionLimits) -> Candidate:
    known = (view.records, member.controller, view.wanted, view.profile, limits, view.now)
    return Candidate(member.record, purpose, *known, replaced_by=member.policy.replaced_by if member.policy else ())

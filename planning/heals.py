"""Plans the healing of pods that crash-loop for lack of memory.

A pod with nothing to lose is evicted at once, as a new pod is the fastest cure. One that would lose data, or the work
of another container, is resized in place when it next runs, and is evicted only where that cannot work.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from disruption import healing
from disruption.checks import DisruptionLimits, Refusal, unjudged, waits_for
from disruption.decision import GONE, check_member
from disruption.healing import Crash
from disruption.losses import what_would_be_lost
from disruption.raised_requests import caps_that_fit, fits
from disruption.replacement import would_preempt
from disruption.resizing import ResizeKind
from estimators.constraints.collect import live_grant
from estimators.estimator import SizingRule
from estimators.leaks import looks_like_leak
from estimators.observed import PROPAGATION
from estimators.request_cap import with_cap
from estimators.sizing import Sizing, admitted_pod, size_new_pod
from estimators.view import Member, WorkloadView
from kube.owners import Workload
from kube.pods import is_guaranteed, pod_size
from kube.quantity import format_memory
from kube.times import to_datetime
from placement.room import FreeRoom
from planning.resizes import RESIZES_AT_ONCE, size_to_heal
from planning.rollout_room import RolloutRoom, rollout_room_taken
from planning.steps import CapStep, EvictStep, GrantStep, HoldStep, Plan, PlanStep, ResizeStep, wait_for_hook
from policies.profile import ProfileSpec
from policies.profile_actions import Purpose, QuotaGrant
from policies.reasons import EventReason, HoldReason
from state.other_controllers import sizing_limits

JUDGE_EVERY = 30.0
# The gate evicts one of them. The others stand by, in case a PodDisruptionBudget refuses it.
MOST_CANDIDATES = 5
# Refusals that hold for all of a workload's pods, which saves asking again for each of a thousand.
FOR_ALL_PODS = frozenset(
    {HoldReason.WAITING, HoldReason.RATE_LIMIT, HoldReason.BACK_OFF, HoldReason.HOOK_DOWN, HoldReason.DRY_RUN}
)


class _Replacement(NamedTuple):
    """A replacement that is bigger and has a node, once the profile is as in `view`. `steps` make it so."""

    view: WorkloadView
    steps: list[PlanStep]


def plan_heals(view: WorkloadView, room: FreeRoom, limits: DisruptionLimits, planned: Plan) -> None:
    if unjudged(view.profile, Purpose.HEAL):
        planned.waits.append(JUDGE_EVERY)
    candidates = 0
    for member in view.members:
        record = member.record
        if record.ready or not record.live or not record.may_lack_memory:
            continue
        found = healing.crashes(view, member, _may_resize(view, member))
        if not found:
            continue
        lost = what_would_be_lost(record, [crash.container for crash in found])
        runs_now = all(crash.runs_now for crash in found)
        if (lost or runs_now) and _can_heal_in_place(view, room, member, found, can_wait=bool(lost)):
            if not runs_now:
                why = f"{found[0]}; it is resized when it next runs, as an eviction would lose {lost}"
                planned.steps.append(HoldStep(member, Purpose.HEAL, Refusal(HoldReason.IN_PLACE_FIRST, why)))
            continue
        if candidates >= MOST_CANDIDATES:
            planned.crashes[record.uid] = found
            continue
        steps = _steps_to_replace(view, room, member, found, lost, limits)
        refusal = steps[-1].refusal if isinstance(steps[-1], HoldStep) else None
        # A pod that may not be evicted is left to be resized whenever it runs.
        if refusal is None or refusal.reason in FOR_ALL_PODS:
            planned.crashes[record.uid] = found
            candidates += MOST_CANDIDATES if refusal else 1
        planned.steps += steps
    if planned.crashes:
        planned.steps[:0] = islice(_steps_for_pending_siblings(view), RESIZES_AT_ONCE)


def _steps_for_pending_siblings(view: WorkloadView) -> Iterator[ResizeStep]:
    """A Pending pod takes the room that an eviction frees, so it gets a new pod's limits first."""
    for member in view.members:
        is_pending = member.record.unschedulable and member.record.live
        if not is_pending or is_guaranteed(member.pod) or not _may_resize(view, member):
            continue
        new, sizes = size_new_pod(view, member.replacement()), {}
        for container in member.pod.containers if new.mode.resizes else ():
            memory, sized = container.size.memory, new.of(container.name)
            if sized and container.role != "init" and 0 < (memory.limit or 0) < (sized.size.memory.limit or 0):
                sizes[container.name] = container.size.replacing(
                    "memory", replace(memory, limit=sized.size.memory.limit)
                )
        if sizes:
            yield ResizeStep(member, sizes, Purpose.HEAL, "it would be OOM-killed as its siblings are")


def _may_resize(view: WorkloadView, member: Member) -> bool:
    record = member.record
    needed = ResizeKind.HIGHER_REQUEST if is_guaranteed(record.pod) else ResizeKind.HIGHER_LIMIT
    is_refused = needed in view.observed.refused_resizes.get(record.uid, {})
    return not (
        is_refused or (record.resize_pending and record.resized_by_others) or sizing_limits(record.pod).no_resize
    )


def _can_heal_in_place(
    view: WorkloadView, room: FreeRoom, member: Member, found: Sequence[Crash], can_wait: bool
) -> bool:
    """With `can_wait`, a resize counts that needs another kill to take a rollout's room, or a quota's hold to end."""
    if not _may_resize(view, member) or any(crash.no_resize for crash in found):
        return False
    if can_wait:
        view = view.with_profile(replace(view.profile, quota_grant=None, quota_refused_at=None))
    sizing, _ = size_to_heal(view, room, member, if_it_loops=can_wait)
    grown = {sized.container.name for sized in sizing.containers if sized.gains_memory}
    return all(crash.container in grown for crash in found)


def _steps_to_replace(
    view: WorkloadView, room: FreeRoom, member: Member, found: Sequence[Crash], lost: str, limits: DisruptionLimits
) -> list[PlanStep]:
    """The last step is the eviction, or what holds it back."""
    memory = {crash.container: format_memory(crash.size) for crash in found}
    replacement = _find_replacement(view, room, member, found)
    if isinstance(replacement, Refusal):
        return [HoldStep(member, Purpose.HEAL, replacement)]
    refusal = (
        healing.check_hook_is_up(view.profile, view.records, view.observed.last_sized_at)
        or _check_last_replacement_has_come(view, member)
        or check_member(replacement.view, room, member, Purpose.HEAL, limits, killed=memory)
    )
    if refusal:
        return [HoldStep(member, Purpose.HEAL, refusal)]
    if wait := PROPAGATION if replacement.steps else view.observed.hook_sees_in:
        return [*replacement.steps, wait_for_hook(member, Purpose.HEAL, wait)]
    cause = next((crash for crash in found if crash.no_resize), found[0])
    reason = f"{cause}, and a new pod gets more"
    if lost:
        reason += f". This loses {lost}, but {cause.no_resize or 'it cannot be resized in place'}"
    at_once = would_preempt(room, member, admitted_pod(view, member.replacement()))
    return [EvictStep(member, Purpose.HEAL, reason, memory, lost, at_once)]


def _check_last_replacement_has_come(view: WorkloadView, member: Member) -> Refusal | None:
    for eviction in unjudged(view.profile, Purpose.HEAL):
        if not healing.is_replaced(eviction, view.records) and not waits_for(eviction, member.pod, member.controller):
            return Refusal(HoldReason.WAITING, f"pod {eviction.pod}'s replacement is still to come", 5)
    return None


def _find_replacement(
    view: WorkloadView, room: FreeRoom, member: Member, found: Sequence[Crash]
) -> _Replacement | Refusal:
    """The new pod takes the room that is kept for rollouts only if kills repeat, and it would be no bigger without."""
    floors = (view.floor(member, crash.container) for crash in found)
    repeats = not all(floor and floor.isolated for floor in floors)
    view, steps = _with_quota_grant(view, member, found, repeats)
    next_pod, killed_at = member.replacement(), sum(crash.size for crash in found)
    uncapped = view.without_cap()
    best = size_new_pod(uncapped, next_pod)
    if refused := check_replacement_is_larger(found, best, view.profile) or _check_mode(best, view.workload, found):
        return refused
    wanted, present = best.admitted(next_pod.pod), size_new_pod(view, next_pod)
    is_larger = _memory(present, found) > killed_at
    if not view.cluster.nodes.get("", member.pod.node):
        return (
            _Replacement(view, steps)
            if is_larger
            else check_replacement_is_larger(found, present, view.profile) or GONE
        )
    rooms = room.for_new_pod(wanted, member.record)
    polite = RolloutRoom(view, room, member).left_by(wanted, rooms)
    # While the old pod still runs, a new one that does not fit beside it would get another pod preempted.
    beside = [room.for_new_pod(wanted)] if member.record.is_running and would_preempt(room, member, wanted) else []
    for free in (*beside, polite, rooms if repeats else polite):
        if is_larger and any(fits(present.admitted(next_pod.pod), one) for one in free):
            return _Replacement(view, steps)
        if (caps := caps_that_fit(wanted, member.authors, free)) is None:
            continue
        capped = view.with_profile(with_cap(view.profile, caps, "", view.now))
        if _memory(size_new_pod(capped, next_pod), found) > killed_at:
            why = f"the replacement of pod {member.pod.name} gets what there is room for on a node"
            return _Replacement(capped, [*steps, CapStep(view.workload, caps, EventReason.REQUESTS_CAPPED, why)])
    if view.observed.nodes_may_come and is_larger:
        return _Replacement(view, steps)
    if not repeats and polite != rooms[: len(polite)]:
        message = f"{found[0]}, and a bigger pod would take the room of a rolling update; it does if it is killed again"
        return Refusal(HoldReason.NO_ROOM, message)
    why = room.why_unschedulable(wanted, member.record) or "its requests are held down for a pod that found no room"
    return Refusal(
        HoldReason.NO_ROOM,
        f"{found[0]}, and a bigger pod would stay Pending: {why}; make room, or add a node",
        warning=True,
    )


def _with_quota_grant(view: WorkloadView, member: Member, found: Sequence[Crash], repeats: bool) -> _Replacement:
    """The old pod counts toward a quota until it has gone, and most controllers do not wait for that."""
    profile, now, next_pod = view.profile, view.now, member.replacement()
    if not view.cluster.quotas.has_any(view.workload.namespace) or live_grant(profile, now):
        return _Replacement(view, [])
    uncapped = replace(profile, request_cap=None)
    plain = view.with_profile(uncapped)
    best = size_new_pod(view.with_profile(replace(uncapped, quota_grant=QuotaGrant(to_datetime(now)))), next_pod)
    if _memory(best, found) <= _memory(size_new_pod(plain, replace(next_pod, replaces=None)), found):
        return _Replacement(view, [])
    totals = pod_size(best.admitted(next_pod.pod)).memory
    grant = QuotaGrant(to_datetime(now), format_memory(totals.request or 0), format_memory(totals.limit or 0))
    takes_room = _memory(best, found) > _memory(size_new_pod(plain, next_pod), found)
    if takes_room and not repeats:
        return _Replacement(view, [])
    step = GrantStep(grant, rollout_room_taken(member.pod.name) if takes_room else None)
    return _Replacement(view.with_profile(replace(profile, quota_grant=grant)), [step])


def check_replacement_is_larger(found: Sequence[Crash], replacement: Sizing, profile: ProfileSpec) -> Refusal | None:
    """Refuses an eviction if the new pod would get no more memory than the one that was OOM-killed."""
    pairs = [(crash, sized) for crash in found if (sized := replacement.of(crash.container))]
    if not pairs:
        message = f"{found[0]}, and a new pod would not be sized, as {replacement.skipped}"
        return Refusal(HoldReason.CANNOT_SIZE, message, warning=True)
    if any(sized.size.memory.size > crash.size for crash, sized in pairs):
        return None
    crash, sized = pairs[0]
    steps = [step for step in sized.steps if step.resource == "memory"]
    cuts, message = [step for step in steps if step.warning], f"{crash}, and a new pod would be no bigger"
    if not cuts:
        return Refusal(HoldReason.NO_BIGGER, f"{message}: {steps[-1].why}" if steps else message, warning=True)
    if cuts[-1].rule != SizingRule.MEMORY_MAX:
        return Refusal(HoldReason.NO_ROOM, f"{message}: {cuts[-1].why}", warning=True)
    leaks = looks_like_leak(profile.container(crash.container))
    advice = "it looks like a leak" if leaks else "raise it if it needs more"
    return Refusal(HoldReason.AT_CEILING, f"{message}: {cuts[-1].why}; {advice}", warning=True)


def _check_mode(sizing: Sizing, workload: Workload, found: Sequence[Crash]) -> Refusal | None:
    policy = sizing.resolved
    if policy is None or any(policy.rules(workload, crash.container).mode.evicts for crash in found):
        return None
    message = f"it is crash-looping, and {policy.title} is not in mode Auto; delete the pod to get a bigger one"
    return Refusal(HoldReason.MODE, message, warning=True)


def _memory(sizing: Sizing, found: Sequence[Crash]) -> int:
    return sum(sized.size.memory.size for crash in found if (sized := sizing.of(crash.container)))

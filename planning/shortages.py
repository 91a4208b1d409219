"""Plans for pods that are wanted and have no room, on a node or under a quota, because of requests that we raised.

Whatever is short, the cure is one bound: a cap on that resource, for the fewest workloads whose raises make up for it.
"""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from disruption.checks import DisruptionLimits, Refusal, unjudged
from disruption.decision import check_member
from disruption.healing import largest_killed_size
from disruption.raised_requests import (
    caps_that_fit,
    fits,
    lowered_requests,
    requests_of,
    share_of_rooms,
    unraised,
    workloads_holding,
)
from estimators.request_cap import RENEWED_BEFORE, Caps, active_cap, with_cap
from estimators.sizing import Sizing, admitted_pod, size_new_pod
from estimators.start_failures import too_small_to_start
from estimators.view import Member, WorkloadView
from kube.limits import Quota, Range, with_defaults
from kube.owners import Controller
from kube.pods import RESOURCES, Pod, ResourceName, is_guaranteed, qos_class
from kube.quantity import format_memory
from kube.times import MINUTE
from placement.room import FreeRoom, holds_room
from planning.rollout_room import RolloutRoom
from planning.steps import CapStep, EvictStep, HoldStep, Plan, PlanStep, ResizeStep, wait_for_hook
from policies.profile_actions import Purpose
from policies.reasons import EventReason, HoldReason
from state.node_capacity import named_node
from state.node_fit import Room
from state.other_controllers import sizing_limits

STRANDED_AFTER = MINUTE
STRANDED_AFTER_IF_NODE_COMES = 10 * MINUTE
LOOK_AGAIN = 30.0
# Each is tried against every node.
MAX_KINDS_TRIED = 20
# No eviction will ever be let through for these, so the Pending pod is resized instead.
_NEVER_EVICTED = (
    HoldReason.NO_CONTROLLER,
    HoldReason.OPTED_OUT,
    HoldReason.JOB_RETRIES,
    HoldReason.EXEMPT,
    HoldReason.NO_REPLACEMENT,
)


def plan_shortages(view: WorkloadView, room: FreeRoom, limits: DisruptionLimits, planned: Plan) -> None:
    pending = [
        member for member in view.members if member.record.unschedulable and member.record.live and not member.pod.node
    ]
    overdue = [member for member in pending if _has_waited(view, member.record.uid, planned)]
    # Pods of one workload can differ in size, volumes or node, so one that we cannot help must not hide the rest.
    kinds: dict[bytes, list[Member]] = {}
    for member in sorted(overdue, key=lambda member: requests_of(member.pod)[::-1], reverse=True):
        kind = msgspec.json.encode((requests_of(member.pod), member.pod.placement, member.pod.needs.claims))
        kinds.setdefault(kind, []).append(member)
    left = len(overdue)
    for alike in list(kinds.values())[:MAX_KINDS_TRIED]:
        if (steps := _steps_for_node(view, room, alike[0], len(pending), limits)) is not None:
            planned.steps += steps
            planned.stranded = left
            break
        left -= len(alike)
    for controller in view.observed.lacking_pods:
        planned.steps += _steps_for_quota(view, controller, planned)
    if pending or view.observed.lacking_pods or unjudged(view.profile, Purpose.SCHEDULE):
        planned.waits.append(LOOK_AGAIN)
    elif not planned.crashes and not unjudged(view.profile, Purpose.HEAL):
        placed = (member for member in (*view.members, *view.departed) if member.pod.node)
        if newest := max(placed, key=lambda member: (member.record.live, member.record.created), default=None):
            planned.steps += _steps_before_harm(view, room, newest, planned) or _steps_to_loosen_cap(view, room, newest)
    planned.steps += _start_failures(view)
    if cap := active_cap(view.profile, view.now):
        planned.waits.append(cap.until.timestamp() - view.now)


def _has_waited(view: WorkloadView, key: str, planned: Plan) -> bool:
    """Whether the scheduler, a node autoscaler or a pod that is leaving have had their time to make room."""
    planned.wanting_room.add(key)
    patience = STRANDED_AFTER_IF_NODE_COMES if key in view.observed.node_is_coming else STRANDED_AFTER
    if (wait := view.observed.wanting_room_since.get(key, view.now) + patience - view.now) > 0:
        planned.waits.append(wait)
    return wait <= 0


def _steps_for_node(
    view: WorkloadView, room: FreeRoom, member: Member, pending: int, limits: DisruptionLimits
) -> list[PlanStep] | None:
    """None unless our raises are why the pod has no node."""
    pod, rooms = member.pod, room.for_new_pod(member.pod)
    if any(fits(pod, free) for free in rooms):
        return None  # The scheduler is about to place it, or refuses it for a reason that is not ours.
    if (caps := caps_that_fit(pod, member.authors, rooms, pending)) is None:
        # A pod of negative priority is there to wait for room that nobody else wants.
        return _steps_for_neighbours(view, member, rooms) if pod.needs.priority >= 0 else None
    new = admitted_pod(view, member.replacement())
    if all(ours >= theirs for ours, theirs in zip(requests_of(new), requests_of(pod), strict=True)):
        # A cap that has left a pod stranded is not tried again at nearly the same size.
        caps = Caps(caps.resources) if active_cap(view.profile, view.now) else caps
        why = f"pod {pod.name} found no node, and would as its author wrote it"
        return [CapStep(view.workload, caps, EventReason.STRANDED, why)]
    if wait := view.observed.hook_sees_in:
        return [wait_for_hook(member, Purpose.SCHEDULE, wait)]
    if member.policy and member.policy.mode(view.workload, pod).patches:
        refusal = check_member(view, room, member, Purpose.SCHEDULE, limits)
        if refusal is None:
            reason = "no node has room for its raised requests, and a new pod asks for less"
            return [EvictStep(member, Purpose.SCHEDULE, reason)]
        if refusal.reason not in _NEVER_EVICTED:
            return [HoldStep(member, Purpose.SCHEDULE, refusal)]
    sizes = {} if sizing_limits(pod).no_resize else lowered_requests(pod, new, view.cluster.ranges_in(pod.namespace))
    return [ResizeStep(member, sizes, Purpose.SCHEDULE, "no node has room for more")] if sizes else []


def _steps_for_neighbours(view: WorkloadView, member: Member, rooms: Sequence[Room]) -> list[PlanStep] | None:
    (cpu, memory), raises = requests_of(unraised(member.pod, member.authors)), view.observed.raises()
    options = (
        workloads_holding({"cpu": cpu - free.cpu, "memory": memory - free.memory}, raises.by_node[free.node])
        for free in rooms
        if free.node in raises.by_node
    )
    steps: list[PlanStep] = []
    for other, caps in min(filter(None, options), key=len, default={}).items():
        # A team is not told the names of another's pods.
        who = f"pod {member.pod.name}" if other.namespace == member.pod.namespace else "a pod of another namespace"
        steps.append(
            CapStep(other, caps, EventReason.STRANDED, f"{who} found no node, and would have without its raises")
        )
    return steps or None


def _steps_for_quota(view: WorkloadView, controller: Controller, planned: Plan) -> Iterator[PlanStep]:
    namespace = view.workload.namespace
    if controller.template is None:
        return
    newest = max(view.members, key=lambda member: member.record.created, default=None)
    pod = expected_pod(
        controller.template, view.cluster.ranges_in(namespace), newest.replacement().pod if newest else None
    )
    for quota in view.cluster.quotas.in_namespace(namespace):
        if (missing := missing_from_quota(quota, pod)) and _has_waited(view, controller.uid, planned):
            raised = view.observed.raises().by_namespace.get(namespace, [])
            why = f"its raises leave no room in {quota.source} for a pod of {controller.name}"
            for other, caps in workloads_holding(missing, [one for one in raised if _covers(quota, one.pod)]).items():
                yield CapStep(other, caps, EventReason.REQUESTS_CAPPED, why)


def missing_from_quota(quota: Quota, pod: Pod) -> dict[ResourceName, int]:
    """By how much the pod's requests pass what is left of the quota."""
    requests = dict(zip(RESOURCES, requests_of(pod), strict=True))
    return {
        left.resource: requests[left.resource] - left.amount
        for left in (quota.headroom if _covers(quota, pod) else ())
        if left.field == "request" and requests[left.resource] > left.amount
    }


def expected_pod(template: Pod, ranges: Sequence[Range], sibling: Pod | None) -> Pod:
    """The template with LimitRanges' defaults, and with the sidecars and overhead that its sibling was given."""
    own = tuple(replace(container, size=with_defaults(container.size, ranges)) for container in template.containers)
    if sibling is None:
        return replace(template, containers=own)
    injected = (container for container in sibling.containers if not template.container(container.name))
    containers = sorted((*own, *injected), key=lambda container: container.role == "app")
    return replace(template, containers=tuple(containers), overhead=sibling.overhead)


def _covers(quota: Quota, pod: Pod) -> bool:
    return quota.covers(pod, qos_class([container.size for container in pod.containers], pod.pod_level))


def _steps_before_harm(view: WorkloadView, room: FreeRoom, member: Member, planned: Plan) -> list[PlanStep]:
    """Caps the next pod where its raise could not be taken back in time, as the hook does not know what is free.

    That is a pod which would preempt another, and a Guaranteed one which would keep the room that a rollout needs.
    """
    if not (member.pod.needs.priority > room.lowest_priority or is_guaranteed(member.pod)):
        return []
    next_pod, is_capped = member.replacement(), active_cap(view.profile, view.now + RENEWED_BEFORE)
    later = view if is_capped else view.without_cap()
    new, plain = admitted_pod(later, next_pod), next_pod.pod
    if all(ours <= theirs for ours, theirs in zip(requests_of(new), requests_of(plain), strict=True)):
        return []
    planned.waits.append(MINUTE)
    if preempts := _room_without_preempting(view, room, member, new):
        rooms, why = preempts, "a new pod with higher requests would preempt another pod"
    elif is_guaranteed(member.pod) and member.record.live and member.controller and room.why_unschedulable(new):
        rooms = RolloutRoom(view, room, member).left_by(new, room.for_new_pod(new, member.record))
        why = "a new pod with higher requests would leave no room on a node for the next rolling update"
        if view.observed.nodes_may_come:
            return []
    else:
        return []
    caps = None if any(fits(new, free) for free in rooms) else caps_that_fit(new, member.authors, rooms)
    if caps is None:
        return []
    capped = size_new_pod(view.with_profile(with_cap(view.profile, caps, why, view.now)), next_pod)
    if not preempts and _is_known_too_small(view, member, capped):
        return []  # A crash loop goes before a rollout, but never before another pod.
    return [CapStep(view.workload, caps, EventReason.REQUESTS_CAPPED, why)]


def _steps_to_loosen_cap(view: WorkloadView, room: FreeRoom, member: Member) -> list[PlanStep]:
    """A cap that keeps new pods crash-looping gives way to room that has come free, and that no other pod wants."""
    if not active_cap(view.profile, view.now) or member.pod.needs.priority > room.lowest_priority:
        return []
    next_pod, quotas = member.replacement(), view.cluster.quotas.in_namespace(member.pod.namespace)
    others_wait = room.pending_pods() or any(left.field == "request" for quota in quotas for left in quota.headroom)
    if others_wait or not _is_known_too_small(view, member, size_new_pod(view, next_pod)):
        return []
    wanted = admitted_pod(view.without_cap(), next_pod)
    caps = caps_that_fit(wanted, member.authors, room.for_new_pod(wanted, member.record))
    if caps is None:
        return []
    if "memory" not in caps.resources:
        requests = {one.name: {"memory": format_memory(one.size.memory.request or 0)} for one in wanted.containers}
        caps = Caps(("memory",), requests)
    why = "room has come free on a node, and its pods are OOM-killed with less"
    loosened = size_new_pod(view.with_profile(with_cap(view.profile, caps, why, view.now)), next_pod)
    if _is_known_too_small(view, member, loosened):
        return []
    return [CapStep(view.workload, caps, EventReason.REQUESTS_CAPPED, why)]


def _room_without_preempting(view: WorkloadView, room: FreeRoom, member: Member, new: Pod) -> list[Room]:
    """What a new pod may take, if at its present size it or the rest of its rolling update could preempt a pod."""
    plain, controller = member.replacement().pod, member.controller
    if new.needs.priority <= room.lowest_priority:
        return []
    if controller and controller.surge:
        own = [other.pod for other in view.members if holds_room(other.record)]
        pods = (view.wanted or controller.wanted) + controller.surge
        if (share := share_of_rooms(plain, new, room.for_new_pod(new), own, pods)) and not fits(new, share):
            return [share]
    placed = (other.record for other in view.members if holds_room(other.record))
    smallest = min(placed, key=lambda record: requests_of(record.pod)[::-1], default=member.record)
    leaving = member.record if new.needs.claims or named_node(new) else smallest  # It may be tied to its node.
    if not (room.would_preempt(new) or room.would_preempt(new, leaving)):
        return []
    # If its author's pod would fit beside the old one, so must this one. If not, the old one must go first anyway.
    beside = room.for_new_pod(new)
    return beside if any(fits(plain, free) for free in beside) else room.for_new_pod(new, leaving)


def _is_known_too_small(view: WorkloadView, member: Member, sizing: Sizing) -> bool:
    """Whether a container would be left at a size at which it has crash-looped."""
    return any(
        floor
        and not floor.isolated
        and sized.size.memory.size <= largest_killed_size(view.profile.container(sized.container.name), floor)
        for sized in sizing.containers
        for floor in [view.floor(member, sized.container.name)]
    )


def _start_failures(view: WorkloadView) -> list[PlanStep]:
    """Names a memory limit so small that the runtime cannot start the container, which gives no kill to heal."""
    for member in view.members:
        record = member.record
        if not record.live or record.ready or not member.policy:
            continue
        errors = [(state.start_error, state.name) for state in record.states if state.start_error]
        if all(state.running_since is None for state in record.states):
            errors += [(event.message, "") for event in view.observed.sandbox_failures if event.about.uid == record.uid]
        for message, name in errors:
            if container := too_small_to_start(record.pod, message, name):
                limit = format_memory(container.size.memory.limit or 0)
                why = (
                    f"the memory limit of container {container.name}, {limit}, is too small for the runtime to start "
                    f"it; raise it in the template ({message[-200:]})"
                )
                return [HoldStep(member, Purpose.START, Refusal(HoldReason.MEMORY_LIMIT_TOO_LOW, why, warning=True))]
    return []

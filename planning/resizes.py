"""Plans the resizes of running pods: for floors, usage, throttling and boosts, and back again."""

from collections.abc import Hashable, Iterable, Mapping

from disruption import healing, resizing
from disruption.resizing import ResizeKind, ResizePlan
from estimators.sizing import Sizing, size_running_pod
from estimators.view import Member, WorkloadView
from kube.pods import RESOURCES, Pod, Size, is_guaranteed
from kube.records import PodRecord
from kube.resize import restarts_container
from kube.times import MINUTE
from placement.room import FreeRoom
from planning.rollout_room import RolloutRoom, rollout_room_taken
from planning.steps import Notice, Plan, ResizeStep
from policies.profile_actions import Purpose
from state.node_fit import Room, pod_requests

# After this many, the workload goes to the back of the queue.
RESIZES_AT_ONCE = 10
# Where room is scarce, the caches must show one resize before the next is weighed against it.
CACHE_LAG = 1.0
LOOK_FOR_ROOM_EVERY = 5 * MINUTE


def plan_resizes(view: WorkloadView, room: FreeRoom, planned: Plan, every_pod: bool) -> None:
    latest, profile = view.observed.latest, view.profile
    running = [
        member
        for member in view.members
        if member.record.live and member.record.phase == "Running" and member.record.uid not in planned.crashes
        if not (member.record.resize_pending and member.record.resized_by_others)
    ]
    running.sort(key=lambda member: (member.record.uid not in latest.closing_in, not member.record.troubled))
    if any(known.usage and known.usage.cpu_schedule for known in profile.containers.values()):
        planned.waits.append(MINUTE)
    turns_left, resized = resizing.turns([member.record for member in running], view.now), 0
    settled: dict[Hashable, Sizing] = {}
    taken: dict[str, Room] = {}  # By node: what this plan's earlier steps add to its requests.
    for member in running:
        record, likeness = member.record, _likeness(view, member)
        if likeness in settled:
            planned.running[record.uid] = settled[likeness]
            continue
        refused = view.observed.refused_resizes.get(record.uid, {})
        planned.waits += [until - view.now for until in refused.values()]
        rollouts = RolloutRoom(view, room, member)
        sizing, notice = size_to_heal(view, room, member, rollouts, taken.get(record.pod.node))
        planned.running[record.uid] = sizing
        if sizing.warnings:
            planned.waits.append(LOOK_FOR_ROOM_EVERY)
        elif not sizing.changed and not refused:
            settled[likeness] = sizing
        may_cut, is_busy = ResizeKind.CUT not in refused, record.uid in latest.busy
        part = resizing.plan(record, sizing.containers, latest.used, turns_left > 0, may_cut, is_busy)
        if not part.sizes and (lower := healing.retry_from_below(record, profile)):
            part = ResizePlan(lower, healing.CAME_LATE, Purpose.HEAL, unfinished=False)
        planned.waits += [resizing.PAUSE / 4] * part.unfinished
        if part.sizes and resizing.kind_of([sized.container for sized in sizing.containers], part.sizes) in refused:
            part = part._replace(sizes={})
        if not (part := _from_spec(record, part)).sizes or healing.awaits_retry(record, profile):
            continue
        if part.purpose is Purpose.HEAL and (wait := healing.wait_before_resizing(record, profile, view.now)):
            planned.waits.append(wait)
            continue
        planned.steps.append(ResizeStep(member, part.sizes, part.purpose, part.reason, notice))
        taken[record.pod.node] = _with_added(taken.get(record.pod.node), record.pod, part.sizes)
        turns_left -= 1
        # The gate may well refuse a restart, which must not hold up the other pods.
        resized += not restarts_container(record.containers_in_force, part.sizes)
        is_scarce = rollouts.is_scarce or view.cluster.quotas.has_any(view.workload.namespace)
        if not every_pod and resized >= (1 if is_scarce else RESIZES_AT_ONCE):
            planned.more_in = CACHE_LAG if is_scarce else 0
            return


def size_to_heal(
    view: WorkloadView,
    room: FreeRoom,
    member: Member,
    rollouts: RolloutRoom | None = None,
    taken: Room | None = None,
    if_it_loops: bool = False,
) -> tuple[Sizing, Notice | None]:
    """A running pod's size, within its node and what rollouts need, and a notice if a crash loop takes that too.

    With `if_it_loops`, it is the size that the pod would get once its kills have repeated.
    """
    record, killed = member.record, healing.killed_at_present_size(view, member)
    if killed and any(is_guaranteed(record.pod) or not container.size.memory.limit for container, _ in killed):
        # Only its request can heal it, and the room that is free now is in nobody's way.
        view = view.without_cap()
    retries = healing.retry_bounds(record, view.profile)
    sizing = size_running_pod(view, member, bounds=retries)
    if not sizing.changed and not killed:
        return sizing, None  # Most pods end here, before the pods of their node are added up.
    free = room.on_node(record)
    if ResizeKind.HIGHER_REQUEST in view.observed.refused_resizes.get(record.uid, {}):
        free = Room(record.pod.node, 0, 0)
    elif free and taken:
        free = Room(free.node, max(free.cpu - taken.cpu, 0), max(free.memory - taken.memory, 0))
    if free:
        sizing = size_running_pod(view, member, free, retries)
        left = (rollouts or RolloutRoom(view, room, member)).left_on_node(sizing.applied_to(record.pod), free)
        sizing = sizing if left == free else size_running_pod(view, member, left, retries)
    looping = [container.name for container, floor in killed if if_it_loops or not floor.isolated]
    if looping and not _grows(sizing, looping):
        urgent = size_running_pod(view, member, free, retries, before_rollouts=True)
        if _grows(urgent, looping):
            return urgent, rollout_room_taken(record.pod.name)
    return sizing, None


def _grows(sizing: Sizing, names: Iterable[str]) -> bool:
    return any(sized.gains_memory for sized in map(sizing.of, names) if sized)


def _with_added(taken: Room | None, pod: Pod, sizes: Mapping[str, Size]) -> Room:
    before, after = pod_requests(pod), pod_requests(pod, [sizes.get(one.name, one.size) for one in pod.containers])
    cpu, memory = (max(after[resource] - before[resource], 0) for resource in RESOURCES)
    return Room(pod.node, cpu + (taken.cpu if taken else 0), memory + (taken.memory if taken else 0))


def _likeness(view: WorkloadView, member: Member) -> Hashable:
    """Equal for replicas that must have the same desired size."""
    record, pod = member.record, member.pod
    own = record.uid if record.resize_pending or record.resized_by_others or record.troubled else ""
    for known in view.profile.containers.values():
        if known.usage and pod.name in known.usage.outliers.get("cpu", ()):
            own = record.uid
    node = pod.node if pod.owner and pod.owner.kind == "DaemonSet" else ""
    return own, node, pod.owner, id(pod.labels), pod.containers, record.ready, tuple(member.authors.values())


def _from_spec(record: PodRecord, part: ResizePlan) -> ResizePlan:
    """A resize starts from the sizes in force. What the spec asks beyond it, and the kubelet puts off, is withdrawn."""
    if not record.resize_pending:
        return part
    pairs = zip(record.pod.containers, record.containers_in_force, strict=True)
    sizes = {asked.name: size for asked, now in pairs if (size := part.sizes.get(now.name, now.size)) != asked.size}
    withdrawn = f"the kubelet did not take the last resize ({record.resize_pending})"
    return part._replace(sizes=sizes, reason="; ".join(filter(None, [part.reason, withdrawn])))

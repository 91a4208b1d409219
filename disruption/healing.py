"""Which containers only a new pod can help, and what came of replacing or resizing them."""

from collections.abc import Sequence
from typing import NamedTuple

from disruption.checks import Refusal, replacements
from disruption.losses import what_would_be_lost
from estimators.bounds import Bound
from estimators.estimator import SizingRule
from estimators.heap_deaths import healable_kills, limit_at_start
from estimators.kills import untrusted_resize
from estimators.record_kills import QUICK
from estimators.sizing import size_new_pod
from estimators.view import Member, WorkloadView
from kube.pods import Amounts, Container, Pod, Size
from kube.quantity import MI, Bytes, format_memory, to_bytes
from kube.records import ContainerState, OomKill, PodRecord
from kube.times import MINUTE
from policies.container_profile import ContainerProfile, Floor, Resize
from policies.fields import POLICY_ANNOTATION
from policies.profile import ProfileSpec
from policies.profile_actions import Disruption, DisruptionOutcome, Purpose
from policies.reasons import HoldReason
from policies.rules import Rules

REPLACEMENT_TIMEOUT = 5 * MINUTE
STARTING = 30


# The kubelet must report a run, and then apply a resize within it.
SHORTEST_RUN_TO_RESIZE = 10
# A run that ends without a kill shows no length, so this many are waited for.
RUNS_TO_TRY = 5
CAME_LATE = "its last resize came between two runs, and may not have taken hold"


class Crash(NamedTuple):
    """A container that crash-loops at this `size`. `no_resize` says why no resize can heal it, if none can."""

    container: str
    size: Bytes
    verb: str = "is OOM-killed"
    runs_now: bool = False
    no_resize: str = ""

    def __str__(self) -> str:
        return f"container {self.container} {self.verb} at {format_memory(self.size)}"


def crashes(view: WorkloadView, member: Member, can_resize: bool) -> list[Crash]:
    """The containers of a pod that is not Ready which are crash-looping for lack of memory."""
    found = []
    for container in () if member.record.ready else member.pod.containers:
        known, rules = view.profile.container(container.name), view.rules(member, container.name)
        if rules.mode.resizes and not rules.ignore:
            floor = view.floor(member, container.name)
            crash = floor and _crash(member.record, container, known, rules, floor, can_resize)
            found.append(crash or _crash_after_cut(view, member, container))
    return list(filter(None, found))


def _crash(
    record: PodRecord, container: Container, known: ContainerProfile, rules: Rules, floor: Floor, can_resize: bool
) -> Crash | None:
    state = record.state(container.name)
    if state is None or state.completed or not (kills := healable_kills(container, state, rules)):
        return None
    kill, resize = kills[-1], untrusted_resize(known, record)
    if kill.heap_of and not resize and limit_at_start(known, record, kill.run):
        return None  # Its limit was raised during that run, and the next one gets a bigger heap.
    in_force, running_since = (state.size or container.size).memory.size, state.running_since
    verb, size = (
        "runs out of heap" if kill.heap_of else "is OOM-killed",
        to_bytes(resize.before) if resize else in_force,
    )
    crash = Crash(
        container.name, size, verb, running_since is not None, _why_no_resize(record, container, state, kill, resize)
    )
    if resize and kill.run >= resize.run:
        return crash
    if record.resized_at and not resize and not state.backing_off and in_force > to_bytes(floor.killed_size):
        return None  # It has grown since.
    if running_since is not None and (
        (can_resize and container.role != "init") or running_since - kill.finished > QUICK
    ):
        return None
    is_quick = kill.started > 0 and kill.finished - kill.started <= QUICK
    return crash if is_quick or state.backing_off else None


def _why_no_resize(
    record: PodRecord, container: Container, state: ContainerState, kill: OomKill, resize: Resize | None
) -> str:
    if container.role == "init" or (container.role == "app" and record.pod.restart_policy == "Never"):
        return "this container cannot be resized"
    if resize and resize.retried and kill.run >= resize.run:
        return "two resizes in place did not take hold"
    # The kubelet restarts it at once after a first kill, so that one more run is worth waiting for.
    if kill.started and kill.finished - kill.started < SHORTEST_RUN_TO_RESIZE and (kill.run or state.backing_off):
        return "its runs are too short to resize it in place"
    return ""


def _crash_after_cut(view: WorkloadView, member: Member, container: Container) -> Crash | None:
    """A cut that was undone cannot be given back in place to a container that does not stay up."""
    state, limit = member.record.state(container.name), container.size.memory.limit
    if not (state and state.backing_off and limit and limit < (member.authors[container.name].memory.limit or 0)):
        return None
    sized = size_new_pod(view, member.replacement()).of(container.name)
    if sized is None or sized.size.memory.size < sized.author.memory.size:
        return None
    no_resize = "it does not stay up for a resize in place" if state.restarts >= RUNS_TO_TRY else ""
    return Crash(container.name, limit, "crash-loops", no_resize=no_resize)


def killed_at_present_size(view: WorkloadView, member: Member) -> list[tuple[Container, Floor]]:
    """The containers that have been killed, and have no more than the size at which the last kill came."""
    record = member.record
    containers = record.containers_in_force if record.resize_pending else record.pod.containers
    return [
        (container, floor)
        for container in (containers if record.troubled else ())
        if (state := record.state(container.name)) and (state.kills or state.heap_deaths)
        if (floor := view.floor(member, container.name))
        if container.size.memory.size <= largest_killed_size(view.profile.container(container.name), floor)
    ]


def largest_killed_size(known: ContainerProfile, floor: Floor) -> Bytes:
    """A pod that a bound keeps below the floor can be killed above the size that set it."""
    sizes = (to_bytes(kill.size) for kill in known.kills if kill.at >= floor.killed_at)
    return max([to_bytes(floor.killed_size), *(size for size in sizes if size < to_bytes(floor.size))])


def retry_bounds(record: PodRecord, profile: ProfileSpec) -> dict[str, Bound]:
    """One more Mi for each container whose last resize reached the kubelet between two of its runs.

    The pod's own cgroup has then kept the old limit, and only a resize to another value mends that.
    """
    bounds = {}
    for container in record.pod.containers if record.resized_at else ():
        resize, state = untrusted_resize(profile.container(container.name), record), record.state(container.name)
        limit = container.size.memory.limit
        if not (resize and state and limit) or resize.retried:
            continue
        # With a resize policy of RestartContainer, a restart is part of the resize.
        has_restarted = state.restarts > resize.run and not container.restarts_on_resize
        is_late = has_restarted or any(kill.run >= resize.run for kill in state.kills)
        if is_late and limit != to_bytes(resize.before):
            bounds[container.name] = Bound("memory", Amounts(None, limit + MI), SizingRule.OOM_FLOOR, CAME_LATE)
    return bounds


def retry_from_below(record: PodRecord, profile: ProfileSpec) -> dict[str, Size]:
    """One Mi less for each running container whose retry can go no higher, as at the ceiling. Its floor gives it back.

    This cannot kill it, because its pod's cgroup has held it well below that.
    """
    sizes = {}
    for container in map(record.pod.container, retry_bounds(record, profile)):
        if container and (state := record.state(container.name)) and state.running_since is not None and state.kills:
            memory = container.size.memory
            lower = Amounts(memory.request and min(memory.request, memory.size - MI), memory.size - MI)
            sizes[container.name] = container.size.replacing("memory", lower)
    return sizes


def awaits_retry(record: PodRecord, profile: ProfileSpec) -> bool:
    """Whether the kubelet has yet to take a repeated resize. If the next came first, it might see no change."""
    return not record.resize_pending and any(
        (resize := untrusted_resize(profile.container(state.name), record))
        and resize.retried
        and resize.run == state.restarts
        for state in record.states
    )


def wait_before_resizing(record: PodRecord, profile: ProfileSpec, now: float) -> float:
    """How long a pod that has just started is left as it is, because its siblings die at their start.

    Its own kill is probably on its way to its status. A resize would come too late, and the pod would then hold the
    doubled request while it is being evicted, which can keep its replacement off the node.
    """
    doomed = {
        name
        for name, known in profile.containers.items()
        if any(kill.quick_repeat and kill.floor for kill in known.kills)
    }
    if not doomed or what_would_be_lost(record, doomed):
        return 0  # A pod with something to lose is healed in place anyway.
    starts = [state.running_since or 0 for state in record.states if state.name in doomed and not state.restarts]
    # A start that lies far ahead comes from a node whose clock is wrong.
    return max((start + STARTING - now for start in starts if abs(now - start) < STARTING), default=0)


def is_replaced(eviction: Disruption, pods: Sequence[PodRecord]) -> bool:
    """Whether a pod that is big enough has been scheduled in place of the evicted one."""
    return any(record.pod.node and _is_bigger(record.pod, eviction) for record in replacements(eviction, pods))


def outcome(eviction: Disruption, view: WorkloadView) -> DisruptionOutcome | None:
    """What came of an eviction to heal or to schedule, if that is known yet. It helped only if a new pod started."""
    new, now = replacements(eviction, view.records), view.now
    bigger = [record for record in new if _is_bigger(record.pod, eviction)]
    if any(record.started for record in bigger):
        return DisruptionOutcome.HELPED
    if new and not bigger:
        # The hook also leaves a pod as it is that needs no change, such as one of a revision that was rolled back to.
        plain = {record.uid for record in new if POLICY_ANNOTATION not in record.pod.annotations}
        sizings = (size_new_pod(view, member.replacement()) for member in view.members if member.record.uid in plain)
        missed = any(sizing.mode.patches and sizing.changed for sizing in sizings)
        return DisruptionOutcome.UNSIZED if missed else DisruptionOutcome.NO_HELP
    return DisruptionOutcome.NO_HELP if now >= eviction.at.timestamp() + REPLACEMENT_TIMEOUT else None


def _is_bigger(pod: Pod, eviction: Disruption) -> bool:
    sizes = {container.name: container.size.memory.size for container in pod.containers}
    return not eviction.memory or any(sizes.get(name, 0) > to_bytes(size) for name, size in eviction.memory.items())


def check_hook_is_up(profile: ProfileSpec, pods: Sequence[PodRecord], last_sized_at: float) -> Refusal | None:
    """After a replacement came unsized, refuses evictions until some pod has come through sized."""
    last = next(
        (
            disruption
            for disruption in reversed(profile.disruptions)
            if disruption.purpose == Purpose.HEAL and disruption.outcome
        ),
        None,
    )
    if last is None or last.outcome != DisruptionOutcome.UNSIZED:
        return None
    unsized = [record for record in replacements(last, pods) if POLICY_ANNOTATION not in record.pod.annotations]
    if not unsized or last_sized_at > min(record.created for record in unsized):
        return None
    message = (
        f"the replacement for pod {last.pod} came back unsized, so the pod hook seems to be down; "
        "nothing more is evicted until pods come through sized"
    )
    return Refusal(HoldReason.HOOK_DOWN, message, 15, warning=True)


def is_confirmed(record: PodRecord, container: Container, run: int) -> bool:
    """Whether the kubelet has confirmed a resize within the run of the container in which it was asked for."""
    state = record.state(container.name)
    if state is None or state.running_since is None or state.size is None or record.resizing or record.resize_pending:
        return False
    # A resize policy of RestartContainer makes the one restart part of the resize.
    restarted_for_it = container.restarts_on_resize and all(kill.run < run for kill in state.kills)
    same_run = state.restarts == run or (bool(restarted_for_it) and state.restarts == run + 1)
    return same_run and state.size.memory.limit == container.size.memory.limit

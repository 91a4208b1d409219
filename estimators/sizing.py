"""The sizing functions. Estimators propose a size for each container, and constraints then bound the pod."""

import operator
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from estimators.bounds import Bound
from estimators.constraints.collect import node_room, read_constraints
from estimators.constraints.enforce import enforce
from estimators.estimator import SizingInput, SizingRule
from estimators.in_place import propose_in_place
from estimators.pipeline import Sized, propose
from estimators.request_cap import active_cap, cap_bounds, preemption_bounds, request_within
from estimators.usage.boost import boost_bound, boost_bounds
from estimators.view import NO_RULES, Member, NextPod, WorkloadView
from kube.owners import Controller
from kube.pods import NO_SIZE, RESOURCES, Pod, Size, is_guaranteed, pod_total
from policies.precedence import ResolvedPolicy
from policies.rules import Rules
from policies.sizing import Mode, UsageLimits
from state.author_size import read_originals
from state.node_capacity import named_node
from state.node_fit import Room
from state.other_controllers import sizing_limits

# Bounding compares each container with all the others, and every other pod waits meanwhile.
MAX_CONTAINERS = 100


class Sizing(msgspec.Struct, frozen=True, gc=False):
    """`containers` is in the pod's order. It is empty where the pod is not sized, and `skipped` then says why.

    `mode` says who may apply these sizes to a new pod.
    """

    resolved: ResolvedPolicy | None = None
    containers: Sequence[Sized] = ()
    skipped: str = ""
    mode: Mode = Mode.RECOMMEND

    @property
    def changed(self) -> bool:
        return any(sized.size != sized.container.size for sized in self.containers)

    @property
    def warnings(self) -> list[str]:
        return [
            f"container {sized.container.name}: {step.why}"
            for sized in self.containers
            for step in sized.steps
            if step.warning
        ]

    def of(self, name: str) -> Sized | None:
        return next((sized for sized in self.containers if sized.container.name == name), None)

    def admitted(self, pod: Pod) -> Pod:
        """The new pod that was sized, as the hook would let it through."""
        return self.applied_to(pod) if self.mode.patches else pod

    def applied_to(self, pod: Pod) -> Pod:
        containers = tuple(replace(sized.container, size=sized.size) for sized in self.containers)
        return replace(pod, containers=containers or pod.containers)


def size_new_pod(view: WorkloadView, new: NextPod) -> Sizing:
    """The size that a new pod should have."""
    pod, resolved, workload = new.pod, new.policy, view.workload
    if resolved is None:
        return Sizing(skipped=view.cluster.exemption(pod, controller=new.controller) or "no sizing policy selects it")
    if len(pod.containers) > MAX_CONTAINERS:
        return Sizing(skipped=f"it has more than {MAX_CONTAINERS} containers")
    if claim := sizing_limits(pod).no_admission:
        return Sizing(skipped=claim)
    if pod.annotations_full:
        return Sizing(skipped="its annotations are so near the limit of 256 KiB that ours would not fit")
    mode, originals, rules, authors = resolved.mode(workload, pod), read_originals(pod.annotations), [], []
    for container in pod.containers:
        own = resolved.rules(workload, container.name)
        # Where the others of a pod are patched, a container in mode Recommend is left alone.
        rules.append(NO_RULES if mode.patches > own.mode.patches else own)
        authors.append(originals.get(container.name, container.size))
    inputs = _inputs(view, pod, new.controller, new.revision, rules, authors)
    if pod.needs.priority > 0:
        inputs = [replace(given, bounds=(*given.bounds, *preemption_bounds(given, pod))) for given in inputs]
    sized = list(map(propose, inputs))
    sizes = [one.size for one in sized]
    if not originals and all(map(operator.is_, sizes, authors)):
        return Sizing(resolved, sized, "", mode)
    room = node_room(view.cluster, pod, sizes)
    if room and _boost_does_not_fit(pod, sized, room):
        no_room = boost_bound("no node that the pod may use has room for it")
        inputs = [replace(given, boost_bounds=(no_room,)) for given in inputs]
        sized = list(map(propose, inputs))
        room = node_room(view.cluster, pod, [one.size for one in sized])
    constraints = read_constraints(view, pod, authors, new.controller, new.replaces)
    if room or constraints.ranges or constraints.quotas or pod.pod_level != NO_SIZE:
        enforce(pod, inputs, sized, constraints, room)
    return Sizing(resolved, sized, "", mode)


def admitted_pod(view: WorkloadView, new: NextPod) -> Pod:
    """The new pod as the hook would let it through."""
    return size_new_pod(view, new).admitted(new.pod)


def size_running_pod(
    view: WorkloadView,
    member: Member,
    free: Room | None = None,
    bounds: Mapping[str, Bound] = {},
    before_rollouts: bool = False,
) -> Sizing:
    """The size that a running pod should be resized to: a function of its author's size, its profile and its policy.

    A pod that no policy lets us resize still gets back what we took. `free` is the most that it could request on its
    node. The sizes before, in the result, are those in force: a resize that the kubelet puts off is reconsidered.
    `bounds` are this pod's own, by container. With `before_rollouts`, it may take the quota that is kept for those.
    """
    record, resolved, authors, workload = member.record, member.policy, member.authors, view.workload
    pod = replace(record.pod, containers=record.containers_in_force) if record.resize_pending else record.pod
    if len(pod.containers) > MAX_CONTAINERS:
        return Sizing(skipped=f"it has more than {MAX_CONTAINERS} containers")
    if claim := sizing_limits(pod).no_resize:
        return Sizing(skipped=claim)
    rules = [view.rules(member, container.name) for container in pod.containers]
    rules = [own if own.mode.patches else NO_RULES for own in rules]
    written = [authors[container.name] for container in pod.containers]
    inputs = [
        replace(
            given,
            # What somebody else has resized it to is not ours to take back.
            container=given.container if record.resized_by_others else replace(given.container, size=given.author),
            running=given.container.size,
            starting=not record.ready,
            resized_by_hand_at=record.resized_at if record.resized_by_others else 0,
            was_killed=bool((state := record.state(given.container.name)) and (state.kills or state.heap_deaths)),
            has_restarted=bool(state and state.restarts),
            bounds=(*given.bounds, bounds[given.container.name]) if given.container.name in bounds else given.bounds,
            author_guessed=given.container.name in authors.guessed,
        )
        for given in _inputs(view, pod, member.controller, member.revision, rules, written)
    ]
    sized = [propose_in_place(given) for given in inputs]
    if any(one.changed for one in sized):
        wanted = [one.size for one in sized]
        room = (
            _usable(free, pod, written, wanted, inputs[0].guaranteed) if free else node_room(view.cluster, pod, wanted)
        )
        constraints = read_constraints(view, pod, written, member.controller, record.pod, in_place=True)
        enforce(pod, inputs, sized, replace(constraints, surges=()) if before_rollouts else constraints, room)
    return Sizing(resolved, sized, mode=resolved.mode(workload, pod) if resolved else Mode.RECOMMEND)


def _inputs(
    view: WorkloadView,
    pod: Pod,
    controller: Controller | None,
    revision: str,
    rules: Sequence[Rules],
    authors: Sequence[Size],
) -> list[SizingInput]:
    cluster, profile, now = view.cluster, view.profile, view.now
    guaranteed, can_resize = is_guaranteed(pod), pod.pod_level == NO_SIZE and not pod.windows
    node = (pod.node or named_node(pod)) if pod.owner and pod.owner.kind == "DaemonSet" else ""
    autoscalers = cluster.autoscalers.resources_of(view.workload, pod, controller)
    cap, has_swap, inputs = active_cap(profile, now), cluster.rooms.may_have_swap(pod), []
    for index, container in enumerate(pod.containers):
        own = rules[index]
        lowers_limits = guaranteed and own.usage_limits is UsageLimits.FOLLOW
        given = SizingInput(
            container,
            authors[index],
            own,
            profile.container(container.name),
            now,
            guaranteed,
            own.mode.resizes and can_resize and not (own.startup_boost and sizing_limits(pod).no_resize),
            revision,
            node,
            pod.name,
            autoscalers,
            cluster.autoscalers.absolute_targets(view.workload, pod, controller) if lowers_limits else (),
            cap_bounds(cap, container.name) if cap else (),
            boost_bounds(profile, cap) if own.startup_boost else (),
            has_swap,
        )
        inputs.append(given)
    return inputs


def _boost_does_not_fit(pod: Pod, sized: Sequence[Sized], room: Room) -> bool:
    boosted = any(step.rule == SizingRule.BOOST for one in sized for step in one.steps)
    return boosted and pod_total(pod, [one.size for one in sized], "cpu", "request") > room.cpu


def _usable(free: Room, pod: Pod, authors: Sequence[Size], wanted: Sequence[Size], guaranteed: bool) -> Room:
    totals = {}
    for resource in RESOURCES:
        author, total = (pod_total(pod, sizes, resource, "request") for sizes in (authors, wanted))
        room = getattr(free, resource)
        totals[resource] = room if total <= room else request_within(author, room, guaranteed)
    return Room(free.node, totals["cpu"], totals["memory"])

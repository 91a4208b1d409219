"""The Events that tell users what `with_outcomes` has just taken into a profile."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from estimators.heap_deaths import unhealable_heap_deaths
from estimators.leaks import looks_like_leak
from estimators.pipeline import Sized
from estimators.sizing import size_new_pod
from estimators.view import Member, WorkloadView
from kube.pods import is_guaranteed
from kube.quantity import format_memory
from kube.times import format_duration
from planning.floor_cost import floor_cost
from planning.steps import Notice
from policies.container_profile import Kill, KillCause
from policies.profile import ProfileSpec
from policies.reasons import EventReason
from state.cache import QUOTA_HOLD


def notices(view: WorkloadView, before: ProfileSpec) -> Iterator[Notice]:
    """`view` has the profile as it is now."""
    for name, known in view.profile.containers.items():
        if known.kill_count != before.container(name).kill_count:
            yield from _of_kills(view, name, [kill for kill in known.kills if kill not in before.container(name).kills])
    if view.profile.quota_refused_at != before.quota_refused_at:
        message = f"A quota refused a pod that was raised; for {format_duration(QUOTA_HOLD)} new pods are not raised"
        yield Notice(EventReason.QUOTA_REFUSED, message, warning=True)
    for member in view.members:
        for name, advice in unhealable_heap_deaths(member.record) if member.record.troubled else ():
            if (rules := view.rules(member, name)).heap and not rules.ignore:
                yield Notice(EventReason.HEAP_TOO_SMALL, f"Container {name} {advice}", warning=True)


def _of_kills(view: WorkloadView, name: str, new: Sequence[Kill]) -> Iterator[Notice]:
    known, members = view.profile.container(name), [*view.departed, *view.members]
    member = next((member for member in members if new and member.record.uid == new[-1].pod_uid), None)
    if member is None or (floor := known.floor) is None:
        return
    next_pod = replace(member.replacement(), replaces=member.pod)
    sized = size_new_pod(view, next_pod).of(name)
    raised = sum(other.record.live and floor.holds_for(other.revision) for other in view.members)
    cost = floor_cost(sized, len(floor.nodes) or max(raised, 1), is_guaranteed(next_pod.pod)) if sized else ""
    for kill in filter(lambda kill: kill.floor, new):
        how = "was OOM-killed again, soon after its start," if kill.quick_repeat else "was OOM-killed"
        how = _CAUSES.get(kill.cause, how)
        message = f"Container {name} of pod {kill.pod} {how} at {kill.size}; its floor is now {kill.floor}"
        yield Notice(EventReason.FLOOR_RAISED, "; ".join(filter(None, [message, cost])))
    if sized:
        yield from _of_sizes(view, member, sized)
    if looks_like_leak(known):
        message = f"Container {name} is OOM-killed even at the ceiling of {floor.size}: it looks like a leak"
        yield Notice(EventReason.SUSPECTED_LEAK, message, warning=True)


_CAUSES: dict[str, str] = {KillCause.HEAP: "was out of heap", KillCause.CHILD: "had a child process OOM-killed"}


def _of_sizes(view: WorkloadView, member: Member, sized: Sized) -> Iterator[Notice]:
    name = sized.container.name
    for step in sized.steps:
        if step.warning and step.resource == "memory":
            message = f"Container {name} needs more than it can get: {step.why}"
            yield Notice(EventReason.FLOOR_LIMITED, message, True, step.rule + name)
    before, after = sized.author.memory.request or 0, sized.size.memory.request or 0
    for scaled in view.cluster.autoscalers.resources_of(view.workload, member.pod, member.controller):
        if after > before and scaled.by_hpa and scaled.covers(name, "memory"):
            message = (
                f"Container {name} goes on being OOM-killed, and only a higher request can heal it, so that rises from "
                f"{format_memory(before)} to {format_memory(after)}. {scaled.reason}, and may now run fewer replicas; "
                "lower its target, or give it an AverageValue"
            )
            yield Notice(EventReason.HPA_AFFECTED, message, warning=True)

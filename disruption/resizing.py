"""Which part of its desired size a running pod gets now, and what kind of resize that is."""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from estimators.estimator import SizingRule
from estimators.in_place import moved_by
from estimators.pipeline import Sized
from kube.pods import RESOURCES, Amounts, Container, ResourceName, Size
from kube.quantity import Bytes
from kube.records import PodRecord
from kube.resize import restarts_container
from kube.times import MINUTE
from policies.profile_actions import Purpose

MOST_AT_ONCE = 5
# Time for a resized pod to show trouble before the next ones follow.
PAUSE = MINUTE
# A resize that the kubelet never reports on does not hold up the others for ever.
CONFIRMED_WITHIN = 10 * MINUTE

GOING_BACK = "the rule that had changed it no longer applies"
_UNDONE = SizingRule.REDUCTION_UNDONE


class ResizeKind(StrEnum):
    """The API server and the kubelet refuse a resize as a whole, so a refusal of one kind must not hold up another."""

    CUT = auto()
    HIGHER_REQUEST = auto()
    HIGHER_LIMIT = auto()


class ResizePlan(NamedTuple):
    """`sizes` has the containers that change. `unfinished` says that more is to change later."""

    sizes: dict[str, Size]
    reason: str
    purpose: Purpose
    unfinished: bool


def kind_of(containers: Sequence[Container], sizes: Mapping[str, Size]) -> ResizeKind:
    """The part of this resize that is likeliest to be refused."""
    pairs = [
        (container.size.of(r), sizes.get(container.name, container.size).of(r))
        for container in containers
        for r in RESOURCES
    ]
    if any(_larger(before, after) != after for before, after in pairs):
        return ResizeKind.CUT
    raises_request = any(before.request != after.request for before, after in pairs)
    return ResizeKind.HIGHER_REQUEST if raises_request else ResizeKind.HIGHER_LIMIT


def turns(pods: Sequence[PodRecord], now: float) -> int:
    """How many more pods may be resized now for what is not urgent: a quarter of them, and a few at most."""
    busy = sum(now < pod.resized_at + (CONFIRMED_WITHIN if _under_way(pod) else PAUSE) for pod in pods)
    return min(math.ceil(len(pods) / 4), MOST_AT_ONCE) - busy


def plan(
    record: PodRecord,
    sizing: Sequence[Sized],
    used: Mapping[str, Bytes],
    has_turn: bool,
    may_cut: bool = True,
    is_busy: bool = False,
) -> ResizePlan:
    """`used` has the containers with a fresh sample. A pod that `is_busy` uses more than usage would cut it to."""
    sizes, reasons, heals, unfinished = {}, [], False, False
    for sized in filter(lambda sized: sized.changed, sizing):
        container, state = sized.container, record.state(sized.container.name)
        size = container.size
        # Resizing a container that is not running can leave its pod's old limit in force.
        for resource in RESOURCES if state and state.running_since is not None else ():
            steps = moved_by(sized, resource)
            rules = {step.rule for step in steps}
            if resource == "memory" and sized.killed_below_floor:
                rules.add(SizingRule.OOM_FLOOR)
            if resource in container.restarts_on_resize and SizingRule.OOM_FLOOR not in rules:
                # An undoing ends at the author's size, so it is not among the steps that moved it.
                steps = [step for step in sized.steps if (step.resource, step.rule) == (resource, _UNDONE)]
                if not steps or sized.size.of(resource).size <= size.of(resource).size:
                    continue
                rules, heals = {_UNDONE}, True
            is_measured = has_turn and record.ready and bool(used.get(container.name))
            amounts = _urgent_part(record, sized, resource, rules)
            if is_measured and amounts != (wanted := sized.size.of(resource)):
                amounts = _larger(size.of(resource), wanted) if is_busy else wanted
            if (amounts := amounts if may_cut else _larger(size.of(resource), amounts)) != size.of(resource):
                heals |= SizingRule.OOM_FLOOR in rules and _larger(size.of(resource), amounts) == amounts
                reasons += [step.why for step in steps] or [GOING_BACK]
                size = size.replacing(resource, amounts)
        unfinished |= size != sized.size
        if size != container.size:
            sizes[container.name] = size
    containers = [sized.container for sized in sizing]
    quiet = {name: size for name, size in sizes.items() if not restarts_container(containers, {name: size})}
    if quiet and quiet != sizes:  # A budget may refuse the restart, which must not hold up the other containers.
        return plan(
            record, [sized for sized in sizing if sized.container.name in quiet], used, has_turn, may_cut, is_busy
        )._replace(unfinished=True)
    return ResizePlan(sizes, "; ".join(dict.fromkeys(reasons)), Purpose.HEAL if heals else Purpose.USAGE, unfinished)


def _urgent_part(record: PodRecord, sized: Sized, resource: ResourceName, rules: set[str]) -> Amounts:
    """Following usage waits for a turn and a fresh sample. Preventing a kill and giving back do not."""
    present, wanted = sized.container.size.of(resource), sized.size.of(resource)
    boosted = (
        resource == "cpu" and (present.request or 0) > (wanted.request or 0) and sized.boosts and not record.resized_at
    )
    if SizingRule.USAGE not in rules or SizingRule.REQUEST_CAP in rules or boosted:
        return wanted
    heals = SizingRule.OOM_FLOOR in rules or (wanted.limit or 0) > (present.limit or 0)
    return _larger(present, wanted) if heals else present


def _larger(one: Amounts, other: Amounts) -> Amounts:
    request = one.request if (one.request or 0) > (other.request or 0) else other.request
    return Amounts(request, one.limit if (one.limit or 0) > (other.limit or 0) else other.limit)


def _under_way(record: PodRecord) -> bool:
    return record.resizing or (record.containers_in_force != record.pod.containers and not record.resize_pending)

"""Keeps a workload's requests down for a while, after they left a pod with no node to run on."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from estimators.bounds import Bound
from estimators.estimator import SizingInput, SizingRule
from kube.pods import RESOURCES, Amounts, Pod, ResourceName, Size, pod_total, qos_class, read_size, show
from kube.podspec import Requirements
from kube.quantity import MI
from kube.times import DAY, HOUR, MINUTE, doubling, to_datetime
from policies.profile import ProfileSpec
from policies.profile_actions import RequestCap
from state.node_fit import Room
from state.other_controllers import sizing_limits

FIRST_HOLD, LONGEST_HOLD = HOUR, 7 * DAY
# A cap that is still needed is renewed this long before its end, so that no pod comes in between.
RENEWED_BEFORE = 15 * MINUTE


class Caps(NamedTuple):
    """The resources that are short, and by container the most to request of them. By default that is the author's."""

    resources: tuple[ResourceName, ...]
    requests: Mapping[str, dict[str, str]] = {}


def active_cap(profile: ProfileSpec | None, now: float) -> RequestCap | None:
    cap = profile.request_cap if profile else None
    return cap if cap and now < cap.until.timestamp() else None


def cap_bounds(cap: RequestCap, container: str) -> list[Bound]:
    """A container that the cap does not list may request what its author wrote."""
    most, bounds = read_size(Requirements(dict(cap.requests.get(container, {})))), []
    for resource in capped_resources(cap):
        name = "CPU" if resource == "cpu" else resource
        why = f"there is no room for a higher {name} request, so it is held down for now"
        amounts, until = Amounts(most.of(resource).request or 0), cap.until.timestamp()
        bounds.append(Bound(resource, amounts, SizingRule.REQUEST_CAP, why, True, until, warning=True))
    return bounds


def preemption_bounds(given: SizingInput, pod: Pod) -> Iterator[Bound]:
    """A pod that can preempt is scheduled at its author's requests, which then rise in place within what is free."""
    if given.guaranteed or not (given.resizable and given.rules.raises_after_start) or sizing_limits(pod).no_resize:
        return
    if qos_class(container.size for container in pod.containers) == "BestEffort":
        return  # A resize cannot give it a request.
    size, floor = given.container.size, given.known.floor
    for resource in RESOURCES:
        only_request_heals = resource == "memory" and floor and (floor.request or not size.memory.limit)
        can_rise_later = given.container.role != "init" and resource not in given.container.restarts_on_resize
        if can_rise_later and not only_request_heals:
            why = "a higher request could get another pod preempted, so it rises only once the pod runs"
            yield Bound(resource, Amounts(0), SizingRule.PRIORITY, why, at_most=True)


def capped_resources(cap: RequestCap) -> list[ResourceName]:
    return [resource for resource in RESOURCES if resource in cap.resources or not cap.resources]


def with_cap(profile: ProfileSpec, caps: Caps, reason: str, now: float) -> ProfileSpec:
    """A cap that comes again holds twice as long. One that is changed while it holds keeps its end."""
    if cap := active_cap(profile, now + RENEWED_BEFORE):
        requests = {name: dict(most) for name, most in caps.requests.items()}
        for name, most in cap.requests.items():
            for resource in most.keys() - set(caps.resources):
                requests.setdefault(name, {})[resource] = most[resource]
        resources = tuple(sorted({*capped_resources(cap), *caps.resources}))
        if (cap.requests, tuple(capped_resources(cap))) == (requests, resources):
            return profile
        return replace(profile, request_cap=replace(cap, requests=requests, reason=reason, resources=resources))
    count = profile.request_cap.count + 1 if profile.request_cap else 1
    until = to_datetime(now + doubling(FIRST_HOLD, count, LONGEST_HOLD))
    return replace(profile, request_cap=RequestCap(until, reason, count, dict(caps.requests), caps.resources))


def request_within(author: int, free: int, guaranteed: bool) -> int:
    """The total that a pod takes of a node that has too little room for all that it wants.

    A Guaranteed pod's limit needs all that there is. Any other takes half of the spare, so that it does not fill the
    node for the sake of a request that it can do without.
    """
    return free if guaranteed or free <= author else (author + free) // 2


def caps_within(pod: Pod, written: Mapping[str, Size], room: Room, pods: int, guaranteed: bool) -> Caps:
    """Each container's requests, such that `pods` pods like this one share the room."""
    plain, wanted = [written[container.name] for container in pod.containers], [c.size for c in pod.containers]
    short: list[ResourceName] = []
    requests: dict[str, dict[str, str]] = {}
    for resource in RESOURCES:
        least, most = (pod_total(pod, sizes, resource, "request") for sizes in (plain, wanted))
        free, unit = getattr(room, resource) // pods, MI if resource == "memory" else 1
        if most <= max(free, least):
            continue
        short.append(resource)
        share = Fraction(max(request_within(least, free, guaranteed) - least, 0), most - least)
        for container, low, high in zip(pod.containers, plain, wanted, strict=True):
            start, end = low.of(resource).request or 0, high.of(resource).request or 0
            if (request := (start + share * (end - start)) // unit * unit) > start:
                requests.setdefault(container.name, {})[resource] = show(resource, request)
    return Caps(tuple(short), requests)

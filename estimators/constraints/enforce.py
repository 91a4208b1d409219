"""Bounds a whole pod's proposals by its constraints and its QoS class."""

from operator import attrgetter

from msgspec.structs import replace

from estimators.constraints.collect import ALWAYS, Constraints, constraints_on
from estimators.constraints.min_max import ResourceConstraints, Source
from estimators.estimator import SizingInput, Step
from estimators.oom_floor import request_for_cut_limit
from estimators.pipeline import Sized, propose
from kube.pods import RESOURCES, Amounts, Pod, Qos, ResourceName, Size, qos_class, show
from kube.quantity import MI
from state.author_size import narrower
from state.node_fit import Room

MAX_ROUNDS = 16
QOS_CLASS = Source("the pod's QoS class")


def enforce(
    pod: Pod, inputs: list[SizingInput], sized: list[Sized], constraints: Constraints, room: Room | None
) -> None:
    """Cuts the proposals in `sized`, and adds a step for each cut."""
    in_place, sizes = inputs[0].in_place, [container.size for container in pod.containers]
    qos, proposed = qos_class(sizes, pod.pod_level), [one.size for one in sized]
    bounds, is_allowed = {}, qos_class(proposed, pod.pod_level) == qos
    for resource in RESOURCES:
        bounds[resource] = of_resource = constraints_on(pod, resource, qos, constraints, room)
        if in_place:
            of_resource.keep_limit.append((Source("an in-place resize"), ALWAYS))
        amounts_of = attrgetter(resource)
        is_allowed = is_allowed and of_resource.allows([*map(amounts_of, sizes)], [*map(amounts_of, proposed)])
    if is_allowed:
        return
    if (
        not in_place
        and _is_refused(sizes, bounds)
        and not _is_refused(given_back := [_given_back(given) for given in inputs], bounds)
    ):
        # What we gave on an earlier pass must make way for a sidecar that has been injected since.
        sizes = given_back
    sizes, sources = _settle(inputs, sizes, sized, bounds)
    if (kept := _keep_class(pod, sizes, qos, constraints, in_place)) != sizes:
        changed = [(i, r) for i in range(len(sizes)) for r in RESOURCES if kept[i].of(r) != sizes[i].of(r)]
        sizes, sources = kept, sources | dict.fromkeys(changed, QOS_CLASS)
    for index, (one, size) in enumerate(zip(sized, sizes, strict=True)):
        for resource in RESOURCES:
            if size.of(resource) != one.size.of(resource):
                source = sources.get((index, resource)) or Source("another container's need")
                one.steps.append(_cut(resource, one.size.of(resource), size.of(resource), source))
        one.size = size


def _settle(
    inputs: list[SizingInput], start: list[Size], sized: list[Sized], bounds: dict[ResourceName, ResourceConstraints]
) -> tuple[list[Size], dict[tuple[int, ResourceName], Source | None]]:
    """One container's cut can leave room for another, so this goes round until a further pass would change nothing."""
    proposed = [one.size for one in sized]
    sizes, wanted, sources = list(start), proposed, dict[tuple[int, ResourceName], Source | None]()
    for _ in range(MAX_ROUNDS):
        before = list(sizes)
        for resource in RESOURCES:
            for index, given in enumerate(inputs):
                amounts = [size.of(resource) for size in sizes]
                if (goal := wanted[index].of(resource)) != amounts[index]:
                    fitted, source = bounds[resource].fit(amounts, index, goal, given.guaranteed)
                    if resource == "memory" and (fitted.limit or 0) < (goal.limit or 0) and not bounds[resource].ratios:
                        fitted = request_for_cut_limit(given, sized[index].steps, fitted)
                    sizes[index] = sizes[index].replacing(resource, fitted)
                    sources[index, resource] = source or sources.get((index, resource))
        if sizes in (before, proposed):
            return sizes, sources
        wanted = (
            proposed
            if inputs[0].in_place
            else [
                propose(replace(given, container=replace(given.container, size=size))).size
                for given, size in zip(inputs, sizes, strict=True)
            ]
        )
    return start, sources


def _is_refused(sizes: list[Size], bounds: dict[ResourceName, ResourceConstraints]) -> bool:
    return any(bound.broken([size.of(name) for size in sizes]) for name, bound in bounds.items())


def _given_back(given: SizingInput) -> Size:
    actual = given.container.size
    return Size(narrower(given.author.cpu, actual.cpu), narrower(given.author.memory, actual.memory))


def _keep_class(pod: Pod, sizes: list[Size], qos: Qos, constraints: Constraints, in_place: bool) -> list[Size]:
    """A resize may not change the QoS class, and a new pod must not move into a quota that did not cover it."""
    after, unchanged = qos_class(sizes, pod.pod_level), [container.size for container in pod.containers]
    if after == qos:
        return sizes
    if not in_place:
        newly_covered = any(quota.covers(pod, after) and not quota.covers(pod, qos) for quota in constraints.quotas)
        return unchanged if newly_covered else sizes
    if after == "Guaranteed":
        for index, (size, now) in enumerate(zip(sizes, unchanged, strict=True)):
            for resource, unit in zip(RESOURCES, (1, MI), strict=True):
                if now.of(resource).request != now.of(resource).limit and (limit := size.of(resource).limit):
                    under = Amounts(max((limit - 1) // unit * unit, now.of(resource).request or 0), limit)
                    return [*sizes[:index], size.replacing(resource, under), *sizes[index + 1 :]]
    return unchanged


def _cut(resource: ResourceName, wanted: Amounts, given: Amounts, source: Source) -> Step:
    name = "CPU" if resource == "cpu" else resource
    if wanted.limit is None and given.limit is not None:
        why = f"{source} keeps its {name} limit of {show(resource, given.limit)}"
    else:
        why = f"{source} allows {name} of {given.describe(resource)}, not {wanted.describe(resource)} (request / limit)"
    return Step(resource, given, source.name, why, warning=source != QOS_CLASS or wanted.limit != given.limit)

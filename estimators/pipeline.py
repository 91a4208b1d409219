"""Sizes one container: the estimators propose, and its bounds restrain."""

from collections.abc import Callable, Iterable

import msgspec

from estimators.bounds import Bound
from estimators.cpu_limits import cap_limit, set_limit
from estimators.estimator import Estimator, SizingInput, SizingRule, Step
from estimators.oom_floor import floor_bound
from estimators.throttling_heal import throttling_bound
from estimators.usage.boost import boost, take_boost_back
from estimators.usage.growth import growth_bound
from estimators.usage.requests import follow_cpu, follow_memory
from kube.pods import Amounts, Container, Size
from kube.quantity import MI, Bytes, format_memory

BoundSource = Callable[[SizingInput], Bound | None]

# What a container should have, by its usage and its policy.
PROPOSALS: tuple[Estimator, ...] = (take_boost_back, follow_cpu, follow_memory, set_limit)
# What it must have, or may not have. Each "at most" wins over each "at least".
BOUND_SOURCES: tuple[BoundSource, ...] = (growth_bound, floor_bound, throttling_bound)
# A boost multiplies the size that the pod will keep, and cpu.maxLimit wins over all.
LAST_WORDS: tuple[Estimator, ...] = (boost, cap_limit)
_KEPT_FROM_HPAS = (SizingRule.CPU_LIMIT, SizingRule.CPU_LIMIT_RATIO, SizingRule.CPU_MAX_LIMIT)


class Sized(msgspec.Struct, gc=False):
    """One container: `container.size` before, `size` after, and the steps between."""

    container: Container
    author: Size
    size: Size
    steps: list[Step]
    boosts: bool = False  # Whether its policy has a startup boost.
    heals_heap: bool = False  # Whether its policy has memory.oom.heap.
    killed_below_floor: bool = False  # For a running one. Usage may ask for more than the floor, which hides its step.

    @property
    def changed(self) -> bool:
        return self.size != self.container.size

    @property
    def gains_memory(self) -> bool:
        return self.size.memory.size > self.container.size.memory.size


def propose(given: SizingInput) -> Sized:
    arrived, rules = given.container.size, given.rules
    sized = Sized(given.container, given.author, arrived, [])
    if rules.ignore:
        return sized
    sets_cpu = rules.startup_boost or rules.cpu_limit or rules.limit_ratio or rules.remove_limit or rules.max_limit
    _estimate(given, sized, PROPOSALS if sets_cpu else (follow_cpu, follow_memory))
    for bound in bounds_in_force(given):
        _apply(given, sized, bound)
    if (memory := sized.size.memory) != arrived.memory:
        only_cut = memory.limit == arrived.memory.limit and (memory.request or 0) < (arrived.memory.request or 0)
        if not only_cut and memory.size > (ceiling := given.ceiling):
            _apply(given, sized, _at_ceiling(ceiling))
        if given.has_swap and (for_swap := _below_limit(given, sized.size.memory)):
            _apply(given, sized, for_swap)
    if sets_cpu:
        _estimate(given, sized, LAST_WORDS)
    sized.heals_heap = rules.heap
    return sized


def bounds_in_force(given: SizingInput) -> list[Bound]:
    """The container's bounds that hold for its revision and node now, in the order in which they are applied."""
    bounds = list(given.bounds)
    known = given.known
    for source in BOUND_SOURCES if known.floor or known.throttling or (known.usage and known.usage.growth) else ():
        if bound := source(given):
            bounds.append(bound)
    holding = bounds and [bound for bound in bounds if bound.holds(given.now, given.revision, given.daemon_node)]
    return sorted(holding, key=lambda bound: bound.at_most) if len(holding) > 1 else holding


def _estimate(given: SizingInput, sized: Sized, estimators: Iterable[Estimator]) -> None:
    for estimator in estimators:
        if (step := estimator(given, sized.size)) is not None:
            if given.guaranteed or given.autoscalers:
                step = _skipped(given, sized.size.of(step.resource), step) or step
            _take(sized, step)


def _apply(given: SizingInput, sized: Sized, bound: Bound) -> None:
    before = sized.size.of(bound.resource)
    after = bound.applied_to(before, given.container.size.of(bound.resource), given.guaranteed)
    if after != before or bound.amounts == Amounts():
        _take(sized, Step(bound.resource, after, bound.rule, bound.why, bound.warning))


def _take(sized: Sized, step: Step) -> None:
    sized.steps.append(step)
    sized.size = sized.size.replacing(step.resource, step.amounts)


def _skipped(given: SizingInput, before: Amounts, step: Step) -> Step | None:
    """A step that changes nothing, in place of one that would change the QoS class or the number of replicas."""
    if given.guaranteed and step.amounts.request != step.amounts.limit:
        return Step(step.resource, before, step.rule, "skipped, as the pod must stay Guaranteed")
    moves_request = step.amounts.request != before.request and step.rule in _KEPT_FROM_HPAS
    if moves_request and (hpa := given.steering_hpa(step.resource)):
        verb, remedy = ("change", "lower the request") if before.request else ("add", "give it a CPU request")
        why = f"{step.rule} is skipped, as it would {verb} a request, and {hpa}; {remedy} in the template"
        return Step(step.resource, before, step.rule, why, warning=True)
    return None


def _at_ceiling(ceiling: Bytes) -> Bound:
    why = f"memory stops at the policy's ceiling of {format_memory(ceiling)} (memory.max)"
    return Bound("memory", Amounts(ceiling, ceiling), SizingRule.MEMORY_MAX, why, at_most=True, warning=True)


def _below_limit(given: SizingInput, memory: Amounts) -> Bound | None:
    """The kubelet gives no swap to a container whose memory request equals its limit."""
    author = given.author.memory
    if not memory.limit or author.request == author.limit:
        return None
    why = "its request stays below its limit, or the kubelet would take its swap away"
    return Bound("memory", Amounts(memory.limit - MI), SizingRule.SWAP, why, at_most=True)

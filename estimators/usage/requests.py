"""Estimators that make requests follow the recommendation, within the policy and the bounds on a cut."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from estimators.bounds import Bound
from estimators.cpu_limits import set_limit
from estimators.estimator import SizingInput, SizingRule, Step
from estimators.runtimes import fills_its_memory, runtime_need
from estimators.usage.cut_bounds import GUARANTEED_OVER_PEAK, beside_hpa, cut_bounds, room_above
from estimators.usage.cuts import held_request
from estimators.usage.daily_cpu import daily_request
from estimators.usage.outliers import own_request
from estimators.usage.stored import parse_stored
from kube.pods import Amounts, ResourceName, Size, qos_class, show
from kube.quantity import Millis, round_up_to_mi
from policies.usage import Usage
from state.autoscalers import left_alone

# A request may be passed, and a limit may not, so a limit that the request reaches gets extra room.
LIMIT_OVER_REQUEST = 1.25
# Samples miss what a program needs to start, and an idle one would be given too little to start again.
GUARANTEED_LEAST_CPU = 100


def follow_memory(given: SizingInput, size: Size) -> Step | None:
    usage, memory = given.known.usage, size.memory
    if usage is None or "memory" not in given.rules.usage_resources:
        return None
    wanted = parse_stored("memory", usage.memory)
    if why := _why_not_followed(given, usage, "memory", wanted):
        return Step("memory", memory, SizingRule.USAGE, why)
    current, peak = memory.request or 0, parse_stored("memory", usage.peak_memory)
    why = f"measured usage calls for {usage.memory}"
    if usage.outliers and (own := _own_request(given, usage, "memory")) > wanted:
        wanted, peak, why = own, own, f"measured usage on its node calls for {show('memory', own)}"
    if wanted < (given.rules.min_memory or 0):
        wanted = given.rules.min_memory or 0
    # Room to spare is no cause for a raise, but a raise that usage calls for includes it.
    reach = math.inf if wanted > current else current
    if given.guaranteed and wanted < (roomy := int(min(room_above(peak), reach))):
        wanted, why = roomy, f"{why}, and a Guaranteed pod's limit stays well above the peak"
    need = runtime_need(given.container, given.author.memory, given.guaranteed) if wanted > current else None
    if need and need.fills and wanted < need.least:
        wanted, why = need.least, f"{why}, and {need.why}"
    most = _most_memory(given, usage, memory) if given.container.runtime or usage.growth else []
    reaches_limit = bool(memory.limit and wanted >= memory.limit)
    wanted, rule, why = _within_bounds(given, usage, "memory", wanted, why, most)
    if wanted == current:
        return Step("memory", memory, rule, why)
    wanted, limit = round_up_to_mi(wanted), memory.limit
    if given.guaranteed:
        limit = wanted
    elif limit and (wanted > limit or reaches_limit):
        roomy = min([math.ceil(wanted * LIMIT_OVER_REQUEST), *(bound.amounts.request or 0 for bound in most)])
        limit = max(round_up_to_mi(roomy), wanted, limit)
    return Step("memory", Amounts(wanted, limit), rule, why)


def follow_cpu(given: SizingInput, size: Size) -> Step | None:
    usage, cpu, rules = given.known.usage, size.cpu, given.rules
    if usage is None or "cpu" not in rules.usage_resources or (given.guaranteed and turned_guaranteed(given)):
        return None
    wanted = parse_stored("cpu", usage.cpu)
    if why := _why_not_followed(given, usage, "cpu", wanted):
        return Step("cpu", cpu, SizingRule.USAGE, why)
    why = f"measured usage calls for {usage.cpu}"
    if rules.daily_cpu and (daily := daily_request(given)) and not beside_hpa(given, usage, "cpu"):
        wanted, why = daily, f"measured usage calls for {show('cpu', daily)} at this time of day"
    if usage.outliers and (own := _own_request(given, usage, "cpu")) > wanted:
        wanted, why = own, f"this pod's own usage calls for {show('cpu', own)}"
    if given.guaranteed:
        least = 0 if rules.min_request else min(GUARANTEED_LEAST_CPU, cpu.request or 0)
        wanted, why = max(math.ceil(wanted * GUARANTEED_OVER_PEAK), least), f"{why}, and a limit needs room above that"
    if rules.min_request and wanted < rules.min_request:
        wanted, why = rules.min_request, f"{why}, bounded by cpu.minRequest"
    if rules.max_request and wanted > rules.max_request:
        wanted, why = rules.max_request, f"{why}, bounded by cpu.maxRequest"
    limit = _most_cpu(given, size)
    most = [_at_most("cpu", max(limit, cpu.request or 0), "its CPU limit stands")] if limit else []
    if size != given.container.size:  # An earlier pass of admission had boosted it.
        given = replace(given, container=replace(given.container, size=size))
    wanted, rule, why = _within_bounds(given, usage, "cpu", wanted, why, most)
    if wanted == (cpu.request or 0):
        return Step("cpu", cpu, rule, why)
    return Step("cpu", Amounts(wanted, wanted if given.guaranteed else cpu.limit), rule, why)


def turned_guaranteed(given: SizingInput) -> bool:
    """Whether an earlier pass of admission made request and limit meet. Its CPU then stands."""
    return given.guaranteed and not given.in_place and qos_class([given.author]) != "Guaranteed"


def _why_not_followed(given: SizingInput, usage: Usage, resource: ResourceName, recommended: int) -> str:
    """Why this resource does not follow usage, or "" if it does."""
    # The profile speaks for the autoscalers that a command cannot read, and the cache for those that are new.
    why = usage.cpu_left_alone if resource == "cpu" else usage.memory_left_alone
    why = why or (left_alone(given.autoscalers, given.container.name, resource) if given.autoscalers else None)
    if why and not beside_hpa(given, usage, resource):
        return f"left alone: {why}"
    if not recommended:
        return f"no recommendation yet: {usage.abstained or 'nothing has been measured'}"
    if usage.lapsed(given.now):
        return "the recommendation is too old to use"
    return ""


def _own_request(given: SizingInput, usage: Usage, resource: ResourceName) -> int:
    return own_request(usage, resource, given.daemon_node or given.pod_name, given.now)


def _within_bounds(
    given: SizingInput, usage: Usage, resource: ResourceName, wanted: int, why: str, at_most: Iterable[Bound]
) -> tuple[int, str, str]:
    """The request nearest to `wanted` that keeps the bounds, with its rule and why.

    They are applied here, and not with the container's other bounds, as `cpu.limit` builds on the result.
    """
    bounds, request, last = [*cut_bounds(given, usage, resource), *at_most], wanted, None
    if usage.beside_hpa and beside_hpa(given, usage, resource):
        bounds.append(_at_most(resource, given.author.of(resource).request or 0, "its HPA divides by that request"))
    for bound in bounds:
        amount = bound.amounts.request or 0
        bites = amount < request if bound.at_most else amount >= request
        if bites and bound.holds(given.now, given.revision, given.daemon_node):
            bounded = (
                bound.applied_to(Amounts(request), given.container.size.of(resource), guaranteed=False).request or 0
            )
            # An undoing is named even where another bound got as far, as it does not wait for its turn.
            undoes = bound.rule == SizingRule.REDUCTION_UNDONE and amount == request != wanted
            request, last = bounded, bound if bounded != request or undoes else last
    if last is None:
        return wanted, SizingRule.USAGE, why
    return request, last.rule, f"{why}, but {last.why}" if last.rule == SizingRule.USAGE else last.why


def _at_most(resource: ResourceName, most: int, why: str) -> Bound:
    return Bound(resource, Amounts(most), SizingRule.USAGE, why, at_most=True)


def _most_memory(given: SizingInput, usage: Usage, memory: Amounts) -> list[Bound]:
    """What fills any limit would lift the recommendation with each raise, so only a kill gets it more."""
    least = given.rules.min_memory or 0
    if flag := fills_its_memory(given.container):
        most = memory.request if flag.share_of == "request" else memory.limit
        why = f"{flag.name} lets it fill whatever it is given, so only a kill gets it more"
        return [_at_most("memory", max(most, least), why)] if most else []
    if usage.growth and usage.growth.stopped and memory.limit:
        most = max(parse_stored("memory", usage.growth.limit), memory.limit, least)
        return [_at_most("memory", most, "it fills whatever limit it gets and is not killed")]
    return []


def _most_cpu(given: SizingInput, size: Size) -> Millis | None:
    """A container that spins uses all that it is given, so usage alone never lifts a CPU limit."""
    rules = given.rules
    if given.guaranteed:
        held = held_request(given.known.usage, "cpu", given.now)
        most = max(rules.max_request or 0, given.author.cpu.limit or 0, size.cpu.limit or 0, held)
        return min(most, rules.max_limit or most)
    step = set_limit(given, size)
    own, cap = step.amounts.limit if step else size.cpu.limit, rules.max_limit
    limit = min(own, cap) if own and cap else own or cap
    # Just under it, or the pod could turn Guaranteed.
    return (limit - 1 or 1) if limit else None

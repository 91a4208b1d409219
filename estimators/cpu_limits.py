"""The CPU limit rules."""

import math

from estimators.estimator import SizingInput, SizingRule, Step
from kube.pods import Amounts, Size
from kube.quantity import Millis, format_cpu


def set_limit(given: SizingInput, size: Size) -> Step | None:
    """cpu.limit, cpu.limitRatio or cpu.removeLimit. A running pod whose limit is still its author's keeps it."""
    rules, cpu = given.rules, size.cpu
    if not (rules.cpu_limit or rules.limit_ratio or rules.remove_limit) or _keeps_its_limit(given):
        return None
    if rules.remove_limit:
        removed = Amounts(cpu.request, None)
        return (
            None
            if cpu.limit is None
            else Step("cpu", removed, SizingRule.CPU_REMOVE_LIMIT, "the policy removes CPU limits")
        )
    if cpu.limit and not rules.overwrite:
        return None
    if rules.cpu_limit:
        rule, why, limit = SizingRule.CPU_LIMIT, "the policy's default limit", rules.cpu_limit
    elif limit := _by_ratio(given):
        rule, why = SizingRule.CPU_LIMIT_RATIO, "a multiple of the author's request"
    else:
        return None
    if cpu.request and cpu.request > limit:
        limit, why = cpu.request, f"{why}, raised to the request, which a default never cuts"
    return None if limit == cpu.limit else Step("cpu", _limited(given, cpu, limit), rule, why)


def _by_ratio(given: SizingInput) -> Millis:
    ratio, claimed, actual = given.rules.limit_ratio, given.author.cpu.request, given.container.size.cpu
    if not ratio or not claimed:
        return 0
    if claimed <= (actual.request or 0):
        return math.ceil(claimed * ratio)
    # Usage may have lowered the request on an earlier pass. Even then the claim only keeps a limit, and raises none.
    by_actual = math.ceil((actual.request or 0) * ratio)
    if "cpu" in given.rules.usage_resources and actual.limit:
        return max(by_actual, min(actual.limit, math.ceil(claimed * ratio)))
    return by_actual


def cap_limit(given: SizingInput, size: Size) -> Step | None:
    """cpu.maxLimit, the one rule that cuts what the author wrote."""
    cap, cpu = given.rules.max_limit, size.cpu
    if not cap or (cpu.limit and cpu.limit <= cap):
        return None
    if _keeps_its_limit(given) and cpu == given.container.size.cpu:
        return None
    if cpu.request and cpu.request > cap:
        why = f"cpu.maxLimit cut its CPU request from {format_cpu(cpu.request)} to {format_cpu(cap)}"
        return Step(
            "cpu",
            Amounts(cap, None if _keeps_its_limit(given) and not cpu.limit else cap),
            SizingRule.CPU_MAX_LIMIT,
            why,
            True,
        )
    if _keeps_its_limit(given) and not cpu.limit:
        return None
    return Step("cpu", _limited(given, cpu, cap), SizingRule.CPU_MAX_LIMIT, "the policy caps every CPU limit")


def _limited(given: SizingInput, cpu: Amounts, limit: Millis) -> Amounts:
    """Without a request of its own, the container would get the whole limit as its request."""
    return Amounts(min(given.rules.default_request, limit) if cpu.request is None else cpu.request, limit)


def _keeps_its_limit(given: SizingInput) -> bool:
    return given.running is not None and given.running.cpu.limit == given.container.size.cpu.limit

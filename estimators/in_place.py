"""Turns the size that a container should have into one that a resize can give it while it runs."""

from msgspec.structs import replace

from estimators.estimator import SizingInput, SizingRule, Step
from estimators.oom_floor import floor_bound
from estimators.pipeline import Sized, propose
from estimators.usage.daily_cpu import DAILY_TOLERANCE, daily_request
from kube.pods import RESOURCES, Amounts, ResourceName
from kube.quantity import MI

# Usage resizes a running pod only for a change of more than both the share and the amount.
SMALL_RAISE, SMALL_CUT = 0.03, 0.1
SMALL_AMOUNT = {"cpu": 5, "memory": 4 * MI}


def propose_in_place(given: SizingInput) -> Sized:
    """Like `propose`, but `container.size` in the result is the size that the container has now."""
    assert given.running is not None
    container = replace(given.container, size=given.running)
    if container.role == "init":  # It has ended by the time that a pod can be resized.
        return Sized(container, given.author, container.size, [])
    proposed = propose(given)
    size, steps = container.size, proposed.steps
    for resource in RESOURCES:
        present, wanted = size.of(resource), proposed.size.of(resource)
        if wanted == present:
            continue
        if given.rules.ignore or not given.rules.mode.resizes:
            wanted = _giving_back(given, resource, present, wanted)
        if wanted.request is None and present.limit and resource == "cpu" and given.steering_hpa(resource):
            # The HPA came after the small request that we added. Kubernetes itself would have made it the limit.
            wanted = Amounts(max(present.limit - 1, present.request or 0), present.limit)
            steps.append(
                Step(
                    resource,
                    wanted,
                    SizingRule.IN_PLACE,
                    f"{given.steering_hpa(resource)}, and a request cannot be removed",
                )
            )
        amounts = within_resize_rules(resource, present, wanted, given.guaranteed)
        if amounts != present and (why := _not_worth_it(given, resource, present, amounts, steps)):
            steps.append(Step(resource, present, SizingRule.IN_PLACE, why))
        elif amounts != present:
            size = size.replacing(resource, amounts)
    boosts = bool(given.rules.startup_boost)
    return Sized(container, given.author, size, steps, boosts, killed_below_floor=_killed_below_floor(given))


def _killed_below_floor(given: SizingInput) -> bool:
    floor = floor_bound(given) if given.was_killed and not given.rules.ignore else None
    return bool(floor and given.running and given.running.memory.size < (floor.amounts.limit or 0))


def moved_by(sized: Sized, resource: ResourceName) -> list[Step]:
    """The steps that took this resource away from its author's amounts."""
    moving, amounts = [], sized.author.of(resource)
    for step in sized.steps:
        if step.resource == resource and step.amounts != amounts:
            moving.append(step)
            amounts = step.amounts
    return moving


def _giving_back(given: SizingInput, resource: ResourceName, present: Amounts, wanted: Amounts) -> Amounts:
    """Where no policy lets us resize, we only undo a cut or a boost whose rule no longer applies, and a raise
    that keeps a pod off a node."""
    is_capped = any(bound.rule == SizingRule.REQUEST_CAP and bound.resource == resource for bound in given.bounds)
    if is_capped and (present.request or 0) > (wanted.request or 0):
        return wanted
    no_rule = wanted == given.container.size.of(resource)
    if resource == "memory":
        return Amounts(max(present.request or 0, wanted.request or 0) or None, wanted.limit) if no_rule else present
    may_be_boosted = given.rules.startup_boost or "cpu" not in given.rules.usage_resources
    return wanted if no_rule or (may_be_boosted and (present.request or 0) > (wanted.request or 0)) else present


def within_resize_rules(resource: ResourceName, present: Amounts, wanted: Amounts, guaranteed: bool) -> Amounts:
    """A resize can remove neither a request nor a limit. We add no limit, and never lower one on memory."""
    limit = present.limit and (wanted.limit or present.limit)
    if resource == "memory":
        limit = limit and max(limit, present.limit or 0)
    if guaranteed:
        return Amounts(limit, limit) if resource == "memory" or wanted.request == wanted.limit else present
    request = present.request if wanted.request is None else wanted.request
    return Amounts(min(request, limit) if request and limit else request, limit)


def _not_worth_it(
    given: SizingInput, resource: ResourceName, present: Amounts, wanted: Amounts, steps: list[Step]
) -> str:
    last = next((step for step in reversed(steps) if step.resource == resource), None)
    if resource in given.container.restarts_on_resize:
        rules = {step.rule for step in steps if step.resource == resource}
        prevents_kill = given.was_killed and SizingRule.OOM_FLOOR in rules
        prevents_kill |= resource == "memory" and _killed_below_floor(given)
        ends_failures = given.has_restarted and given.guaranteed and SizingRule.REDUCTION_UNDONE in rules
        if not (given.rules.mode.resizes and (prevents_kill or ends_failures) and wanted.size > present.size):
            return "a resize would restart the container, so only new pods change"
    if last and last.rule == SizingRule.USAGE and wanted != given.author.of(resource) and present.request:
        change = (wanted.request or 0) - present.request
        small_cut = 1 - DAILY_TOLERANCE.down if resource == "cpu" and daily_request(given) else SMALL_CUT
        small = max(present.request * (SMALL_RAISE if change > 0 else small_cut), SMALL_AMOUNT[resource])
        if abs(change) <= small and (given.guaranteed or wanted.limit == present.limit):
            return "that is too small a change for a running pod"
    return ""

"""The bounds that keep a request, and a Guaranteed pod's limit with it, from simply following the recommendation."""

import math
from collections.abc import Iterator

from estimators.bounds import Bound
from estimators.estimator import SizingInput, SizingRule
from estimators.oom_floor import live_floor
from estimators.runtimes import SERVER_CLASS, runtime_need
from estimators.usage.beside_hpa import request_beside_hpa
from estimators.usage.cuts import describe_hold, revision_hash
from estimators.usage.limit_steps import least_cpu_limit, least_memory_limit
from estimators.usage.page_cache import STARTUP_LASTS
from estimators.usage.stored import amount, image_name, is_as_written, parse_stored, peak_amount
from kube.pods import Amounts, ResourceName, show
from kube.quantity import MI, Bytes
from kube.times import format_duration, format_time, to_seconds
from policies.sizing import UsageLimits
from policies.usage import Usage

# A request may be passed, and a limit may not, so a Guaranteed pod gets room above its peak.
GUARANTEED_OVER_PEAK = 1.5
# Samples miss what a program needs to start, and an idle one would be given too little to start again.
GUARANTEED_LEAST_ROOM = 64 * MI
OVER_STARTUP_PEAK = 1.1
# Usage must be able to pass an HPA's target by more than its tolerance.
OVER_HPA_TARGET = 1.25


def cut_bounds(given: SizingInput, usage: Usage, resource: ResourceName) -> Iterator[Bound]:
    """Each says how far usage may cut. Only a size that pods have had already can be above the author's."""
    rules = given.rules
    needed = rules.min_cpu_history if resource == "cpu" else rules.min_history
    if resource == "memory" and (given.container.runtime or given.container.tmpfs or usage.needed_working_set):
        yield from _memory_bounds(given, usage)
    if given.guaranteed:
        yield from _limit_bounds(given, usage, resource, needed)
    if usage.observed_seconds < needed:
        known = format_duration(usage.observed_seconds)
        why = f"nothing is lowered on {known} of history (usage.minHistory is {format_duration(needed)})"
        yield _no_cut(given, resource, why)
    is_known = not usage.written or is_as_written(usage.written, resource, given.author.of(resource))
    if not is_known:
        yield _no_cut(given, resource, "its author's size is not the one that was measured", _running(given, resource))
    elif usage.written and (edit := usage.written.edits.get(resource)) and not edit.adopted:
        until = edit.at.timestamp() + needed
        yield _no_cut(given, resource, f"its author changed it, which stands until {format_time(until)}", until=until)
    if given.resized_by_hand_at:
        until = given.resized_by_hand_at + needed
        yield _no_cut(given, resource, f"somebody resized it, which stands until {format_time(until)}", until=until)
    if why := rules.cuts_wait(given.now):
        in_force = _in_force(given, usage, resource) if is_known else _running(given, resource)
        yield Bound(resource, Amounts(in_force), SizingRule.USAGE, f"no new cut starts: {why}")
    if (hold := usage.hold) and (held := amount(hold.requests, resource)):
        authors, why = given.container.size.of(resource).request or 0, describe_hold(hold)
        is_held_revision = hold.revision == revision_hash(given.container.image, given.author)
        least = held if is_held_revision or not hold.revision else min(held, authors)
        yield Bound(resource, Amounts(least), SizingRule.REDUCTION_UNDONE, why, until=hold.until.timestamp())
        if is_held_revision:
            yield Bound(resource, Amounts(authors), SizingRule.REDUCTION_UNDONE, why)
    if usage.beside_hpa and (beside := beside_hpa(given, usage, resource)):
        why = "its highest usage must stay under its HPA's target (usage.besideHpa)"
        yield Bound(resource, Amounts(beside), SizingRule.USAGE, why)


def beside_hpa(given: SizingInput, usage: Usage, resource: ResourceName) -> int:
    """The request that usage.besideHpa allows, or 0. It is never above the author's."""
    if usage.beside_hpa is None:
        return 0
    allowed = request_beside_hpa(usage, given.autoscalers, given.container.name, resource, given.rules)
    return min(allowed, given.author.of(resource).request or 0)


def room_above(peak: Bytes) -> Bytes:
    """The memory limit of a Guaranteed pod with this peak."""
    return math.ceil(max(peak * GUARANTEED_OVER_PEAK, peak + GUARANTEED_LEAST_ROOM))


def _no_cut(
    given: SizingInput, resource: ResourceName, why: str, below: float = math.inf, until: float = math.inf
) -> Bound:
    """A bound that stops a cut at `below`, or else altogether. It is no cause for a raise."""
    least = min(given.container.size.of(resource).request or 0, below)
    return Bound(resource, Amounts(math.ceil(least)), SizingRule.USAGE, why, until=until)


def _running(given: SizingInput, resource: ResourceName) -> int:
    """The request of a running pod, or the one that a new pod came with. A startup boost is not counted."""
    arrived = given.container.size.of(resource).request or 0
    running = (given.running.of(resource).request or 0) if given.running else arrived
    return min(running, arrived) if resource == "cpu" and given.rules.startup_boost else running


def _in_force(given: SizingInput, usage: Usage, resource: ResourceName) -> int:
    """The request that a running pod has. A new pod, or one that may be boosted, goes by the other replicas."""
    running = _running(given, resource)
    may_be_boosted = resource == "cpu" and given.rules.startup_boost and given.running != given.author
    return running if given.running and not may_be_boosted else amount(usage.requested, resource) or running


def _memory_bounds(given: SizingInput, usage: Usage) -> Iterator[Bound]:
    need, tmpfs = runtime_need(given.container, given.author.memory, given.guaranteed), given.container.tmpfs
    if need:
        yield _no_cut(given, "memory", need.why, need.least)
    if tmpfs and tmpfs.size:
        least = tmpfs.size + max(need.least if need else 0, parse_stored("memory", usage.memory))
        yield _no_cut(given, "memory", f"its memory-backed emptyDir may hold {show('memory', tmpfs.size)}", least)
    if tmpfs and tmpfs.follows_limit and given.guaranteed:
        yield _no_cut(given, "memory", "its memory-backed emptyDir has no sizeLimit, so it may fill the memory limit")
    if working_set := peak_amount(usage.needed_working_set, "memory", given.now):
        least = room_above(working_set) if given.guaranteed else working_set
        why = f"it needs the page cache in its working set of {show('memory', working_set)}"
        yield _no_cut(given, "memory", why, least)


def _limit_bounds(given: SizingInput, usage: Usage, resource: ResourceName, min_history: int) -> Iterator[Bound]:
    container, written = given.container, usage.written
    if given.rules.usage_limits is UsageLimits.UNCHANGED:
        yield _no_cut(given, resource, "usage.limits is Unchanged, and the pod is Guaranteed")
        return
    yield from _cpu_limit_bounds(given, usage) if resource == "cpu" else _memory_limit_bounds(given, usage)
    if container.runtime and container.runtime.jvm_picks_collector and SERVER_CLASS.fits(given.author):
        least = SERVER_CLASS.cpu if resource == "cpu" else SERVER_CLASS.memory
        yield _no_cut(given, resource, "a JVM with less than 2 cores or 1792Mi picks another garbage collector", least)
    for target in given.absolute_targets:
        if target.resource == resource and target.container in ("", container.name):
            why = f"HorizontalPodAutoscaler {target.name} only scales out above {show(resource, target.amount)}"
            yield _no_cut(given, resource, why, target.amount * OVER_HPA_TARGET)
    why = "a lowered limit is not passed to a new image for usage.minHistory"
    if written and written.image != image_name(container.image):
        yield _no_cut(given, resource, why, _running(given, resource))
    elif written and written.image_changed_at:
        yield _no_cut(given, resource, why, until=to_seconds(written.image_changed_at) + min_history)


def _cpu_limit_bounds(given: SizingInput, usage: Usage) -> Iterator[Bound]:
    if (least := least_cpu_limit(usage, given.author, given.rules, given.now)) is None:
        yield _no_cut(given, "cpu", "a CPU limit is lowered only while its throttling is measured")
    else:
        why = "a CPU limit goes down one step after each usage.minHistory without throttling"
        yield _no_cut(given, "cpu", why, min(least, _running(given, "cpu")))
    if not given.daemon_node and (listed := usage.outliers.get("cpu")):
        busiest = max(peak_amount(peak, "cpu", given.now) for peak in listed.values())
        yield _no_cut(given, "cpu", "any replica may get the work of the busiest one", busiest * GUARANTEED_OVER_PEAK)


def _memory_limit_bounds(given: SizingInput, usage: Usage) -> Iterator[Bound]:
    if startup := peak_amount(usage.startup_memory, "memory", given.now, STARTUP_LASTS):
        yield _no_cut(given, "memory", f"it took {show('memory', startup)} to start", startup * OVER_STARTUP_PEAK)
    need = runtime_need(given.container, given.author.memory, guaranteed=True)
    if not (need and need.complete):
        least = min(least_memory_limit(usage, given.author, given.rules, given.now), _running(given, "memory"))
        yield _no_cut(given, "memory", "a memory limit is at most halved in each usage.minHistory", least)
    # The kill is stored a round before the hold, and its pod may be replaced in between.
    floor = live_floor(given.known, given.rules, given.now, given.revision)
    if floor and 0 < parse_stored("memory", floor.killed_size) < (authors := given.container.size.memory.limit or 0):
        why = f"a cut is undone, as it was OOM-killed at {floor.killed_size}"
        yield Bound("memory", Amounts(authors), SizingRule.REDUCTION_UNDONE, why)

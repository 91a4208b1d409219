"""What a profile says of one container: its floor, its kills, its usage and its throttling."""

from collections.abc import Iterator
from statistics import fmean

from estimators.leaks import leak_sign
from estimators.oom_floor import live_floor
from estimators.throttling import NOT_MEASURED, stored_slowdown
from estimators.usage.cuts import describe_hold
from estimators.usage.learning import Hour, time_series
from estimators.usage.stored import peak_amount, shown
from kube.pods import RESOURCES, Size, show
from kube.times import HOUR, format_time, to_datetime, to_seconds
from podtailor.explain.model import ExplainedContainer, ExplainedFloor, ExplainedThrottling, ExplainedUsage, Trend
from policies.container_profile import ContainerProfile, Floor
from policies.rules import Rules
from policies.throttling import Throttling
from policies.usage import Usage

TREND_HOURS = 8 * 24
OUTLIERS_NAMED = 5


def explain_container(
    name: str, known: ContainerProfile, rules: Rules, size: Size, revision: str, cost: str, now: float
) -> ExplainedContainer:
    floor = live_floor(known, rules, now, revision) or known.floor
    hours = time_series(known.usage) if known.usage else []
    return ExplainedContainer(
        name=name,
        ignored=rules.ignore,
        floor=_floor(floor, rules, revision, cost, now) if floor else None,
        kill_count=known.kill_count,
        kills=known.kills,
        forgotten_at=known.forgotten_at,
        suspected_leak=leak_sign(known, hours),
        usage=_usage(known.usage, rules, now) if known.usage else None,
        trends=_trends(hours, size) if hours else [],
        throttling=_throttling(known.throttling, rules, now) if size.cpu.limit or known.throttling else None,
    )


def _throttling(stored: Throttling | None, rules: Rules, now: float) -> ExplainedThrottling:
    measured, notes = stored_slowdown(stored, rules.throttling_tolerance, now), []
    if stored and stored.raised and rules.heal_throttling:
        notes.append(f"its CPU limit is raised from {stored.raised.raised_from} to {stored.raised.limit}")
    if stored and stored.spin and now < (until := stored.spin.until.timestamp()):
        notes.append(f"it used all the CPU that it was given, so no raise is tried before {format_time(until)}")
    if measured is None:
        return ExplainedThrottling(None, None, NOT_MEASURED, notes)
    if measured.needed_limit and not rules.heal_throttling:
        by_policy = measured.limit in (rules.cpu_limit, rules.max_limit) or rules.limit_ratio
        where = "the policy's cpu rules or the pod template" if by_policy else "the pod template"
        notes.append(f"raise the limit in {where}, or set cpu.throttling.heal: true")
    return ExplainedThrottling(round(measured.factor, 2), shown("cpu", measured.needed_limit), str(measured), notes)


def _floor(floor: Floor, rules: Rules, revision: str, cost: str, now: float) -> ExplainedFloor:
    lapses_at = floor.lapses_at(rules.remember_for)
    idle = "memory.oom.enabled is false" if not rules.oom_enabled else "it has lapsed" if now >= lapses_at else ""
    if not idle and not floor.holds_for(revision):
        why = "and this one is older" if revision in floor.spares else "whose pods went on dying at it"
        idle = f"it belongs to revision {floor.revision}, {why}"
    renewed = to_seconds(floor.needed_at) > floor.killed_at.timestamp()
    return ExplainedFloor(floor.size, floor.wanted, to_datetime(lapses_at), renewed, idle, floor.revision, cost)


def _usage(usage: Usage, rules: Rules, now: float) -> ExplainedUsage:
    applied = sorted(rules.usage_resources)
    return ExplainedUsage(
        usage.observed_seconds, usage.cpu, usage.memory, usage.peak_memory, applied, list(_notes(usage, now))
    )


def _notes(usage: Usage, now: float) -> Iterator[str]:
    if usage.abstained:
        yield f"no recommendation yet: {usage.abstained}"
    if usage.cpu_left_alone:
        yield f"CPU is left alone: {usage.cpu_left_alone}"
    if usage.memory_left_alone:
        yield f"memory is left alone: {usage.memory_left_alone}"
    if usage.hold and (usage.hold.revision or now < usage.hold.until.timestamp()):
        yield describe_hold(usage.hold)
    if cache := peak_amount(usage.page_cache, "memory", now):
        yield f"up to {show('memory', cache)} of its working set is page cache, which the figures above leave out"
    for resource in RESOURCES:
        if listed := sorted(usage.outliers.get(resource, {}).items()):
            named = ", ".join(f"{key} ({peak.amount})" for key, peak in listed[:OUTLIERS_NAMED])
            more = f" and {len(listed) - OUTLIERS_NAMED} more" * (len(listed) > OUTLIERS_NAMED)
            yield f"these need more {resource} than the others, and get their own request: {named}{more}"
    if usage.growth:
        at = format_time(usage.growth.at.timestamp())
        yield f"its memory limit was raised to {usage.growth.limit} at {at}, ahead of a kill"
    if usage.growth and usage.growth.stopped:
        yield "it filled that too, as a leak, a heap or page cache can, so only a kill raises its limit again"
    for name, cut in usage.limit_cuts.items():
        if cut.limit != cut.uncut:
            since = format_time(cut.since.timestamp())
            yield f"its {name} limit is down from {cut.uncut} to {cut.limit} since {since}"
    if usage.beside_hpa:
        yield f"its HPA has been at its minimum since {format_time(usage.beside_hpa.since.timestamp())}"


def _trends(hours: list[Hour], size: Size) -> list[Trend]:
    last = hours[-1].time
    by_time = {hour.time: hour for hour in hours}
    slots = [by_time.get(time) for time in range(max(hours[0].time, last - (TREND_HOURS - 1) * HOUR), last + 1, HOUR)]
    cpu = [round(1000 * hour.cpu_peak) if hour else None for hour in slots]
    memory = [round(hour.memory_peak) if hour else None for hour in slots]
    until = to_datetime(last + HOUR)
    return [
        Trend("cpu", size.cpu.request, round(1000 * fmean(hour.cpu_mean for hour in hours)), cpu, until),
        Trend("memory", size.memory.request, round(fmean(hour.memory_mean for hour in hours)), memory, until),
    ]

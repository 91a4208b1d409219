"""An explanation as lines for a terminal."""

import json
import math
from collections.abc import Iterable, Iterator
from datetime import datetime

from kube.quantity import MI
from kube.times import HOUR, format_duration, format_time
from podtailor.explain.model import (
    ExplainedContainer,
    ExplainedFloor,
    ExplainedUsage,
    Explanation,
    PodGroup,
    PolicyValue,
    Trend,
)
from podtailor.history.text import OUTCOMES
from podtailor.output.terminal import counted, indented, table
from policies.container_profile import Kill, KillCause
from policies.profile_actions import Disruption
from policies.sizing import Mode

MAX_NAMES = 3
TREND_WIDTH = 48
_BARS = "▁▂▃▄▅▆▇█"
_CAUSES: dict[str, str] = {
    KillCause.NO_LIMIT: "it had no memory limit, so this is its request or usage",
    KillCause.NODE_PRESSURE: "evicted, as the node was short of memory",
    KillCause.SYSTEM_OOM: "the node ran out of memory first",
    KillCause.UNTRUSTED_RESIZE: "the kubelet had not yet applied its higher limit",
    KillCause.EARLIER_SIZE: "it was killed at the limit that it had before a resize",
    KillCause.HEAP: "its runtime ran out of heap",
    KillCause.CHILD: "a child process was killed, and the container ran on",
}


def explanation_lines(explained: Explanation) -> Iterator[str]:
    now, governance = explained.generated_at, explained.governance
    yield f"{explained.workload} in namespace {explained.namespace}"
    yield from (f"Warning: {problem}" for problem in explained.problems)
    yield ""
    if governance.policy:
        yield f"Policy: {governance.policy}, mode {governance.mode}"
    elif governance.known:
        yield f"No policy: {governance.why}"
    else:
        yield f"Policy not known: {governance.why}"
        yield "  So what happens next is left out, and the times at which floors lapse assume the default of 7d."
    yield from (f"  not {other.policy}: {other.why}" for other in governance.passed_over)
    yield from indented(explained.settings)
    values = [_value(value, len(explained.containers)) for value in explained.values]
    yield from _section("Values, and where each is set (all others have their defaults)", table(values))
    yield from _section("Another controller counts on these pods", explained.other_controllers)
    if cap := explained.request_cap:
        yield f"Requests are not raised until {_when(cap.until, now)}: {cap.reason}"
    title = "In any mode but Recommend, a new pod would get" if governance.mode == Mode.RECOMMEND else "A new pod gets"
    steps = [line for change in explained.next_pod for line in change.lines()]
    refused = [f"warning: the API server would refuse it: {why}" for why in explained.refusals]
    yield from _section(f"{title} (request / limit)", [*steps, *refused])
    yield from _section("Pods", [line for group in explained.pods for line in _pods(group)] or ["none is running"])
    for container in explained.containers:
        yield from _section(f"Container {container.name}", _container(container, now))
    holds = [
        f"{purpose}: {hold.message or hold.reason}"
        + (f" (pod {hold.pod}, since {_when(hold.since, now)})" if hold.pod and hold.since else "")
        for purpose, hold in explained.holds.items()
    ]
    yield from _section("Held back", holds)
    yield from _section("CPU reaper", explained.reaping)
    yield from _section("Evictions and restarts", table([_disruption(one, now) for one in explained.disruptions]))
    doubts = [f"{unread.resource}: {unread.doubt}" for unread in explained.unread]
    yield from _section("You may not read these, so the above can differ from what Podtailor does", doubts)


def _value(value: PolicyValue, containers: int) -> list[str]:
    shown = value.value if isinstance(value.value, str) else json.dumps(value.value)
    only = f", for {', '.join(value.containers)}" if len(value.containers) < containers else ""
    if value.field == "windows":
        shown = counted(len(value.value), "window")
    return [value.field, shown, f"from {value.source}{only}"]


def _section(title: str, lines: Iterable[str]) -> list[str]:
    body = indented(lines)
    return ["", f"{title}:", *body] if body else []


def _when(moment: datetime, now: datetime) -> str:
    ahead = (moment - now).total_seconds()
    relative = f"in {format_duration(ahead)}" if ahead > 0 else f"{format_duration(-ahead)} ago"
    return f"{format_time(moment.timestamp())}, {relative}"


def _pods(group: PodGroup) -> list[str]:
    more = len(group.names) - MAX_NAMES
    names = ", ".join(group.names[:MAX_NAMES]) + (f" and {more:,} more" if more > 0 else "")
    return [names, *indented([*group.sizes, *group.why])]


def _container(container: ExplainedContainer, now: datetime) -> Iterator[str]:
    if container.ignored:
        yield "An override of the policy ignores it."
    if container.floor:
        yield _floor(container.floor, now)
    if container.suspected_leak:
        yield f"It may leak: {container.suspected_leak}."
    if container.kills:
        listed = (
            f", the last {len(container.kills)} of them listed" if container.kill_count > len(container.kills) else ""
        )
        yield f"Kills: {container.kill_count}{listed}"
        yield from indented(table([_kill(kill, now) for kill in container.kills]))
    if container.forgotten_at:
        yield f"Kills up to {format_time(container.forgotten_at.timestamp())} have been forgotten."
    if container.throttling:
        yield f"CPU throttling: {container.throttling.summary}"
        yield from indented(container.throttling.notes)
    if container.usage:
        yield from _usage(container.usage, container.trends)


def _floor(floor: ExplainedFloor, now: datetime) -> str:
    cut = f" (cut from {floor.uncut} by memory.max)" if floor.uncut else ""
    if floor.why_idle:
        return f"Floor: {floor.size}{cut}, not in force, as {floor.why_idle}"
    renewed = "; measured usage has renewed it" if floor.renewed_by_usage else ""
    return f"Floor: {floor.size}{cut}, lapses at {_when(floor.lapses_at, now)}{renewed}" + (
        f"; {floor.cost}" if floor.cost else ""
    )


def _kill(kill: Kill, now: datetime) -> list[str]:
    notes = [
        f"floor raised to {kill.floor}" if kill.floor else "",
        "a quick repeat, so it rose by repeatRatio" if kill.quick_repeat else "",
    ]
    return [
        _when(kill.at, now),
        kill.pod,
        f"at {kill.size}",
        "; ".join(filter(None, [*notes, _CAUSES.get(kill.cause)])),
    ]


def _usage(usage: ExplainedUsage, trends: list[Trend]) -> Iterator[str]:
    yield f"Usage: measured for {format_duration(usage.measured_seconds)}"
    if usage.recommended_cpu or usage.recommended_memory:
        named = f"names {' and '.join(usage.applied_to)}" if usage.applied_to else "is empty, so neither is applied"
        requests = f"cpu {usage.recommended_cpu}, memory {usage.recommended_memory}"
        yield f"  recommended requests: {requests}; usage.resources {named}"
    yield from indented([*table([_trend(trend) for trend in trends]), *usage.notes])


def _trend(trend: Trend) -> list[str]:
    def amount(value: int) -> str:
        return f"{value}m" if trend.resource == "cpu" else f"{round(value / MI)}Mi"

    width = math.ceil(len(trend.peaks) / TREND_WIDTH)
    slices = [trend.peaks[start : start + width] for start in range(0, len(trend.peaks), width)]
    peaks = [max((peak for peak in part if peak is not None), default=None) for part in slices]
    peak = max(peak or 0 for peak in peaks)
    # A full bar is the request, unless usage went above it.
    top = max(peak, trend.request or 0, 1)
    bars = "".join(" " if used is None else _BARS[min(used * len(_BARS) // top, len(_BARS) - 1)] for used in peaks)
    figures = (
        f"mean {amount(trend.mean)}, peak {amount(peak)}, request {amount(trend.request) if trend.request else 'none'}"
    )
    unused = f" ({1 - trend.mean / trend.request:.0%} unused)" if trend.request and trend.request > trend.mean else ""
    return [trend.resource, f"{bars} {format_duration(len(trend.peaks) * HOUR)}", figures + unused]


def _disruption(disruption: Disruption, now: datetime) -> list[str]:
    action = f"{disruption.purpose}: {'restarted' if disruption.restart else 'evicted'} {disruption.pod}"
    return [
        _when(disruption.at, now),
        action,
        "; ".join(
            filter(
                None,
                [disruption.reason, disruption.lost and f"lost: {disruption.lost}", OUTCOMES.get(disruption.outcome)],
            )
        ),
    ]

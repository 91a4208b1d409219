"""Makes the report's row for one workload."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from statistics import fmean

from estimators.request_cap import active_cap
from estimators.usage.learning import Hour, time_series
from kube.owners import Workload
from kube.pods import RESOURCES, Container
from kube.times import DAY, HOUR, to_datetime, to_seconds
from planning.savings import (
    ReplicaGroups,
    SizedReplicas,
    if_hpa_were_absolute,
    if_limits_followed,
    kills_around_floor,
    request_totals,
    size_replicas,
)
from podtailor.report.containers import container_row
from podtailor.report.model import (
    HOURS_A_MONTH,
    ContainerRow,
    Flag,
    Gain,
    Pair,
    Prices,
    Reap,
    RequestSums,
    Row,
    SavingsSince,
    whole_mi,
)
from policies.profile import ProfileSpec
from policies.profile_actions import Purpose
from policies.rules import Rules
from state.cache import ClusterCache

FLAG_POINTS = {
    Flag.LEAK: 200,
    Flag.AT_CEILING: 200,
    Flag.STRANDED: 200,
    Flag.FIXED_HEAP: 200,
    Flag.HELD: 50,
    Flag.THROTTLED: 5,
}
KILL_POINTS, REAP_POINTS = 10, 5
_GENERATED_LABELS = ("-hash", "-generation", "controller-uid", "job-name", "pod-name", "-index")


@dataclass(frozen=True)
class RowBuilder:
    """With `assume_usage`, a policy that sizes no resource from usage counts as sizing both."""

    cache: ClusterCache
    prices: Prices
    now: float
    assume_usage: bool = True

    def row(
        self, workload: Workload, pods: ReplicaGroups, profile: ProfileSpec, throttled: Mapping[str, float] = {}
    ) -> Row:
        """`throttled` has the share of CPU periods in which each container was throttled."""
        cache, prices, now = self.cache, self.prices, self.now
        groups = [
            size_replicas(cache, workload, alike, profile, now, self.assume_usage) for alike in pods.newest_first()
        ]
        pod = groups[0].pod if groups else None
        resolved = cache.policy_for(pod) if pod else next(iter(cache.index(workload.namespace).matching({})), None)
        usage = {name: time_series(entry.usage) for name, entry in profile.containers.items() if entry.usage}
        containers = [
            container_row(name, profile, usage.get(name, []), groups, rules, throttled.get(name), now)
            for name in dict.fromkeys([*(part.name for _, part in _long_running(groups)), *profile.containers])
            for rules in [resolved.rules(workload, name) if resolved else Rules()]
        ]
        flags = _flags(containers, pods, profile, now)
        kills = [kill.at for container in containers for kill in container.kills]
        around_floor = [kills_around_floor(known) for known in profile.containers.values()]
        reaps = [Reap(reap.at, reap.pod, reap.reason) for reap in profile.disruptions if reap.purpose == Purpose.REAP]
        cpu, memory = (request_totals(workload, groups, profile, resource, now) for resource in RESOURCES)
        present, realised = Pair(cpu.present, whole_mi(memory.present)), Pair(cpu.realised, whole_mi(memory.realised))
        is_measured = any(row.resources and (row.cpu.need or row.memory.need) for row in containers)
        # A floor that pods have yet to get is a cost, whether or not usage is known.
        reclaimable = Pair(cpu.open, whole_mi(memory.open)) if is_measured or cpu.open or memory.open else None
        timeline = _timeline(profile, prices, now)
        labels = pod.labels if pod else {}
        return Row(
            *workload,
            labels={key: value for key, value in labels.items() if not key.endswith(_GENERATED_LABELS)},
            policy=resolved.title if resolved and pod else "",
            mode=resolved.mode(workload, pod) if resolved and pod else "",
            pods=sum(group.running for group in groups),
            trouble=_trouble(flags, kills, [reap.at for reap in reaps], now),
            flags=flags,
            holds={purpose: hold.message or hold.reason for purpose, hold in profile.holds.items()},
            warnings=[
                *(f"container {name} {advice}" for name, advice in pods.heap_advice.items()),
                *(groups[0].sizing.warnings if groups else ()),
                *(f"it is not sized: {group.sizing.skipped}" for group in groups[:1] if group.sizing.skipped),
            ],
            kills=sum(container.kill_count for container in containers),
            kills_before_floor=sum(before for before, _ in around_floor),
            kills_after_floor=sum(after for _, after in around_floor),
            last_kill_at=max(kills, default=None),
            reaps=reaps,
            requests=RequestSums(
                author=Pair(cpu.author, whole_mi(memory.author)),
                present=present,
                recommended=Pair(cpu.recommended, whole_mi(memory.recommended)),
            ),
            memory_added=_memory_added(groups),
            floors_add=whole_mi(memory.floors_add),
            floors_would_add=whole_mi(memory.floors_would_add),
            waste=_waste(groups, usage),
            baseline=Pair(cpu.baseline, whole_mi(memory.baseline)),
            realised=realised,
            realised_savings=prices.monthly(realised),
            reclaimable=reclaimable,
            savings=prices.monthly(reclaimable) if reclaimable else None,
            monthly_cost=prices.monthly(present),
            if_limits_follow=_gain(groups, if_limits_followed, prices) if is_measured else None,
            if_hpa_absolute=_gain(groups, if_hpa_were_absolute, prices) if is_measured else None,
            timeline=timeline,
            saved_so_far=round(saved_between(timeline, 0, now), 2),
            containers=containers,
        )


def _gain(
    groups: Sequence[SizedReplicas], what_if: Callable[[SizedReplicas], SizedReplicas], prices: Prices
) -> Gain | None:
    """None unless the change would save something."""
    changed = [(group, other) for group in groups if (other := what_if(group)) is not group]
    cpu, memory = (
        sum(group.recommended_total(resource) - other.recommended_total(resource) for group, other in changed)
        for resource in RESOURCES
    )
    freed = Pair(cpu, whole_mi(memory))
    return Gain(freed, prices.monthly(freed)) if prices.hourly(freed) > 0 else None


def _timeline(profile: ProfileSpec, prices: Prices, now: float) -> list[SavingsSince]:
    """It is renewed whenever usage is stored, so it ends soon after that has stopped."""
    if not any(period.saved_millicores or period.saved_mebibytes for period in profile.timeline):
        return []
    stored = max(
        (to_seconds(known.usage.updated_at) for known in profile.containers.values() if known.usage), default=0
    )
    end = max(min(now, stored + HOUR), profile.timeline[-1].since.timestamp())
    return [
        *(
            SavingsSince(period.since, prices.monthly(Pair(period.saved_millicores, period.saved_mebibytes)))
            for period in profile.timeline
        ),
        SavingsSince(to_datetime(end), 0),
    ]


def saved_between(timeline: Sequence[SavingsSince], start: float, end: float) -> float:
    """The money that was saved between these two times."""
    return sum(
        period.savings * max(0, min(following.since.timestamp(), end) - max(period.since.timestamp(), start))
        for period, following in pairwise(timeline)
    ) / (HOURS_A_MONTH * HOUR)


def _long_running(groups: Sequence[SizedReplicas]) -> Iterator[tuple[SizedReplicas, Container]]:
    return ((group, part) for group in groups for part in group.pod.containers if part.role != "init")


def _memory_added(groups: Sequence[SizedReplicas]) -> int:
    """Memory requests above what their authors wrote, in Mi."""
    added = 0
    for group, container in _long_running(groups):
        author = group.authors[container.name]
        added += group.running * max(0, (container.size.memory.request or 0) - (author.memory.request or 0))
    return whole_mi(added)


def _waste(groups: Sequence[SizedReplicas], usage: Mapping[str, list[Hour]]) -> Pair | None:
    """Requests above mean usage."""
    measured = [
        (part.size, group.running, hours) for group, part in _long_running(groups) if (hours := usage.get(part.name))
    ]
    if not measured:
        return None
    cpu = memory = 0.0
    for size, count, hours in measured:
        cpu += count * max(0, (size.cpu.request or 0) - 1000 * fmean([hour.cpu_mean for hour in hours]))
        memory += count * max(0, (size.memory.request or 0) - fmean([hour.memory_mean for hour in hours]))
    return Pair(round(cpu), whole_mi(memory))


def _flags(containers: list[ContainerRow], pods: ReplicaGroups, profile: ProfileSpec, now: float) -> list[Flag]:
    raised = {
        Flag.LEAK: any(row.suspected_leak for row in containers),
        Flag.AT_CEILING: any(row.at_ceiling for row in containers),
        Flag.STRANDED: active_cap(profile, now) is not None,
        Flag.FIXED_HEAP: bool(pods.heap_advice),
        Flag.HELD: bool(profile.holds),
        Flag.THROTTLED: any(row.slowdown and row.slowdown.needed_limit for row in containers),
    }
    return [flag for flag, is_raised in raised.items() if is_raised]


def _trouble(flags: list[Flag], kills: list[datetime], reaps: list[datetime], now: float) -> float:
    """The score that orders the report. A kill or a reap counts for half after a day, a third after two, and so on."""

    def faded(times: list[datetime]) -> float:
        return sum(1 / (1 + max(0, now - time.timestamp()) / DAY) for time in times)

    return round(sum(FLAG_POINTS[flag] for flag in flags) + KILL_POINTS * faded(kills) + REAP_POINTS * faded(reaps), 1)

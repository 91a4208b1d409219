"""Makes in memory the WorkloadProfile that a watcher would have stored, with the watcher's own functions."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from estimators.estimator import memory_ceiling
from estimators.kills import observed_kills
from estimators.record_kills import ObservedKill, record_kill
from estimators.usage.learning import LEAST_HISTORY, Hour, history_from_hours, learn
from estimators.usage.observed import ObservedContainer, Replica
from estimators.usage.outliers import MARGIN
from estimators.usage.prometheus_history import PastPeaks, history_before, with_needed_cache
from estimators.usage.review import review
from estimators.usage.stored import parse_stored, shown
from kube.owners import Workload
from kube.pods import RESOURCES, Container, Size, is_guaranteed, show
from kube.quantity import Bytes, format_cpu, round_up_to_mi
from kube.records import PodRecord
from kube.times import HOUR, to_datetime
from podtailor.scan.kube_state import STEP, PastKill
from podtailor.scan.past import NamespacePast
from policies.container_profile import NOTHING_KNOWN, ContainerProfile, KillCause
from policies.profile import ProfileSpec, empty_profile
from policies.throttling import Throttling
from policies.timeline import Limits, Period
from policies.usage import Growth, Usage
from state.author_size import author_sizes, narrower
from state.cache import ClusterCache

# A restart is counted after the kubelet's back-off of up to 5 minutes, and seen at the next step after a scrape.
SAME_KILL_WITHIN_STEPS = 3


def profiles_at(
    cache: ClusterCache,
    workload: Workload,
    newest: PodRecord,
    killed: Sequence[PodRecord],
    past: NamespacePast,
    times: Sequence[float],
) -> list[ProfileSpec]:
    """The profile at each of these rising times, made only from what came before that time.

    `killed` are the workload's pods whose status shows a kill. Kills name no revision, so each floor holds for all.
    """
    pod, now, empty = newest.pod, times[-1], empty_profile(workload)
    resolved, controller = cache.policy_for(pod), cache.controller(pod.namespace, pod.owner)
    authors = author_sizes(newest, None, controller)
    autoscaled = cache.autoscalers.resources_of(workload, pod, controller)
    guaranteed, batch = is_guaranteed(pod), pod.restart_policy != "Always"
    profiles = [empty] * len(times)
    for container in pod.containers:
        name, key = container.name, (workload, container.name)
        if not resolved or (rules := resolved.rules(workload, name)).ignore:
            continue
        hours = [] if container.role == "init" else past.hours.get(key, [])
        kills = [
            kill
            for record in killed
            if (found := record.pod.container(name))
            for kill in observed_kills(
                record, found, authors[name], empty, rules, now, (), partial(_peak_before, hours)
            )
        ]
        for source in (past.kills, past.child_kills):
            remembered = [kill for kill in source.get(key, ()) if now < kill.at + rules.remember_for]
            kills = _with_past_kills(kills, remembered, container, hours)
        seen = ObservedContainer(
            name, rules, [Replica(container, authors[name], newest.created, guaranteed)], autoscaled
        )
        *earlier, latest = _container_profiles(seen, hours, kills, batch, past.unfit, times)
        if latest.usage:
            peaks = past.peaks.get(key) or PastPeaks()
            usage = _covering_outliers(with_needed_cache(latest.usage, peaks, now), peaks, authors[name])
            if not kills and (peaks.with_cache or _was_raised(container, past.limits.get(workload, ()))):
                usage = _within_its_limit(usage, container, now)
            latest = replace(latest, usage=usage)
        if slowed := past.throttling.get(key):
            latest = replace(latest, throttling=Throttling(to_datetime(now), format_cpu(slowed.limit), slowed.ratio))
        profiles = [
            profile.with_container(name, known) for profile, known in zip(profiles, (*earlier, latest), strict=True)
        ]
    return [*profiles[:-1], replace(profiles[-1], timeline=_up_to_now(past.limits.get(workload, ()), newest))]


def _container_profiles(
    seen: ObservedContainer,
    hours: Sequence[Hour],
    kills: Sequence[ObservedKill],
    batch: bool,
    unfit: str,
    times: Sequence[float],
) -> Iterator[ContainerProfile]:
    """One container's profile at each of the times."""
    rules, [replica] = seen.rules, seen.replicas
    ceiling = memory_ceiling(rules, narrower(replica.author.memory, replica.size.memory))
    whole, known, since = history_from_hours(hours), NOTHING_KNOWN, 0.0
    until_now = history_before(whole, times[-1])
    observed = until_now.span() if batch and until_now.hours else until_now.observed
    for time in times:
        # The last takes all that is left, as a node's clock may be ahead of ours.
        until = time if time < times[-1] else math.inf
        for kill in kills:
            if since <= kill.at < until:
                known = record_kill(known, kill, rules, ceiling, min(kill.at, time))
        since, usage = time, None
        if (history := history_before(whole, time)).hours:
            usage = learn(None, (), min(LEAST_HISTORY, rules.min_history), history, rules.headroom, batch=batch)
            usage = replace(usage, cpu=None, memory=None, abstained=unfit) if unfit else usage
            if time < times[-1]:
                # No past day has a week behind it. It counts as having today's history, or it would show no cut.
                usage = replace(usage, observed_seconds=observed)
        yield review(replace(known, usage=usage), seen if time == times[-1] else seen._replace(replicas=()), time)


def _covering_outliers(usage: Usage, peaks: PastPeaks, author: Size) -> Usage:
    """A watcher gives a leader, or the agent on a big node, a size of its own. A manifest has one size for all.

    So nothing is cut below what the busiest replica needs. One replica is still no cause to raise all the others.
    """
    for resource, by_pod in peaks.outliers.items():
        peak = math.ceil(max(by_pod.values(), default=0) * MARGIN)
        least = min(peak if resource == "cpu" else round_up_to_mi(peak), author.of(resource).request or 0)
        if least > parse_stored(resource, getattr(usage, resource)) > 0:
            usage = replace(usage, **{resource: show(resource, least)})
    return usage


def _was_raised(container: Container, periods: Sequence[Period]) -> bool:
    earlier = (period.limits.get(container.name, Limits()).memory for period in periods)
    return any(0 < parse_stored("memory", limit) < (container.size.memory.limit or 0) for limit in earlier)


def _within_its_limit(usage: Usage, container: Container, now: float) -> Usage:
    """Page cache, and a heap that has filled one raise already, would fill the next too.

    A watcher remembers its raises, and stops. A scan does not, so each scan and `write` would raise the limit again.
    """
    limit = container.size.memory.limit
    if not limit or parse_stored("memory", usage.memory) < limit:
        return usage
    return replace(usage, growth=Growth(to_datetime(now), show("memory", limit), stopped=True))


def _up_to_now(periods: tuple[Period, ...], newest: PodRecord) -> tuple[Period, ...]:
    """The series do not show a limit that was removed, nor the last minutes, so the newest pod has the last word."""
    if not periods:
        return ()
    limits = {
        container.name: Limits(*(shown(resource, container.size.of(resource).limit) for resource in RESOURCES))
        for container in newest.pod.containers
        if container.size.cpu.limit or container.size.memory.limit
    }
    if limits == periods[-1].limits:
        return periods
    return (*periods, Period(max(to_datetime(newest.created), periods[-1].since), limits))


def _with_past_kills(
    known: list[ObservedKill], past: Sequence[PastKill], container: Container, hours: Sequence[Hour]
) -> list[ObservedKill]:
    """The kills that are `known` already, and the `past` ones that are not among them, oldest first."""
    near = range(-SAME_KILL_WITHIN_STEPS, SAME_KILL_WITHIN_STEPS + 1)
    steps = {(kill.pod, kill.at // STEP + apart) for kill in known for apart in near}
    kills = list(known)
    for pod, _, at, limit in past:
        if (pod, at // STEP) not in steps:
            size = limit or max(container.size.memory.request or 0, _peak_before(hours, at))
            kills.append(ObservedKill(pod, pod, at, size, cause=KillCause.LIMIT if limit else KillCause.NO_LIMIT))
    return sorted(kills, key=lambda kill: (kill.at, kill.pod_uid))


def _peak_before(hours: Sequence[Hour], time: float) -> Bytes:
    """The most memory used in the hour of this time and the one before, or 0."""
    peak = max((hour.memory_peak for hour in hours if time - 2 * HOUR < hour.time <= time), default=0)
    return round_up_to_mi(int(peak))

"""Samples every governed workload, and writes to profiles in batches."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace
from prometheus_client import Counter, Gauge

from estimators.observed import LatestRound
from estimators.usage.cuts import describe_hold
from estimators.usage.daily_cpu import wants_schedule
from estimators.usage.learning import LEAST_HISTORY, learn, stored_bytes
from estimators.usage.outliers import with_outliers
from estimators.usage.review import review
from kube.client.api import Api, ApiError
from kube.owners import Workload
from kube.pods import RESOURCES
from kube.samples import Sample
from kube.times import MINUTE, Clock, to_datetime
from planning.timeline import with_timeline
from policies.precedence import ResolvedPolicy
from policies.profile import ProfileSpec
from policies.profile_actions import Change, ChangeOutcome
from policies.reasons import EventReason
from policies.usage import ReductionHold, Usage
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.actions.events import EventRecorder
from watcher.actions.profile_writer import ProfileWriter
from watcher.controllers.usage.conditions import MetricsCondition
from watcher.controllers.usage.events import usage_events
from watcher.controllers.usage.observer import ObservedWorkload, Observer
from watcher.controllers.usage.pending import UnsavedSamples
from watcher.controllers.usage.short_nodes import ShortNodes
from watcher.runtime.controller import Reconciler
from watcher.settings import Settings
from watcher.signals.reader import Signals

log = logging.getLogger(__name__)

# A round takes longer, and the writes of one workload lie further apart, as the cluster grows.
SHORTEST_ROUND, LONGEST_ROUND, PODS_A_SECOND = 15, 60, 1000
WRITE_EVERY, FIRST_WRITE_AFTER, WRITES_A_SECOND = 10 * MINUTE, 2 * MINUTE, 4

SAMPLED = Gauge("podtailor_usage_sampled_workloads", "Governed workloads that had a fresh sample in the last round.")
FAILURES = Counter("podtailor_usage_sample_failures", "Lists that the metrics API did not answer.")


class _Write(NamedTuple):
    """`waiting_since` orders the writes. It is 0 for a change of more than samples, which goes first."""

    waiting_since: float
    workload: Workload
    observed: ObservedWorkload | None


@dataclass(slots=True)
class _Namespace:
    """`workloads` have pods, or samples that are not stored yet. Each round adds the namespace's share of writes."""

    workloads: set[Workload] = field(default_factory=set)
    writes_left: float = 1
    sampled: int = 0


class UsageController(Reconciler[str]):
    """Its keys are namespaces, and each resync starts a round of samples."""

    workers = 2

    def __init__(
        self,
        api: Api,
        clock: Clock,
        settings: Settings,
        cache: ClusterCache,
        pods: PodIndex,
        profiles: ProfileWriter,
        events: EventRecorder,
        signals: Signals,
    ) -> None:
        super().__init__()
        self._clock, self._settings, self._cache = clock, settings, cache
        self._pods, self._profiles, self._events = pods, profiles, events
        self._signals = signals
        self._short_nodes = ShortNodes(self._signals, cache.nodes)
        self._observer = Observer(settings, cache, pods, profiles, self._short_nodes.is_short)
        self._condition = MetricsCondition(api, clock, cache)
        self._namespaces: dict[str, _Namespace] = {}
        self._pending: dict[Workload, UnsavedSamples] = {}
        self._error = ""
        # Of the workloads whose requests follow usage, for the controller that resizes them.
        self.latest: dict[Workload, LatestRound] = {}

    def resync(self) -> Iterable[str]:
        store = self._pods.store
        self.resync_period = seconds = min(max(len(store) / PODS_A_SECOND, SHORTEST_ROUND), LONGEST_ROUND)
        self._observer.next_round()
        self._short_nodes.next_round()
        governed = {name: store.count(name) for name in store.namespaces() if self._is_governed(name)}
        total = sum(governed.values())
        for name in governed:
            self._namespaces.setdefault(name, _Namespace())
        for name, state in self._namespaces.copy().items():
            share = seconds * WRITES_A_SECOND * (governed[name] / total if name in governed else 1)
            state.writes_left = min(state.writes_left + share, share + 1)
        SAMPLED.set(sum(state.sampled for state in self._namespaces.copy().values()))
        return list(self._namespaces)

    def reconcile(self, namespace: str) -> None:
        state = self._namespaces.setdefault(namespace, _Namespace())
        workloads = self._pods.workloads_in(namespace) if self._is_governed(namespace) else []
        listed, error = self._list(namespace) if workloads else ({}, "")
        found = filter(None, (self._observer.observe(workload, listed, self._clock()) for workload in workloads))
        seen, writes, policies, sampled = set(), list[_Write](), dict[ResolvedPolicy, bool](), 0
        for observed in found:
            if observed.follows_usage:
                policies[observed.resolved] = policies.get(observed.resolved) or bool(observed.samples)
            seen.add(observed.workload)
            sampled += bool(observed.samples)
            if write := self._keep_samples(observed, self._clock()):
                writes.append(write)
                if len(writes) > 2 * state.writes_left + 1:
                    writes = _oldest(writes, int(state.writes_left))
        SAMPLED.inc(sampled - state.sampled)
        state.sampled = sampled
        writes += self._left_behind(state.workloads - seen)
        state.workloads = seen | {workload for workload in state.workloads if workload in self._pending}
        for write in _oldest(writes, int(state.writes_left)):
            state.writes_left -= 1
            self._write(write.workload, write.observed)
        self._condition.report(namespace, policies, error)
        if not state.workloads and not workloads:
            del self._namespaces[namespace]

    def _is_governed(self, namespace: str) -> bool:
        return not self._cache.namespace_exemption(namespace) and bool(self._cache.index(namespace).ranked)

    def _list(self, namespace: str) -> tuple[Mapping[str, Sample], str]:
        """The samples by pod, and the metrics API's error if it did not answer."""
        try:
            listed, error = self._signals.pod_samples(namespace), ""
        except ApiError as failure:
            FAILURES.inc()
            listed, error = {}, "it is not installed" if failure.status == 404 else str(failure)
        if error and not self._error:
            log.warning("no usage is measured, as the metrics API does not answer", extra={"error": error})
        self._error = error
        return listed, error

    def _keep_samples(self, observed: ObservedWorkload, now: float) -> _Write | None:
        """Keeps the samples. Writes at once what prevents a kill, and returns any other write that is due."""
        workload = observed.workload
        for seen in observed.containers:
            if folded := observed.samples.get(seen.name):
                unsaved = self._pending.setdefault(workload, UnsavedSamples(now, observed.batch))
                unsaved.add(seen.name, folded.sample, seen.rules, folded.outliers)
        if observed.follows_usage:
            used = {seen.name: seen.used for seen in observed.containers}
            self.latest[workload] = LatestRound(now, used, observed.closing_in, observed.busy)
        profile, wait, changed = self._profiles.get(workload), float(WRITE_EVERY), False
        for seen in observed.containers:
            known = profile.container(seen.name)
            usage, reviewed = known.usage, review(known, seen, now)
            if _urgent_part(usage) != _urgent_part(reviewed.usage) or (seen.near_limit and not usage):
                self._write(workload, observed)
                return None
            common = observed.samples[seen.name].sample.memory if seen.name in observed.samples else 0
            outgrown = bool(seen.rules.usage_resources and usage and 0 < stored_bytes(usage.memory) < common)
            changed = changed or outgrown or reviewed != known
            wait = min(wait, seen.rules.min_history / 2, WRITE_EVERY if usage else FIRST_WRITE_AFTER)
        pending = self._pending.get(workload)
        if changed:
            return _Write(0, workload, observed)
        return _Write(pending.since, workload, observed) if pending and now >= pending.since + wait else None

    def _left_behind(self, gone: set[Workload]) -> Iterator[_Write]:
        """The writes for workloads whose pods have gone, as a CronJob's do."""
        for workload in gone:
            self.latest.pop(workload, None)
            if workload.kind in ("Pod", "Job"):
                self._pending.pop(workload, None)  # It was made for one run.
            elif pending := self._pending.get(workload):
                yield _Write(pending.since, workload, None)

    def _write(self, workload: Workload, observed: ObservedWorkload | None) -> None:
        now = self._clock()
        pending = self._pending.get(workload, UnsavedSamples(now))
        full = self._cache.profiles.count(workload.namespace) >= self._settings.max_profiles
        if full and self._profiles.find(workload) is None:
            # A new profile would push another out, perhaps one with a floor.
            self._pending.pop(workload, None)
            return

        def updated(profile: ProfileSpec) -> ProfileSpec:
            profile = _updated_profile(profile, pending, observed, now)
            return with_timeline(profile, self._cache, workload, self._pods.of(workload), now)

        try:
            before, after = self._profiles.update(workload, updated)
        except ApiError as error:
            if error.status <= 0:
                raise
            # One profile that cannot be written must not stop the others. A refusal would only come again.
            fields = {"namespace": workload.namespace, "workload": str(workload), "error": str(error)}
            log.warning("usage not stored", extra=fields)
            if error.is_transient or error.status == 409:
                pending.since = now
                return
        else:
            for event in usage_events(before, after):
                self._events.tell(workload, event)
        self._pending.pop(workload, None)


def _urgent_part(usage: Usage | None) -> object:
    """What must be stored at once when it changes, as pods are waiting for more."""
    return usage and (usage.growth, usage.hold)


def _oldest(writes: list[_Write], count: int) -> list[_Write]:
    return sorted(writes, key=lambda write: write.waiting_since)[:count]


def _updated_profile(
    profile: ProfileSpec, pending: UnsavedSamples, observed: ObservedWorkload | None, now: float
) -> ProfileSpec:
    for name, rules in pending.rules.items():
        known, least = profile.container(name), min(LEAST_HISTORY, rules.min_history)
        usage = learn(
            known.usage, pending.samples(name), least, None, rules.headroom, wants_schedule(rules), pending.batch
        )
        for resource in RESOURCES:
            usage = with_outliers(usage, resource, pending.outliers(name, resource), now)
        profile = profile.with_container(name, replace(known, usage=usage))
    for seen in observed.containers if observed else ():
        known = profile.container(seen.name)
        reviewed = review(known, seen, now)
        profile = profile.with_container(seen.name, reviewed)
        if known.usage and reviewed.usage and (hold := reviewed.usage.hold) and hold != known.usage.hold:
            profile = profile.with_change(_undoing(seen.name, hold, now))
    return profile


def _undoing(container: str, hold: ReductionHold, now: float) -> Change:
    """The entry that `history` shows for a cut that is undone."""
    amounts = (f"{resource} {amount}" for resource in RESOURCES if (amount := getattr(hold.requests, resource)))
    sizes = f"{container}: back to {', '.join(amounts)}"
    return Change(to_datetime(now), EventReason.REDUCTION_UNDONE, sizes, describe_hold(hold), (), ChangeOutcome.APPLIED)

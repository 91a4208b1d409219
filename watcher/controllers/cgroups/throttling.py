"""Stores each workload's CPU throttling in its profile, with the raise that heals it. The plan applies that raise."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from estimators.throttling import Slowdown, slowdown
from estimators.throttling_heal import MeasuredPod, Notice, most_throttled, review_throttling
from kube.cgroups import Figures
from kube.client.events import Event
from kube.owners import Workload
from kube.pods import is_guaranteed
from kube.records import PodRecord
from kube.times import MINUTE, Clock, to_datetime
from policies.profile import ProfileSpec
from policies.profile_actions import Change
from policies.reasons import EventReason
from policies.rules import Rules
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.actions.events import EventRecorder
from watcher.actions.profile_writer import ProfileWriter
from watcher.controllers.cgroups.metrics import ThrottlingMetrics
from watcher.runtime.controller import Reconciler
from watcher.settings import Settings
from watcher.signals.cgroups import CgroupFigures

# A workload's pods are read at different times. It is reviewed at most this often, however many they are.
QUIET_GAP, THROTTLED_GAP = 55, 10
# After a step, this many of the workload's pods are read more often, for this long.
HURRIED_PODS, HURRY_FOR = 3, 6 * MINUTE
# For figures within tolerance. The others are written at once.
WRITES_A_SECOND, WRITE_BURST = 2, 100


class _Limited(NamedTuple):
    """A container that has a CPU limit, with the pods in which it was measured."""

    rules: Rules
    pods: list[MeasuredPod]


class ThrottlingController(Reconciler[Workload]):
    """Each reading of a pod that has a CPU limit queues its workload."""

    resync_period = 15

    def __init__(
        self,
        clock: Clock,
        settings: Settings,
        cache: ClusterCache,
        pods: PodIndex,
        profiles: ProfileWriter,
        events: EventRecorder,
        figures: CgroupFigures,
        hurry: Callable[[PodRecord], None],
    ) -> None:
        super().__init__()
        self._clock, self._settings, self._cache, self._pods = clock, settings, cache, pods
        self._profiles, self._events, self._figures, self._hurry = profiles, events, figures, hurry
        self._metrics = ThrottlingMetrics()
        self._next_review: dict[Workload, float] = {}
        self._writes_paid_until = 0.0
        figures.listeners.append(self._pod_read)

    def activate(self, active: bool, clock: Clock = time.monotonic) -> None:
        self._metrics.clear()
        super().activate(active, clock)

    def resync(self) -> Iterable[Workload]:
        """Forgets the workloads that are no longer read, and publishes the metrics."""
        for workload, due in self._next_review.copy().items():
            if self._clock() > due + 3 * MINUTE:
                del self._next_review[workload]
                self._metrics.set(workload, {})
        self._metrics.publish()
        return ()

    def reconcile(self, workload: Workload) -> None:
        now, records = self._clock(), sorted(self._pods.of(workload), key=lambda record: record.created)
        limited = self._limited_containers(workload, records)
        slowdowns = {name: _slowdown(container) for name, container in limited.items()}
        self._metrics.set(workload, slowdowns)
        throttled = any(slowed and slowed.needed_limit for slowed in slowdowns.values())
        profile = self._store(workload, limited, throttled, now)
        stepping = [
            name
            for name, known in profile.containers.items()
            if (raised := known.throttling and known.throttling.raised)
            and not raised.healed
            and now < raised.raised_at.timestamp() + HURRY_FOR
        ]
        self._next_review[workload] = now + (THROTTLED_GAP if throttled or stepping else QUIET_GAP)
        for record in self._busiest(records, stepping):
            self._hurry(record)

    def _pod_read(self, record: PodRecord, _: dict[str, Figures]) -> None:
        has_limit = any(container.size.cpu.limit for container in record.pod.containers)
        if has_limit and (workload := self._pods.workload_of(record)):
            self.enqueue(workload, self._next_review.get(workload, 0) - self._clock())

    def _limited_containers(self, workload: Workload, records: list[PodRecord]) -> dict[str, _Limited]:
        limited: dict[str, _Limited] = {}
        for record in records:
            if not record.live or (policy := self._cache.policy_for(record.pod)) is None:
                continue
            figures = self._figures.of(record)
            for container in record.containers_in_force:
                name, limit = container.name, container.size.cpu.limit
                if not limit or container.role == "init" or (rules := policy.rules(workload, name)).ignore:
                    continue
                limited[name] = _Limited(rules, limited[name].pods if name in limited else [])
                boosted = rules.startup_boost and not record.ready
                if not boosted and name in figures and (cpu := figures[name].cpu_at(limit)):
                    author_limit = self._pods.authors(record)[name].cpu.limit
                    limited[name].pods.append(
                        MeasuredPod(record.pod.name, author_limit, is_guaranteed(record.pod), cpu)
                    )
        return limited

    def _store(self, workload: Workload, limited: dict[str, _Limited], throttled: bool, now: float) -> ProfileSpec:
        notices: dict[str, Notice] = {}

        def reviewed(profile: ProfileSpec) -> ProfileSpec:
            notices.clear()
            for name, (rules, pods) in limited.items():
                known = profile.container(name)
                throttling, notice = review_throttling(known.throttling, pods, rules, now)
                if throttling != known.throttling:
                    profile = profile.with_container(name, replace(known, throttling=throttling))
                if notice:
                    notices[name] = notice
                if notice and notice.reason != EventReason.CPU_THROTTLED:
                    why = f"container {name} {notice.message}"
                    profile = profile.with_change(
                        Change(to_datetime(now), notice.reason, reason=why, pods=(notice.pod,))
                    )
            return profile

        profile = self._profiles.get(workload)
        if reviewed(profile) != profile and self._may_write(workload, profile, throttled, now):
            _, profile = self._profiles.update(workload, reviewed)
        for name, notice in notices.items():
            warning = notice.reason != EventReason.THROTTLING_HEALED
            # The slowdown in the message changes with every reading.
            key = name if notice.reason == EventReason.CPU_THROTTLED else ""
            self._events.tell(workload, Event(notice.reason, f"Container {name} {notice.message}", warning, key))
        return profile

    def _may_write(self, workload: Workload, profile: ProfileSpec, throttled: bool, now: float) -> bool:
        if self._profiles.find(workload) is None:
            # A new profile would push another out, or be made for one quiet run.
            full = self._cache.profiles.count(workload.namespace) >= self._settings.max_profiles
            if full or (workload.kind in ("Pod", "Job") and not throttled):
                return False
        if throttled or any(known.throttling and known.throttling.raised for known in profile.containers.values()):
            return True
        paid_until = max(self._writes_paid_until, now - WRITE_BURST / WRITES_A_SECOND) + 1 / WRITES_A_SECOND
        if paid_until > now:
            return False
        self._writes_paid_until = paid_until
        return True

    def _busiest(self, records: list[PodRecord], containers: list[str]) -> list[PodRecord]:
        def cores(record: PodRecord) -> float:
            figures = self._figures.of(record)
            return sum(cpu.cores for name in containers if name in figures and (cpu := figures[name].cpu))

        live = [record for record in records if record.live] if containers else []
        return sorted(live, key=cores, reverse=True)[:HURRIED_PODS]


def _slowdown(container: _Limited) -> Slowdown | None:
    worst = most_throttled(container.pods)
    return worst and slowdown(worst.cpu.limit, worst.cpu.ratio, container.rules.throttling_tolerance)

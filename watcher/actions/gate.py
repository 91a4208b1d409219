"""The one gate for every eviction, and for every resize that restarts a container."""

import threading
from collections.abc import Callable, Collection, Mapping
from functools import partial

from msgspec.structs import replace

from disruption.checks import HEALS, SETTLES_IN, Refusal, never_happened
from disruption.decision import GONE, check_disruption
from disruption.history import replacing_disruption, with_disruption, with_state_before
from disruption.rate import EvictionRate
from kube.client.api import Api, ApiError
from kube.client.events import Event
from kube.owners import Workload
from kube.records import PodRecord
from kube.resources import PODS
from kube.times import Clock, to_datetime
from placement.room import FreeRoom
from policies.profile import ProfileSpec
from policies.profile_actions import Disruption, DisruptionOutcome, Purpose
from policies.reasons import EventReason, HoldReason
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher import metrics
from watcher.actions.events import EventRecorder
from watcher.actions.evictor import Evictor
from watcher.actions.profile_writer import ProfileWriter
from watcher.settings import Settings

_REASONS: dict[Purpose, EventReason] = {
    Purpose.HEAL: EventReason.EVICTED_TO_HEAL,
    Purpose.SCHEDULE: EventReason.EVICTED_TO_SCHEDULE,
    Purpose.REAP: EventReason.REAPED,
    Purpose.REBALANCE: EventReason.REBALANCED,
}


class Gate:
    """`evict` and `restart` return None when it is done, else the refusal, which they have reported."""

    def __init__(
        self,
        api: Api,
        clock: Clock,
        settings: Settings,
        cache: ClusterCache,
        pods: PodIndex,
        profiles: ProfileWriter,
        events: EventRecorder,
        room: FreeRoom,
    ) -> None:
        self._api, self._clock, self._settings, self._cache = api, clock, settings, cache
        self._pods, self._profiles, self._events = pods, profiles, events
        self._room = room
        self._rate: EvictionRate | None = None
        self._rate_lock = threading.Lock()
        self._evictor = Evictor(api, clock)

    def forget_rate(self) -> None:
        """Another watcher may have evicted since, so the rate is read from the profiles again."""
        self._rate = None

    def check(
        self, record: PodRecord, purpose: Purpose, restart: bool = False, killed: Collection[str] = ()
    ) -> Refusal | None:
        """The decision alone, as the profile stands now. Nothing is written, reported or counted against the rate."""
        workload, limits = self._pods.workload_of(record), self._settings.limits
        profile = self._profiles.get(workload) if workload else None
        return check_disruption(
            self._cache,
            self._pods,
            self._room,
            record,
            purpose,
            limits,
            self._clock(),
            profile=profile,
            restart=restart,
            killed=killed,
        )

    def evict(
        self,
        record: PodRecord,
        purpose: Purpose,
        reason: str,
        *,
        memory: Mapping[str, str] | None = None,
        lost: str = "",
        at_once: bool = False,
        still_wanted: Callable[[PodRecord], bool] = lambda fresh: True,
    ) -> Refusal | None:
        """`still_wanted` is the caller's own last check, on the pod as the API server has it now."""
        disruption = Disruption(to_datetime(0), purpose, record.pod.name, record.uid, record.pod.node, reason)
        disruption = replace(disruption, memory=dict(memory or {}), lost=lost)
        refused = self._disrupt(record, disruption, still_wanted, partial(self._evictor.ask, at_once=at_once))
        if not refused:
            metrics.EVICTIONS.labels(purpose).inc()
        return refused

    def restart(self, record: PodRecord, purpose: Purpose, reason: str, resize: Callable[[], None]) -> Refusal | None:
        """Runs `resize` if an eviction would be let through, budget included."""

        def act(fresh: PodRecord) -> None:
            self._evictor.ask(fresh, dry_run=True)
            resize()

        disruption = Disruption(to_datetime(0), purpose, record.pod.name, record.uid, record.pod.node, reason, True)
        return self._disrupt(record, disruption, lambda fresh: True, act)

    def judge(self, workload: Workload, eviction: Disruption, outcome: DisruptionOutcome) -> None:
        """Stores what came of an eviction. Anything but Helped backs the workload off for that purpose."""
        judged = replace(eviction, outcome=outcome, judged_at=to_datetime(self._clock()))
        self._profiles.update(workload, lambda profile: replacing_disruption(profile, eviction, judged))

    def settle(self, workload: Workload) -> None:
        """Drops the evictions and restarts that were stored but never happened."""
        disruptions, before = self._profiles.get(workload).disruptions, self._clock() - SETTLES_IN
        pods = self._pods.of(workload) if disruptions else []
        for disruption in disruptions:
            if disruption.at.timestamp() < before and never_happened(disruption, pods):
                fresh = self.fresh(workload.namespace, disruption.pod)
                if fresh and never_happened(disruption, [fresh]):
                    self._withdraw(workload, disruption)

    def fresh(self, namespace: str, name: str) -> PodRecord | None:
        body = self._api.get(PODS.path(namespace, name))
        return self._pods.store.read(body)[1] if body else None

    def _disrupt(
        self,
        record: PodRecord,
        disruption: Disruption,
        still_wanted: Callable[[PodRecord], bool],
        act: Callable[[PodRecord], None],
    ) -> Refusal | None:
        workload, pod, purpose = self._pods.workload_of(record), record.pod, Purpose(disruption.purpose)
        if workload is None:
            return GONE
        self.settle(workload)
        refused = self._refusal(record, disruption) or self._take_turn(workload, purpose)
        if not refused:
            refused = self._carry_out(workload, record, disruption, still_wanted, act)
            with self._rate_lock:
                if refused and self._rate:
                    self._rate.give_back()
        if refused:
            return refused if refused is GONE else self._events.hold(workload, purpose, pod.name, refused)
        if not disruption.restart:
            message = f"Evicted pod {pod.name}: {disruption.reason}"
            self._events.tell(
                workload, Event(_REASONS.get(purpose, EventReason.EVICTED), message, bool(disruption.lost), record.uid)
            )
        return None

    def _refusal(self, record: PodRecord, disruption: Disruption) -> Refusal | None:
        if refused := self.check(record, Purpose(disruption.purpose), disruption.restart, disruption.memory):
            return refused
        if self._settings.dry_run:
            return Refusal(
                HoldReason.DRY_RUN, f"the watcher runs with --dry-run; it would be disrupted, as {disruption.reason}"
            )
        return self._evictor.refusal(record)

    def _take_turn(self, workload: Workload, purpose: Purpose) -> Refusal | None:
        with self._rate_lock:
            if self._rate is None:
                # A stored time is cut to the second, so count it as the end of that second.
                earlier = [
                    disruption.at.timestamp() + 1
                    for profile in self._cache.profiles
                    for disruption in profile.spec.disruptions
                ]
                self._rate = EvictionRate(self._settings.limits, [min(at, self._clock()) for at in earlier])
            wait = self._rate.take(self._clock(), workload, workload.namespace, purpose in HEALS)
        rate = self._settings.limits.per_minute
        return (
            Refusal(
                HoldReason.RATE_LIMIT,
                f"it waits its turn among {rate:g} evictions a minute (--evictions-per-minute)",
                wait,
            )
            if wait
            else None
        )

    def _carry_out(
        self,
        workload: Workload,
        record: PodRecord,
        disruption: Disruption,
        still_wanted: Callable[[PodRecord], bool],
        act: Callable[[PodRecord], None],
    ) -> Refusal | None:
        fresh = self.fresh(record.pod.namespace, record.pod.name)
        if fresh is None or fresh.uid != record.uid or not still_wanted(fresh):
            return GONE
        checked = self._profiles.get(workload).disruptions
        if refused := self._refusal(fresh, disruption):
            return refused
        disruption = with_state_before(disruption, fresh, self._pods.of(workload), self._clock())
        try:
            if self._evictor.was_refused(record):
                # It is likely to be refused again, which need not cost two writes to the profile.
                self._evictor.ask(fresh, dry_run=True)
            if not self._claim(workload, disruption, checked):
                return GONE
            act(fresh)
        except ApiError as error:
            if error.status == 0:
                raise  # It may have gone through. `settle` finds out.
            if error.status < 500 or not self._went_through(fresh, disruption):
                self._withdraw(workload, disruption)
                return GONE if error.status in (404, 409) else self._evictor.remember(fresh, error)
        self._evictor.forget(record)
        self._events.release(workload, Purpose(disruption.purpose))
        return None

    def _claim(self, workload: Workload, disruption: Disruption, checked: tuple[Disruption, ...]) -> bool:
        """Stores the disruption, unless another controller has stored one since the checks read those in `checked`."""

        def claimed(profile: ProfileSpec) -> ProfileSpec:
            return with_disruption(profile, disruption) if profile.disruptions == checked else profile

        _, after = self._profiles.update(workload, claimed)
        return disruption in after.disruptions

    def _went_through(self, record: PodRecord, disruption: Disruption) -> bool:
        """A server error can come after the server has acted, and the disruption then counts like any other."""
        now = self.fresh(record.pod.namespace, record.pod.name)
        if now is None or now.uid != record.uid or now.deleting:
            return True
        return disruption.restart and now.pod.containers != record.pod.containers

    def _withdraw(self, workload: Workload, disruption: Disruption) -> None:
        self._profiles.update(workload, lambda profile: replacing_disruption(profile, disruption, None))

"""Fills in each workload's usage history from Prometheus, once."""

import logging
import random
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from estimators.usage.history import MAX_HOURS
from estimators.usage.learning import LEAST_HISTORY, history_from_hours, learn
from estimators.usage.outliers import with_outliers
from estimators.usage.page_cache import READING_AGAIN
from estimators.usage.prometheus_history import PastPeaks, PastUsage, fold_series, history_before, with_needed_cache
from kube.client.events import Event
from kube.client.prometheus import Prometheus, PrometheusError
from kube.client.prometheus_clusters import KnownPods, OtherCluster, settles_at
from kube.client.prometheus_usage import Asked, find_series, hourly_usage
from kube.owners import Workload
from kube.records import PodRecord
from kube.series import SERVICE_KINDS, pod_name_pattern
from kube.times import HOUR, MINUTE, Clock
from policies.container_profile import ContainerProfile
from policies.precedence import ResolvedPolicy
from policies.profile import ProfileSpec
from policies.reasons import EventReason
from policies.rules import Rules
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.actions.events import EventRecorder
from watcher.actions.profile_writer import ProfileWriter
from watcher.runtime.backoff import Backoff
from watcher.runtime.controller import Reconciler

log = logging.getLogger(__name__)

WORKLOADS_A_RESYNC = 60
# Prometheus needs a few scrapes of a new pod before it has a CPU rate.
RATE_WITHIN = 15 * MINUTE


class BackfillController(Reconciler[Workload]):
    """Asks Prometheus about each container once the usage controller has stored its first samples.

    Those come with the claims of autoscalers, which must be known before a long history allows a cut. A partial or
    empty result is never stored: it is reported, and asked for again later.
    """

    resync_period = 30.0

    def __init__(
        self,
        clock: Clock,
        pods: PodIndex,
        profiles: ProfileWriter,
        prometheus: Prometheus,
        cache: ClusterCache,
        events: EventRecorder,
    ) -> None:
        super().__init__()
        self._clock, self._cache, self._pods, self._profiles, self._events = clock, cache, pods, profiles, events
        self._prometheus = prometheus
        self._waits: Backoff[Workload] = Backoff(MINUTE, HOUR, clock)

    def resync(self) -> Iterable[Workload]:
        """A few at a time, to spare Prometheus."""
        due = [
            workload
            for workload in self._pods.workloads()
            if self._lacking(workload) and not self._waits.wait_left(workload)
        ]
        return random.sample(due, min(len(due), WORKLOADS_A_RESYNC))

    def reconcile(self, workload: Workload) -> None:
        records, now = self._pods.of(workload), self._clock()
        if not records or not self._lacking(workload):
            return
        try:
            past = read_past(self._prometheus, workload, records, now)
        except PrometheusError as error:
            self._try_later(workload, str(error), tell=isinstance(error, OtherCluster))
            return
        if past.warning:
            self._try_later(workload, f"Prometheus gave only part of its data ({past.warning})", tell=True)
            return
        resolved = self._cache.policy_for(records[-1].pod)
        self._profiles.update(workload, lambda profile: _filled(workload, profile, past, records, resolved, now))
        if missing := [name for name in self._lacking(workload) if (workload, name) not in past.hours]:
            is_old = now > min(record.created for record in records) + RATE_WITHIN
            self._try_later(workload, f"Prometheus has no usage of container {', '.join(missing)}", tell=is_old)

    def _lacking(self, workload: Workload) -> list[str]:
        return [name for name, known in self._profiles.get(workload).containers.items() if _lacks_past(known)]

    def _try_later(self, workload: Workload, problem: str, tell: bool = False) -> None:
        self._waits.failed(workload)
        fields = {"namespace": workload.namespace, "workload": str(workload), "error": problem}
        log.warning("past usage not read; will try again", extra=fields)
        if tell:
            message = f"Past usage is not filled in yet, and will be asked for again: {problem}"
            self._events.tell(workload, Event(EventReason.PAST_USAGE_MISSING, message, warning=True, key="backfill"))


def read_past(prometheus: Prometheus, workload: Workload, records: Sequence[PodRecord], now: float) -> PastUsage:
    """The usage of a workload's present pods, and of the earlier ones that can be told by their names."""
    names = {record.pod.name for record in records}
    settled = {record.pod.name: record.uid for record in records if now > settles_at(record)}
    known = KnownPods(names, settled, lambda _: workload)
    pattern = pod_name_pattern(workload.kind, workload.name, names)
    series = find_series(prometheus, workload.namespace, known, MAX_HOURS, now, pattern)
    containers = [container for record in records for container in record.pod.containers]
    tmpfs_pods = {container.name: ".*" for container in containers if container.tmpfs}
    asked = Asked(len(containers), workload.kind not in SERVICE_KINDS, tmpfs_pods, READING_AGAIN)
    return fold_series(hourly_usage(series, MAX_HOURS, now, asked), lambda _: workload)


def _lacks_past(known: ContainerProfile) -> bool:
    """Whether its history is short and has not been filled in. What was forgotten on purpose is not fetched back."""
    usage = known.usage
    return bool(usage and not usage.backfilled and usage.observed_seconds < MAX_HOURS * HOUR and not known.forgotten_at)


def _filled(
    workload: Workload,
    profile: ProfileSpec,
    past: PastUsage,
    records: Sequence[PodRecord],
    resolved: ResolvedPolicy | None,
    now: float,
) -> ProfileSpec:
    batch = records[-1].pod.restart_policy != "Always"
    # An outlier is listed under its pod's name or, in a DaemonSet, its node's.
    places = {
        record.pod.name: record.pod.node if workload.kind == "DaemonSet" else record.pod.name for record in records
    }
    for name, known in profile.containers.items():
        if known.usage and _lacks_past(known) and (hours := past.hours.get((workload, name))):
            earlier = history_before(history_from_hours(hours), now)
            rules = resolved.rules(workload, name) if resolved else Rules()
            least = 0 if known.usage.memory else LEAST_HISTORY
            peaks = past.peaks.get((workload, name), PastPeaks())
            usage = with_needed_cache(learn(known.usage, (), least, earlier, rules.headroom, batch=batch), peaks, now)
            for resource, by_pod in peaks.outliers.items():
                present = {places[pod]: peak for pod, peak in by_pod.items() if pod in places}
                usage = with_outliers(usage, resource, present, now)
            profile = profile.with_container(name, replace(known, usage=replace(usage, backfilled=True)))
    return profile

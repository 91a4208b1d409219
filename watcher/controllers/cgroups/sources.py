"""Reads each governed pod's cgroups once a minute: from Prometheus where it has the series, else from the kubelet.

A key is one thing to ask: a namespace of Prometheus, or a node. Each read has a thread of its own, and a key never has
two, so a node that hangs holds up nothing but its own figures.
"""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from prometheus_client import Counter

from kube.cadvisor import Reading, Readings
from kube.client.kubelets import CgroupSourceError, Kubelets, has_kubelet_address
from kube.client.prometheus import Prometheus, PrometheusError
from kube.client.prometheus_cgroups import read_cgroups
from kube.nodes import Node
from kube.pods import Container
from kube.records import PodRecord
from kube.times import MINUTE, Clock
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.controllers.cgroups.condition import CgroupCondition
from watcher.runtime.controller import Reconciler
from watcher.signals.cgroups import CgroupFigures

log = logging.getLogger(__name__)

INTERVAL = MINUTE
# While a CPU limit is being raised, its node is read about as often as cAdvisor renews its figures.
HURRIED_INTERVAL, MAX_HURRIED = 15, 50
# Each read holds memory, so when CPU is short they must wait rather than pile up. Those that failed last time, as nodes
# that hang do, have as many again to themselves.
MOST_READS = {"prometheus": 4, "kubelet": 32}
# How often the pods are sorted into keys, which takes longer as the cluster grows.
SHORTEST_RESYNC, LONGEST_RESYNC, PODS_A_SECOND = 5, 30, 3000

READS = Counter("podtailor_cgroup_reads", "Reads of cAdvisor's series, by source and outcome.", ["source", "outcome"])

_KUBELETS_OFF = (
    "the watcher runs with --no-kubelet-metrics; give it --kubelet-metrics (chart: watcher.kubeletMetrics), "
    "or a --prometheus-url that has cAdvisor's series"
)


_Found = list[tuple[Reading, Container]]


class Target(NamedTuple):
    source: Literal["prometheus", "kubelet"]
    name: str  # Of the namespace or the node.


class _PodNames(NamedTuple):
    """Two lists of the same length, which take less memory than a pair for each pod."""

    namespaces: list[str]
    names: list[str]


class CgroupSourceController(Reconciler[Target]):
    def __init__(
        self,
        clock: Clock,
        cache: ClusterCache,
        pods: PodIndex,
        figures: CgroupFigures,
        condition: CgroupCondition,
        prometheus: Prometheus | None,
        kubelets: Kubelets | None,
    ) -> None:
        super().__init__()
        self._clock, self._cache, self._pods, self._figures = clock, cache, pods, figures
        self._condition, self._prometheus, self._kubelets = condition, prometheus, kubelets
        self.targets: dict[Target, _PodNames] = {}
        self._reading: set[Target] = set()
        self._failures: dict[Target, CgroupSourceError] = {}
        self._incomplete: set[Target] = set()  # Namespaces of which Prometheus keeps only some of the series.
        self._hurried: dict[Target, float] = {}  # Until when.
        figures.will_read = self._will_read

    def activate(self, active: bool, clock: Clock = time.monotonic) -> None:
        self.targets = {}
        super().activate(active, clock)

    def resync(self) -> Iterable[Target]:
        """Sorts the pods into keys. It queues the new keys itself, spread over the interval."""
        store, cache, targets = self._pods.store, self._cache, dict[Target, _PodNames]()
        self.resync_period = min(max(len(store) / PODS_A_SECOND, SHORTEST_RESYNC), LONGEST_RESYNC)
        by_node = defaultdict[str, _PodNames](lambda: _PodNames([], []))
        for namespace in store.namespaces():
            if cache.namespace_exemption(namespace) or not cache.index(namespace).ranked:
                continue
            running = [record for record in store.in_namespace(namespace) if _is_running(record)]
            if self._prometheus and running:
                names = [record.pod.name for record in running]
                targets[Target("prometheus", namespace)] = _PodNames([namespace] * len(names), names)
            for record in () if self._prometheus_serves(namespace) else running:
                on_node = by_node[record.pod.node]
                on_node.namespaces.append(namespace)
                on_node.names.append(record.pod.name)
        targets |= {Target("kubelet", node): names for node, names in by_node.items()}
        new = [target for target in targets if target not in self.targets]
        self.targets = targets
        for index, target in enumerate(new):
            self.enqueue(target, index * INTERVAL / max(len(new), 10 * INTERVAL))
        self._figures.keep_only(self._pods)
        for target in self._failures.copy().keys() - targets.keys():
            self._failures.pop(target, None)
        self._incomplete.intersection_update(targets)
        self._condition.keep_only(targets)
        self._condition.publish(
            None if self._prometheus or self._kubelets else CgroupSourceError("NoSource", _KUBELETS_OFF)
        )
        return ()

    def reconcile(self, target: Target) -> float | None:
        if target not in self.targets:
            return None
        alike = (busy for busy in self._reading.copy() if busy.source == target.source)
        if sum((busy in self._failures) == (target in self._failures) for busy in alike) >= MOST_READS[target.source]:
            return 1
        if target not in self._reading:
            self._reading.add(target)
            threading.Thread(target=self._read_and_release, args=(target,), name="cgroups", daemon=True).start()
        return HURRIED_INTERVAL if self._clock() < self._hurried.get(target, 0) else INTERVAL

    def hurry(self, record: PodRecord) -> None:
        """Has this pod read more often for the next minute."""
        now, target = self._clock(), self._target_of(record)
        hurried = {known: until for known, until in self._hurried.items() if until > now}
        if target in hurried or len(hurried) < MAX_HURRIED:
            self._hurried = hurried | {target: now + INTERVAL}
            self.enqueue(target, HURRIED_INTERVAL)

    def read(self, target: Target) -> None:
        """Reads the target's governed pods, and notes for their policies how it went."""
        records, policies = list[PodRecord](), set[str]()
        for record in self._current(target):
            if policy := self._cache.policy_for(record.pod):
                records.append(record)
                policies.add(policy.policy.uid)
        if not records:
            self._condition.note(target, (), None)
            return
        readings = Readings({(record.pod.namespace, record.pod.name): record for record in records})
        try:
            found = self._ask(target, records, readings)
        except CgroupSourceError as error:
            # The copy has no traceback, which would keep the pods and the readings in memory.
            self._failed(target, records, policies, CgroupSourceError(error.reason, str(error)))
            return
        READS.labels(target.source, "Read").inc()
        self._failures.pop(target, None)
        if target.source == "prometheus" and self._kubelets and not _has_every_signal(found):
            # The kubelets are asked instead. Where one fails, what Prometheus has is better than nothing.
            self._incomplete.add(target)
            records = [record for record in records if Target("kubelet", record.pod.node) in self._failures]
        else:
            self._incomplete.discard(target)
        self._condition.note(target, policies if records else (), None)
        # A container may have been restarted or resized while the answer came.
        uids = {record.uid for record in records}
        self._figures.add((record for record in self._current(target) if record.uid in uids), readings)

    def _failed(self, target: Target, records: list[PodRecord], policies: set[str], error: CgroupSourceError) -> None:
        oldest = min(state.running_since or math.inf for record in records for state in record.states)
        if error.reason == "NoSeries" and 0 <= self._clock() - oldest < INTERVAL:
            self.enqueue(target, HURRIED_INTERVAL)  # The series of a new container take a while to appear.
            return
        READS.labels(target.source, error.reason).inc()
        # One line for each kind of failure, and not one for each node.
        if all(known.reason != error.reason for known in self._failures.copy().values()):
            log.info("cgroup figures are missing", extra={"source": target.source, "error": str(error)})
        self._failures[target] = error
        if target.source == "prometheus":
            # The kubelets take over at the next resync, and it is their outcome that counts.
            self._condition.note(target, (), None)
            return
        if first := self._failures.get(Target("prometheus", records[0].pod.namespace)):
            error = CgroupSourceError(error.reason, f"{first}. And {error}")
        self._condition.note(target, policies, error)
        self._figures.missed(records)

    def _read_and_release(self, target: Target) -> None:
        try:
            self.read(target)
        except Exception:
            log.exception("cgroups not read", extra={"source": target.source, "target": target.name})
        finally:
            self._reading.discard(target)

    def _ask(self, target: Target, records: list[PodRecord], readings: Readings) -> _Found:
        """Fills `readings`, and returns those of the present runs. Raises CgroupSourceError."""
        if self._prometheus and target.source == "prometheus":
            try:
                names = [record.pod.name for record in records]
                read_cgroups(self._prometheus, target.name, names, self._clock(), readings)
            except PrometheusError as error:
                raise CgroupSourceError("PrometheusFailed", str(error)) from error
            lacks = f"{self._prometheus.name} lacks cAdvisor's series of these pods; have it scrape /metrics/cadvisor"
        elif self._kubelets:
            self._kubelets.read(self._cache.nodes.get("", target.name) or Node(target.name), readings)
            lacks = (
                f"the kubelet of node {target.name} has no cAdvisor series of these pods; check its container runtime"
            )
        else:
            raise CgroupSourceError("NoSource", _KUBELETS_OFF)
        found = [
            (reading, container)
            for record in records
            for container in record.pod.containers
            if (reading := readings.of(record, container.name))
        ]
        if not found:
            raise CgroupSourceError("NoSeries", lacks)
        return found

    def _current(self, target: Target) -> list[PodRecord]:
        """The target's pods as they are now. One may have made way for another of its name, on another node."""
        listed = map(self._pods.store.get, *self.targets.get(target, ([], [])))
        running = (record for record in listed if record and _is_running(record))
        return [record for record in running if target.source == "prometheus" or record.pod.node == target.name]

    def _prometheus_serves(self, namespace: str) -> bool:
        """True until it has failed to, so that no kubelet is asked needlessly."""
        target = Target("prometheus", namespace)
        return self._prometheus is not None and target not in self._failures and target not in self._incomplete

    def _target_of(self, record: PodRecord) -> Target:
        pod = record.pod
        return (
            Target("prometheus", pod.namespace)
            if self._prometheus_serves(pod.namespace)
            else Target("kubelet", pod.node)
        )

    def _will_read(self, record: PodRecord) -> bool:
        target = self._target_of(record)
        if not self.active or target in self._failures:
            return False
        if target.source == "prometheus":
            return True
        return self._kubelets is not None and has_kubelet_address(self._cache.nodes.get("", target.name))


def _is_running(record: PodRecord) -> bool:
    return record.live and record.is_running


def _has_every_signal(found: _Found) -> bool:
    """Whether throttling, memory that cannot be reclaimed and kills each show in some container that can have them."""
    limited = [reading for reading, container in found if container.size.cpu.limit]
    return (
        (
            not limited
            or any((reading.throttled_seconds, reading.throttled_periods) != (None, None) for reading in limited)
        )
        and any((reading.active_file, reading.rss) != (None, None) for reading, _ in found)
        and any(reading.oom_events is not None for reading, _ in found)
    )

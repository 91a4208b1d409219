"""One check of one CpuReaperPolicy: which pods are hot, which are due, and whether earlier reaps helped."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from disruption import cpu_utilization
from disruption.checks import replacements
from disruption.cpu_utilization import HotPeriod
from kube.owners import Workload
from kube.pods import Size
from kube.records import PodRecord
from kube.samples import Sample
from kube.times import MINUTE
from policies.profile import ProfileSpec
from policies.profile_actions import Disruption, Purpose
from policies.reaper import ReaperScope, ReaperSpec

LEAST_PROBATION = 10 * MINUTE


class RunningPod(NamedTuple):
    """A pod that a check looks at. One that the policy does not select still shows its workload's load."""

    record: PodRecord
    author: Mapping[str, Size]
    selected: bool


class Utilization(NamedTuple):
    percent: int
    container: str = ""  # With `scope: Container`, the busiest.


class HotFinding(NamedTuple):
    """A pod that is at or over the threshold."""

    workload: Workload
    record: PodRecord
    period: HotPeriod
    container: str
    due: bool  # Whether it has been hot for `forSeconds`.
    under_load: bool  # Whether more than `maxHotPercent` of its workload's pods are hot.


@dataclass
class CheckResult:
    """What one check found among the selected pods. `cool` holds UIDs."""

    hot: list[HotFinding] = field(default_factory=list)
    cool: set[str] = field(default_factory=set)
    stale: int = 0
    unmeasured: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class CpuCheck:
    """One check of a policy. `samples` are by pod name; `periods` are those of the check before, by pod UID."""

    spec: ReaperSpec
    samples: Mapping[str, Sample]
    periods: Mapping[str, HotPeriod]
    now: float
    sample_max_age: float

    def check(self, workloads: Mapping[Workload, Sequence[RunningPod]]) -> CheckResult:
        found = CheckResult()
        for workload, members in workloads.items():
            self._check_workload(workload, members, found)
        found.hot.sort(key=lambda hot: (hot.period.since, hot.record.pod.name))
        return found

    def _check_workload(self, workload: Workload, pods: Sequence[RunningPod], found: CheckResult) -> None:
        spec, threshold = self.spec, self.spec.threshold_percent or 0
        measured = [self._utilization(running) for running in pods]
        hot = sum(used is not None and used.percent >= threshold for used in measured)
        under_load = cpu_utilization.is_load(hot, len(pods), spec.max_hot_percent)
        for (record, author, selected), used in zip(pods, measured, strict=True):
            if not selected:
                continue
            if why_skipped(spec, record, author, self.now):
                found.skipped += 1
            elif used is None and self._is_stale(record):
                found.stale += 1
            elif used is None:
                found.unmeasured += 1
            elif used.percent < threshold:
                found.cool.add(record.uid)
            else:
                found.hot.append(self._finding(workload, record, used, under_load))

    def _is_stale(self, record: PodRecord) -> bool:
        sample = self.samples.get(record.pod.name)
        return sample is not None and not cpu_utilization.is_fresh(sample, self.now, self.sample_max_age)

    def _utilization(self, running: RunningPod) -> Utilization | None:
        record, sample = running.record, self.samples.get(running.record.pod.name)
        if sample is None or self._is_stale(record) or _is_of_an_earlier_pod(sample, record):
            return None
        if self.spec.scope == ReaperScope.CONTAINER:
            capacities = cpu_utilization.container_capacities(record.pod, running.author)
            percents = (
                (cpu_utilization.percent_used(sample, capacity), capacity.containers[0]) for capacity in capacities
            )
            return max((Utilization(percent, name) for percent, name in percents if percent is not None), default=None)
        capacity = cpu_utilization.capacity(record.pod, running.author)
        percent = cpu_utilization.percent_used(sample, capacity) if capacity else None
        return None if percent is None else Utilization(percent)

    def _finding(self, workload: Workload, record: PodRecord, used: Utilization, under_load: bool) -> HotFinding:
        sampled_at = self.samples[record.pod.name].at
        longest_gap = self.sample_max_age + self.spec.check_interval_seconds
        period = cpu_utilization.extend(self.periods.get(record.uid), used.percent, sampled_at, self.now, longest_gap)
        lasted = period.lasted(self.now)
        if under_load:
            # Pods cool one by one as load passes, and the last to do so is no runaway: its time starts over.
            period, lasted = period.restarted(self.now), period.until - period.since
        return HotFinding(workload, record, period, used.container, lasted >= (self.spec.for_seconds or 0), under_load)


def _is_of_an_earlier_pod(sample: Sample, record: PodRecord) -> bool:
    """Whether the sample predates the pod. Samples go by name, which a StatefulSet reuses.

    The sample's time is the node's, so it is compared with the containers' start by the same clock, where known.
    """
    started = min((state.running_since for state in record.states if state.running_since), default=record.created)
    return sample.at <= started


def why_skipped(spec: ReaperSpec, record: PodRecord, author: Mapping[str, Size], now: float) -> str:
    """Why the policy never reaps this pod as it is now, or "". `author` is from `PodIndex.authors`."""
    capacity = cpu_utilization.capacity(record.pod, author)
    if capacity is None:
        return "the pod has no CPU request or limit to measure against"
    if spec.require_limits and not capacity.limited:
        return "a container has no CPU limit, and the policy has requireLimits"
    if spec.min_pod_age_seconds > max(now - record.created, 0):
        return f"the pod is younger than minPodAgeSeconds ({spec.min_pod_age_seconds})"
    return ""


def reap_that_failed(hot: HotFinding, profile: ProfileSpec, spec: ReaperSpec) -> Disruption | None:
    """The reap, not judged yet, that this due pod shows not to have helped: it is the reaped pod's replacement, or
    it became hot soon after the reap, as when the hot work moves to another pod."""
    latest_first = [eviction for eviction in reversed(profile.disruptions) if eviction.purpose == Purpose.REAP]
    # Both times are the watcher's.
    moved = (
        eviction
        for eviction in latest_first
        if 0 < hot.period.counted_from - eviction.at.timestamp() <= probation(spec)
    )
    reap = next(moved, None) or next(
        (eviction for eviction in latest_first if replacements(eviction, [hot.record])), None
    )
    return reap if reap and not reap.outcome else None


def probation(spec: ReaperSpec) -> float:
    """How long after a reap no other pod of the workload may turn hot, for the reap to have helped."""
    return max(LEAST_PROBATION, 2 * (spec.min_pod_age_seconds + (spec.for_seconds or 0)))


def reaps_that_helped(
    reaps: Sequence[Disruption], pods: Sequence[PodRecord], checks: Collection[CheckResult], made_before: float
) -> Iterator[Disruption]:
    """The reaps past their probation with a replacement that is measured cool, and no pod hot that is new or has
    turned hot since."""
    members = {record.uid for record in pods}
    hot = [finding for check in checks for finding in check.hot if finding.record.uid in members]
    for reap in reaps:
        uids = {record.uid for record in replacements(reap, pods)}
        at = reap.at.timestamp()
        in_doubt = any(finding.record.uid in uids or finding.period.counted_from > at for finding in hot)
        if at <= made_before and not in_doubt and any(uids & check.cool for check in checks):
            yield reap

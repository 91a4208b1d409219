"""Evicts pods that stay hot, as CpuReaperPolicies ask."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from disruption.checks import Refusal, unjudged
from disruption.decision import GONE
from disruption.reaping import (
    CheckResult,
    CpuCheck,
    HotFinding,
    RunningPod,
    probation,
    reap_that_failed,
    reaps_that_helped,
)
from kube.client.api import Api, ApiError
from kube.owners import Workload
from kube.records import PodRecord
from kube.samples import Sample
from kube.selectors import Selector
from kube.store import Store
from kube.times import MINUTE, Clock, format_duration
from policies.kind import Policy
from policies.profile_actions import DisruptionOutcome, Purpose
from policies.reaper import ReaperSpec
from policies.reasons import HoldReason
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.actions.events import EventRecorder
from watcher.actions.gate import Gate
from watcher.actions.profile_writer import ProfileWriter
from watcher.controllers.reaper.status import StatusWriter
from watcher.runtime.controller import Reconciler
from watcher.settings import Settings
from watcher.signals.reader import SHARED_FOR, Signals


@dataclass
class PolicyState:
    """The last check of one generation of one policy. It is in memory only, so a new watcher starts over."""

    policy: Policy[ReaperSpec]
    spec: ReaperSpec
    next_check: float = 0
    check: CheckResult = field(default_factory=CheckResult)
    held: dict[str, Refusal] = field(default_factory=dict)  # By pod UID.


class ReaperController(Reconciler[str]):
    """Its keys are namespaces, as one list of metrics serves all the policies of a namespace."""

    workers = 2
    resync_period = MINUTE

    def __init__(
        self,
        api: Api,
        clock: Clock,
        settings: Settings,
        cache: ClusterCache,
        pods: PodIndex,
        profiles: ProfileWriter,
        events: EventRecorder,
        gate: Gate,
        policies: Store[Policy[ReaperSpec]],
        signals: Signals,
    ) -> None:
        super().__init__()
        self._clock, self._settings, self._cache = clock, settings, cache
        self._signals = signals
        self._pods, self._profiles, self._events, self._gate = pods, profiles, events, gate
        self._policies = policies
        self._status = StatusWriter(api, clock, settings)
        self._watched: dict[str, list[PolicyState]] = {}
        policies.listeners.append(self._policy_changed)

    def resync(self) -> Iterable[str]:
        return {*self._policies.namespaces(), *self._cache.profiles.namespaces()}

    def reconcile(self, namespace: str) -> float | None:
        watched = self._follow_policies(namespace)
        if due := [state for state in watched if self._clock() >= state.next_check]:
            self._check_namespace(namespace, due)
        self._update_profiles(namespace, watched)
        return min((max(state.next_check - self._clock(), 0) for state in watched), default=None)

    def _policy_changed(self, old: Policy[ReaperSpec] | None, new: Policy[ReaperSpec] | None) -> None:
        if (changed := new or old) and (old and _key(old)) != (new and _key(new)):
            self.enqueue(changed.namespace)

    def _follow_policies(self, namespace: str) -> list[PolicyState]:
        known, watched = {_key(state.policy): state for state in self._watched.get(namespace, ())}, []
        for policy in self._policies.in_namespace(namespace):
            if policy.spec is None or self._cache.namespace_exemption(namespace):
                self._status.clear(policy)
            else:
                watched.append(known.get(_key(policy)) or PolicyState(policy, policy.spec))
                watched[-1].policy = policy
        self._watched[namespace] = watched
        if not watched:
            del self._watched[namespace]
        return watched

    def _check_namespace(self, namespace: str, due: list[PolicyState]) -> None:
        for state in due:
            # On a grid, so that policies with the same interval share one list.
            interval = state.spec.check_interval_seconds
            state.next_check = (self._clock() // interval + 1) * interval
        samples: Mapping[str, Sample] = {}
        outage = ""
        try:
            shortest = min(state.spec.check_interval_seconds for state in due)
            samples = self._signals.pod_samples(namespace, min(SHARED_FOR, shortest / 2))
        except ApiError as error:
            outage = "it is not installed; install metrics-server" if error.status == 404 else str(error)
        for state in due:
            periods = {hot.record.uid: hot.period for hot in state.check.hot}
            # Whole seconds, like the samples: a check that comes a millisecond early must not cost an interval.
            checker = CpuCheck(state.spec, samples, periods, int(self._clock()), self._settings.sample_max_age)
            state.check = checker.check(self._selected_workloads(namespace, state.spec))
        for state in due:
            outcomes = {hot.record.uid: self._reap(state, hot) for hot in state.check.hot if hot.due}
            state.held = {uid: refused for uid, refused in outcomes.items() if refused}
            self._status.write(state.policy, state.check, outcomes, outage)

    def _selected_workloads(self, namespace: str, spec: ReaperSpec) -> dict[Workload, list[RunningPod]]:
        pods = self._pods
        selected = {record.uid: record for record in pods.store.in_namespace(namespace) if self._selects(spec, record)}
        return {
            workload: [
                RunningPod(record, pods.authors(record), record.uid in selected)
                for record in filter(_runs, pods.of(workload))
            ]
            for workload in set(map(pods.workload_of, selected.values()))
            if workload
        }

    def _selects(self, spec: ReaperSpec, record: PodRecord) -> bool:
        matches = (spec.pod_selector or Selector()).matches(record.pod.labels)
        return matches and _runs(record) and not self._cache.exemption(record.pod)

    def _reap(self, watched: PolicyState, hot: HotFinding) -> Refusal | None:
        spec, policy, record = watched.spec, watched.policy, hot.record
        if hot.under_load:
            why = (
                f"more than {spec.max_hot_percent}% of the workload's pods are hot, which is load, not a runaway; "
                "a replacement would be hot too, so add replicas or CPU"
            )
            return self._events.hold(hot.workload, Purpose.REAP, record.pod.name, Refusal(HoldReason.LOAD, why))
        if spec.dry_run:
            return self._events.hold(hot.workload, Purpose.REAP, record.pod.name, self._dry_run_result(policy, hot))
        if why := spec.why_wait(self._clock()):
            return self._events.hold(hot.workload, Purpose.REAP, record.pod.name, Refusal(HoldReason.CLOSED, why))
        if earlier := reap_that_failed(hot, self._profiles.get(hot.workload), spec):
            self._gate.judge(hot.workload, earlier, DisruptionOutcome.NO_HELP)

        def still_wanted(fresh: PodRecord) -> bool:
            present = self._policies.get(policy.namespace, policy.name)
            unchanged = present is not None and _key(present) == _key(policy)
            return unchanged and self._selects(spec, fresh) and fresh.pod.containers == record.pod.containers

        lasted = format_duration(hot.period.until - hot.period.since)
        subject = f"container {hot.container}" if hot.container else "it"
        reason = (
            f"{subject} is at {hot.period.percent}% of its CPU capacity, "
            f"and has been at {spec.threshold_percent}% or more for {lasted} ({policy})"
        )
        return self._gate.evict(record, Purpose.REAP, reason, still_wanted=still_wanted)

    def _dry_run_result(self, policy: Policy[ReaperSpec], hot: HotFinding) -> Refusal:
        """What a dry run reports: the gate's refusal, or else that the pod would be evicted."""
        refused = self._gate.check(hot.record, Purpose.REAP)
        return refused or Refusal(HoldReason.DRY_RUN, f"it would be evicted, but {policy} has dryRun set")

    def _update_profiles(self, namespace: str, watched: list[PolicyState]) -> None:
        """Releases holds that no policy has any more, and notes the reaps that helped."""
        checks = [state.check for state in watched]
        reasons: dict[Workload, set[str]] = {}
        for state in watched:
            for hot in state.check.hot:
                if (refused := state.held.get(hot.record.uid, GONE)) is not GONE:
                    reasons.setdefault(hot.workload, set()).add(refused.reason)
        made_before = self._clock() - max((probation(state.spec) for state in watched), default=0)
        for stored in self._cache.profiles.in_namespace(namespace):
            workload = stored.workload
            self._events.keep_only(workload, Purpose.REAP, reasons.get(workload, ()))
            if reaps := unjudged(self._profiles.get(workload), Purpose.REAP):
                for reap in reaps_that_helped(reaps, self._pods.of(workload), checks, made_before):
                    self._gate.judge(workload, reap, DisruptionOutcome.HELPED)


def _key(policy: Policy[ReaperSpec]) -> tuple[str, int]:
    return policy.uid, policy.generation


def _runs(record: PodRecord) -> bool:
    return record.phase == "Running" and not record.deleting

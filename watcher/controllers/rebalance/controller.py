"""Runs each RebalancePolicy at its interval.

One pod is on the move at a time, in the whole cluster, and each move is planned afresh from the caches: the scheduler
chooses at random between equals, so the second move of a plan is only a guess until the first has landed.
"""

import math
import time
from collections.abc import Container, Iterable

from kube.client.api import Api, ApiError
from kube.owners import Workload
from kube.store import Store
from kube.times import MINUTE, Clock, parse_duration, to_seconds
from placement.cluster import MeasuredUsage
from placement.rebalance.plan import Move, NodeState, RebalancePlan, RunProgress
from placement.rebalance.planner import plan
from policies.kind import Policy
from policies.profile_actions import Purpose
from policies.reasons import HoldReason
from policies.rebalance import RebalanceSpec
from policies.windows import windows_of
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.actions.events import EventRecorder
from watcher.actions.gate import Gate
from watcher.actions.policy_status import apply_status, condition
from watcher.actions.profile_writer import ProfileWriter
from watcher.controllers.rebalance import metrics
from watcher.controllers.rebalance.move_outcomes import MoveTracker
from watcher.controllers.rebalance.reader import RunReader
from watcher.controllers.rebalance.run import CONDITION, BalanceReason, Run, begin, due_at
from watcher.runtime.controller import Reconciler
from watcher.settings import Settings
from watcher.signals.reader import Signals

# The only key.
CLUSTER = "cluster"
POLL = 0.5
SAMPLE_POLL = 5.0
MAX_REFUSALS = 10

RebalancePolicy = Policy[RebalanceSpec]


class RebalanceController(Reconciler[str]):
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
        policies: Store[RebalancePolicy],
        signals: Signals,
    ) -> None:
        super().__init__()
        self._api, self._clock, self._settings, self._cache = api, clock, settings, cache
        self._pods, self._events, self._gate, self._policies = pods, events, gate, policies
        self._tracker = MoveTracker(clock, settings, cache, pods, profiles, events, gate, policies)
        self._signals = signals
        self._run: Run | None = None
        # By policy UID and generation. The status says when too, but its cache may be a moment behind.
        self._next_runs: dict[tuple[str, int], tuple[float, RunProgress]] = {}
        self._policies.listeners.append(self._policy_changed)

    def resync(self) -> Iterable[str]:
        return [CLUSTER]

    def reconcile(self, key: str = CLUSTER) -> float:
        if self._run and not self._is_current(self._run.policy):
            self._run = None
        wait = 0.0 if self._run else self._begin_next()
        if self._follow_moves():
            return POLL
        return self._advance(self._run) if self._run else wait

    def _begin_next(self) -> float:
        """Begins the most overdue run, or returns the time until one is due."""
        now, valid = self._clock(), [(policy, policy.spec) for policy in self._policies if policy.spec]
        versions = {_version(policy) for policy, _ in valid}
        self._next_runs = {key: run for key, run in self._next_runs.items() if key in versions}
        if not valid:
            self._release_holds(keep=())
            return MINUTE
        policy, spec = min(valid, key=lambda pair: self._next_run(*pair)[0])
        due, progress = self._next_run(policy, spec)
        if due <= now:
            self._run = begin(policy, spec, now)
            self._run.progress = progress
            metrics.introduce(policy.name)
        return min(due - now, MINUTE)

    def _next_run(self, policy: RebalancePolicy, spec: RebalanceSpec) -> tuple[float, RunProgress]:
        """When the policy's next run is due, and where it starts. While its windows are closed, it waits."""
        due, progress = self._next_runs.get(_version(policy)) or (due_at(policy, spec), RunProgress())
        if self._why_wait(spec):
            due = math.inf if spec.freeze else max(due, windows_of(spec.windows).next_change(self._clock()))
        return due, progress

    def _why_wait(self, spec: RebalanceSpec) -> str:
        """A dry run moves nothing, and so never waits."""
        return "" if spec.dry_run else spec.why_wait(self._clock())

    def _follow_moves(self) -> bool:
        """Judges the moves that have ended, and returns whether one is still under way."""
        run = self._run
        for result in self._tracker.judge(run.open_move.destinations if run and run.open_move else ()):
            if run and (move := run.note_result(result)):
                metrics.MOVES.labels(run.policy.name, move.strategy, result.label).inc()
        return bool(self._tracker.open_moves())

    def _advance(self, run: Run) -> float:
        if why := self._why_wait(run.spec):
            return self._finish(run, BalanceReason.CLOSED, f"The run ended early, as {why}")
        try:
            planned = self._plan(run)
        except ApiError as error:
            return self._finish(
                run, BalanceReason.CANNOT_READ, f"Nothing is moved, as the cluster could not be read: {error}"
            )
        if planned is None:
            return SAMPLE_POLL
        run.note_plan(planned)
        metrics.PLANNED.labels(run.policy.name).set(run.status.planned)
        if planned.moves and (run.spec.dry_run or self._settings.dry_run):
            run.note_dry_run(planned)
            return self._finish(run, BalanceReason.DRY_RUN, "Pods would be moved; see status.moves")
        if planned.moves and len(run.held) < MAX_REFUSALS:
            return self._move(run, planned.moves[0])
        if planned.stays or planned.moves:
            # A plan that ran out of time is taken up where it stopped.
            progress = RunProgress(refused=planned.progress.refused) if planned.cut_short else None
            return self._finish(
                run, BalanceReason.PODS_STAY, "No more pods move in this run; see status.stays", progress
            )
        if unmeasured := [node.name for node in planned.nodes if node.before.state == NodeState.UNMEASURED]:
            message = f"{len(unmeasured)} of the nodes have no fresh usage sample, such as {unmeasured[0]}"
            return self._finish(run, BalanceReason.NO_SAMPLES, message)
        return self._finish(run, BalanceReason.BALANCED, "No pod needs to move")

    def _plan(self, run: Run) -> RebalancePlan | None:
        """The run's next moves, or None while the samples still show the cluster as it was before the last move."""
        now, started = self._clock(), time.monotonic()
        others = [
            other.spec
            for other in self._policies
            if other.spec and not other.spec.dry_run and other.uid != run.policy.uid
        ]
        needs_usage = any(spec.needs_usage for spec in (run.spec, *others))
        run.reader = run.reader or RunReader(
            self._api, self._settings, self._cache, self._pods, self._gate, self._signals
        )
        while run.landed_on:
            run.reader.refresh_images(run.landed_on.pop())
        usage = run.reader.usage(now, self._tracker.last_judged_at()) if needs_usage else MeasuredUsage()
        if usage is None:
            return None
        cluster = run.reader.inputs.cluster(now, run.held)
        planned = plan(cluster, run.spec, others=others, usage=usage, progress=run.progress, limit=run.evictions_left)
        metrics.PLAN_SECONDS.labels(run.policy.name).set(time.monotonic() - started)
        return planned

    def _move(self, run: Run, move: Move) -> float:
        assert move.pod.group
        self._tracker.follow(move.pod.group.workload)
        refusal = self._gate.evict(
            move.pod.record,
            Purpose.REBALANCE,
            f"{move.reason}; {run.policy} expects its replacement on {move.destination}",
            still_wanted=lambda fresh: fresh.ready and self._is_current(run.policy) and not self._why_wait(run.spec),
        )
        if refusal is None:
            run.note_eviction(move)
            self._report(run, BalanceReason.MOVING, "Pods are being moved, one at a time")
        elif refusal.reason == HoldReason.RATE_LIMIT:
            return refusal.retry_in
        else:
            run.held[move.pod.group.workload] = refusal.message
        return POLL

    def _finish(self, run: Run, reason: BalanceReason, message: str, progress: RunProgress | None = None) -> float:
        self._report(run, reason, message)
        self._release_holds(keep=run.held)
        due = to_seconds(run.status.last_run_at) + parse_duration(run.spec.interval)
        self._run, self._next_runs[_version(run.policy)] = None, (due, progress or RunProgress())
        return POLL

    def _release_holds(self, keep: Container[Workload]) -> None:
        """Clears the gate's past refusals from the profiles, where `explain` would go on showing them."""
        for profile in self._cache.profiles:
            if Purpose.REBALANCE in profile.spec.holds and profile.workload not in keep:
                self._events.release(profile.workload, Purpose.REBALANCE)

    def _report(self, run: Run, reason: BalanceReason, message: str) -> None:
        policy = self._policies.get("", run.policy.name) or run.policy
        state = condition(policy, CONDITION, reason == BalanceReason.BALANCED, reason, message, self._clock())
        if _version(policy) == _version(run.policy):
            apply_status(self._api, policy, "podtailor-rebalance", run.written(state))

    def _is_current(self, policy: RebalancePolicy) -> bool:
        latest = self._policies.get("", policy.name)
        return latest is not None and _version(latest) == _version(policy)

    def _policy_changed(self, old: RebalancePolicy | None, new: RebalancePolicy | None) -> None:
        if old and not new:
            metrics.forget(old.name)
        if not old or not new or _version(old) != _version(new):
            self.enqueue(CLUSTER)


def _version(policy: RebalancePolicy) -> tuple[str, int]:
    return policy.uid, policy.generation

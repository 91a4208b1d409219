"""Follows each move to its end. It works from the stored evictions, so a new watcher finishes what another began."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from disruption.checks import never_happened, replacements, unjudged
from disruption.movable import RebalanceInputs
from kube.client.events import Event
from kube.owners import Workload
from kube.records import PodRecord
from kube.store import Store
from kube.times import MINUTE, Clock, format_duration, to_seconds
from placement.rebalance.move_helped import has_helped
from policies.kind import Policy
from policies.profile import ProfileSpec
from policies.profile_actions import Disruption, DisruptionOutcome, Purpose
from policies.reasons import EventReason
from policies.rebalance import RebalanceSpec
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.actions.events import EventRecorder
from watcher.actions.gate import Gate
from watcher.actions.profile_writer import ProfileWriter
from watcher.controllers.rebalance.metrics import MoveLabel
from watcher.settings import Settings

READY_WITHIN = 10 * MINUTE
# A pod that is shutting down sways the scheduler until it has gone, which the next forecast cannot time.
GONE_WITHIN = MINUTE


class MoveResult(NamedTuple):
    """How a move ended. `node` is empty if the replacement got none, and `problem` is empty if the move helped."""

    node: str
    problem: str = ""

    @property
    def outcome(self) -> DisruptionOutcome:
        return DisruptionOutcome.NO_HELP if self.problem else DisruptionOutcome.HELPED

    @property
    def label(self) -> MoveLabel:
        return MoveLabel.HELPED if not self.problem else MoveLabel.FUTILE if self.node else MoveLabel.UNPLACED


class MoveTracker:
    def __init__(
        self,
        clock: Clock,
        settings: Settings,
        cache: ClusterCache,
        pods: PodIndex,
        profiles: ProfileWriter,
        events: EventRecorder,
        gate: Gate,
        policies: Store[Policy[RebalanceSpec]],
    ) -> None:
        self._clock, self._pods, self._inputs = clock, pods, RebalanceInputs(cache, pods, gate.check, settings.limits)
        self._cache, self._profiles, self._events, self._gate = cache, profiles, events, gate
        self._policies = policies
        self._latest: Workload | None = None

    def follow(self, workload: Workload) -> None:
        """Remembers the workload of the latest move, whose profile may be too new to be in the cache."""
        self._latest = workload

    def open_moves(self) -> list[tuple[Workload, Disruption]]:
        return [
            (workload, eviction)
            for workload, profile in self._with_evictions()
            for eviction in unjudged(profile, Purpose.REBALANCE)
        ]

    def last_judged_at(self) -> float:
        stored = (eviction for _, profile in self._with_evictions() for eviction in profile.disruptions)
        return max(
            (to_seconds(eviction.judged_at) for eviction in stored if eviction.purpose == Purpose.REBALANCE), default=0
        )

    def _with_evictions(self) -> list[tuple[Workload, ProfileSpec]]:
        """The profiles that hold evictions, as this watcher last wrote them."""
        workloads = {profile.workload for profile in self._cache.profiles if profile.spec.disruptions}
        workloads.update([self._latest] if self._latest else [])
        return [(workload, self._profiles.get(workload)) for workload in workloads]

    def judge(self, expected: Sequence[str]) -> Iterator[MoveResult]:
        """Stores the outcome of each move that has ended. `expected` are the nodes that the plan named, if known."""
        for workload, eviction in self.open_moves():
            pods = self._pods.of(workload)
            if never_happened(eviction, pods):
                self._gate.settle(workload)
            elif result := self._result(eviction, pods, expected):
                self._gate.judge(workload, eviction, result.outcome)
                if result.problem:
                    message = f"Moving pod {eviction.pod} did not help, so the next move waits longer: {result.problem}"
                    self._events.tell(workload, Event(EventReason.REBALANCE_FUTILE, message, warning=True))
                yield result

    def _result(self, eviction: Disruption, pods: list[PodRecord], expected: Sequence[str]) -> MoveResult | None:
        age, uid = self._clock() - eviction.at.timestamp(), eviction.pod_uid
        new = min(
            (record for record in replacements(eviction, pods) if record.live),
            key=lambda record: record.created,
            default=None,
        )
        node = new.pod.node if new else ""
        if node == eviction.node:
            return MoveResult(node, f"its replacement landed on {node} again")
        if not pods and age >= GONE_WITHIN:
            return MoveResult("", "the workload has no pods any more")
        if new is None or not new.ready:
            state = f"was not ready on {node}" if node else "had no node"
            late = f"its replacement {state} after {format_duration(READY_WITHIN)}"
            return MoveResult(node, late) if age >= READY_WITHIN else None
        if age < GONE_WITHIN and any(record.uid == uid for record in pods):
            return None
        if node in expected or self._helped_after_all(eviction, new):
            return MoveResult(node)
        return MoveResult(node, f"its replacement landed on {node}, which is no better")

    def _helped_after_all(self, eviction: Disruption, new: PodRecord) -> bool:
        specs = [policy.spec for policy in self._policies if policy.spec]
        # With its policy gone, nothing is left to judge by but that the pod has moved.
        return not specs or has_helped(self._inputs.cluster(self._clock()), specs, eviction.node, new.uid)

"""Carries a plan's steps out, through the gate and the resizer."""

import threading
from functools import partial

from msgspec.structs import replace

from disruption.checks import Refusal
from disruption.losses import what_would_be_lost
from estimators.observed import PROPAGATION
from estimators.request_cap import with_cap
from estimators.view import WorkloadView
from kube.client.events import Event
from kube.owners import Workload
from kube.records import PodRecord
from kube.times import MINUTE, Clock, format_time, to_datetime, to_seconds
from planning.heals import FOR_ALL_PODS, JUDGE_EVERY
from planning.shortages import LOOK_AGAIN
from planning.steps import CapStep, EvictStep, GrantStep, HoldStep, Plan, PlanStep, ResizeStep
from policies.profile import ProfileSpec
from policies.profile_actions import Change, ChangeOutcome, Purpose
from policies.reasons import HoldReason
from watcher.actions.events import EventRecorder
from watcher.actions.gate import Gate
from watcher.actions.profile_writer import ProfileWriter
from watcher.actions.resizer import Resizer

_PURPOSES = (Purpose.HEAL, Purpose.USAGE, Purpose.SCHEDULE, Purpose.START)
# What a pod was refused earlier is remembered by the resizer, and is in no step of a later plan.
_OF_RESIZES = (HoldReason.RESIZE_REFUSED, HoldReason.RESIZE_PUT_OFF)
_FOR_ALL_RESIZES = (HoldReason.RESIZES_PENDING, HoldReason.DRY_RUN)


class StepRunner:
    def __init__(
        self, clock: Clock, profiles: ProfileWriter, events: EventRecorder, gate: Gate, resizer: Resizer
    ) -> None:
        self._clock, self._profiles, self._events, self._gate, self._resizer = clock, profiles, events, gate, resizer
        self._stored_at: dict[Workload, float] = {}  # Oldest first.
        self._lock = threading.Lock()

    def hook_must_see(self, workload: Workload) -> None:
        """Notes that the workload's next pod has a new size, which takes a moment to reach every webhook replica."""
        now = self._clock()
        with self._lock:
            self._stored_at.pop(workload, None)
            self._stored_at[workload] = now
            while self._stored_at[oldest := next(iter(self._stored_at))] < now - 5 * PROPAGATION:
                del self._stored_at[oldest]

    def settle(self, view: WorkloadView) -> WorkloadView:
        """The view, with what the gate and the resizer have learned of their earlier requests."""
        self._gate.settle(view.workload)
        for record in view.records:
            self._resizer.note_if_put_off(view.workload, record)
        profile, stored_at = self._profiles.get(view.workload), self._stored_at.get(view.workload)
        if stored_at is None:
            # Raised by an earlier watcher, at a time that is stored cut to the second.
            floors = (known.floor for known in profile.containers.values() if known.floor)
            stored_at = max((to_seconds(floor.raised_at) + 1 for floor in floors), default=0)
        # A time well ahead of ours is a slip or a wrong clock, and is not waited for.
        wait = stored_at + PROPAGATION - self._clock()
        refused = self._resizer.refused(view.records)
        observed = replace(view.observed, hook_sees_in=wait if 0 < wait < MINUTE else 0, refused_resizes=refused)
        return replace(view, profile=profile, observed=observed)

    def carry_out(self, view: WorkloadView, planned: Plan) -> float | None:
        """Returns when to plan again, if no change in the cluster would bring that about."""
        waits, reasons, skipped = list(planned.waits), set[str](), set[type]()
        held: set[tuple[str, Purpose]] = set()
        # A profile has one hold for each purpose. Two for one pod would take turns, and each write brings a new plan.
        for step in sorted(planned.steps, key=lambda step: isinstance(step, HoldStep)):
            if type(step) in skipped or (isinstance(step, HoldStep) and (step.member.record.uid, step.purpose) in held):
                continue
            refusal = self._take(view.workload, step)
            if isinstance(step, EvictStep) and (refusal is None or refusal.reason in FOR_ALL_PODS):
                skipped.add(EvictStep)
                waits += [] if refusal else [JUDGE_EVERY]
            if isinstance(step, ResizeStep) and refusal is None and planned.more_in is not None:
                waits.append(planned.more_in)
            if isinstance(step, CapStep | GrantStep):
                waits.append(PROPAGATION if refusal is None else refusal.retry_in)
            elif refusal:
                reasons.add(refusal.reason)
                held.add((step.member.record.uid, step.purpose))
                # After a refusal of the whole, a smaller part may go through.
                waits.append(0 if refusal.reason is HoldReason.RESIZE_REFUSED else refusal.retry_in)
                if isinstance(step, ResizeStep) and refusal.reason in _FOR_ALL_RESIZES:
                    skipped.add(ResizeStep)
        if self._resizer.refused(view.records):
            reasons.update(_OF_RESIZES)
        for purpose in _PURPOSES:
            self._events.keep_only(view.workload, purpose, reasons)
        return min(waits, default=None)

    def _take(self, workload: Workload, step: PlanStep) -> Refusal | None:
        match step:
            case ResizeStep(member, sizes, purpose, reason, notice):
                refusal = self._resizer.resize(member.record, sizes, purpose, reason)
                if notice and not refusal:
                    self._events.tell(workload, Event(*notice))
                return refusal
            case EvictStep(member, purpose, reason, memory, lost, at_once):
                still_wanted = partial(_is_still_wanted, step)
                return self._gate.evict(
                    member.record, purpose, reason, memory=memory, lost=lost, at_once=at_once, still_wanted=still_wanted
                )
            case HoldStep(member, purpose, refusal):
                is_passing = refusal.reason in (HoldReason.WAITING, HoldReason.GONE)
                return refusal if is_passing else self._events.hold(workload, purpose, member.pod.name, refusal)
            case GrantStep(grant, notice):
                self._profiles.update(workload, lambda profile: replace(profile, quota_grant=grant))
                self.hook_must_see(workload)
                if notice:
                    self._events.tell(workload, Event(*notice))
                return None
            case CapStep():
                return self._cap(step)

    def _cap(self, step: CapStep) -> Refusal | None:
        now, names = self._clock(), " and ".join("CPU" if name == "cpu" else name for name in step.caps.resources)
        sizes = f"{names} requests at most {'what fits' if step.caps.requests else 'as written'}"
        change = Change(to_datetime(now), step.reason, sizes, step.why, outcome=ChangeOutcome.APPLIED)

        def capped(profile: ProfileSpec) -> ProfileSpec:
            changed = with_cap(profile, step.caps, step.why, now)
            return profile if changed is profile else changed.with_change(change)

        before, after = self._profiles.update(step.workload, capped)
        if (cap := after.request_cap) is None or cap == before.request_cap:
            return Refusal(HoldReason.WAITING, "its requests are capped already", LOOK_AGAIN)
        self.hook_must_see(step.workload)
        target = "what fits" if step.caps.requests else "its author's"
        message = f"Its {names} requests are held to {target} until {format_time(cap.until.timestamp())}: {step.why}"
        self._events.tell(step.workload, Event(step.reason, message, warning=True))
        return None


def _is_still_wanted(step: EvictStep, fresh: PodRecord) -> bool:
    """The last check, on the pod as the API server has it now."""
    if step.purpose is Purpose.SCHEDULE:
        return not fresh.pod.node
    return not fresh.ready and what_would_be_lost(fresh, step.memory) == step.lost

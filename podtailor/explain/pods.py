"""Why each pod has the size that it has, and what will happen to it. The decisions are the watcher's own."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from disruption.raised_requests import requests_of, unraised
from disruption.resizing import ResizeKind
from estimators.estimator import SizingRule
from estimators.heap_deaths import limit_at_start, unhealable_heap_deaths
from estimators.observed import NOTHING_FRESH, Observed
from estimators.request_cap import active_cap
from estimators.sizing import Sizing
from estimators.view import Member, WorkloadView
from kube.pods import Pod
from kube.quantity import format_memory
from kube.records import PodRecord
from kube.resize import describe_resize
from kube.times import format_time, to_seconds
from planning.outcomes import with_outcomes
from planning.plan import plan
from planning.shortages import STRANDED_AFTER
from planning.steps import EvictStep, HoldStep, ResizeStep
from podtailor.explain.model import PodGroup
from policies.fields import POLICY_ANNOTATION
from policies.precedence import ResolvedPolicy
from policies.profile_actions import Purpose
from policies.reasons import HoldReason
from state.author_size import AuthorSizes


class PodExplainer:
    def __init__(self, view: WorkloadView, policy_written_at: float) -> None:
        # As the watcher does, and taking every running container to have a fresh sample.
        view = view.with_profile(with_outcomes(view))
        used = {container.name: 1 for member in view.members for container in member.pod.containers}
        refused = {
            member.record.uid: dict.fromkeys(map(str, ResizeKind), math.inf)
            for member in view.members
            for hold in view.profile.holds.values()
            if hold.reason == HoldReason.RESIZE_REFUSED and hold.pod == member.pod.name
        }
        observed = Observed(NOTHING_FRESH._replace(used=used), refused)
        self.view, self.plan = view, plan(replace(view, observed=observed), every_pod=True)
        self.workload, self.profile, self.now = view.workload, view.profile, view.now
        self.policy_written_at = policy_written_at

    def groups(self, records: list[PodRecord]) -> list[PodGroup]:
        members = {member.record.uid: member for member in self.view.members}
        groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
        for record in filter(lambda record: record.uid in members, records):
            groups.setdefault((_sizes(record.pod), tuple(self._why(members[record.uid]))), []).append(record.pod.name)
        return [PodGroup(sorted(names), sizes, why) for (sizes, why), names in groups.items()]

    def _why(self, member: Member) -> Iterator[str]:
        record, authors = member.record, member.authors
        yield from (
            f"container {state.name} cannot start: {state.start_error}" for state in record.states if state.start_error
        )
        yield from (f"container {name} {advice}" for name, advice in unhealable_heap_deaths(record))
        for state in record.states:
            if limit := limit_at_start(self.profile.container(state.name), record, state.restarts):
                yield f"container {state.name} started at {format_memory(limit)}, and keeps that heap until it restarts"
        if record.live and not record.pod.node:
            yield from self._why_pending(record, authors)
        yield from self._why_this_size(member)
        if record.resized_by_others:
            yield "somebody else has resized it, and Podtailor does not take that back"
        if record.resize_pending:
            said = record.resize_message or "it gives no reason"
            yield f"the kubelet puts its resize off ({record.resize_pending}): {said}"

    def _why_pending(self, record: PodRecord, authors: AuthorSizes) -> Iterator[str]:
        yield f"it is Pending: {record.unschedulable or 'the scheduler has not placed it yet'}"
        if requests_of(unraised(record.pod, authors)) == requests_of(record.pod):
            yield "it requests no more than its author wrote"
        elif cap := active_cap(self.profile, self.now):
            yield f"Podtailor raised its requests; they step down until {format_time(cap.until.timestamp())}"
        elif record.unschedulable:
            yield f"Podtailor raised its requests; after {STRANDED_AFTER} s they step down, if its author's would fit"

    def _why_this_size(self, member: Member) -> Iterator[str]:
        record, pod, authors, policy = member.record, member.pod, member.authors, member.policy
        next_pod = member.replacement()
        written, fresh = next_pod.pod, plan(replace(self.view, next_pod=next_pod, room=None)).next_pod
        changed = written.containers != pod.containers or bool(authors.guessed)
        if (
            policy
            and fresh.containers
            and [sized.size for sized in fresh.containers] == [container.size for container in pod.containers]
        ):
            yield "it has the sizes that a new pod would get" if fresh.changed else self._why_no_change(fresh, policy)
            if not changed and not record.may_lack_memory:
                return
        elif policy is None or not fresh.mode.patches:
            reason = fresh.skipped or f"{policy and policy.title} is in mode Recommend"
            yield f"{_how_changed(record)}; now {reason}" if changed else f"not changed: {reason}"
        else:
            yield self._why_behind(record, fresh, policy)
        if authors.guessed:
            yield "it was resized with no record of its author's size"
        elif changed:
            yield f"its author's size: {describe_resize(pod, authors)}"
        is_behind = fresh.admitted(written).containers != pod.containers
        if outlook := self._outlook(member, is_behind):
            yield outlook

    def _why_no_change(self, fresh: Sizing, policy: ResolvedPolicy) -> str:
        if all(policy.rules(self.workload, sized.container.name).ignore for sized in fresh.containers):
            return f"not changed: an override of {policy.title} ignores it"
        if last_steps := [sized.steps[-1].why for sized in fresh.containers if sized.steps]:
            return f"not changed: {'; '.join(dict.fromkeys(last_steps))}"
        floors = any(known.floor for known in self.profile.containers.values())
        memory = "no OOM floor that holds for its revision is above its memory" if floors else "it has no OOM floor"
        return f"not changed: {memory}, and no other rule of {policy.title} applies"

    def _why_behind(self, record: PodRecord, fresh: Sizing, policy: ResolvedPolicy) -> str:
        floors = [known.floor for known in self.profile.containers.values() if known.floor]
        raised_at = max((to_seconds(floor.raised_at or floor.killed_at) for floor in floors), default=0)
        rules = {step.rule for sized in fresh.containers for step in sized.steps}
        annotated = POLICY_ANNOTATION in record.pod.annotations
        if not fresh.changed:
            return "it was changed for a floor, a rule or usage that no longer applies"
        if SizingRule.BOOST in rules and annotated and record.ready:
            return "a new pod would get a startup boost, which is taken back once it is Ready"
        if record.resized_at:
            return "it was resized in place, which cannot give it all the sizes of a new pod"
        if SizingRule.OOM_FLOOR in rules and record.created <= raised_at:
            return "it was created before the floor was raised"
        if record.created <= self.policy_written_at:
            return f"it was created before {policy.title} was last written"
        if rules & {SizingRule.USAGE, SizingRule.GROWTH}:
            return "the recommendation has changed since it was sized"
        if annotated:
            return "the bounds on its size have changed since it was created"
        return "it came through unsized: the hook was down or too slow, or a quota had no room at the time"

    def _outlook(self, member: Member, is_behind: bool) -> str:
        """What the plan has for the pod. The watcher's own hold comes first, as it knows budgets and the rate."""
        record, holds = member.record, self.profile.holds
        if not record.live:
            return "it has ended, or is ending" if is_behind else ""
        steps, sizing = self.plan.steps_for(record.uid), self.plan.running.get(record.uid)
        heals = [step for step in steps if step.purpose == Purpose.HEAL and not isinstance(step, ResizeStep)]
        if heals or record.uid in self.plan.crashes:
            held = holds.get(Purpose.HEAL) or next((step.refusal for step in heals if isinstance(step, HoldStep)), None)
            if held is None or held.reason == HoldReason.WAITING:
                lost = next((step.lost for step in heals if isinstance(step, EvictStep)), "")
                return f"it is crash-looping, and is due to be evicted{lost and f', which loses {lost}'}"
            return f"it is crash-looping, and healing is held back: {held.message}"
        if sizing and sizing.changed:
            if hold := holds.get(Purpose.USAGE) or holds.get(Purpose.HEAL):
                return f"its resize is held back: {hold.message}"
            when = "" if steps else ", when its turn comes" if record.ready else ", once it runs and is Ready"
            return f"it is due to be resized in place{when}"
        if not is_behind:
            return ""
        if sizing and member.policy and sizing.mode.patches and not sizing.mode.resizes:
            return f"it keeps its sizes until it is replaced, as the mode is {sizing.mode}"
        notes = [sizing.skipped, *sizing.warnings] if sizing else []
        return "; ".join(filter(None, ["it keeps its sizes until it is replaced", *notes]))


def _sizes(pod: Pod) -> tuple[str, ...]:
    return tuple(
        f"{container.name}  cpu {container.size.cpu.describe('cpu')}  memory {container.size.memory.describe('memory')}"
        for container in pod.containers
    )


def _how_changed(record: PodRecord) -> str:
    sized_by = record.pod.annotations.get(POLICY_ANNOTATION)
    ways = [f"sized by {sized_by} when it was created"] if sized_by else []
    return ", and ".join([*ways, *(["resized in place"] if record.resized_at else [])]) or "changed at admission"

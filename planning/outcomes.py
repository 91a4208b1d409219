"""Takes what has happened since the last plan into the profile: kills, and what came of evictions and resizes.

It is level-triggered: running it again on the same view changes nothing, so any watcher reaches the same profile.
"""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from disruption import healing
from disruption.checks import SETTLES_IN, unjudged
from disruption.history import keeping_resizes, replacing_disruption
from estimators.child_kills import new_child_kill
from estimators.constraints.collect import live_grant
from estimators.estimator import memory_ceiling
from estimators.heap_deaths import without_used_heap_resizes
from estimators.kills import observed_kills
from estimators.record_kills import ObservedKill, record_kill, with_node_kills, with_proven_floors, without_gone_pods
from estimators.request_cap import active_cap
from estimators.start_failures import refused_for_our_raise
from estimators.view import Member, WorkloadView
from kube.quantity import Bytes, format_memory, to_bytes
from kube.records import PodRecord
from kube.resize import describe_resize, describe_sizes
from kube.times import MINUTE, to_datetime, to_seconds
from policies.container_profile import ContainerProfile, Resize
from policies.fields import POLICY_ANNOTATION
from policies.profile import ProfileSpec
from policies.profile_actions import Change, ChangeOutcome, Purpose
from policies.reasons import EventReason
from policies.rules import Rules
from state.author_size import with_author_sizes, without_unused_author_sizes
from state.cache import QUOTA_HOLD

RESIZED, SIZED_NEW_POD = "Resized", "SizedNewPod"
# An older pod's size was noted when it was new, or has left the history.
NEW_FOR = 10 * MINUTE


def with_outcomes(view: WorkloadView) -> ProfileSpec:
    # Kills go first. They are recorded at the size that the pod has, which a stored author's size says has changed.
    for take_in in (_kills, _authors, _trusted_resizes, _evictions, _changes, _quota_refusals):
        if (profile := take_in(view)) is not view.profile:
            view = view.with_profile(profile)
    return view.profile


def _kills(view: WorkloadView) -> ProfileSpec:
    members, profile = [*view.departed, *view.members], view.profile
    killed = (member for member in members if member.record.troubled or member.record.uid in view.observed.child_kills)
    found = [kill for member in killed for kill in _new_kills(view, member)]
    for seen, name, rules, ceiling in sorted(found, key=lambda kill: (kill[0].at, kill[0].pod_uid, kill[0].run or 0)):
        before = profile.container(name)
        known = record_kill(before, seen, rules, ceiling, view.now)
        if known is not before:
            known = without_gone_pods(known, [member.record.uid for member in members])
            profile = _with_kill_in_history(profile.with_container(name, known), name, seen, before)
    for name, known in profile.containers.items():
        if known.floor and (reviewed := with_node_kills(with_proven_floors(known, name, view.records))) is not known:
            profile = profile.with_container(name, reviewed)
    return profile


def _new_kills(view: WorkloadView, member: Member) -> Iterator[tuple[ObservedKill, str, Rules, Bytes]]:
    record, pod, authors, observed = member.record, member.pod, member.authors, view.observed
    ooms = [event.at for event in observed.system_ooms if event.about.name == pod.node]
    node = pod.node if pod.owner and pod.owner.kind == "DaemonSet" else ""
    for container in pod.containers:
        name, rules = container.name, view.rules(member, container.name)
        if rules.ignore:
            continue
        known = view.profile.container(name)
        ceiling = memory_ceiling(rules, authors[name].memory, known if name in authors.guessed else None)
        usage = partial(observed.memory_before, pod.name, name)
        kills = list(observed_kills(record, container, authors[name], view.profile, rules, view.now, ooms, usage))
        if child := observed.child_kills.get(record.uid, {}).get(name):
            kills += filter(None, [new_child_kill(child, record, name, authors[name], known)])
        for seen in kills:
            older = observed.older_revisions(pod) if member.revision else ()
            yield seen._replace(revision=member.revision, older_revisions=older, daemon_node=node), name, rules, ceiling


def _with_kill_in_history(profile: ProfileSpec, name: str, seen: ObservedKill, before: ContainerProfile) -> ProfileSpec:
    sized = (change for change in reversed(profile.changes) if change.action in (RESIZED, SIZED_NEW_POD))
    if last := next((change for change in sized if seen.pod in change.pods), None):
        profile = _with_outcome(profile, last, ChangeOutcome.KILLED)
    floor = profile.container(name).floor
    if floor is None or floor.size == (before.floor and before.floor.size):
        return profile
    sizes, reason = f"{name}: memory floor {floor.size}", f"it was OOM-killed at {format_memory(seen.size)}"
    at = floor.raised_at or floor.killed_at
    return profile.with_change(Change(at, EventReason.FLOOR_RAISED, sizes, reason, (seen.pod,), ChangeOutcome.APPLIED))


def _authors(view: WorkloadView) -> ProfileSpec:
    """Stores the author's size of pods that were resized with no record, and drops what no pod needs any more."""
    profile = view.profile
    for member in view.members:
        if member.record.resized_at and member.record.live and member.policy:
            profile = with_author_sizes(profile, member.record, member.authors)
    has_any = any(known.authors for known in profile.containers.values())
    return without_unused_author_sizes(profile, view.records) if has_any else profile


def _trusted_resizes(view: WorkloadView) -> ProfileSpec:
    """Forgets the resizes that are trusted now, that never happened, or whose pod has gone."""
    profile = view.profile
    if not any(known.resizes or known.heap_resizes for known in profile.containers.values()):
        return profile
    pods = {record.uid: record for record in view.records}

    def is_open(name: str, resize: Resize) -> bool:
        record = pods.get(resize.pod_uid)
        container = record.pod.container(name) if record else None
        if record is None or container is None:
            return False
        if container.size.memory.limit == to_bytes(resize.before):
            return view.now < resize.at.timestamp() + SETTLES_IN
        return not healing.is_confirmed(record, container, resize.run)

    return without_used_heap_resizes(keeping_resizes(profile, is_open), pods)


def _evictions(view: WorkloadView) -> ProfileSpec:
    profile = view.profile
    for eviction in (*unjudged(profile, Purpose.HEAL), *unjudged(profile, Purpose.SCHEDULE)):
        if outcome := healing.outcome(eviction, view):
            judged = replace(eviction, outcome=outcome, judged_at=to_datetime(view.now))
            profile = replacing_disruption(profile, eviction, judged)
            profile = replace(profile, quota_grant=None) if eviction.purpose == Purpose.HEAL else profile
    return profile


def _changes(view: WorkloadView) -> ProfileSpec:
    profile = view.profile
    sized = (member for member in view.members if POLICY_ANNOTATION in member.pod.annotations)
    newest = max(sized, key=lambda member: member.record.created, default=None)
    if newest and profile.containers and not newest.record.resized_at and view.now < newest.record.created + NEW_FOR:
        sizes = describe_resize(newest.replacement().pod, {one.name: one.size for one in newest.pod.containers})
        last = next((change for change in reversed(profile.changes) if change.action == SIZED_NEW_POD), None)
        if sizes and (last is None or last.sizes != sizes):
            reason = f"{newest.pod.annotations[POLICY_ANNOTATION][:300]} sized it at admission"
            profile = profile.with_change(
                Change(to_datetime(view.now), SIZED_NEW_POD, sizes, reason, (newest.pod.name,))
            )
    for change in profile.changes:
        if not change.outcome and change.action in (RESIZED, SIZED_NEW_POD):
            found = (_outcome(view, change, record) for record in view.records if record.pod.name in change.pods)
            if outcome := next(filter(None, found), None):
                profile = _with_outcome(profile, change, outcome)
    return profile


def _outcome(view: WorkloadView, change: Change, record: PodRecord) -> ChangeOutcome | None:
    if record.resize_pending:
        return ChangeOutcome.PUT_OFF
    if record.unschedulable and active_cap(view.profile, view.now):
        return ChangeOutcome.STRANDED
    in_force = describe_sizes(record.containers_in_force)
    return ChangeOutcome.APPLIED if record.started and set(change.sizes.split("; ")) <= set(in_force) else None


def _with_outcome(profile: ProfileSpec, judged: Change, outcome: ChangeOutcome) -> ProfileSpec:
    changes = (replace(change, outcome=outcome) if change is judged else change for change in profile.changes)
    return replace(profile, changes=tuple(changes))


def _quota_refusals(view: WorkloadView) -> ProfileSpec:
    """Two workloads can race for one quota. Under a grant a refusal is expected, until the evicted pod has gone."""
    profile = view.profile
    for event, pod in view.observed.create_failures:
        policy = view.cluster.policy_for(pod)
        is_new = to_seconds(profile.quota_refused_at) < event.at and view.now < event.at + QUOTA_HOLD
        is_ours = policy and policy.mode(view.workload, pod).patches and refused_for_our_raise(event.message, pod)
        if is_new and is_ours and not live_grant(profile, view.now):
            profile = replace(profile, quota_refused_at=to_datetime(event.at))
    return profile

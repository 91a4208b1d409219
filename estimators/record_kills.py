"""Adds a kill to a container's profile, and raises the floor of the revision that was killed."""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from estimators.oom_floor import live_floor
from kube.quantity import Bytes, format_memory, round_up_to_mi, to_bytes
from kube.records import PodRecord
from kube.times import MINUTE, to_datetime, to_seconds
from policies.container_profile import UID_PREFIX, ContainerProfile, Floor, FloorStanding, Kill, KillCause
from policies.rules import Rules
from state.revisions import revision_of

QUICK = 10 * MINUTE
KILLS_KEPT = 20
NODES_KEPT = 200
_NODE_RAN_OUT = (KillCause.NODE_PRESSURE, KillCause.SYSTEM_OOM)


class ObservedKill(NamedTuple):
    """A kill as a pod's status shows it. `ran_for` and `run` are None where they are not known."""

    pod: str
    pod_uid: str
    at: float
    size: Bytes
    ran_for: float | None = None
    cause: KillCause = KillCause.LIMIT
    run: int | None = None
    revision: str = ""
    older_revisions: tuple[str, ...] = ()
    daemon_node: str = ""
    backing_off: bool = False
    child: bool = False  # A child process was killed, and the run goes on.

    @property
    def is_quick(self) -> bool:
        return self.ran_for is not None and self.ran_for <= QUICK


def bump(killed_size: Bytes, rules: Rules) -> Bytes:
    return round_up_to_mi(max(killed_size * rules.bump_ratio, Fraction(killed_size + rules.min_bump)))


def is_new_kill(known: ContainerProfile, pod_uid: str, run: int | None, at: float, rules: Rules, now: float) -> bool:
    """Whether a kill has yet to be recorded. It is known by its pod and its run, as a node's clock may be wrong."""
    if (run is not None and run <= known.counted.get(pod_uid[:UID_PREFIX], -2)) or now >= at + rules.remember_for:
        return False
    listed = any(kill.pod_uid == pod_uid and kill.at.timestamp() == at for kill in known.kills)
    return not listed and at > to_seconds(known.forgotten_at)


def record_kill(
    known: ContainerProfile, seen: ObservedKill, rules: Rules, ceiling: Bytes, now: float
) -> ContainerProfile:
    """The profile with this kill in it. Recording it again changes nothing."""
    if not is_new_kill(known, seen.pod_uid, None if seen.child else seen.run, seen.at, rules, now):
        return known
    before = live_floor(known, rules, now, seen.revision)
    quick = bool(before and seen.is_quick and seen.size >= to_bytes(before.size))
    raised_to = None
    if rules.oom_enabled:
        floor = _next_floor(before, seen, quick, rules, ceiling, now)
        raised_to = floor.size if before is None or floor.size != before.size else None
        known = known.with_floor(
            replace(floor, isolated=_is_isolated(known, before, seen, now), request=_request(before, seen, rules))
        )
    kill = Kill(to_datetime(seen.at), seen.pod, seen.pod_uid, format_memory(seen.size), seen.cause, raised_to, quick)
    if seen.child:
        known = replace(known, child_killed_at=known.child_killed_at | {seen.pod_uid[:UID_PREFIX]: kill.at})
    counted = known.counted if seen.run is None else known.counted | {seen.pod_uid[:UID_PREFIX]: seen.run}
    return replace(known, kills=_latest((*known.kills, kill)), kill_count=known.kill_count + 1, counted=counted)


def _is_isolated(known: ContainerProfile, before: Floor | None, seen: ObservedKill, now: float) -> bool:
    """Whether the floor rests on one event and no crash loop, however many replicas that killed."""
    if seen.backing_off or (seen.is_quick and seen.run) or any(kill.pod_uid == seen.pod_uid for kill in known.kills):
        return False
    if before is None:
        return True
    # A node's clock may be ahead, and no kill comes after it was recorded.
    apart = min(seen.at, now) - min(to_seconds(before.killed_at), to_seconds(before.raised_at) or math.inf)
    started_since = seen.ran_for is not None and seen.ran_for <= min(apart, QUICK)
    return before.isolated and abs(apart) <= QUICK and not started_since


def _request(before: Floor | None, seen: ObservedKill, rules: Rules) -> str | None:
    least = max(
        bump(seen.size, rules) if seen.cause in _NODE_RAN_OUT else 0, to_bytes((before and before.request) or 0)
    )
    return format_memory(least) if least else None


def with_node_kills(known: ContainerProfile) -> ContainerProfile:
    """Gives its `request` to a floor that was stored without one, though a kill by the node raised it."""
    floor = known.floor
    if (
        floor
        and not floor.request
        and any(kill.cause in _NODE_RAN_OUT and kill.floor == floor.size for kill in known.kills)
    ):
        return known.with_floor(replace(floor, request=floor.size))
    return known


def without_gone_pods(known: ContainerProfile, uids: Collection[str]) -> ContainerProfile:
    prefixes = {uid[:UID_PREFIX] for uid in uids}
    return replace(
        known,
        counted={uid: run for uid, run in known.counted.items() if uid in prefixes},
        child_killed_at={uid: at for uid, at in known.child_killed_at.items() if uid in prefixes},
    )


def with_proven_floors(known: ContainerProfile, container: str, pods: Sequence[PodRecord]) -> ContainerProfile:
    """A floor is proven, and passes to later revisions, once a pod of its own revision is Ready at it."""
    for floor in known.floors:
        if floor.standing == FloorStanding.UNPROVEN:
            ready = (
                record.pod.container(container)
                for record in pods
                if record.ready and revision_of(record.pod) == floor.revision
            )
            if any(container and container.size.memory.size >= to_bytes(floor.size) for container in ready):
                known = known.with_floor(replace(floor, standing=""))
    return known


def _latest(kills: tuple[Kill, ...]) -> tuple[Kill, ...]:
    """Kills that raised the floor explain it, so a crash loop does not push the last of those out."""
    ordered = sorted(kills, key=lambda kill: (kill.at, kill.pod_uid))
    if len(ordered) > KILLS_KEPT:
        telling = [kill for kill in ordered if kill.floor][-KILLS_KEPT // 2 :]
        ordered.remove(next(kill for kill in ordered if kill not in telling))
    return tuple(ordered)


def _next_floor(
    before: Floor | None, seen: ObservedKill, quick: bool, rules: Rules, ceiling: Bytes, now: float
) -> Floor:
    plain = max(bump(seen.size, rules), round_up_to_mi(rules.min_memory or 0))
    wanted = max(plain, round_up_to_mi(seen.size * rules.repeat_ratio)) if quick else plain
    size, nodes = min(wanted, ceiling), before.nodes if before else ()
    if seen.daemon_node and seen.daemon_node not in nodes:
        nodes = (*nodes, seen.daemon_node)[-NODES_KEPT:]
    if before and size <= to_bytes(before.size):
        renews = seen.size >= to_bytes(before.killed_size) and seen.at > before.killed_at.timestamp()
        floor = replace(
            before,
            killed_at=to_datetime(seen.at) if renews else before.killed_at,
            wanted=format_memory(wanted) if wanted > before.uncut else before.wanted,
            nodes=before.nodes and nodes,
        )
        if seen.size < to_bytes(before.size) or not seen.revision:
            return floor
        return replace(floor, revision=seen.revision, spares=seen.older_revisions, standing=FloorStanding.FAILED)
    # A LimitRange, a quota or a node may have let the pod rise only part of the way to the floor.
    died_again = before and seen.is_quick and (quick or seen.size > to_bytes(before.killed_size))
    # Where only a rollout brings the new size, the floor could never be proven in its own revision.
    unproven = died_again and before and before.revision == seen.revision != "" and rules.mode.evicts
    return Floor(
        size=format_memory(size),
        killed_at=to_datetime(seen.at),
        killed_size=format_memory(seen.size),
        wanted=format_memory(wanted) if wanted > size else None,
        plain=format_memory(plain) if plain < size else None,
        raised_at=to_datetime(now),
        revision=seen.revision,
        spares=seen.older_revisions,
        standing=FloorStanding.UNPROVEN if unproven else "",
        nodes=nodes,
    )

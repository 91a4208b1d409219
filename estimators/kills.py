"""Reads the kills out of a pod's status, each with the size at which it came."""

import re
from collections.abc import Callable, Iterator, Sequence

from estimators.heap_deaths import healable_kills, limit_at_start
from estimators.record_kills import ObservedKill, is_new_kill
from estimators.usage.learning import stored_bytes
from kube.pods import Container, Size
from kube.quantity import Bytes, to_bytes
from kube.records import ContainerState, OomKill, PodRecord
from policies.container_profile import UID_PREFIX, ContainerProfile, KillCause, Resize
from policies.profile import ProfileSpec
from policies.rules import Rules
from state.author_size import stored_author_size

# How far apart the kernel's report of a node running out and a container's end may be, to be one event.
SYSTEM_OOM_WINDOW = 10

_WAS_USING = re.compile(r"Container (\S+) was using ([0-9.]+[A-Za-z]*)")


def untrusted_resize(known: ContainerProfile, record: PodRecord) -> Resize | None:
    return next((resize for resize in known.resizes if resize.pod_uid == record.uid), None)


def new_kills(record: PodRecord, name: str, known: ContainerProfile, rules: Rules, now: float) -> list[OomKill]:
    """The kills that a container's status shows and its profile lacks."""
    container, state = record.pod.container(name), record.state(name)
    kills = healable_kills(container, state, rules) if container and state and not rules.ignore else ()
    return [kill for kill in kills if is_new_kill(known, record.uid, kill.run, kill.finished, rules, now)]


def observed_kills(
    record: PodRecord,
    container: Container,
    author: Size,
    profile: ProfileSpec,
    rules: Rules,
    now: float,
    system_ooms: Sequence[float] = (),
    measured: Callable[[float], Bytes] = lambda at: 0,
) -> Iterator[ObservedKill]:
    """The container's kills that are not in its profile yet. `measured` gives its usage before a time, or 0."""
    known, state = profile.container(container.name), record.state(container.name)
    for kill in new_kills(record, container.name, known, rules, now):
        assert state
        size, cause = _killed_size(record, container, state, kill, author, profile, system_ooms, measured)
        ran_for = kill.finished - kill.started if kill.started else None
        yield ObservedKill(
            record.pod.name, record.uid, kill.finished, size, ran_for, cause, kill.run, backing_off=state.backing_off
        )
    if eviction := record.node_eviction:
        for name, usage in _WAS_USING.findall(eviction.message):
            if name == container.name:
                size = max(container.size.memory.request or 0, to_bytes(usage))
                after_all_runs = 2**31
                yield ObservedKill(
                    record.pod.name, record.uid, eviction.at, size, cause=KillCause.NODE_PRESSURE, run=after_all_runs
                )


def _may_predate_a_resize(record: PodRecord, name: str, profile: ProfileSpec) -> bool:
    """Whether a new kill of this container may have come at an earlier size.

    The watcher records a pod's kills before it stores its author's size or resizes it. So once either is in the
    profile, a kill that is not there came afterwards.
    """
    seen_before = record.uid[:UID_PREFIX] in profile.container(name).counted
    return bool(record.resized_at) and not seen_before and not stored_author_size(profile, record, name)


def _killed_size(
    record: PodRecord,
    container: Container,
    state: ContainerState,
    kill: OomKill,
    author: Size,
    profile: ProfileSpec,
    system_ooms: Sequence[float],
    measured: Callable[[float], Bytes],
) -> tuple[Bytes, KillCause]:
    known, earlier = profile.container(container.name), _may_predate_a_resize(record, container.name, profile)
    in_force = state.size.memory if state.size and state.size.memory.limit else container.size.memory
    limit, request = in_force.limit, in_force.request or 0

    def last_usage() -> Bytes:
        return measured(kill.finished) or stored_bytes(known.usage.peak_memory if known.usage else None)

    if not limit:
        return max((author.memory.request or 0) if earlier else request, last_usage()), KillCause.NO_LIMIT
    if kill.heap_of and (at_start := limit_at_start(known, record, kill.run)):
        return at_start, KillCause.HEAP
    if resize := untrusted_resize(known, record):
        return to_bytes(resize.before), KillCause.UNTRUSTED_RESIZE if kill.run >= resize.run else KillCause.LIMIT
    if earlier:
        # The limit of that time is gone from the pod. The author's is the least that it can have been.
        return min(limit, author.memory.limit or limit), KillCause.HEAP if kill.heap_of else KillCause.EARLIER_SIZE
    if kill.heap_of:
        return limit, KillCause.HEAP
    if any(abs(at - kill.finished) <= SYSTEM_OOM_WINDOW for at in system_ooms):
        return min(limit, max(request, last_usage())), KillCause.SYSTEM_OOM
    return limit, KillCause.LIMIT

"""memory.oom.heap: which deaths for lack of heap a higher limit heals, and at what limit each one came."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from kube.pods import Container, Size
from kube.quantity import GI, MI, Bytes, format_memory, to_bytes
from kube.records import ContainerState, OomKill, PodRecord
from kube.runtimes import MemoryFlag, Runtime
from policies.container_profile import ContainerProfile, Resize
from policies.profile import ProfileSpec
from policies.rules import Rules

HEAP_RESIZES_KEPT = 1000


class FlatHeap(NamedTuple):
    """The range of memory limits over which a runtime's default heap does not grow."""

    start: float
    end: float
    advice: str


FLAT_DEFAULT_HEAPS = {
    Runtime.NODE: FlatHeap(
        4 * GI,
        math.inf,
        "From a limit of 4Gi up, Node's default heap hardly grows with it: set --max-old-space-size in NODE_OPTIONS",
    ),
    Runtime.JVM: FlatHeap(
        252 * MI,
        504 * MI,
        "A JVM's default heap is 126Mi at any limit from 252Mi to 504Mi: set -XX:MaxRAMPercentage in JAVA_TOOL_OPTIONS",
    ),
}


def fixed_heap(container: Container, runtime: Runtime | None) -> MemoryFlag | None:
    """The flag that keeps this runtime's heap from following the container's memory, if it has one."""
    flags = container.runtime.flags if container.runtime else ()
    return next((flag for flag in flags if flag.runtime == runtime and flag.fixes_heap), None)


def _has_flat_default_heap(container: Container, runtime: Runtime | None) -> bool:
    """Whether the runtime's default heap applies, and would be the same at a somewhat higher limit."""
    flags = container.runtime.flags if container.runtime else ()
    if runtime not in FLAT_DEFAULT_HEAPS or any(flag.runtime == runtime and flag.share for flag in flags):
        return False
    return FLAT_DEFAULT_HEAPS[runtime].start <= (container.size.memory.limit or 0) < FLAT_DEFAULT_HEAPS[runtime].end


def healable_kills(container: Container, state: ContainerState, rules: Rules) -> tuple[OomKill, ...]:
    """The container's kills, oldest first. With `memory.oom.heap`, deaths of a heap that follows the limit count."""
    if not (rules.heap and state.heap_deaths and container.size.memory.limit):
        return state.kills
    # A JVM's flat range is short, and the second raise leaves it.
    deaths = [
        death
        for death in state.heap_deaths
        if not fixed_heap(container, death.heap_of)
        and not (death.heap_of is Runtime.NODE and _has_flat_default_heap(container, death.heap_of))
    ]
    return tuple(sorted((*state.kills, *deaths), key=lambda kill: kill.run))


def unhealable_heap_deaths(record: PodRecord) -> Iterator[tuple[str, str]]:
    """Each container that died of a heap which a higher limit would not grow, and what its author must change."""
    for state in record.states:
        if not state.heap_deaths or (container := record.pod.container(state.name)) is None:
            continue
        runtime = state.heap_deaths[-1].heap_of
        died = f"ran out of {runtime} heap"
        if flag := fixed_heap(container, runtime):
            at = f" at {format_memory(flag.size)}" if flag.size else ""
            yield state.name, f"{died}, which {flag.name} fixes{at}. A higher limit would not help: raise {flag.name}"
        elif not container.size.memory.limit:
            yield state.name, f"{died}. It has no memory limit to raise: give it one, or set the size of its heap"
        elif runtime and _has_flat_default_heap(container, runtime):
            yield state.name, f"{died}. {FLAT_DEFAULT_HEAPS[runtime].advice}"


def limit_at_start(known: ContainerProfile, record: PodRecord, run: int) -> Bytes:
    """The limit from which this run of the container sized its heap, if that was raised during the run. Otherwise 0."""
    resizes = (resize for resize in known.heap_resizes if (resize.pod_uid, resize.run) == (record.uid, run))
    return next((to_bytes(resize.before) for resize in resizes), 0)


def with_heap_resize(profile: ProfileSpec, record: PodRecord, name: str, size: Size, resize: Resize) -> ProfileSpec:
    """The profile with what `limit_at_start` needs, before a running container is given this size."""
    known, container, state = profile.container(name), record.pod.container(name), record.state(name)
    if container is None or state is None or "memory" in container.restarts_on_resize:
        return profile
    limit = (state.size or container.size).memory.limit
    if not limit or size.memory.limit == limit or limit_at_start(known, record, state.restarts):
        return profile
    noted = replace(resize, run=state.restarts, before=format_memory(limit))
    return profile.with_container(name, replace(known, heap_resizes=(*known.heap_resizes, noted)[-HEAP_RESIZES_KEPT:]))


def without_used_heap_resizes(profile: ProfileSpec, pods: Mapping[str, PodRecord]) -> ProfileSpec:
    """Drops those of runs that no pod's status shows any more. `pods` is by UID."""

    def is_shown(name: str, resize: Resize) -> bool:
        state = pods[resize.pod_uid].state(name) if resize.pod_uid in pods else None
        return state is not None and resize.run in (state.restarts, *(death.run for death in state.heap_deaths))

    for name, known in profile.containers.items():
        if (kept := tuple(resize for resize in known.heap_resizes if is_shown(name, resize))) != known.heap_resizes:
            profile = profile.with_container(name, replace(known, heap_resizes=kept))
    return profile

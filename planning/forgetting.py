"""Drops what a profile records, in such a way that it does not come straight back."""

from collections.abc import Iterator, Sequence

from kube.records import PodRecord
from kube.times import MINUTE, to_datetime, to_seconds
from policies.container_profile import ContainerProfile
from policies.profile import ProfileSpec
from policies.usage import Usage

# An eviction this recent may still have a pod down, and the gate must go on knowing of it.
UNDER_WAY = 10 * MINUTE


def forget(profile: ProfileSpec, pods: Sequence[PodRecord], container: str | None, now: float) -> ProfileSpec:
    """With no `container`, all of them are forgotten, and so are back-offs and holds."""
    names = {
        *profile.containers,
        *(container.name for record in pods for container in record.pod.containers),
    }
    for name in [container] if container else sorted(names):
        profile = profile.with_container(name, _forgotten(profile.container(name), name, pods, now))
    if container:
        return profile
    under_way = tuple(
        disruption
        for disruption in profile.disruptions
        if not disruption.outcome and now < disruption.at.timestamp() + UNDER_WAY
    )
    return ProfileSpec(profile.workload, profile.containers, under_way, summary=profile.summary)


def _forgotten(known: ContainerProfile, name: str, pods: Sequence[PodRecord], now: float) -> ContainerProfile:
    # By the kills' own times and not by `now`, as the user's clock need not agree with the nodes'.
    times = [known.forgotten_at, known.floor.killed_at if known.floor else None, *(kill.at for kill in known.kills)]
    latest = max([*map(to_seconds, times), *_showing(name, pods)])
    return ContainerProfile(
        forgotten_at=to_datetime(latest) if latest else None,
        # These say which limit is really in force in a running pod, and what its author wrote, which stay true.
        resizes=known.resizes,
        authors=known.authors,
        child_killed_at=known.child_killed_at,
        usage=_no_usage(known.usage, now),
    )


def _no_usage(usage: Usage | None, now: float) -> Usage | None:
    """Prometheus must not be asked again for the history that was just dropped."""
    if usage is None or not usage.backfilled:
        return None
    return Usage(backfilled=True, updated_at=to_datetime(now)) if usage.history else usage


def _showing(name: str, pods: Sequence[PodRecord]) -> Iterator[float]:
    for record in pods:
        if state := record.state(name):
            yield from (kill.finished for kill in (*state.kills, *state.heap_deaths))
        if record.node_eviction and record.pod.container(name):
            yield record.node_eviction.at

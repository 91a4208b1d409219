"""A profile's changes and disruptions as one list of entries, which is also the command's JSON."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from kube.owners import Workload
from policies.profile import SAME_CHANGE_WITHIN, Profile, ProfileSpec
from policies.profile_actions import Disruption
from policies.reasons import EventReason

EVICTED, RESTARTED = "Evicted", "Restarted"


class Entry(msgspec.Struct, frozen=True, rename="camel"):
    """`outcome` is empty until it is known. `purpose`, `node` and `lost` are those of an eviction or a restart."""

    at: datetime
    namespace: str
    workload: str
    action: str
    pods: tuple[str, ...]
    reason: str
    outcome: str = ""
    sizes: str = ""
    purpose: str = ""
    node: str = ""
    lost: str = ""


def entries_of(profiles: Iterable[Profile]) -> list[Entry]:
    """Oldest first. Within one second, a floor comes before what was done for it."""
    found = [entry for profile in profiles for entry in _entries(profile.workload, profile.spec)]
    return sorted(found, key=lambda entry: (entry.at, entry.namespace, entry.workload))


def _entries(workload: Workload, spec: ProfileSpec) -> Iterator[Entry]:
    yield from _floors_with_no_change(workload, spec)
    for change in spec.changes:
        about = (workload.namespace, str(workload), change.action, change.pods)
        yield Entry(change.at, *about, change.reason, change.outcome, change.sizes)
    yield from (disruption_entry(workload, disruption) for disruption in spec.disruptions)


def disruption_entry(workload: Workload, disruption: Disruption) -> Entry:
    return Entry(
        at=disruption.at,
        namespace=workload.namespace,
        workload=str(workload),
        action=RESTARTED if disruption.restart else EVICTED,
        pods=(disruption.pod,),
        reason=disruption.reason,
        outcome=disruption.outcome,
        purpose=disruption.purpose,
        node=disruption.node,
        lost=disruption.lost,
    )


def _floors_with_no_change(workload: Workload, spec: ProfileSpec) -> Iterator[Entry]:
    """A kill says which floor it raised, also where the list of changes does not reach back to it."""
    listed = [change.at for change in spec.changes if change.action == EventReason.FLOOR_RAISED]
    for container, known in spec.containers.items():
        for kill in known.kills:
            if kill.floor and not any(abs(at - kill.at) <= SAME_CHANGE_WITHIN for at in listed):
                about = (workload.namespace, str(workload), EventReason.FLOOR_RAISED.value, (kill.pod,))
                reason = f"container {container} was OOM-killed at {kill.size}"
                yield Entry(kill.at, *about, reason, sizes=f"{container}: at least {kill.floor} of memory")


def names_pod(spec: ProfileSpec, pod: str) -> bool:
    """Whether the profile remembers a pod of this name."""
    return (
        any(pod in change.pods for change in spec.changes)
        or any(disruption.pod == pod for disruption in spec.disruptions)
        or any(kill.pod == pod for known in spec.containers.values() for kill in known.kills)
    )

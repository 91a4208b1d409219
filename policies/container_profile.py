"""What a WorkloadProfile stores for one container: its OOM kills and floors, its resizes and its usage."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from kube.objects import Wire
from kube.quantity import Bytes, to_bytes, to_millis
from kube.times import to_seconds
from policies.fields import doc
from policies.throttling import Throttling
from policies.usage import Usage

# So much of a UID tells a workload's pods apart.
UID_PREFIX = 8
FLOORS_KEPT = 8

Time = Annotated[datetime, Meta(tz=True)]


# The fields that hold these stay strings, so that a profile which a later release wrote still opens.
class KillCause(StrEnum):
    LIMIT = "Limit"
    NO_LIMIT = "NoLimit"
    NODE_PRESSURE = "NodePressure"
    SYSTEM_OOM = "SystemOOM"
    UNTRUSTED_RESIZE = "UntrustedResize"
    EARLIER_SIZE = "EarlierSize"
    HEAP = "Heap"
    CHILD = "ChildProcess"


class FloorStanding(StrEnum):
    """Why a floor is not passed on to later revisions."""

    UNPROVEN = "Unproven"
    FAILED = "Failed"


def check_quantities(*lists: Mapping[str, str]) -> None:
    if any(to_millis(value) < 0 for amounts in lists for value in amounts.values()):
        raise ValueError("a quantity is negative")


class Kill(Wire, frozen=True):
    at: Annotated[Time, doc("When the container ended.")]
    pod: Annotated[str, doc("The pod's name.")]
    pod_uid: Annotated[str, doc("The pod's UID.")]
    size: Annotated[str, doc("The killed size: the limit, or what was in use if the node ran out first.")]
    cause: Annotated[
        str, doc("Limit, NoLimit, NodePressure, SystemOOM, UntrustedResize, EarlierSize, Heap or ChildProcess.")
    ] = KillCause.LIMIT
    floor: Annotated[str | None, doc("The floor that this kill raised, if it raised one.")] = None
    quick_repeat: Annotated[bool, doc("Whether it came at the floor, within 10 minutes of a start.")] = False

    def __post_init__(self) -> None:
        to_bytes(self.size), to_bytes(self.floor or 0)


class Floor(Wire, frozen=True):
    size: Annotated[str, doc("The least memory that new pods get.")]
    killed_at: Annotated[Time, doc("The last kill that called for this floor. It lapses rememberFor later.")]
    killed_size: Annotated[str, doc("The size of that kill.")] = "0"
    wanted: Annotated[str | None, doc("What the floor would be without memory.max, where that cut it.")] = None
    plain: Annotated[str | None, doc("The bump without repeatRatio, where that gave more.")] = None
    raised_at: Annotated[Time | None, doc("When the watcher last raised it.")] = None
    needed_at: Annotated[Time | None, doc("When usage last showed that it is needed, which renews it.")] = None
    revision: Annotated[str, doc("The revision that was killed. A floor that names none holds for all.")] = ""
    spares: Annotated[tuple[str, ...], doc("The older revisions, which it does not raise.")] = ()
    standing: Annotated[
        str,
        doc(
            "Unproven while pods die soon after each raise, and Failed once one is killed at this size. "
            "Such a floor is not passed on to later revisions."
        ),
    ] = ""
    nodes: Annotated[
        tuple[str, ...], doc("In a DaemonSet: where it was killed. Only there does the request rise.")
    ] = ()
    request: Annotated[
        str | None, doc("The least request, after a kill because the node ran out, against which no limit protects.")
    ] = None
    isolated: Annotated[
        bool, doc("True while the kills have not repeated. Such a floor moves no request that an HPA uses.")
    ] = False

    def __post_init__(self) -> None:
        for quantity in (self.size, self.killed_size, self.wanted or 0, self.plain or 0, self.request or 0):
            if to_bytes(quantity) < 0:
                raise ValueError(f"{quantity} is negative")

    @property
    def uncut(self) -> Bytes:
        return to_bytes(self.wanted or self.size)

    def holds_for(self, revision: str) -> bool:
        return self.revision in ("", revision) or not (self.standing or revision in self.spares)

    def lapses_at(self, remember_for: int) -> float:
        return max(self.killed_at.timestamp(), to_seconds(self.needed_at)) + remember_for


class Resize(Wire, frozen=True):
    """An in-place resize that is not trusted yet."""

    pod_uid: Annotated[str, doc("The pod's UID.")]
    at: Annotated[Time, doc("When it was asked for.")]
    run: Annotated[int, doc("The container's restart count then. It must be confirmed within that run.")] = 0
    before: Annotated[str, doc("The memory limit that was in force before.")] = "0"
    retried: Annotated[bool, doc("True if an earlier resize came too late to take hold.")] = False

    def __post_init__(self) -> None:
        to_bytes(self.before)


class StoredAuthorSize(Wire, frozen=True):
    revision: Annotated[str, doc("The pods' revision, or where they have none the name of their owner.")] = ""
    requests: Annotated[dict[str, str], doc("The requests before Podtailor changed any.")] = {}
    limits: Annotated[dict[str, str], doc("The limits before Podtailor changed any.")] = {}
    pods: Annotated[tuple[str, ...], doc("If not for the whole revision: how the UIDs of its pods begin.")] = ()
    guessed: Annotated[bool, doc("True if it was resized with no record, so this is only what it had later.")] = False

    def __post_init__(self) -> None:
        check_quantities(self.requests, self.limits)


class ContainerProfile(Wire, frozen=True):
    floor: Annotated[Floor | None, doc("The memory floor that the latest kills have set.")] = None
    kills: Annotated[tuple[Kill, ...], doc("The latest kills, oldest first.")] = ()
    kill_count: Annotated[int, doc("All kills, those that have left the list included.")] = 0
    forgotten_at: Annotated[Time | None, doc("Kills up to this time were forgotten, and do not count again.")] = None
    resizes: Annotated[tuple[Resize, ...], doc("In-place resizes that the kubelet has not confirmed in time.")] = ()
    usage: Annotated[Usage | None, doc("Measured usage, and what it recommends.")] = None
    other_floors: Annotated[tuple[Floor, ...], doc("The floors of other revisions, latest first.")] = ()
    counted: Annotated[
        dict[str, int], doc("By how a pod's UID begins: the restart count of its last run whose kill is recorded.")
    ] = {}
    child_killed_at: Annotated[
        dict[str, Time], doc("By how a pod's UID begins: when the last kill of a child process was seen.")
    ] = {}
    authors: Annotated[tuple[StoredAuthorSize, ...], doc("The author's size of the pods that were resized.")] = ()
    heap_resizes: Annotated[
        tuple[Resize, ...], doc("With memory.oom.heap: raised limits that a running process cannot use yet.")
    ] = ()
    throttling: Annotated[Throttling | None, doc("How much its CPU limit slows it. Absent if not measured.")] = None

    @property
    def floors(self) -> tuple[Floor, ...]:
        return (self.floor, *self.other_floors) if self.floor else ()

    def with_floors(self, floors: Iterable[Floor]) -> "ContainerProfile":
        kept = tuple(floors)[:FLOORS_KEPT]
        return replace(self, floor=kept[0] if kept else None, other_floors=kept[1:])

    def with_floor(self, floor: Floor) -> "ContainerProfile":
        """In place of the floor of the same revision."""
        return self.with_floors([floor, *(other for other in self.floors if other.revision != floor.revision)])


NOTHING_KNOWN = ContainerProfile()

"""What Podtailor's raises take of nodes and quotas, and what could be given back."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from estimators.observed import RaisedPod, Raises
from estimators.request_cap import Caps, caps_within
from kube.limits import Range
from kube.owners import Workload
from kube.pods import RESOURCES, Amounts, Container, Pod, ResourceName, Size, is_guaranteed, pod_total
from state.node_fit import Room


def unraised(pod: Pod, authors: Mapping[str, Size]) -> Pod:
    """The pod's requests without our raises. What we lowered stays low."""

    def plain(container: Container) -> Container:
        ours, theirs = container.size, authors[container.name]
        requests = (min(ours.of(resource).request or 0, theirs.of(resource).request or 0) for resource in RESOURCES)
        return replace(container, size=Size(*map(Amounts, requests)))

    return replace(pod, containers=tuple(map(plain, pod.containers)))


def requests_of(pod: Pod) -> tuple[int, int]:
    """The pod's total CPU and memory requests."""
    sizes = [container.size for container in pod.containers]
    return pod_total(pod, sizes, "cpu", "request"), pod_total(pod, sizes, "memory", "request")


def fits(pod: Pod, room: Room) -> bool:
    cpu, memory = requests_of(pod)
    return cpu <= room.cpu and memory <= room.memory


def caps_that_fit(pod: Pod, authors: Mapping[str, Size], rooms: Sequence[Room], pods: int = 1) -> Caps | None:
    """The requests at which this many pods like this one find room. None if not even their author's would."""
    plain = unraised(pod, authors)
    usable = [room for room in rooms if fits(plain, room)]
    if not usable:
        return None
    largest = max(usable, key=lambda room: (room.memory, room.cpu))
    return caps_within(pod, {one.name: one.size for one in plain.containers}, largest, pods, is_guaranteed(pod))


def share_of_rooms(plain: Pod, raised: Pod, rooms: Iterable[Room], leaving: Iterable[Pod], pods: int) -> Room | None:
    """The most that each of this many pods can have once the `leaving` ones have gone, or of as many as fit `plain`."""
    free = {room.node: room for room in rooms}
    for pod in leaving:
        if room := free.get(pod.node):
            cpu, memory = requests_of(pod)
            free[pod.node] = Room(pod.node, room.cpu + cpu, room.memory + memory)
    (least_cpu, least_memory), (cpu, memory) = requests_of(plain), requests_of(raised)

    def shares(room: Room) -> Iterator[Room]:
        most = min(pods, room.cpu // least_cpu if least_cpu else pods, room.memory // max(least_memory, 1))
        return (Room(room.node, room.cpu // count, room.memory // count) for count in range(1, most + 1))

    def how_much_fits(room: Room) -> float:
        return min(room.cpu / cpu if cpu else math.inf, room.memory / max(memory, 1))

    roomiest = heapq.nlargest(pods, free.values(), key=how_much_fits)
    best = heapq.nlargest(pods, chain.from_iterable(map(shares, roomiest)), key=how_much_fits)
    return best[-1] if best else None


def returnable(pod: Pod, authors: Mapping[str, Size], resource: ResourceName) -> int:
    """What the pod requests above its author's size, and could give back without a restart."""
    # A Guaranteed pod's memory request is its limit, which is never lowered.
    if resource == "memory" and is_guaranteed(pod):
        return 0
    return sum(
        max((container.size.of(resource).request or 0) - author, 0)
        for container in pod.containers
        if container.role != "init" and resource not in container.restarts_on_resize
        if (author := authors[container.name].of(resource).request)  # A resize cannot remove one.
    )


def index_raises(pods: Iterable[tuple[Workload, Pod, Mapping[str, Size]]]) -> Raises:
    """`pods` are those that may be resized, each with its workload and its authors' sizes."""
    found = Raises({}, {})
    for workload, pod, authors in pods:
        raised = RaisedPod(workload, pod, returnable(pod, authors, "cpu"), returnable(pod, authors, "memory"))
        if raised.cpu or raised.memory:
            found.by_node.setdefault(pod.node, []).append(raised)
            found.by_namespace.setdefault(pod.namespace, []).append(raised)
    return found


def workloads_holding(missing: Mapping[ResourceName, int], pods: Sequence[RaisedPod]) -> dict[Workload, Caps]:
    """The fewest workloads whose raises make up what is missing. Empty if all of them together do not."""
    chosen: dict[Workload, Caps] = {}
    for resource, amount in missing.items():
        raised = Counter[Workload]()
        for pod in pods:
            raised[pod.workload] += getattr(pod, resource)
        for workload, given_back in raised.most_common():
            if amount > 0:
                chosen[workload] = Caps((*chosen.get(workload, Caps(())).resources, resource))
                amount -= given_back
        if amount > 0:
            return {}
    return chosen


def lowered_requests(pod: Pod, smaller: Pod, ranges: Iterable[Range]) -> dict[str, Size]:
    """The resize that takes a Pending pod's requests down to another's, within what a resize may change.

    A limit comes down too where a LimitRange ties it to the request.
    """
    tied, guaranteed, sizes = {limits.resource for limits in ranges if limits.ratio}, is_guaranteed(pod), {}
    for container, other in zip(pod.containers, smaller.containers, strict=True):
        size = container.size
        for resource in RESOURCES if container.role != "init" else ():
            now, wanted = size.of(resource), other.size.of(resource)
            if now.request and (request := min(now.request, wanted.request or 1)) < now.request:
                limit = min(now.limit, wanted.limit) if resource in tied and now.limit and wanted.limit else now.limit
                amounts = Amounts(request, request if guaranteed else limit)
                size = sizes[container.name] = size.replacing(resource, amounts)
    return sizes

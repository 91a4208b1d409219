"""The room that is free on each node now, for a process that holds the pods."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kube.node_needs import ResourceList
from kube.nodes import Node
from kube.pods import RESOURCES, Pod, Size
from kube.records import PodRecord
from kube.selectors import Selector
from kube.store import Store
from placement.scheduler.topology import TopologyFilter
from state.cache import ClusterCache
from state.node_fit import NodeFilter, NodeResources, Room, pod_requests


def holds_room(record: PodRecord) -> bool:
    """Whether the scheduler counts the pod: from when it is bound until it has finished or is gone."""
    return bool(record.pod.node) and record.phase not in ("Succeeded", "Failed")


def held_sizes(record: PodRecord) -> list[Size]:
    """Each container's requests as the scheduler counts them. During a resize that is the larger of the wanted and
    the allocated one, unless the kubelet has found the resize Infeasible."""
    sizes = []
    for container in record.pod.containers:
        size, state = container.size, record.state(container.name)
        if state and state.size and state.size is not size:
            both = (state.size,) if record.resize_pending == "Infeasible" else (state.size, size)
            size = Size(
                *(max((held.of(name) for held in both), key=lambda amounts: amounts.request or 0) for name in RESOURCES)
            )
        sizes.append(size)
    return sizes


def count_refusals(reasons: Iterable[str]) -> str:
    """Such as `too little memory on 3, a taint on 1`."""
    return ", ".join(f"{reason} on {count}" for reason, count in Counter(reasons).most_common()) or "there is none"


@dataclass(slots=True)
class _NodePods:
    """One node's pods. A change makes a new one, so readers need no lock. `summed` is filled by the first reader."""

    records: tuple[PodRecord, ...] = ()
    summed: NodeResources | None = None


class FreeRoom:
    """Kept current by the pod store's one writer. Any thread may read."""

    def __init__(self, cache: ClusterCache, pod_store: Store[PodRecord]) -> None:
        self._cache, self._store = cache, pod_store
        self._by_node: dict[str, _NodePods] = {}
        self._with_anti_affinity: dict[str, PodRecord] = {}
        self._pending: dict[str, PodRecord] = {}
        # Of all pods that have held room. No pod of this priority or less preempts another.
        self.lowest_priority = math.inf
        pod_store.listeners.append(self._pod_changed)
        for record in pod_store:
            self._pod_changed(None, record)

    def on_node(self, record: PodRecord) -> Room | None:
        """The most that this running pod could request in total on its own node. None if the node is unknown."""
        node = self._cache.nodes.get("", record.pod.node)
        return self._resources(node, record).room if node else None

    def pods_on(self, node: str) -> tuple[PodRecord, ...]:
        found = self._by_node.get(node)
        return found.records if found else ()

    def pending_pods(self) -> list[PodRecord]:
        return list(self._pending.values())

    def would_preempt(self, pod: Pod, leaving: PodRecord | None = None) -> bool:
        """Whether the pod fits no node once `leaving` has gone, and would without the pods of lower priority."""
        if pod.needs.priority <= self.lowest_priority or not self.why_unschedulable(pod, leaving):
            return False
        requests = pod_requests(pod)
        for room in self.for_new_pod(pod, leaving):
            others = (record for record in self.pods_on(room.node) if not leaving or record.uid != leaving.uid)
            staying = [record for record in others if record.pod.needs.priority >= pod.needs.priority]
            if (node := self._cache.nodes.get("", room.node)) and not _sum(node, staying).refusal(requests, ()):
                return True
        return False

    def for_new_pod(self, pod: Pod, leaving: PodRecord | None = None) -> list[Room]:
        """What is free, once `leaving` has gone, on each node that takes the pod in all but CPU and memory."""
        requests = pod_requests(pod) | dict.fromkeys(RESOURCES, 0)
        return [room for room in self._filter(pod, requests, leaving) if isinstance(room, Room)]

    def why_unschedulable(self, pod: Pod, leaving: PodRecord | None = None) -> str:
        """Why no node takes the pod at its sizes now, once `leaving` has gone, or "" if one does."""
        for name in pod.needs.claims:
            if (claim := self._cache.volumes.claims.get(pod.namespace, name)) and claim.deleting:
                return f"its PersistentVolumeClaim {name} is being deleted"
        reasons = []
        for answer in self._filter(pod, pod_requests(pod), leaving):
            if isinstance(answer, Room):
                return ""
            reasons.append(answer)
        return f"no node can take it ({count_refusals(reasons)})"

    def _filter(self, pod: Pod, requests: ResourceList, leaving: PodRecord | None) -> Iterator[Room | str]:
        """For each node, its room or why it refuses the pod. A pod that names its node is tried there alone."""
        others = _OtherPods(self._cache, self._store, list(self._with_anti_affinity.values()), leaving)
        node_filter, topology = NodeFilter.of(pod, self._cache.volumes), TopologyFilter(others, pod)
        # The scheduler keeps the room that a pod has preempted for, except from pods of higher priority.
        nominated: dict[str, list[PodRecord]] = {}
        for record in self.pending_pods():
            is_itself = (record.pod.namespace, record.pod.name) == (pod.namespace, pod.name)
            if record.nominated_node and record.pod.needs.priority >= pod.needs.priority and not is_itself:
                nominated.setdefault(record.nominated_node, []).append(record)
        for node in others.nodes.values():
            if pod.node in ("", node.name):
                if reason := node_filter.refusal_now(node):
                    yield reason
                else:
                    found = self._resources(node, leaving, nominated.get(node.name, ()))
                    yield found.refusal(requests, pod.needs.host_ports) or topology.refusal(node) or found.room

    def _resources(self, node: Node, without: PodRecord | None, coming: Sequence[PodRecord] = ()) -> NodeResources:
        pods = self._by_node.get(node.name) or _NodePods()
        if coming or (without and without.pod.node == node.name):
            staying = (record for record in pods.records if not without or record.uid != without.uid)
            return _sum(node, (*staying, *coming))
        summed = pods.summed
        if summed is None or summed.node is not node:
            summed = pods.summed = _sum(node, pods.records)
        return summed

    def _pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        if old and not old.pod.node:
            self._pending.pop(old.uid, None)
        if new and not new.pod.node and new.live:
            self._pending[new.uid] = new
        old, new = (old if old and holds_room(old) else None), (new if new and holds_room(new) else None)
        if new and new.pod.needs.priority < self.lowest_priority:
            self.lowest_priority = new.pod.needs.priority
        for name in {record.pod.node for record in (old, new) if record}:
            before = self._by_node.get(name) or _NodePods()
            records = tuple([record for record in before.records if record is not old]) if old else before.records
            if records := (*records, new) if new and new.pod.node == name else records:
                self._by_node[name] = _NodePods(records)
            else:
                self._by_node.pop(name, None)
        if new and new.pod.placement.pod_anti_affinity.required:
            self._with_anti_affinity[new.uid] = new
        if old and (new is None or new.uid != old.uid):
            self._with_anti_affinity.pop(old.uid, None)


def _sum(node: Node, records: Iterable[PodRecord]) -> NodeResources:
    return NodeResources(node, ((pod_requests(r.pod, held_sizes(r)), r.pod.needs.host_ports) for r in records))


class _OtherPods:
    """The scheduled pods but one, as the topology filter asks for them."""

    def __init__(
        self, cache: ClusterCache, store: Store[PodRecord], repelling: list[PodRecord], leaving: PodRecord | None
    ) -> None:
        self.nodes = {node.name: node for node in cache.nodes}
        self.namespaces = {namespace.name: namespace.labels for namespace in cache.namespaces}
        self._store, self._repelling, self._leaving = store, repelling, leaving and leaving.uid

    def matching(self, namespace: str, selector: Selector) -> list[PodRecord]:
        return self._counted(
            record for record in self._store.in_namespace(namespace) if selector.matches(record.pod.labels)
        )

    def with_terms_about(self, pod: Pod) -> list[PodRecord]:
        return self._counted(self._repelling)

    def _counted(self, records: Iterable[PodRecord]) -> list[PodRecord]:
        return [
            record
            for record in records
            if holds_room(record) and record.pod.node in self.nodes and record.uid != self._leaving
        ]

"""What zone hints are decided from. The webhook, the watcher and `explain` each fill one."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from kube.nodes import Node
from kube.resources import SERVICES
from kube.services import ServiceObject, lean_service
from kube.slices import ENDPOINT_SLICES, Slice, SliceObject, lean_slice
from kube.store import Store
from placement.zones.clients import ZoneCapacity, zone_capacity
from placement.zones.plan import HintPlan, ServiceState, plan
from policies.kind import Policy
from policies.zones import ZONE_POLICY_LABEL, ZoneSpec

# The query for Services and slices: only those that have opted in are held in memory.
OPTED_IN = {"labelSelector": ZONE_POLICY_LABEL}


class ZoneCache:
    """The Services and slices that have opted in. `exemption` says why a namespace is left alone, or ""."""

    def __init__(self, nodes: Store[Node], policies: Store[Policy[ZoneSpec]], exemption: Callable[[str], str]) -> None:
        self.nodes = nodes
        self.policies = policies
        self.services = Store(SERVICES, ServiceObject, lean_service)
        self.slices = Store(ENDPOINT_SLICES, SliceObject, lean_slice)
        self._exemption = exemption
        self._node_changes = 0
        self._counted = (-1, zone_capacity(()))
        nodes.listeners.append(self._node_changed)

    def plans(self, namespace: str) -> list[HintPlan]:
        """A plan for each Service and address family, and for slices whose Service has opted out."""
        groups: dict[tuple[str, str], list[Slice]] = defaultdict(list)
        for part in self.slices.in_namespace(namespace):
            groups[part.service, part.family].append(part)
        with_slices = {name for name, _ in groups}
        groups |= {
            (service.name, ""): []
            for service in self.services.in_namespace(namespace)
            if service.name not in with_slices
        }
        return [self._plan(namespace, name, family, slices) for (name, family), slices in sorted(groups.items())]

    def plan_with(self, part: Slice) -> HintPlan:
        """The plan once this slice is stored."""
        siblings = [
            other
            for other in self.slices.in_namespace(part.namespace)
            if other.service == part.service and other.family == part.family and other.name != part.name
        ]
        return self._plan(part.namespace, part.service, part.family, [part, *siblings])

    def _plan(self, namespace: str, name: str, family: str, slices: Sequence[Slice]) -> HintPlan:
        service = self.services.get(namespace, name)
        policy = self.policies.get(namespace, service.labels.get(ZONE_POLICY_LABEL, "")) if service else None
        return plan(ServiceState(name, service, policy, family, slices, self._capacity(), self._exemption(namespace)))

    def _capacity(self) -> ZoneCapacity:
        # Read before the nodes are, so that a change during the count leads to another.
        changes, (counted_at, capacity) = self._node_changes, self._counted
        if counted_at != changes:
            capacity = zone_capacity(self.nodes)
            self._counted = (changes, capacity)
        return capacity

    def _node_changed(self, _old: Node | None, _new: Node | None) -> None:
        self._node_changes += 1

"""Where traffic starts: in proportion to each zone's CPU, or to the client pods that run there."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from kube.nodes import ZONE_LABEL, Node
from kube.quantity import to_millis
from kube.selectors import Selector
from placement.zones.traffic import Shares
from policies.kind import Policy
from policies.zones import Clients, ZoneClients, ZoneSpec, counted_clients, selector_text

_CONTROL_PLANE_TAINTS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class ZoneCapacity(NamedTuple):
    """The millicores in each zone, and the nodes that have no zone. Only ready worker nodes count."""

    cpu: dict[str, int]
    without_zone: list[str]


def zone_capacity(nodes: Iterable[Node]) -> ZoneCapacity:
    cpu: Counter[str] = Counter()
    without_zone = []
    for node in nodes:
        if not node.ready or any(taint.key in _CONTROL_PLANE_TAINTS for taint in node.taints):
            continue
        if zone := node.labels.get(ZONE_LABEL):
            cpu[zone] += to_millis(node.allocatable.get("cpu", 0))
        else:
            without_zone.append(node.name)
    return ZoneCapacity(dict(cpu), sorted(without_zone))


def count_clients(selector: Selector, nodes_of_clients: Iterable[Node | None]) -> Clients:
    """Client pods by zone. One on a node that is gone or not ready sends nothing, whatever its status says."""
    pods = Counter(node.labels.get(ZONE_LABEL, "") for node in nodes_of_clients if node and node.ready)
    return Clients(selector_text(selector), tuple(ZoneClients(*counted) for counted in sorted(pods.items())))


def client_shares(policy: Policy[ZoneSpec], capacity: ZoneCapacity) -> Shares | str:
    """Each sending zone's share, or why it is not known."""
    if capacity.without_zone:
        first, *others = capacity.without_zone
        return f"node {first} has no {ZONE_LABEL} label" + (f", nor have {len(others)} more" if others else "")
    selector = policy.spec.client_selector if policy.spec else None
    if selector is None:
        return _normalized(capacity.cpu) or "no ready node has any allocatable CPU"
    clients = counted_clients(policy, selector)
    if clients is None:
        return "the watcher has not counted the pods of clientSelector yet"
    pods = {zone.zone: zone.pods for zone in clients.zones}
    if "" in pods:
        return f"a client pod runs on a node that has no {ZONE_LABEL} label"
    return _normalized(pods) or "clientSelector matches no running pod in this namespace"


def _normalized(weights: dict[str, int]) -> Shares:
    senders = {zone: weight for zone, weight in sorted(weights.items()) if weight > 0}
    total = sum(senders.values())
    return {zone: weight / total for zone, weight in senders.items()}

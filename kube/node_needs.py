"""What a pod needs of its node, besides CPU, memory and the labels and taints that it accepts."""

import sys

import msgspec

from kube.objects import Wire
from kube.podspec import ContainerSpec, PodObject, PodSpec, Quantities
from kube.quantity import to_bytes, to_millis
from kube.scheduling import SpreadConstraint

# By resource name. CPU is in millicores; all else, `pods` included, in whole units.
ResourceList = dict[str, int]

DEFAULT_SCHEDULER = "default-scheduler"
LOCAL_VOLUMES = frozenset(["emptyDir", "hostPath"])
_PORTABLE_VOLUMES = frozenset(["configMap", "secret", "downwardAPI", "projected", "image", "nfs", "csi"])
_ANY_ADDRESS = frozenset(["", "0.0.0.0"])
_SIZED = frozenset(["cpu", "memory"])


class _ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class HostPort(Wire, frozen=True):
    host_port: int = 0
    protocol: str = "TCP"
    address: str = msgspec.field(name="hostIP", default="")

    def conflicts(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or not _ANY_ADDRESS.isdisjoint((self.address, other.address))
        return same_address and (self.host_port, self.protocol) == (other.host_port, other.protocol)


class _Port(HostPort, frozen=True):
    container_port: int = 0


class NodeNeeds(msgspec.Struct, frozen=True, gc=False):
    """`other_requests` are by container name: extended resources, huge pages and ephemeral storage.

    `volume_kinds` leaves out the kinds that any node can mount, such as `configMap`. `unmodelled` names a
    feature of the pod that our model of the scheduler lacks.
    """

    claims: tuple[str, ...] = ()
    volume_kinds: tuple[str, ...] = ()
    other_requests: dict[str, ResourceList] = {}
    host_ports: tuple[HostPort, ...] = ()
    spread: tuple[SpreadConstraint, ...] = ()
    images: tuple[str, ...] = ()
    priority: int = 0
    scheduler: str = DEFAULT_SCHEDULER
    unmodelled: str = ""


NO_NEEDS = NodeNeeds()
_decode_volumes = msgspec.json.Decoder(tuple[dict[str, msgspec.Raw], ...] | None).decode
_decode_claim = msgspec.json.Decoder(_ClaimSource | None).decode
_decode_ports = msgspec.json.Decoder(tuple[_Port, ...] | None).decode
_decode_spread = msgspec.json.Decoder(tuple[SpreadConstraint, ...] | None).decode


def read_resource_list(quantities: Quantities) -> ResourceList:
    return {name: to_millis(value) if name == "cpu" else to_bytes(value) for name, value in quantities.items()}


def _other_requests(container: ContainerSpec) -> ResourceList | None:
    """A limit with no request is the request too."""
    resources = container.resources
    if resources is None or (_SIZED.issuperset(resources.requests or ()) and _SIZED.issuperset(resources.limits or ())):
        return None
    requests = (resources.limits or {}) | (resources.requests or {})
    return {name: to_bytes(amount) for name, amount in requests.items() if name not in _SIZED}


def _host_ports(container: ContainerSpec, host_network: bool) -> list[HostPort]:
    """On the host's network every port is a host port, which a template leaves unsaid."""
    if not host_network and bytes(container.ports).find(b"hostPort") < 0:
        return []
    return [
        HostPort(port.host_port or port.container_port, port.protocol, port.address)
        for port in _decode_ports(container.ports) or ()
        if port.host_port or host_network
    ]


def _unmodelled(spec: PodSpec) -> str:
    if spec.resource_claims:
        return "resource claims"
    if spec.scheduling_gates:
        return "scheduling gates"
    return "scheduling groups" if spec.workload_ref or spec.scheduling_group else ""


def read_node_needs(pod: PodObject) -> NodeNeeds:
    spec, other_requests, images, claims, kinds = pod.spec, {}, [], [], []
    ports: list[HostPort] = []
    for is_init, containers in ((True, spec.init_containers), (False, spec.containers)):
        for container in containers or ():
            images.append(sys.intern(container.image))
            if requests := _other_requests(container):
                other_requests[container.name] = requests
            if container.ports and (not is_init or container.restart_policy == "Always"):
                ports += _host_ports(container, spec.host_network)
    for volume in (spec.volumes and _decode_volumes(spec.volumes)) or ():
        if (source := volume.get("persistentVolumeClaim")) and (claim := _decode_claim(source)):
            claims.append(claim.claim_name)
        elif _PORTABLE_VOLUMES.isdisjoint(volume):
            kinds.append(sys.intern(min(volume.keys() - {"name"}, default="emptyDir")))
    spread = _decode_spread(spec.topology_spread_constraints) if spec.topology_spread_constraints else None
    return NodeNeeds(
        tuple(claims),
        tuple(kinds),
        other_requests or NO_NEEDS.other_requests,
        tuple(ports),
        spread or (),
        tuple(images),
        spec.priority or 0,
        sys.intern(spec.scheduler_name or DEFAULT_SCHEDULER),
        _unmodelled(spec),
    )

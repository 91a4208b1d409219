"""A pod as sizing sees it: whole numbers in place of quantities, and its totals and QoS class."""

import sys
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Literal

import msgspec

from kube.node_needs import NO_NEEDS, NodeNeeds, read_node_needs
from kube.objects import Labels, OwnerReference
from kube.podspec import ContainerSpec, PodObject, PodSpec, Requirements
from kube.quantity import Quantity, format_cpu, format_memory, to_bytes, to_millis
from kube.runtimes import RuntimeSettings, read_runtime_settings
from kube.scheduling import Placement
from kube.tmpfs import Tmpfs, read_tmpfs

ResourceName = Literal["cpu", "memory"]
Field = Literal["request", "limit"]
Role = Literal["app", "init", "sidecar"]
Qos = Literal["BestEffort", "Burstable", "Guaranteed"]

RESOURCES: tuple[ResourceName, ...] = ("cpu", "memory")
_AMOUNT_OF = {
    resource: {field: attrgetter(f"{resource}.{field}") for field in ("request", "limit")} for resource in RESOURCES
}
MAX_ANNOTATION_BYTES = 256 * 1024
_NULL = len(b"null")


def parse(resource: ResourceName, value: Quantity) -> int:
    return to_millis(value) if resource == "cpu" else to_bytes(value)


def show(resource: ResourceName, amount: int) -> str:
    return format_cpu(amount) if resource == "cpu" else format_memory(amount)


class Amounts(msgspec.Struct, frozen=True, gc=False):
    """The request and the limit of one resource. None is absent; the kubelet reads a limit of 0 as none."""

    request: int | None = None
    limit: int | None = None

    @property
    def size(self) -> int:
        """What a container can count on using: its limit, or with none its request."""
        return self.limit or self.request or 0

    def describe(self, resource: ResourceName) -> str:
        return " / ".join("none" if value is None else show(resource, value) for value in (self.request, self.limit))


class Size(msgspec.Struct, frozen=True, gc=False):
    cpu: Amounts = Amounts()
    memory: Amounts = Amounts()

    def of(self, resource: ResourceName) -> Amounts:
        return self.cpu if resource == "cpu" else self.memory

    def replacing(self, resource: ResourceName, amounts: Amounts) -> "Size":
        return Size(amounts, self.memory) if resource == "cpu" else Size(self.cpu, amounts)


NO_SIZE = Size()


class Container(msgspec.Struct, frozen=True, gc=False):
    """`probed` says that a failing probe restarts it. `tmpfs` is what its memory-backed volumes may hold."""

    name: str
    size: Size = NO_SIZE
    role: Role = "app"
    restarts_on_resize: tuple[str, ...] = ()
    runtime: RuntimeSettings | None = None
    image: str = ""
    probed: bool = False
    tmpfs: Tmpfs | None = None


class Pod(msgspec.Struct, frozen=True, gc=False):
    """`containers` holds the init containers first. `name` is empty until the API server has made one up."""

    namespace: str
    name: str
    labels: Labels
    annotations: dict[str, str]
    owner: OwnerReference | None
    containers: tuple[Container, ...]
    pod_level: Size = NO_SIZE
    overhead: Size = NO_SIZE
    placement: Placement = Placement()
    node: str = ""
    priority_class: str = ""
    restart_policy: str = "Always"
    has_deadline: bool = False
    needs: NodeNeeds = NO_NEEDS
    windows: bool = False
    annotations_full: bool = False  # Whether more annotations could take the pod past the API server's limit.

    def container(self, name: str) -> Container | None:
        for container in self.containers:
            if container.name == name:
                return container
        return None


def read_size(requirements: Requirements | None) -> Size:
    """A limit with no request is the request too, as the API server has it."""
    if requirements is None:
        return NO_SIZE
    requests, limits = requirements.requests or {}, requirements.limits or {}
    cpu_limit, memory_limit = limits.get("cpu"), limits.get("memory")
    cpu, memory = requests.get("cpu", cpu_limit), requests.get("memory", memory_limit)
    return Size(
        Amounts(None if cpu is None else to_millis(cpu), None if cpu_limit is None else to_millis(cpu_limit)),
        Amounts(None if memory is None else to_bytes(memory), None if memory_limit is None else to_bytes(memory_limit)),
    )


def write_size(size: Size) -> dict[str, dict[str, str]]:
    """The `resources` field that `read_size` reads back as this size."""
    cpu, memory, written = size.cpu, size.memory, {}
    if requests := _quantities(cpu.request, memory.request):
        written["requests"] = requests
    if limits := _quantities(cpu.limit, memory.limit):
        written["limits"] = limits
    return written


def _quantities(cpu: int | None, memory: int | None) -> dict[str, str]:
    quantities = {} if cpu is None else {"cpu": format_cpu(cpu)}
    if memory is not None:
        quantities["memory"] = format_memory(memory)
    return quantities


def _read_container(spec: ContainerSpec, role: Role, tmpfs: dict[str, Tmpfs]) -> Container:
    restarts: tuple[str, ...] = ()
    if policies := spec.resize_policy:
        restarts = tuple(policy.resource_name for policy in policies if policy.restart_policy == "RestartContainer")
    size, runtime = read_size(spec.resources), read_runtime_settings(spec)
    probed = len(spec.liveness_probe) > _NULL or len(spec.startup_probe) > _NULL
    return Container(spec.name, size, role, restarts, runtime, sys.intern(spec.image), probed, tmpfs.get(spec.name))


def read_containers(spec: PodSpec) -> tuple[Container, ...]:
    tmpfs, containers = read_tmpfs(spec), []
    for container in spec.init_containers or ():
        containers.append(
            _read_container(container, "sidecar" if container.restart_policy == "Always" else "init", tmpfs)
        )
    for container in spec.containers or ():
        containers.append(_read_container(container, "app", tmpfs))
    return tuple(containers)


def _pod_level(requirements: Requirements, containers: Sequence[Container]) -> Size:
    """A missing pod-level request is the containers' total, if they have one. From 1.37 on, the API server fills
    it in only after the hooks."""
    size = read_size(requirements)
    for resource in RESOURCES:
        if resource not in (requirements.requests or {}) and any(
            member.size.of(resource).request for member in containers
        ):
            size = size.replacing(resource, Amounts(None, size.of(resource).limit))
    return size


def _annotations_full(annotations: dict[str, str], containers: int) -> bool:
    """Ours take under 400 bytes, and 250 more for each container. JSON overstates the others a little."""
    return len(msgspec.json.encode(annotations)) + 400 + 250 * containers > MAX_ANNOTATION_BYTES


def read_pod(pod: PodObject, namespace: str = "") -> Pod:
    meta, spec, containers = pod.metadata, pod.spec, read_containers(pod.spec)
    return Pod(
        namespace or meta.namespace,
        meta.name,
        meta.labels or {},
        meta.annotations or {},
        meta.controller,
        containers,
        _pod_level(spec.resources, containers) if spec.resources else NO_SIZE,
        read_size(Requirements(spec.overhead)) if spec.overhead else NO_SIZE,
        Placement(spec.node_selector, spec.affinity, spec.tolerations),
        spec.node_name,
        spec.priority_class_name,
        spec.restart_policy,
        spec.active_deadline_seconds is not None,
        read_node_needs(pod),
        "windows" in ((spec.os or {}).get("name"), (spec.node_selector or {}).get("kubernetes.io/os")),
        _annotations_full(meta.annotations, len(containers)) if meta.annotations else False,
    )


def peak(containers: Sequence[Container], values: Iterable[int | None]) -> int:
    """The most that a pod takes at once: an init container runs beside the sidecars that start before it."""
    if not containers or containers[0].role == "app":  # The init containers come first, so it has none.
        return sum(filter(None, values))
    running = highest = 0
    for container, value in zip(containers, values, strict=True):
        if container.role == "init":
            highest = max(highest, running + (value or 0))
        else:
            running += value or 0
    return max(highest, running)


def qos_class(sizes: Iterable[Size], pod_level: Size = NO_SIZE) -> Qos:
    """Pod-level resources, where there are any, decide alone."""
    guaranteed, asks = True, False
    for size in sizes if pod_level == NO_SIZE else (pod_level,):
        cpu, memory = size.cpu, size.memory
        if cpu.request or cpu.limit or memory.request or memory.limit:
            asks = True
        if not (cpu.limit and memory.limit and cpu.request == cpu.limit and memory.request == memory.limit):
            guaranteed = False
    return "BestEffort" if not asks else "Guaranteed" if guaranteed else "Burstable"


def is_guaranteed(pod: Pod) -> bool:
    """Whether each container's request must equal its limit for the pod to keep its QoS class."""
    return pod.pod_level == NO_SIZE and qos_class([container.size for container in pod.containers]) == "Guaranteed"


def pod_total(pod: Pod, sizes: Sequence[Size], resource: ResourceName, field: Field) -> int:
    """What the scheduler and quotas count for the pod with these sizes."""
    amount_of = _AMOUNT_OF[resource][field]
    own: int | None = amount_of(pod.pod_level)
    if own is None:
        own = peak(pod.containers, map(amount_of, sizes))
    return own if pod.overhead is NO_SIZE else own + (pod.overhead.of(resource).request or 0)


def pod_size(pod: Pod, sizes: Sequence[Size] = ()) -> Size:
    """All four of the pod's totals, with its own sizes unless others are given."""
    sizes = sizes or [container.size for container in pod.containers]
    return Size(
        Amounts(pod_total(pod, sizes, "cpu", "request"), pod_total(pod, sizes, "cpu", "limit")),
        Amounts(pod_total(pod, sizes, "memory", "request"), pod_total(pod, sizes, "memory", "limit")),
    )

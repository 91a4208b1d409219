"""The API server's own defaulting and admission plugins, as far as they affect a pod's size."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from kube import resources
from kube.limits import LimitItem, LimitRangeObject
from kube.objects import Identity, Wire
from kube.pods import RESOURCES, parse, peak, read_containers, show
from kube.podspec import PodSpec, Quantities
from kube.resources import Resource
from kube.store import Store
from podtailor.admission.templates import containers_of
from podtailor.input.json_values import Json


class _Overhead(Wire, frozen=True):
    pod_fixed: Quantities = {}


class _Scheduling(Wire, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: list[Json] = []


class _RuntimeClass(Wire, frozen=True):
    metadata: Identity = Identity()
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling = _Scheduling()


class _PriorityClass(Wire, frozen=True):
    metadata: Identity = Identity()
    value: int = 0
    global_default: bool = False


_RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)
_PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class AdmissionPlugins:
    """The LimitRanger, RuntimeClass and Priority plugins, with the objects that they read."""

    def __init__(self) -> None:
        self.limit_ranges: Store[LimitRangeObject] = Store(resources.LIMIT_RANGES, LimitRangeObject, lambda body: body)
        self.runtime_classes: Store[_RuntimeClass] = Store(_RUNTIME_CLASSES, _RuntimeClass, lambda body: body)
        self.priority_classes: Store[_PriorityClass] = Store(_PRIORITY_CLASSES, _PriorityClass, lambda body: body)

    @property
    def stores(self) -> list[Store[Any]]:
        return [self.limit_ranges, self.runtime_classes, self.priority_classes]

    def apply_classes(self, pod: Json) -> None:
        spec = pod["spec"]
        defaults = [kind for kind in self.priority_classes if kind.global_default]
        if defaults and not spec.get("priorityClassName"):
            spec["priorityClassName"] = min(defaults, key=lambda default: default.value).metadata.name
        if name := spec.get("priorityClassName"):
            known = self.priority_classes.get("", name)
            spec["priority"] = known.value if known else _SYSTEM_PRIORITIES.get(name, 0)
        if runtime := self.runtime_classes.get("", spec.get("runtimeClassName", "")):
            spec["overhead"] = runtime.overhead.pod_fixed
            spec["nodeSelector"] = runtime.scheduling.node_selector | spec.get("nodeSelector", {})
            spec["tolerations"] = [*spec.get("tolerations", ()), *runtime.scheduling.tolerations]

    def apply_limit_ranges(self, pod: Json) -> bool:
        """Fills in defaults, and returns whether it did. Of two LimitRanges, the API server picks either."""
        filled = False
        ranges = self.limit_ranges.in_namespace(pod["metadata"]["namespace"])
        for limit_range in sorted(ranges, key=lambda limits: limits.metadata.name):
            for field, defaults in _container_defaults(limit_range):
                for container in containers_of(pod):
                    filled |= _fill(container, field, defaults)
        return filled


def with_implied_defaults(item: LimitItem) -> tuple[Quantities, Quantities]:
    """The default requests and limits that the server stores for an item, given what its author wrote."""
    limits = item.max | item.default
    return item.min | limits | item.default_request, limits


def _container_defaults(limit_range: LimitRangeObject) -> Iterator[tuple[str, Quantities]]:
    for item in limit_range.spec.limits or ():
        if item.type == "Container":
            yield from zip(("requests", "limits"), with_implied_defaults(item), strict=True)


def apply_defaults(pod: Json) -> None:
    """Copies each limit to a missing request, as the API server does on arrival and after each patch."""
    for container in containers_of(pod):
        _fill(container, "requests", container.get("resources", {}).get("limits", {}))
    spec = pod["spec"]
    if limits := spec.get("resources", {}).get("limits"):
        containers = read_containers(json.decode(json.encode(spec), type=PodSpec))
        for resource in RESOURCES:
            requests = [container.size.of(resource).request for container in containers]
            if any(request is not None for request in requests):
                _fill(spec, "requests", {resource: show(resource, peak(containers, requests))})
            elif resource in limits:
                _fill(spec, "requests", {resource: show(resource, parse(resource, limits[resource]))})


def _fill(holder: Json, field: str, defaults: Quantities) -> bool:
    given = holder.get("resources", {}).get(field, {})
    missing = {name: value for name, value in defaults.items() if name not in given}
    if missing:
        holder.setdefault("resources", {})[field] = given | missing
    return bool(missing)

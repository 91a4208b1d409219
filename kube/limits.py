"""LimitRanges and ResourceQuotas, as far as they concern CPU and memory."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from kube.objects import Identity, Wire
from kube.pods import RESOURCES, Amounts, Field, Pod, Qos, ResourceName, Size, parse
from kube.podspec import Quantities
from kube.quantity import Quantity, parse_quantity, to_millis
from kube.selectors import Requirement


class LimitItem(Wire, frozen=True):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}


class _LimitRangeSpec(Wire, frozen=True):
    limits: tuple[LimitItem, ...] | None = None


class LimitRangeObject(Wire, frozen=True):
    metadata: Identity = Identity()
    spec: _LimitRangeSpec = _LimitRangeSpec()


class Range(NamedTuple):
    """One resource of one item of a LimitRange. `ratio` is in thousandths."""

    source: str
    resource: ResourceName
    per_pod: bool
    low: int | None
    high: int | None
    ratio: int | None
    default_limit: int | None
    default_request: int | None


def _round_down(resource: ResourceName, value: Quantity) -> int:
    return math.floor(parse_quantity(value) * (1000 if resource == "cpu" else 1))


def read_ranges(limit_range: LimitRangeObject) -> tuple[Range, ...]:
    return tuple(
        Range(
            f"LimitRange {limit_range.metadata.name}",
            name,
            item.type == "Pod",
            parse(name, item.min[name]) if name in item.min else None,
            _round_down(name, item.max[name]) if name in item.max else None,
            to_millis(item.max_limit_request_ratio[name]) if name in item.max_limit_request_ratio else None,
            parse(name, item.default[name]) if name in item.default else None,
            parse(name, item.default_request[name]) if name in item.default_request else None,
        )
        for item in limit_range.spec.limits or ()
        if item.type in ("Container", "Pod")
        for name in RESOURCES
    )


def with_defaults(size: Size, ranges: Iterable[Range]) -> Size:
    """The size with what it leaves out filled in, as the API server does before the hooks."""
    for limit_range in ranges:
        own = size.of(limit_range.resource)
        filled = Amounts(own.request or limit_range.default_request, own.limit or limit_range.default_limit)
        size = size.replacing(limit_range.resource, filled)
    return size


class _Scope(Wire, frozen=True):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class _ScopeSelector(Wire, frozen=True):
    match_expressions: tuple[_Scope, ...] = ()


class _QuotaSpec(Wire, frozen=True):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector | None = None


class _QuotaStatus(Wire, frozen=True):
    hard: Quantities = {}
    used: Quantities = {}


class QuotaObject(Wire, frozen=True):
    metadata: Identity = Identity()
    spec: _QuotaSpec = _QuotaSpec()
    status: _QuotaStatus = _QuotaStatus()


class QuotaLeft(NamedTuple):
    resource: ResourceName
    field: Field
    amount: int
    hard: int = 0


class Quota(NamedTuple):
    source: str
    scopes: tuple[_Scope, ...]
    headroom: tuple[QuotaLeft, ...]
    # Whether more is used than allowed of anything that pods count towards.
    exceeded: bool = False

    def covers(self, pod: Pod, qos: Qos) -> bool:
        return not self.scopes or all(_in_scope(scope, pod, qos) for scope in self.scopes)


TRACKED: dict[str, tuple[ResourceName, Field]] = {
    "cpu": ("cpu", "request"),
    "requests.cpu": ("cpu", "request"),
    "limits.cpu": ("cpu", "limit"),
    "memory": ("memory", "request"),
    "requests.memory": ("memory", "request"),
    "limits.memory": ("memory", "limit"),
}
_POD_KEYS = ("pods", "count/pods", "cpu", "memory", "ephemeral-storage", "requests.", "limits.", "hugepages-")


def read_quota(quota: QuotaObject) -> Quota:
    spec, status = quota.spec, quota.status
    headroom = []
    for key, (resource, field) in TRACKED.items():
        # The server enforces the status, which follows the spec a moment later, so the lower of the two is safe.
        hard = [_round_down(resource, listed[key]) for listed in (spec.hard, status.hard) if key in listed]
        if hard:
            headroom.append(QuotaLeft(resource, field, min(hard) - parse(resource, status.used.get(key, 0)), min(hard)))
    scopes = (*map(_Scope, spec.scopes), *(spec.scope_selector.match_expressions if spec.scope_selector else ()))
    of_pods = (key for key in status.hard if key.startswith(_POD_KEYS) and key != "requests.storage")
    exceeded = any(to_millis(status.used.get(key, 0)) > to_millis(status.hard[key]) for key in of_pods)
    return Quota(f"ResourceQuota {quota.metadata.name}", scopes, tuple(headroom), exceeded)


def _in_scope(scope: _Scope, pod: Pod, qos: Qos) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return pod.has_deadline == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return (qos == "BestEffort") == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            labels = {"class": pod.priority_class} if pod.priority_class else {}
            return Requirement("class", scope.operator, scope.values).matches(labels)
        case "CrossNamespacePodAffinity":
            return _reaches_other_namespaces(pod)
    # A scope from a later Kubernetes may cover the pod, and assuming so can only make us more careful.
    return scope.scope_name != "VolumeAttributesClass"


def _reaches_other_namespaces(pod: Pod) -> bool:
    return any(term.namespaces or term.namespace_selector is not None for term in pod.placement.pod_terms())

"""Why the API server would refuse a pod for its size: its own validation, LimitRanges and ResourceQuotas."""

from collections.abc import Iterator

from estimators.constraints.collect import Constraints, constraints_on
from kube.limits import Quota
from kube.pods import NO_SIZE, RESOURCES, Field, Pod, Qos, ResourceName, pod_total, qos_class
from state.cache import ClusterCache


def refusals(cache: ClusterCache, pod: Pod, leaving: Pod | None = None) -> list[str]:
    """Each reason once. `leaving` is a pod that goes first, and frees its share of the quotas."""
    reasons = list(_check_limit_ranges(cache, pod))
    for quota in cache.quotas.in_namespace(pod.namespace):
        if quota.covers(pod, _qos(pod)):
            reasons += _check_quota(quota, pod, leaving if leaving and quota.covers(leaving, _qos(leaving)) else None)
    return list(dict.fromkeys(reasons))


def _qos(pod: Pod) -> Qos:
    return qos_class([container.size for container in pod.containers], pod.pod_level)


def _total(pod: Pod | None, resource: ResourceName, field: Field) -> int:
    return pod_total(pod, [container.size for container in pod.containers], resource, field) if pod else 0


def _check_limit_ranges(cache: ClusterCache, pod: Pod) -> Iterator[str]:
    ranges = cache.ranges_in(pod.namespace)
    for resource in RESOURCES:
        amounts = [container.size.of(resource) for container in pod.containers]
        for container, amount in zip(pod.containers, amounts, strict=True):
            if amount.limit is not None and (amount.request or 0) > amount.limit:
                yield f"the {resource} request of container {container.name} is above its limit"
        for bound in sorted(constraints_on(pod, resource, _qos(pod), Constraints(ranges), None).broken(amounts)):
            yield f"its {resource} does not fit {bound.rpartition(' (')[0]}"
    for limits in (limits for limits in ranges if limits.per_pod):
        own = pod.pod_level.of(limits.resource)
        if any(
            value and not (limits.low or 0) <= value <= (limits.high or value) for value in (own.request, own.limit)
        ):
            yield f"its {limits.resource} does not fit {limits.source}"


def _check_quota(quota: Quota, pod: Pod, leaving: Pod | None) -> Iterator[str]:
    if quota.exceeded and leaving:
        yield f"{quota.source} is exceeded"
    for resource, field, headroom, _ in quota.headroom:
        if _total(pod, resource, field) > max(headroom + _total(leaving, resource, field), 0):
            yield f"its {resource} does not fit {quota.source}"
        if pod.pod_level == NO_SIZE and any(
            getattr(container.size.of(resource), field) is None for container in pod.containers
        ):
            yield f"{quota.source} needs a {resource} {field} on every container"

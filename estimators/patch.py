"""A sizing as JSON Patch operations on the pod."""

from collections.abc import Callable

from estimators.sizing import Sizing
from kube.pods import RESOURCES, Amounts, Size
from kube.podspec import PodObject, Quantities, Requirements
from kube.quantity import format_cpu, format_memory
from policies.fields import ORIGINAL_ANNOTATION, POLICY_ANNOTATION
from state.author_size import read_originals, write_originals

Operation = dict[str, object]

_KEEP_END_OF_LOG = "FallbackToLogsOnError"
_POLICY_PATH = "/metadata/annotations/" + POLICY_ANNOTATION.replace("/", "~1")
_ORIGINAL_PATH = "/metadata/annotations/" + ORIGINAL_ANNOTATION.replace("/", "~1")


def pod_patch(pod: PodObject, sizing: Sizing) -> list[Operation]:
    """Empty where nothing changes, or the policy's mode is Recommend. The pod must have a `metadata` field."""
    if sizing.resolved is None or not sizing.mode.patches:
        return []
    operations: list[Operation] = []
    init, originals = pod.spec.init_containers or (), {}
    claimed = read_originals(pod.metadata.annotations or {})
    for index, (spec, sized) in enumerate(zip((*init, *(pod.spec.containers or ())), sizing.containers, strict=True)):
        changed = sized.changed
        if changed or sized.heals_heap:
            where = f"/spec/initContainers/{index}" if index < len(init) else f"/spec/containers/{index - len(init)}"
            if changed:
                _resize(f"{where}/resources", spec.resources, sized.container.size, sized.size, operations)
            if sized.heals_heap and spec.termination_message_policy != _KEEP_END_OF_LOG:
                operations.append({"op": "add", "path": f"{where}/terminationMessagePolicy", "value": _KEEP_END_OF_LOG})
        if changed or spec.name in claimed:
            originals[spec.name] = sized.author
    if not operations:
        return operations
    if pod.spec.resources:
        operations += _keep_pod_level_requests(pod.spec.resources, sizing)
    title, written = sizing.resolved.title, write_originals(originals)
    if pod.metadata.annotations:
        operations.append({"op": "add", "path": _POLICY_PATH, "value": title})
        operations.append({"op": "add", "path": _ORIGINAL_PATH, "value": written})
    else:
        both = {POLICY_ANNOTATION: title, ORIGINAL_ANNOTATION: written}
        operations.append({"op": "add", "path": "/metadata/annotations", "value": both})
    return operations


def _keep_pod_level_requests(own: Requirements, sizing: Sizing) -> list[Operation]:
    """A pod-level limit is its request too, while no container has one. Our first request would take its place."""
    requests = dict(own.requests or {})
    for resource in RESOURCES:
        pairs = [(sized.container.size.of(resource), sized.size.of(resource)) for sized in sizing.containers]
        is_first = any(after.request for _, after in pairs) and not any(before.request for before, _ in pairs)
        if is_first and own.limits and resource in own.limits:
            requests.setdefault(resource, own.limits[resource])
    return [_replace("/spec/resources/requests", requests)] if requests != (own.requests or {}) else []


def _resize(path: str, given: Requirements | None, before: Size, after: Size, operations: list[Operation]) -> None:
    """Replaces `requests` and `limits` whole, with every value that does not change spelt as it was."""
    old_requests, old_limits = (given.requests or {}, given.limits or {}) if given else ({}, {})
    requests, limits = old_requests.copy(), old_limits.copy()
    if before.cpu != after.cpu:
        _set("cpu", format_cpu, before.cpu, after.cpu, requests, limits)
    if before.memory != after.memory:
        _set("memory", format_memory, before.memory, after.memory, requests, limits)
    if given is None:
        operations.append({"op": "add", "path": path, "value": {}})
    if requests != old_requests:
        operations.append(_replace(f"{path}/requests", requests))
    if limits != old_limits:
        operations.append(_replace(f"{path}/limits", limits))


def _set(
    resource: str, show: Callable[[int], str], old: Amounts, new: Amounts, requests: Quantities, limits: Quantities
) -> None:
    # A request that only a limit implied is written out, or it would follow the new limit.
    if new.request is None:
        requests.pop(resource, None)
    elif new.request != old.request or resource not in requests:
        requests[resource] = show(new.request)
    if new.limit is None:
        limits.pop(resource, None)
    elif new.limit != old.limit:
        limits[resource] = show(new.limit)


def _replace(path: str, values: Quantities) -> Operation:
    return {"op": "add", "path": path, "value": values} if values else {"op": "remove", "path": path}

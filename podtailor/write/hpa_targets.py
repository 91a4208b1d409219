"""The CPU and memory targets of HorizontalPodAutoscalers and KEDA's ScaledObjects, and how to make them absolute.

An HPA wants `usage / (utilization * request)` replicas, so a new request changes its answer. With the product as an
AverageValue it wants `usage / value`: the same today, whatever the request is tomorrow.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kube.pods import NO_SIZE, RESOURCES, Amounts, ResourceName, parse, show
from podtailor.input.documents import Document
from podtailor.write.changes import DescribedUpdate, ObjectChange, WantedSizes
from podtailor.write.key_paths import KeyPath, items_at, mapping_at, value_at
from podtailor.write.repository import is_kind
from podtailor.write.size_source import RunningPod
from podtailor.write.yaml_edit import REMOVE, EditError

_DEFAULT_CPU_PERCENT = 80
# An HPA does nothing until usage is 10% above its target, and usage stays a little under a limit.
_LIMIT_OVER_TARGET = 1.25
# With one of these, a webhook adds a container that the manifest does not show.
_INJECTION_HINTS = ("inject", "istio.io/rev", "dapr.io/enabled")


class Target(NamedTuple):
    """One metric on a resource of a `container`, or of the whole pod. `at` is the path of its target or trigger."""

    resource: ResourceName
    container: str
    is_utilization: bool
    amount: Any
    at: KeyPath


def scaled_object(document: Document) -> tuple[str, str, str] | None:
    """The namespace, the kind in lower case and the name of what this autoscaler scales, if it is one."""
    if not (_is_keda(document) or is_kind(document.body, "autoscaling", "HorizontalPodAutoscaler")):
        return None
    reference = mapping_at(document.body, ("spec", "scaleTargetRef"))
    return document.namespace, str(reference.get("kind") or "Deployment").lower(), str(reference.get("name"))


def targets(document: Document) -> Iterator[Target]:
    spec = mapping_at(document.body, ("spec",))
    for index, trigger in enumerate(items_at(spec, ("triggers",)) if _is_keda(document) else ()):
        settings = mapping_at(trigger, ("metadata",))
        kind = value_at(trigger, ("metricType",)) or settings.get("type")
        if kind in ("Utilization", "AverageValue") and trigger.get("type") in RESOURCES:
            container, value = str(settings.get("containerName") or ""), settings.get("value")
            yield Target(trigger["type"], container, kind == "Utilization", value, ("spec", "triggers", index))
    if not (_is_keda(document) or spec.get("metrics")):
        yield Target("cpu", "", True, spec.get("targetCPUUtilizationPercentage") or _DEFAULT_CPU_PERCENT, ())
    for index, metric in enumerate(items_at(spec, ("metrics",))):
        for field in ("resource", "containerResource"):
            source = mapping_at(metric, (field,))
            # The controller goes by averageValue if there is one, whatever the type says.
            percent, value = (value_at(source, ("target", key)) for key in ("averageUtilization", "averageValue"))
            if source.get("name") in RESOURCES and (percent or value):
                at, container = ("spec", "metrics", index, field, "target"), str(source.get("container") or "")
                yield Target(source["name"], container, not value, value or percent, at)


def make_absolute(title: str, autoscaler: Document, pods: Sequence[RunningPod], template: Any) -> ObjectChange:
    """The change of each Utilization target to the AverageValue that it means for these pods."""
    change = ObjectChange(title, autoscaler)
    for target in (target for target in targets(autoscaler) if target.is_utilization):
        subject = f"its {target.resource} target"
        try:
            request = _request(target, pods, template)
        except EditError as error:
            change.unplaced.append(f"{subject}: {error}")
            continue
        # Whole Ki stay readable, and the error is far below the controller's own rounding to whole percents.
        unit = 1 if target.resource == "cpu" else 1024
        value = show(target.resource, max(round(request * int(target.amount) / 100 / unit), 1) * unit)
        why = f"{target.amount}% of {show(target.resource, request)}; once this is deployed, the request follows usage"
        guess = f"{subject} is from the manifest, as no pod was seen; it is too low if a sidecar is injected"
        update = DescribedUpdate(
            f"{subject}, an AverageValue of {value}",
            _absolute_values(autoscaler, target, value),
            target.container or "(pod)",
            target.resource,
            f"Utilization {target.amount}%",
            f"AverageValue {value}",
            [why],
            [guess] if pods[0].is_template and not target.container else [],
        )
        change.updates.append(update)
    return change


def keep_targets_reachable(wanted: WantedSizes, autoscaler: Document) -> None:
    """Any container may be the busy one, so each keeps a limit that could pass an absolute target alone."""
    for target in (target for target in targets(autoscaler) if not target.is_utilization):
        with contextlib.suppress(ValueError, TypeError):
            unit = 1 if target.resource == "cpu" else 2**20
            least = math.ceil(parse(target.resource, target.amount) * _LIMIT_OVER_TARGET / unit) * unit
            why = f"as {autoscaler.kind}/{autoscaler.name} only scales out above {target.amount}"
            for name in (name for name in wanted.containers if target.container in ("", name)):
                wanted.keep_at_least(name, target.resource, Amounts(None, least), why)


def _request(target: Target, pods: Sequence[RunningPod], template: Any) -> int:
    """The request that the controller divides by. Raises EditError if that is not known."""
    if not str(target.amount).isdecimal():
        raise EditError(f"it is {target.amount}, which is set elsewhere")
    marks = [*mapping_at(template, ("metadata", "labels")), *mapping_at(template, ("metadata", "annotations"))]
    injects = not target.container and any(hint in key for key in marks for hint in _INJECTION_HINTS)
    if not pods or (pods[0].is_template and injects):
        raise EditError("no running pod shows the requests, injected sidecars included; use the cluster or a report")
    totals = set()
    for pod in pods:
        names = [target.container] if target.container else list(pod.containers)
        requests = {name: pod.containers.get(name, NO_SIZE).of(target.resource).request for name in names}
        whole = None if target.container else pod.pod_level.of(target.resource).request
        if not whole and (missing := [name for name in names if not requests[name]]):
            raise EditError(f"container {missing[0]} has no {target.resource} request, so the target has no meaning")
        totals.add(whole or sum(filter(None, requests.values())))
    if len(totals) > 1:
        raise EditError("the reports show different requests; give only this environment's")
    return totals.pop()


def _absolute_values(autoscaler: Document, target: Target, value: str) -> dict[KeyPath, Any]:
    at = target.at
    if _is_keda(autoscaler):
        types = [path for path in ((*at, "metricType"), (*at, "metadata", "type")) if value_at(autoscaler.body, path)]
        return {**dict.fromkeys(types, "AverageValue"), (*at, "metadata", "value"): value}
    if at:
        return {(*at, "type"): "AverageValue", (*at, "averageValue"): value, (*at, "averageUtilization"): REMOVE}
    # autoscaling/v1 has only utilization, and so has the default metric.
    metric = {"name": "cpu", "target": {"type": "AverageValue", "averageValue": value}}
    values: dict[KeyPath, Any] = {("spec", "metrics"): [{"type": "Resource", "resource": metric}]}
    if autoscaler.api_version != "autoscaling/v2":
        values["apiVersion",] = "autoscaling/v2"
    if "targetCPUUtilizationPercentage" in autoscaler.body["spec"]:
        values["spec", "targetCPUUtilizationPercentage"] = REMOVE
    return values


def _is_keda(document: Document) -> bool:
    return is_kind(document.body, "keda.sh", "ScaledObject")

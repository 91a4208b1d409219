"""What should change in a manifest: which values, why, and what to warn of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from estimators.estimator import SizingRule, memory_ceiling
from estimators.in_place import SMALL_AMOUNT
from kube.pods import RESOURCES, Amounts, ResourceName, Size, qos_class, show
from podtailor.admission.templates import CONTAINER_LISTS, template_path
from podtailor.input.documents import Document
from podtailor.input.json_values import Json
from podtailor.preview.outcomes import WorkloadPreview
from podtailor.report.model import Reason
from podtailor.write.key_paths import KeyPath, value_at
from podtailor.write.yaml_edit import REMOVE
from policies.rules import Rules

PARTS = ("requests", "limits")


class WantedSize(NamedTuple):
    """A container's size as its manifest gives it, with a LimitRange's defaults, and the size that it should have."""

    before: Size
    after: Size
    reasons: Sequence[Reason]


@dataclass
class WantedSizes:
    """A workload's wanted sizes by container. `skipped` says why there are none.

    Of the `unmeasured` containers, nothing says at which size their usage was measured. A policy that
    `is_enforced` sizes pods that opted out too.
    """

    containers: dict[str, WantedSize] = field(default_factory=dict)
    pods: int = 1
    unplaced: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: str = ""
    unmeasured: Sequence[str] = ()
    is_enforced: bool = False

    def add(self, name: str, written: Size, measured: Size, advised: Size, reasons: Sequence[Reason]) -> None:
        """Applies the advice for a container that ran with the `measured` size to its `written` size.

        They differ where git is ahead of the cluster, or is another environment's. Nothing is then lowered.
        """
        before = after = written
        for resource in RESOURCES:
            old, new = _merged(written.of(resource), measured.of(resource), advised.of(resource))
            if new is None:
                self.unplaced.append(
                    f"container {name}: its {resource} is {old.describe(resource)} here, but was measured at "
                    f"{measured.of(resource).describe(resource)}; deploy it first, or use this environment's sizes"
                )
            before, after = before.replacing(resource, old), after.replacing(resource, new or old)
        self.containers[name] = WantedSize(before, after, reasons)

    def keep_at_least(self, name: str, resource: ResourceName, least: Amounts, why: str) -> None:
        """Stops a cut at these amounts. It raises nothing, and a request that equals its limit still does."""
        size = self.containers[name]
        old, new = size.before.of(resource), size.after.of(resource)
        limit = new.limit and max(new.limit, min(least.limit or 0, old.limit or least.limit or 0))
        request = new.request and max(new.request, min(least.request or 0, old.request or 0))
        kept = Amounts(limit if new.request == new.limit else request, limit)
        if kept != new:
            self.unplaced.append(f"container {name}: its {resource} is not lowered to {new.describe(resource)}, {why}")
            self.containers[name] = size._replace(after=size.after.replacing(resource, kept))


def _merged(written: Amounts, measured: Amounts, advised: Amounts) -> tuple[Amounts, Amounts | None]:
    """The amounts before and after. There is no after where it would lower an amount that was not measured."""
    before, after, lowers = [], [], False
    for here, there, wanted in (
        (written.request, measured.request, advised.request),
        (written.limit, measured.limit, advised.limit),
    ):
        # What the manifest leaves out, a LimitRange has filled in.
        before.append(there if here is None else here)
        after.append(before[-1] if wanted == there else wanted)
        lowers |= bool(here and wanted and there not in (here, wanted) and wanted < here)
    request, limit = after
    conflicts = after != before and (lowers or (request and limit and request > limit))
    return Amounts(*before), None if conflicts else Amounts(request, limit)


@dataclass(frozen=True)
class Update:
    """Values that are written together or not at all, by their paths in the object. REMOVE removes one."""

    subject: str
    values: dict[KeyPath, Any]


@dataclass(frozen=True)
class DescribedUpdate(Update):
    """An update for the summary. `saving` is the request that all pods together give back."""

    container: str
    resource: ResourceName
    before: str
    after: str
    reasons: Sequence[str]
    warnings: Sequence[str] = ()
    saving: int = 0


class ResourceUpdate(DescribedUpdate):
    """New values for the CPU or the memory of one container."""


@dataclass
class ObjectChange:
    """The updates of one object. Placing moves what it cannot write from `updates` to `unplaced`."""

    title: str
    document: Document
    updates: list[Update] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    small: int = 0
    skipped: str = ""
    refusal: str = ""
    # A line to add to the edited file.
    comment: str = ""

    @property
    def values(self) -> dict[KeyPath, Any]:
        return {path: value for update in self.updates for path, value in update.values.items()}

    def refuse(self, why: str) -> None:
        self.updates, self.refusal = [], why
        self.unplaced.append(f"nothing is written, as {why}")


def template_containers(body: Json) -> dict[str, KeyPath]:
    """The path of each container of an object's pod template, by name."""
    lists = [(*template_path(body), "spec", name) for name in CONTAINER_LISTS]
    return {
        value_at(container, ("name",)): (*at, index)
        for at in lists
        for index, container in enumerate(value_at(body, at) or ())
    }


def plan_change(workload: WorkloadPreview, document: Document, wanted: WantedSizes, min_percent: float) -> ObjectChange:
    """`document` holds the workload's pod template, as it is written."""
    paths, pod = template_containers(workload.source.body), workload.admission.written
    sizes = {container.name: container.size for container in pod.containers}
    sizes |= {name: size.after for name, size in wanted.containers.items()}
    qos = qos_class(sizes.values(), pod.pod_level)
    change = ObjectChange(
        workload.title, document, [], list(wanted.unplaced), list(wanted.warnings), skipped=wanted.skipped
    )
    for name, (old, new, reasons) in wanted.containers.items():
        for resource in (resource for resource in RESOURCES if old.of(resource) != new.of(resource)):
            before, after = old.of(resource), new.of(resource)
            why = [reason for reason in reasons if reason.resource == resource]
            if any(reason.rule == SizingRule.REQUEST_CAP for reason in why):
                # Podtailor can lower its own raise later, but never a committed request for which no node has room.
                change.unplaced.append(
                    f"container {name}: its {resource} request is left, as no node has room for more"
                )
                after = Amounts(before.request, after.limit) if before.request and qos != "Guaranteed" else before
                if after == before:
                    continue
            without = sizes | {name: sizes[name].replacing(resource, before)}
            if _is_small(resource, before, after, min_percent) and qos_class(without.values(), pod.pod_level) == qos:
                sizes, change.small = without, change.small + 1
            elif not (container := pod.container(name)):
                change.unplaced.append(not_in_template(name, f"its {resource} to {after.describe(resource)}"))
            elif values := _values(document.body, (*paths[name], "resources"), resource, before, after):
                update = ResourceUpdate(
                    f"container {name}, {resource} {after.describe(resource)}",
                    values,
                    name,
                    resource,
                    before.describe(resource),
                    after.describe(resource),
                    [reason.why for reason in why],
                    [f"container {name}: {text}" for text in _caps(resource, before, after, qos == "Guaranteed")],
                    ((before.request or 0) - (after.request or 0)) * wanted.pods * (container.role != "init"),
                )
                change.updates.append(update)
    return change


def not_in_template(container: str, what: str) -> str:
    return f"container {container} is not in the pod template; if it is injected, set {what} where it comes from"


def _is_small(resource: ResourceName, before: Amounts, after: Amounts, percent: float) -> bool:
    """A higher memory limit is never small, as the pod is killed without it."""
    if not percent or (resource == "memory" and (after.limit or 0) > (before.limit or 0)):
        return False
    return all(
        old == new
        or (old and new and (abs(new - old) * 100 < old * percent or abs(new - old) <= SMALL_AMOUNT[resource]))
        for old, new in ((before.request, after.request), (before.limit, after.limit))
    )


def _values(body: Json, block: KeyPath, resource: ResourceName, before: Amounts, after: Amounts) -> dict[KeyPath, Any]:
    request, limit = ((*block, part, resource) for part in PARTS)
    has_request, has_limit = value_at(body, request) is not None, value_at(body, limit) is not None
    values: Mapping[KeyPath, int | None] = {}
    if after.limit != before.limit and (has_limit or after.limit is not None):
        values = {limit: after.limit}
    # A request that is not written follows a limit that is.
    implied = after.limit if not has_request and (has_limit or values) else before.request
    if after.request != implied:
        values = {request: after.request, **values}
    return {path: REMOVE if amount is None else show(resource, amount) for path, amount in values.items()}


def _caps(resource: ResourceName, before: Amounts, after: Amounts, guaranteed: bool) -> Iterator[str]:
    """Warnings where the committed size, as the author's size, bounds what Podtailor may do later."""
    if resource == "memory":
        if (ceiling := memory_ceiling(Rules(), after)) < memory_ceiling(Rules(), before):
            yield f"its memory ceiling falls to {show(resource, ceiling)}, unless the policy sets memory.max"
    elif after.limit and guaranteed:
        yield (
            f"{show(resource, after.limit)} of CPU becomes a cap: in a Guaranteed pod, usage never raises CPU above "
            "the committed size, unless the policy sets cpu.maxRequest"
        )
    elif after.limit and after.limit < (before.limit or after.limit + 1):
        yield f"the CPU limit of {show(resource, after.limit)} becomes a cap: usage never raises a committed CPU limit"

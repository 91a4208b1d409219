"""The steps from the size that an author wrote to the size that a pod gets, as text and as data."""

from collections.abc import Iterator

import msgspec

from estimators.pipeline import Sized
from kube.pods import RESOURCES, Amounts, ResourceName, Size, show
from podtailor.admission.admit import AdmittedPod
from podtailor.output.terminal import indented, table


class AmountsText(msgspec.Struct, frozen=True):
    """A request and a limit, as Kubernetes quantities."""

    request: str | None
    limit: str | None

    def __str__(self) -> str:
        return f"{self.request or 'none'} / {self.limit or 'none'}"


class StepText(msgspec.Struct, frozen=True):
    to: AmountsText
    rule: str
    why: str
    warning: bool = False

    def __str__(self) -> str:
        rule = "" if self.why.startswith(self.rule) or f"({self.rule})" in self.why else f"{self.rule}: "
        return f"{'warning: ' if self.warning else ''}{rule}{self.why}"


class ResourceChange(msgspec.Struct, frozen=True):
    """What admission does to the CPU or the memory of one container."""

    container: str
    resource: ResourceName
    before: AmountsText
    after: AmountsText
    steps: list[StepText]

    def lines(self) -> Iterator[str]:
        change = f"{self.before} -> {self.after}" if self.after != self.before else str(self.before)
        yield f"{self.container}  {self.resource}  {change}"
        several = len(self.steps) > 1
        yield from indented(table((str(s.to), str(s)) for s in self.steps) if several else map(str, self.steps))


def resource_changes(admission: AdmittedPod) -> list[ResourceChange]:
    """One entry for each container and resource. In mode Recommend, `after` is what another mode would give."""
    sizing, found = admission.sizing, []
    pods = (admission.written, admission.arrived, admission.admitted)
    for written, arrived, admitted in zip(*(pod.containers for pod in pods), strict=True):
        sized = sizing.of(written.name)
        final = sized.size if sized and not admission.patched else admitted.size
        found += [_change(written.name, resource, written.size, arrived.size, sized, final) for resource in RESOURCES]
    return found


def _change(
    name: str, resource: ResourceName, written: Size, arrived: Size, sized: Sized | None, final: Size
) -> ResourceChange:
    def text(amounts: Amounts) -> AmountsText:
        return AmountsText(
            *(None if amount is None else show(resource, amount) for amount in (amounts.request, amounts.limit))
        )

    before, after = text(written.of(resource)), text(final.of(resource))
    steps = []
    if written.of(resource) != arrived.of(resource):
        steps.append(StepText(text(arrived.of(resource)), "LimitRange", "the namespace's default"))
    for step in sized.steps if sized else ():
        if step.resource == resource:
            steps.append(StepText(text(step.amounts), step.rule, step.why, step.warning))
    if after != (steps[-1].to if steps else before):
        steps.append(StepText(after, "LimitRange", "the API server puts the default back"))
    return ResourceChange(name, resource, before, after, steps)

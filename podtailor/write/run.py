"""Renders the sources, finds the wanted sizes, and places them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

from estimators.estimator import SizingRule
from kube.pods import RESOURCES
from podtailor.admission.templates import template_path
from podtailor.output.terminal import printable, warn
from podtailor.report.model import Prices
from podtailor.write.changes import ObjectChange, WantedSizes, plan_change
from podtailor.write.files import EditedFiles
from podtailor.write.hpa_targets import keep_targets_reachable, make_absolute, targets
from podtailor.write.key_paths import value_at
from podtailor.write.placing import ManifestSource, Placer
from podtailor.write.programs import in_parallel
from podtailor.write.size_inputs import SizeCluster, SizeFiles
from podtailor.write.size_source import SizeSource
from podtailor.write.sources import Inputs, Sources, find_sources
from podtailor.write.workloads import FoundWorkload, Workloads

_Planned = tuple[ManifestSource, ObjectChange]
_SEVERAL = "several environments here have this workload; name one at a time"


class WriteResult(NamedTuple):
    """`failures` name the files, folders and releases that could not be rendered."""

    files: EditedFiles
    workloads: list[ObjectChange]
    autoscalers: list[ObjectChange]
    failures: list[str]
    origin: str
    prices: Prices | None


def write_sizes(inputs: Inputs, advice: SizeFiles | SizeCluster, min_change: float, absolute: bool) -> WriteResult:
    """The files with the new sizes. Nothing is saved."""
    files, warnings = EditedFiles(), list[str]()

    def read() -> tuple[Sources, Workloads, SizeSource]:
        sources = find_sources(inputs, files)
        workloads = Workloads(sources, inputs.namespace)
        problems = [*sources.failures, *(error.message for error in workloads.errors)]
        if problems and not workloads.found:
            raise click.ClickException("\n".join(problems))
        if not any(rendered.documents for rendered in sources.rendered):
            raise click.ClickException("the input holds no documents")
        warnings.extend([*sources.warnings, *workloads.warnings])
        return sources, workloads, advice.open(workloads.documents, inputs.namespace, warnings)

    sources, workloads, sizes = read()
    retargeted = list(_target_changes(workloads, sizes)) if absolute else []
    files = _place(sources, retargeted, files)
    if files.changed:
        # Only a target that was written frees a request.
        sources, workloads, sizes = read()
    planned = list(_size_changes(workloads.found, sizes, files, min_change))
    files = _place(sources, planned, files)
    for warning in dict.fromkeys(warnings):
        warn(warning)
    changes = [*(change for _, change in planned), *workloads.unreadable]
    autoscalers = [change for _, change in retargeted]
    return WriteResult(files, changes, autoscalers, sources.failures, sizes.origin, sizes.prices)


def _target_changes(workloads: Workloads, sizes: SizeSource) -> Iterator[_Planned]:
    scaled = defaultdict(list)
    for workload in workloads.found:
        for autoscaler in workload.autoscalers:
            scaled[id(autoscaler)].append(workload)
    for autoscaler in workloads.autoscalers:
        match scaled[id(autoscaler)]:
            case [workload] if workload.exemption:
                change = ObjectChange(autoscaler.title, autoscaler.written, skipped=workload.exemption)
            case [workload]:
                body, pods = workload.preview.source.body, sizes.running_sizes(workload.preview)
                change = make_absolute(autoscaler.title, autoscaler.written, pods, value_at(body, template_path(body)))
            case others:
                change = ObjectChange(autoscaler.title, autoscaler.written)
                if any(target.is_utilization for target in targets(autoscaler.written)):
                    change.refuse(_SEVERAL if others else "its workload is not among those that could be read")
        yield autoscaler.source, change


def _size_changes(
    found: list[FoundWorkload], sizes: SizeSource, files: EditedFiles, min_change: float
) -> Iterator[_Planned]:
    copies = Counter(workload.preview.title for workload in found)
    for manifest, preview, exemption, autoscalers in found:
        wanted = sizes.sizes(preview)
        if exemption and not wanted.is_enforced:
            wanted = WantedSizes(skipped=exemption)
        for autoscaler in autoscalers:
            keep_targets_reachable(wanted, autoscaler.deployed)
        if copies[preview.title] > 1:
            for name, resource in ((name, resource) for name in wanted.containers for resource in RESOURCES):
                wanted.keep_at_least(name, resource, wanted.containers[name].before.of(resource), f"as {_SEVERAL}")
        comment = _one_step_only(wanted, preview.title, files)
        change = plan_change(preview, manifest.written, wanted, min_change)
        change.comment = comment
        yield manifest.source, change


def _one_step_only(wanted: WantedSizes, title: str, files: EditedFiles) -> str:
    """The comment that keeps the next run from lowering a limit again, or "". If it is there, it holds this run back.

    A limit falls by one step from the size that was measured. Where that is not known, only the file can remember.
    """
    comment = f"# Podtailor lowered a limit of {printable(title)} by one step. Delete this line to allow the next."
    lowered = [
        (name, reason.resource, old)
        for name in wanted.unmeasured
        for reason in wanted.containers[name].reasons
        if reason.rule == SizingRule.USAGE and (old := wanted.containers[name].before.of(reason.resource)).limit
        if (wanted.containers[name].after.of(reason.resource).limit or old.limit) < old.limit
    ]
    if not (lowered and files.has_comment(comment)):
        return comment if lowered else ""
    for name, resource, old in lowered:
        wanted.keep_at_least(name, resource, old, "as a comment in the file says that one step was taken already")
    return ""


def _place(sources: Sources, planned: Iterable[_Planned], files: EditedFiles) -> EditedFiles:
    by_source = defaultdict(list)
    for source, change in planned:
        if change.updates:
            by_source[source].append(change)
    in_parallel(lambda source: source.prepare(), list(by_source))
    for source, documents in (rendered for rendered in sources.rendered if rendered.source in by_source):
        placer = Placer(source, documents, files)
        placer.place(by_source[source])
        edited = [file for file, data in placer.files.changed.items() if data is not files.changed.get(file)]
        files = placer.files
        for change in (change for change in by_source[source] if change.comment and change.updates):
            own = Path(change.document.file).resolve()
            files = files.with_comment(own if own in edited else edited[0], change.comment)
    return files

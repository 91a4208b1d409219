"""A Helm chart with a release's values: finds the key that feeds each field, and sets it among those values."""

import base64
import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from podtailor.admission.templates import workload_kind
from podtailor.input.documents import Document, DocumentError
from podtailor.input.json_values import Json
from podtailor.write.changes import ObjectChange, ResourceUpdate, Update, template_containers
from podtailor.write.charts import Capabilities, Chart
from podtailor.write.files import Edit, EditedFiles, Place
from podtailor.write.helm_values import candidate_sizes, has_sizes
from podtailor.write.key_paths import KeyPath, dotted, outer_list, scalars, value_at, walk
from podtailor.write.marks import MarkTrace, RenderedField, new_marks
from podtailor.write.placing import EditPlan, ManifestSource
from podtailor.write.releases import Release, ReleaseSettings
from podtailor.write.repository import Delivery
from podtailor.write.yaml_edit import REMOVE, EditError, with_value

# Added to a copy of the chart, so that Helm itself merges defaults, subcharts, aliases, globals and the user's values.
_VALUES_TEMPLATE = Path("templates/podtailor-values.yaml")
_VALUES_KIND = "PodtailorValues"
_PRINT_VALUES = b"kind: %s\nvalues: {{ toJson .Values | b64enc | quote }}\n" % _VALUES_KIND.encode()
# How often one list of marks may be rendered, in the search for those that the chart refuses.
_MAX_RENDERINGS = 24


class HelmRelease(ManifestSource):
    """The places of its edits are keys of the release's values."""

    def __init__(
        self, chart: Chart, settings: ReleaseSettings, files: EditedFiles, cluster: Callable[[], Capabilities]
    ) -> None:
        self._chart, self._settings, self._files = chart, settings, files
        self._release = settings.read(files)
        self._trace = cache(self._trace_marks)
        self._flags, documents = self._choose_flags(self._release.capabilities or cluster())
        self._last = (self._release.values, self._replaced(files)), documents

    def _choose_flags(self, cluster: Capabilities) -> tuple[list[list[str]], list[Document]]:
        """The flags with which the chart renders as in the cluster, and what it then gives.

        A changed release is upgraded, but a chart that looks up its passwords only renders here as an install. Where
        the cluster's APIs are not known, a second list of flags shows the workloads that they would add.
        """
        common = [f"--namespace={self._release.namespace}"]
        common += [f"--kube-version={cluster.kube_version}"] if cluster.kube_version else []
        api_lists = [cluster.apis] if cluster.apis is not None else [[], *filter(None, [self._chart.asked_apis])]
        errors, replaced = [], self._replaced(self._files) | {_VALUES_TEMPLATE: _PRINT_VALUES}
        for mode in (["--is-upgrade"], []) if self._release.is_upgraded else ([],):
            working: list[list[str]] = []
            documents: list[Document] = []
            for apis in api_lists:
                flags = [*common, *mode, *(f"--api-versions={api}" for api in apis)]
                try:
                    rendered = self._template(flags, self._release.values, replaced)
                except DocumentError as error:
                    errors.append(error)
                    continue
                self._printed = next((found.body["values"] for found in rendered if found.kind == _VALUES_KIND), "")
                rendered = [found for found in rendered if found.kind != _VALUES_KIND]
                merged = _with_more_workloads(documents, rendered) if working else rendered
                if merged != documents or not working:
                    working, documents = [*working, flags], merged
            if working:
                return working, documents
        raise errors[-1]

    def render(self, files: EditedFiles, fresh: bool = False) -> list[Document]:
        given = self._settings.read(files).values, self._replaced(files)
        if fresh:
            return self._render(*given)
        if self._last[0] != given:
            self._last = given, self._render(*given)
        return self._last[1]

    def _render(self, values: Json, replaced: dict[Path, bytes], schema: bool = True) -> list[Document]:
        first, *others = (self._template(flags, values, replaced, schema) for flags in self._flags)
        return _with_more_workloads(first, others[0]) if others else first

    def _template(
        self, flags: list[str], values: Json, replaced: dict[Path, bytes], schema: bool = True
    ) -> list[Document]:
        return self._chart.render(self._release.name, flags, values, replaced, schema and self._release.checks_schema)

    def _replaced(self, files: EditedFiles) -> dict[Path, bytes]:
        """The chart's files that are not as on disk. A user may name the chart's own values.yaml."""
        folder = self._chart.folder
        edited = {file.relative_to(folder): data for file, data in files.changed.items() if folder in file.parents}
        return edited if self._release.has_chart_defaults else edited | {Path("values.yaml"): b""}

    def delivery(self, document: Document) -> Delivery:
        return Delivery(self._release.namespace, patches=self._release.patches)

    def prepare(self) -> None:
        self._trace(0)

    def plans(self, change: ObjectChange, others: Sequence[ObjectChange]) -> Iterator[EditPlan]:
        values: dict[KeyPath, Any] = {}
        updates, unplaced = [], []
        warnings = [f"it was rendered without {source}" for source in self._release.unread]
        for update in change.updates:
            try:
                keys = self._keys(change.document, update, others)
                overridden = {self._release.check_editable(key, self._merged) for key in keys.values()} - {""}
            except EditError as error:
                unplaced.append(f"{update.subject}: {error}")
                continue
            updates.append(update)
            warnings += [f"{self._release.own.where} now overrides a value in {where}" for where in sorted(overridden)]
            for path, key in keys.items():
                # A preset, or another fallback, stops applying once the chart's own `resources` is set.
                is_block = isinstance(update, ResourceUpdate) and key[-2:] == path[-2:]
                if is_block and not has_sizes(value_at(self._merged, key[:-2])):
                    values = scalars(value_at(change.document.body, path[:-2]) or {}, key[:-2]) | values
                values[key] = update.values[path]
        # A key that the chart has a default for is only removed by a null.
        for removal in (REMOVE, None) if REMOVE in values.values() else (REMOVE,):
            edits = [(Place(Path(), key), removal if value is REMOVE else value) for key, value in values.items()]
            yield EditPlan(edits, updates, unplaced, list(dict.fromkeys(warnings)) if edits else ())

    def edited(self, files: EditedFiles, edits: list[Edit]) -> EditedFiles:
        """Helm does not merge lists, so a list of the chart's defaults is written whole."""
        release: Release = self._settings.read(files)
        values: dict[KeyPath, Any] = {}
        for (_, key), value in edits:
            whole = outer_list(key)
            is_parameter = any(parameter.key == key for parameter in release.parameters)
            if whole and not is_parameter and value_at(release.own.values, whole) is None:
                values[whole] = with_value(values.get(whole) or value_at(self._merged, whole), key[len(whole) :], value)
            else:
                values[key] = value
        return self._settings.write(files, values)

    def _keys(self, document: Document, update: Update, others: Sequence[ObjectChange]) -> dict[KeyPath, KeyPath]:
        """The key in the values for each of the update's paths. Raises EditError if one has no key of its own."""
        if not isinstance(update, ResourceUpdate):
            return self._keys_of_item(document, update)
        keys, problem = {}, ""
        for path in update.values:
            field = RenderedField.of(document, path)
            for trace in map(self._trace, range(len(self._candidates))):
                if place := trace.supplies.get(field):
                    if not (other := trace.conflict(field, others)):
                        keys[path], problem = place.path, ""
                        break
                    problem = problem or f"one value, {dotted(place.path)}, also feeds {other}"
            else:
                fixed = f"no value feeds its {dotted(path[-2:])}, so the chart fixes or calculates it"
                raise EditError(problem or fixed)
        return keys

    def _keys_of_item(self, document: Document, update: Update) -> dict[KeyPath, KeyPath]:
        """An autoscaler's metric can be edited if the chart copies it from the values as it stands."""
        first = next(iter(update.values))
        item = first[: len(outer_list(first)) + 1]
        found = [key for key, value in walk(self._merged) if value == value_at(document.body, item)]
        for key in sorted(found, key=lambda key: value_at(self._release.values, key) is None):
            with contextlib.suppress(DocumentError):
                keys = {path: (*key, *path[len(item) :]) for path in update.values}
                marked = self._with_values({keys[path]: value for path, value in update.values.items()})
                rendered = self._render(marked, self._replaced(self._files), schema=False)
                [twin] = [other for other in rendered if (other.kind, other.name) == (document.kind, document.name)]
                if value_at(twin.body, item) != value_at(document.body, item):
                    return keys
        raise EditError("the chart fixes the type of this target, so change its template")

    @cached_property
    def _merged(self) -> Json:
        merged: Json = json.loads(base64.b64decode(self._printed) or "{}")
        return merged

    @cached_property
    def _candidates(self) -> list[list[KeyPath]]:
        return candidate_sizes(self._merged)

    def _with_values(self, new: dict[KeyPath, Any]) -> Json:
        values = self._release.values
        for key in {outer_list(key) for key in new} - {()}:
            values = with_value(values, key, value_at(self._merged, key))
        for key, value in new.items():
            values = with_value(values, key, value)
        return values

    def _trace_marks(self, level: int) -> MarkTrace:
        trace, keys = MarkTrace(), self._candidates[level]
        waiting = [keys] if keys else []
        for _ in range(_MAX_RENDERINGS):
            if not waiting:
                break
            keys = waiting.pop(0)
            marks = new_marks(Place(Path(), key) for key in keys)
            try:
                values = self._with_values({place.path: mark for place, mark in marks.items()})
                trace.add(marks, self._render(values, self._replaced(self._files), schema=False))
            except (DocumentError, EditError):
                waiting += [keys[: len(keys) // 2], keys[len(keys) // 2 :]] if len(keys) > 1 else []
        return trace


def _with_more_workloads(documents: list[Document], others: list[Document]) -> list[Document]:
    """The documents, with the workloads that only the other rendering has, or has with more containers."""
    more = {(other.kind, other.name): other for other in others if workload_kind(other.body)}
    merged = []
    for document in documents:
        other = more.pop((document.kind, document.name), document)
        is_larger = other is not document and len(template_containers(other.body)) > len(
            template_containers(document.body)
        )
        merged.append(other if is_larger else document)
    return [*merged, *more.values()]

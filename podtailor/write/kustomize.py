"""A kustomize folder: edits its own file that supplies a value, or else adds a patch to its kustomization."""

import contextlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from kube.pods import RESOURCES
from podtailor.admission.templates import CONTAINER_LISTS, workload_kind
from podtailor.input.documents import SUFFIXES, Document, DocumentError
from podtailor.write.changes import PARTS, ObjectChange
from podtailor.write.charts import Charts, copy_folder
from podtailor.write.files import Edit, EditedFiles, Place, shown
from podtailor.write.key_paths import KeyPath, items_at, value_at, walk
from podtailor.write.kustomize_patches import json_patch, merge_patch, name_when_patched
from podtailor.write.kustomize_tree import KUSTOMIZATION_NAMES, reachable, read_kustomization
from podtailor.write.marks import MarkTrace, RenderedField, new_marks
from podtailor.write.placing import EditPlan, ManifestSource
from podtailor.write.programs import render_with
from podtailor.write.repository import Delivery, Repository, git_root
from podtailor.write.yaml_edit import APPEND, EditError, load_documents

# With a number, the key of a request that is added to each container, to see which files describe that container.
_PROBE = "podtailor.io/probe-"


class Kustomization(ManifestSource):
    """Only files inside the folder are edited. Nothing shows who else deploys a base outside it, such as a script."""

    def __init__(self, file: Path, files: EditedFiles, repository: Repository, charts: Charts) -> None:
        self._folder, self._file, self._files = file.parent.resolve(), file.resolve(), files
        self._repository, self._paths = repository, reachable([self._folder], files)
        self._delivery = repository.delivery(self._folder)
        self._chart_copies = dict(self._charts_to_copy(charts))
        self._built: tuple[dict[Path, bytes], list[Document]] | None = None
        if program := shutil.which("kustomize"):
            self._build = [program, "build"]
        elif program := shutil.which("kubectl"):
            self._build = [program, "kustomize"]
        else:
            raise click.ClickException(f"{shown(self._folder)} is a kustomize folder; put kustomize or kubectl on PATH")
        # Flux builds with no restriction on where files are, and so must anyone whose kustomization needs that.
        self._build += ["--load-restrictor=LoadRestrictionsNone", "--enable-helm"]

    def render(self, files: EditedFiles, fresh: bool = False) -> list[Document]:
        """Builds a copy of the files that the kustomization reads. Plugins stay off, as they are by default."""
        changed = {path: data for path, data in files.changed.items() if path in self._paths}
        if self._built and self._built[0] == changed and not fresh:
            return self._built[1]
        with tempfile.TemporaryDirectory() as scratch:
            for path, chart in self._chart_copies.items():
                copy_folder(chart, Path(scratch, *path.parts[1:]))
            copies = {path: Path(scratch, *path.parts[1:]) for path in self._paths}
            for path, real in self._paths.items():
                copies[path].parent.mkdir(parents=True, exist_ok=True)
                if path != real:
                    with contextlib.suppress(FileExistsError):
                        copies[path].symlink_to(copies[real])
                elif path.is_file():
                    copies[path].write_bytes(files.read(path))
            documents = render_with([*self._build, str(copies[self._folder])], shown(self._folder), scratch)
        self._built = changed, documents
        return documents

    def delivery(self, document: Document) -> Delivery:
        return self._delivery

    def prepare(self) -> None:
        _ = self._trace

    def plans(self, change: ObjectChange, others: Sequence[ObjectChange]) -> Iterator[EditPlan]:
        document, values = change.document, change.values
        edits = {path: self._edit(RenderedField.of(document, path), value, others) for path, value in values.items()}
        rest = {path: values[path] for path, edit in edits.items() if not edit}
        traced = [edit for edit in edits.values() if edit]
        if not rest:
            yield EditPlan(traced, change.updates)
        elif not workload_kind(document.body):
            for file, at in self._own_objects(document):
                direct = [(Place(file, (*at, *path)), value) for path, value in rest.items()]
                yield EditPlan([*traced, *direct], change.updates)
        if self._file.parent != self._folder:
            raise EditError(f"the kustomization is a link to {shown(self._file)}, which others may use; copy it")
        index, kustomization = next(pair for pair in enumerate(self._files.documents(self._file)) if pair[1])
        patches = Place(self._file, (index, "patches", APPEND))
        if traced and rest and (patch := merge_patch(kustomization, document, rest)):
            yield EditPlan([*traced, (patches, patch)], change.updates)
        namespaces = self._namespaces_in_files[document.kind, name_when_patched(kustomization, document)]
        untargeted = list(namespaces) if len(namespaces) == 1 else []
        merges = [merge_patch(kustomization, document, values, namespace) for namespace in (*untargeted, None)]
        for patch in (*merges, json_patch(kustomization, document, values)):
            if patch:
                yield EditPlan([(patches, patch)], change.updates)
        if not patch:
            raise EditError("its values are one text in a shared base, which a patch cannot edit; use valuesObject")

    def _edit(self, field: RenderedField, value: Any, others: Sequence[ObjectChange]) -> Edit | None:
        """An edit of the value that supplies the field, or else of a `resources` block of that container alone."""
        trace = self._trace
        if (place := trace.supplies.get(field)) and not trace.conflict(field, others):
            return place, value
        for neighbour in sorted(trace.beside(field), key=lambda beside: beside.path[-1] not in RESOURCES):
            other = trace.supplies[neighbour]
            if len(trace.feeds[other]) == 1 and other.path[-2] in PARTS and field.path[-2] in PARTS:
                return Place(other.file, (*other.path[:-2], *field.path[-2:])), value
        return None

    def _own_objects(self, document: Document) -> list[Place]:
        """The folder's manifests and patches that may describe this object. A prefix or suffix may have renamed it."""
        named = [(name, place) for name, place in self._objects_by_kind[document.kind] if name in document.name]
        return [place for _, place in sorted(named, key=lambda pair: -len(pair[0]))]

    @cached_property
    def _objects_by_kind(self) -> dict[str, list[tuple[str, Place]]]:
        found = defaultdict(list)
        for file in self._own_files:
            for path, value in _walk_with_patches(self._files.documents(file), ()):
                if name := value_at(value, ("kind",)) and value_at(value, ("metadata", "name")):
                    found[str(value["kind"])].append((str(name), Place(file, path)))
        return found

    @cached_property
    def _namespaces_in_files(self) -> dict[tuple[str, str], set[str]]:
        """By kind and name, for the objects in all files of the build."""
        found = defaultdict(set)
        for file in (path for path in set(self._paths.values()) if path.suffix in SUFFIXES and path.is_file()):
            for body in (body for body in self._files.documents(file) if isinstance(body, dict)):
                written = Document(body, "", 0)
                found[written.kind, written.name].add(written.namespace)
        return found

    @cached_property
    def _own_files(self) -> list[Path]:
        """The YAML files in the folder that are not encrypted, and that nothing outside this build uses."""
        users, root = self._repository.users, git_root(self._folder)
        inside = [path for path in dict.fromkeys(self._paths.values()) if self._folder in path.parents]
        used_elsewhere = {
            path
            for path, its_users in users.items()
            if self._folder in path.parents and not its_users <= self._paths.keys()
        }
        shared = set(reachable(used_elsewhere, self._files).values())
        return [
            path
            for path in inside
            if path.is_file() and (path.suffix in SUFFIXES or path.name in KUSTOMIZATION_NAMES)
            if shared.isdisjoint((path, *path.parents)) and git_root(path) == root
            if not self._files.is_encrypted(path)
        ]

    @cached_property
    def _trace(self) -> MarkTrace:
        """It is empty if the marks break the build, as they do a JSON patch's `test` of a size."""
        found = [Place(file, path) for file in self._own_files for path in _sizes_in(self._files.documents(file))]
        marks = new_marks(
            Place(file, (*path[:-1], f"{_PROBE}{number:06}") if path[-1] == _PROBE else path)
            for number, (file, path) in enumerate(found)
        )
        trace, built = MarkTrace(), self._built
        with contextlib.suppress(DocumentError, EditError, UnicodeError):
            trace.add(marks, self.render(self._files.edited(marks.items())) if marks else [])
        self._built = built
        return trace

    def _charts_to_copy(self, charts: Charts) -> Iterator[tuple[Path, Path]]:
        """Where kustomize looks for each chart of `helmCharts`, and the local copy. It would pull one that has none."""
        for folder in (path for path in set(self._paths.values()) if path.is_dir()):
            settings = read_kustomization(folder, self._files)
            home = (folder / str(value_at(settings, ("helmGlobals", "chartHome")) or "charts")).resolve()
            for entry in items_at(settings, ("helmCharts",)):
                name, version, remote = (str(value_at(entry, (key,)) or "") for key in ("name", "version", "repo"))
                wanted = ((home / f"{name}-{version}" if version and remote else home) / name).resolve()
                if (wanted / "Chart.yaml").is_file():
                    yield wanted, wanted
                elif chart := charts.named(name, version):
                    yield wanted, chart.folder


def _walk_with_patches(documents: list[Any], within: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Every value in these documents, and in the text of their inline patches."""
    for path, value in walk(documents, within):
        if isinstance(value, str) and (path[-1] == "patch" or path[-2:-1] == ("patchesStrategicMerge",)):
            yield from _walk_with_patches(load_documents(value), path)
        else:
            yield path, value


def _sizes_in(documents: list[Any]) -> Iterator[KeyPath]:
    """The path of each CPU or memory value in manifests and patches, and of a probe in each container."""
    for path, value in _walk_with_patches(documents, ()):
        if len(path) < 2:
            continue
        if path[-1] in RESOURCES and isinstance(value, str | int | float):
            yield path
        elif isinstance(value, dict) and path[-2] in CONTAINER_LISTS and isinstance(path[-1], int):
            yield (*path, "resources", "requests", _PROBE)
        elif isinstance(value, dict) and value.get("op") in ("add", "replace"):
            yield from [(*path, "value")] if str(value.get("path")).rpartition("/")[2] in RESOURCES else ()

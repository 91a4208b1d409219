"""Plain manifests, where each value stands in the object itself."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from podtailor.input.documents import Document, parse_documents
from podtailor.write.changes import ObjectChange
from podtailor.write.files import EditedFiles, Place, shown
from podtailor.write.key_paths import KeyPath, value_at
from podtailor.write.placing import EditPlan, ManifestSource
from podtailor.write.repository import Delivery, Repository
from podtailor.write.yaml_edit import EditError


class PlainManifests(ManifestSource):
    """A file outside the named folders, to which a symbolic link leads, is read but not edited."""

    def __init__(self, files: EditedFiles, repository: Repository) -> None:
        self._files, self._delivery = files, cache(repository.delivery)
        self._paths: dict[str, Path] = {}
        self._foreign: set[Path] = set()
        self._parse = cache(parse_documents)
        self._places = cache(self._places_by_name)

    def add(self, file: Path, named_folders: Collection[Path]) -> None:
        """Adds a file by its real path, or raises DocumentError."""
        self._parse(self._files.read(file), shown(file))
        self._paths[shown(file)] = file
        if not any(folder in named_folders for folder in file.parents):
            self._foreign.add(file)

    def render(self, files: EditedFiles, fresh: bool = False) -> list[Document]:
        return [document for name, file in self._paths.items() for document in self._parse(files.read(file), name)]

    def delivery(self, document: Document) -> Delivery:
        return self._delivery(self._paths[document.file].parent)

    def plans(self, change: ObjectChange, others: Sequence[ObjectChange]) -> Iterator[EditPlan]:
        file, body = self._paths[change.document.file], change.document.body
        if file in self._foreign:
            raise EditError(f"it is a link to {shown(file)}, which others may use; name that file to edit it")
        for at, kind in self._places(file).get(_name(body), ()):
            if kind in (None, body["kind"]):
                edits = [(Place(file, (*at, *path)), value) for path, value in change.values.items()]
                yield EditPlan(edits, change.updates)

    def _places_by_name(self, file: Path) -> dict[str, list[tuple[KeyPath, Any]]]:
        places: dict[str, list[tuple[KeyPath, Any]]] = {}
        for at, body in _objects(self._files.documents(file), ()):
            places.setdefault(_name(body), []).append((at, body.get("kind")))
        return places


def _objects(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(item, (*path, index))
    elif isinstance(value, dict):
        yield path, value
        yield from _objects(value.get("items"), (*path, "items"))


def _name(body: dict[str, Any]) -> str:
    return str([value_at(body, ("metadata", key)) for key in ("namespace", "name", "generateName")])

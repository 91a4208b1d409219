"""Finds which value in the files feeds which field of the rendered objects, by giving each value a unique mark."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from podtailor.admission.templates import CONTAINER_LISTS
from podtailor.input.documents import Document
from podtailor.write.changes import ObjectChange
from podtailor.write.files import Place
from podtailor.write.key_paths import KeyPath, dotted, scalars, value_at


class RenderedField(NamedTuple):
    kind: str
    namespace: str
    name: str
    path: KeyPath

    @classmethod
    def of(cls, document: Document, path: KeyPath) -> "RenderedField":
        return cls(document.kind, document.namespace, document.name, path)


def new_marks(places: Iterable[Place]) -> dict[Place, str]:
    """Each mark is a valid quantity, as a chart may calculate with it."""
    return {
        place: f"{number}{'m' if 'cpu' in dotted(place.path[-2:]).lower() else 'Mi'}"
        for number, place in enumerate(places, start=7_310_001)
    }


class MarkTrace:
    """Where the marks came out: the place that `supplies` each field, and the fields that each place `feeds`."""

    def __init__(self) -> None:
        self.supplies: dict[RenderedField, Place] = {}
        self.feeds: dict[Place, dict[RenderedField, str]] = defaultdict(dict)
        self._by_block: dict[RenderedField, list[RenderedField]] = defaultdict(list)

    def add(self, marks: Mapping[Place, str], rendered: list[Document]) -> None:
        places = {mark: place for place, mark in marks.items()}
        for document in rendered:
            for path, value in scalars(document.body).items():
                # A size that is passed on as a setting follows the size, and is no rival for its value.
                if (place := places.get(value)) and not _is_setting(document, path):
                    field = RenderedField.of(document, path)
                    self.supplies[field] = place
                    self.feeds[place][field] = describe_field(document, path)
                    self._by_block[field._replace(path=path[:-2])].append(field)

    def beside(self, field: RenderedField) -> list[RenderedField]:
        """The marked fields of the same `resources` block."""
        return self._by_block[field._replace(path=field.path[:-2])]

    def conflict(self, field: RenderedField, changes: Sequence[ObjectChange]) -> str:
        """Another field that the same place feeds, and that should not get the same value, or ""."""
        fed = self.feeds[self.supplies[field]]
        names = {other.name for other in fed} if len(fed) > 1 else ()
        wanted = {
            RenderedField.of(change.document, path): value
            for change in (changes if names else ())
            if change.document.name in names
            for path, value in change.values.items()
        }
        return next((text for other, text in fed.items() if wanted.get(other, ...) != wanted.get(field, ...)), "")


def _is_setting(document: Document, path: KeyPath) -> bool:
    return document.kind in ("ConfigMap", "Secret") or not {"env", "args", "command", "annotations"}.isdisjoint(path)


def describe_field(document: Document, path: KeyPath) -> str:
    where = dotted(path)
    for at in (at for at, key in enumerate(path[:-2]) if key in CONTAINER_LISTS and isinstance(path[at + 1], int)):
        inner = dotted(path[at + 2 :]).removeprefix("resources.")
        where = f"{inner} of container {value_at(document.body, (*path[: at + 2], 'name'))}"
    return f"{where} in {document.kind}/{document.name}"

"""Makes the edits that a source of manifests proposes, and keeps those that render to exactly the wanted values."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podtailor.input.documents import Document, DocumentError
from podtailor.output.terminal import show_progress
from podtailor.write.changes import ObjectChange, Update
from podtailor.write.differences import Difference, differences
from podtailor.write.files import Edit, EditedFiles, Place
from podtailor.write.key_paths import KeyPath
from podtailor.write.marks import describe_field
from podtailor.write.repository import Delivery
from podtailor.write.yaml_edit import APPEND, EditError


class EditPlan(NamedTuple):
    """One way to write an object's updates. `unplaced` says why the others of its updates are left out."""

    edits: list[Edit]
    updates: list[Update]
    unplaced: Sequence[str] = ()
    warnings: Sequence[str] = ()


class ManifestSource(ABC):
    """Plain manifests, a kustomization, or a chart with its values."""

    @abstractmethod
    def render(self, files: EditedFiles, fresh: bool = False) -> list[Document]:
        """The objects that these files give, always in the same order, or DocumentError. `fresh` skips any cache."""

    @abstractmethod
    def delivery(self, document: Document) -> Delivery:
        """What happens to this object between our rendering and the cluster."""

    @abstractmethod
    def plans(self, change: ObjectChange, others: Sequence[ObjectChange]) -> Iterator[EditPlan]:
        """The ways to make the change, the best first. It may raise EditError to say why there are no more."""

    def prepare(self) -> None:  # noqa: B027
        """Does the rendering that `plans` will need. Sources do this side by side."""

    def edited(self, files: EditedFiles, edits: list[Edit]) -> EditedFiles:
        return files.edited(edits)


_Attempt = tuple[ObjectChange, EditPlan]


class Placer:
    """Writes changes into `files`. They name objects among `documents`, which the source rendered earlier."""

    def __init__(self, source: ManifestSource, documents: list[Document], files: EditedFiles) -> None:
        self.files, self._source = files, source
        self._indexes = {id(document): index for index, document in enumerate(documents)}
        self._random: set[KeyPath] = set()
        self._rendered: list[Document] = []

    def place(self, changes: list[ObjectChange]) -> None:
        self._changes = [change for change in changes if change.updates]
        try:
            attempts = [attempt for change in self._changes if (attempt := self._first_attempt(change))]
            self._rendered = self._source.render(self.files) if attempts else []
            self._place(_by_shared_value(attempts))
        finally:
            show_progress("")

    def _first_attempt(self, change: ObjectChange) -> _Attempt | None:
        try:
            for patch in self._source.delivery(change.document).patches:
                if patch.may_set_sizes_of(change.document):
                    raise EditError(f"{patch.where} may override its size; set the size there")
            for plan in self._source.plans(change, self._changes):
                return change, plan
            raise EditError(f"{change.document.where} is written in a way that cannot be edited safely")
        except EditError as error:
            change.refuse(str(error))
            return None

    def _place(self, groups: list[list[_Attempt]]) -> None:
        """Rendering is slow, so all plans are tried together, and then in halves to find those that fail."""
        if not (problem := self._try([attempt for group in groups for attempt in group])):
            return
        if len(groups) == 1:
            groups = [[attempt] for attempt in groups[0]]
        if len(groups) > 1:
            self._place(groups[: len(groups) // 2])
            self._place(groups[len(groups) // 2 :])
            return
        [[(change, tried)]] = groups
        try:
            for plan in self._source.plans(change, self._changes):
                if plan != tried and not self._try([(change, plan)]):
                    return
        except EditError as error:
            problem = str(error)
        change.unplaced += tried.unplaced
        change.refuse(problem)

    def _try(self, attempts: list[_Attempt]) -> str:
        """Keeps these edits, or returns why not."""
        if edits := [edit for _, plan in attempts for edit in plan.edits]:
            show_progress(f"Checking {attempts[0][0].title}")
            try:
                files = self._source.edited(self.files, edits)
                rendered = self._source.render(files)
                derived = self._check(rendered, attempts)
            except EditError as error:
                return str(error)
            except DocumentError as error:
                return f"the edited files do not render: {error.message}"
            self.files, self._rendered = files, rendered
            for change, fields in derived:
                change.warnings.append(f"the chart derives {fields} from a new size, so that changes too")
        for change, plan in attempts:
            change.updates = plan.updates
            change.unplaced += plan.unplaced
            change.warnings += plan.warnings
        return ""

    def _check(self, rendered: list[Document], attempts: list[_Attempt]) -> list[tuple[ObjectChange, str]]:
        """Raises EditError if the objects are not as wanted. Returns what else follows from the sizes."""
        if len(rendered) != len(self._rendered):
            raise EditError("the edit would add or remove an object")
        edited = {self._indexes[id(change.document)]: (change, plan) for change, plan in attempts if plan.edits}
        derived = []
        for index, (before, after) in enumerate(zip(self._rendered, rendered, strict=True)):
            change, plan = edited.get(index) or (next(iter(edited.values()))[0], EditPlan([], []))
            values = {path: value for update in plan.updates for path, value in update.values.items()}
            for found in differences(before, after, values) if values or before is not after else ():
                field = describe_field(before, found.path)
                if found.path in values:
                    raise EditError(f"the edit would not set {field}")
                if found.is_derived(before, resized=bool(values)) and not found.is_checksum:
                    derived += [] if self._is_random(index, found) else [(change, field)]
                elif not (found.is_checksum or self._is_random(index, found)):
                    raise EditError(f"the edit would also change {field}")
        return derived

    def _is_random(self, index: int, found: Difference) -> bool:
        """Whether this value differs with no edit at all, as a generated password or the time does."""
        if (index, *found.path) not in self._random:
            again = self._source.render(self.files, fresh=True)
            for at, (first, second) in enumerate(zip(self._rendered, again, strict=False)):
                self._random.update((at, *difference.path) for difference in differences(first, second, {}))
        return (index, *found.path) in self._random


def _by_shared_value(attempts: list[_Attempt]) -> list[list[_Attempt]]:
    """Groups the plans that set the same value, as none of them passes the check without the others."""
    groups: list[list[_Attempt]] = []
    group_of: dict[Place, list[_Attempt]] = {}
    for attempt in attempts:
        places = [place for place, _ in attempt[1].edits if place.path[-1] is not APPEND]
        group = next((group_of[place] for place in places if place in group_of), [])
        groups += [] if group else [group]
        group.append(attempt)
        group_of |= dict.fromkeys(places, group)
    return groups

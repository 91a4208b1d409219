"""A release whose values are inside an object that another source renders: a HelmRelease or an Application."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from podtailor.input.documents import Document
from podtailor.write.changes import ObjectChange, Update
from podtailor.write.charts import Chart
from podtailor.write.files import EditedFiles
from podtailor.write.key_paths import KeyPath, value_at
from podtailor.write.placing import ManifestSource, Placer
from podtailor.write.releases import Release, ReleaseSettings
from podtailor.write.yaml_edit import EditError


class WantedChart(NamedTuple):
    """The chart that a release names. `folder` is set if that is a folder of this repository.

    `is_guess` if the name is not the chart's own. A path in an Argo CD source need not be Helm's at all.
    """

    name: str
    version: str
    folder: Path | None = None
    is_guess: bool = False
    is_helm: bool = True


class InlineValues(ReleaseSettings):
    """The object is the source's at this index. `namespace` is that of the command line."""

    chart: Chart

    def __init__(self, source: ManifestSource, documents: list[Document], index: int, namespace: str) -> None:
        self._source, self._index, self._namespace = source, index, namespace
        self._documents, self.document = documents, documents[index]
        self.title = f"{self.document.kind}/{self.document.name}"
        self._delivery = source.delivery(self.document)
        self._file = Path(self.document.file).resolve()

    @abstractmethod
    def wanted_chart(self) -> WantedChart: ...

    @abstractmethod
    def _release(self, document: Document, files: EditedFiles) -> Release: ...

    @abstractmethod
    def _values_path(self, document: Document) -> KeyPath:
        """Where the inline values are, or go."""

    def read(self, files: EditedFiles) -> Release:
        return self._release(self._source.render(files)[self._index], files)

    def write(self, files: EditedFiles, values: Mapping[KeyPath, Any]) -> EditedFiles:
        """The other source makes the edit, and checks that only this object changes."""
        documents = self._source.render(files)
        document = documents[self._index]
        parameters = {parameter.key: parameter.path for parameter in self._release(document, files).parameters}
        within = self._values_path(document)
        paths = {parameters.get(key) or (*within, *key): value for key, value in values.items()}
        change = ObjectChange(self.title, document, [Update(self.title, paths)])
        placer = Placer(self._source, documents, files)
        placer.place([change])
        if change.refusal:
            raise EditError(change.refusal)
        return placer.files

    def _deployed(self, document: Document) -> Document:
        return self._delivery.deployed(document, self._namespace)


def text_at(data: Any, *path: Any) -> str:
    value = value_at(data, path)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

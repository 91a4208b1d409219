"""The workloads and autoscalers among the rendered objects, as they reach the cluster."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from podtailor.admission.server import AdmissionPlugins
from podtailor.admission.templates import workload_kind, workload_ref
from podtailor.input.documents import Document, DocumentError
from podtailor.preview.inputs import add_documents
from podtailor.preview.outcomes import WorkloadPreview, admit_all
from podtailor.preview.unchecked import not_checked
from podtailor.preview.variables import variable_size
from podtailor.write.changes import ObjectChange
from podtailor.write.hpa_targets import scaled_object
from podtailor.write.placing import ManifestSource
from podtailor.write.sources import Sources
from policies.fields import IGNORE_LABEL
from state.cache import ClusterCache


class Manifest(NamedTuple):
    """One object as its source renders it, and as it is `deployed`, with its namespace and variables filled in."""

    source: ManifestSource
    written: Document
    deployed: Document

    @property
    def title(self) -> str:
        return f"{self.deployed.kind}/{self.deployed.name} in {self.deployed.namespace}"


class FoundWorkload(NamedTuple):
    """`manifest` holds the pod template. `exemption` says why no command may size it."""

    manifest: Manifest
    preview: WorkloadPreview
    exemption: str
    autoscalers: list[Manifest]


class Workloads:
    """`unreadable` are the workloads that are malformed, or that have a variable for a size."""

    def __init__(self, sources: Sources, namespace: str) -> None:
        self.documents: list[Document] = []
        self.found: list[FoundWorkload] = []
        self.unreadable: list[ObjectChange] = []
        self.errors: list[DocumentError] = []
        self.warnings: list[str] = []
        self._autoscalers: dict[tuple[str, str, str] | None, list[Manifest]] = defaultdict(list)
        releases = set(map(id, sources.releases))
        groups = [
            [
                Manifest(source, document, source.delivery(document).deployed(document, namespace))
                for document in documents
                if id(document) not in releases
            ]
            for source, documents in sources.rendered
        ]
        self.autoscalers = [manifest for group in groups for manifest in group if scaled_object(manifest.deployed)]
        for manifest in self.autoscalers:
            self._autoscalers[scaled_object(manifest.deployed)].append(manifest)
        for group in groups:
            self._add([manifest for manifest in group if self._has_plain_sizes(manifest)], namespace)

    def _has_plain_sizes(self, manifest: Manifest) -> bool:
        if why := variable_size(manifest.written):
            self._leave(manifest, why)
        return not why

    def _leave(self, manifest: Manifest, why: str) -> None:
        self.unreadable.append(ObjectChange(manifest.title, manifest.written, unplaced=[why]))

    def _add(self, manifests: list[Manifest], namespace: str) -> None:
        by_document = {id(manifest.deployed): manifest for manifest in manifests}
        previews = list(self._previews(by_document, namespace))
        documents = [manifest.deployed for manifest in by_document.values()]
        self.documents += documents
        sized = {id(preview.document) for preview in previews}
        self.warnings += not_checked((document for document in documents if id(document) not in sized), ())
        cache = ClusterCache()
        with contextlib.suppress(DocumentError):
            add_documents(cache, AdmissionPlugins(), [doc for doc in documents if doc.kind == "Namespace"], namespace)
        # A Rollout stands for the Deployment that it takes its template from.
        last = {id(found.source): found for found in sorted(previews, key=lambda one: one.source is not one.document)}
        for preview in last.values():
            manifest, document = by_document[id(preview.source)], preview.document
            near = self._autoscalers.get((document.namespace, document.kind.lower(), document.name), [])
            self.found.append(FoundWorkload(manifest, preview, _exemption(cache, preview), near))

    def _previews(self, by_document: dict[int, Manifest], namespace: str) -> Iterator[WorkloadPreview]:
        """Admits each workload by itself, and takes a malformed one out."""
        cache, plugins, now = ClusterCache(), AdmissionPlugins(), time.time()
        documents = [manifest.deployed for manifest in by_document.values()]
        by_name = {(document.namespace, document.kind, document.name): document for document in documents}
        for document in documents:
            reference = workload_ref(document.body)
            if not (reference or workload_kind(document.body)):
                continue
            template = by_name.get((document.namespace, *reference)) if reference else None
            try:
                previews = admit_all(cache, plugins, [document, *filter(None, [template])], namespace, now)
                yield from (preview for preview in previews if preview.document is document)
            except DocumentError as error:
                self.errors.append(error)
                self._leave(by_document.pop(id(document)), error.message)


def _exemption(cache: ClusterCache, preview: WorkloadPreview) -> str:
    labels = preview.document.metadata.get("labels")
    if isinstance(labels, dict) and labels.get(IGNORE_LABEL) == "true":
        return f"{preview.document.kind}/{preview.document.name} has the label {IGNORE_LABEL}"
    return cache.exemption(preview.admission.written)

"""The author's size: what a container would have if Podtailor had never changed it.

The hook writes it in an annotation of each pod that it patches. The watcher may not patch pods, so before it resizes
one it stores the author's size in the WorkloadProfile, once for each revision.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from kube.owners import Controller
from kube.pods import RESOURCES, Amounts, Container, Pod, Size, read_size, write_size
from kube.podspec import Requirements
from kube.records import PodRecord
from policies.container_profile import UID_PREFIX, StoredAuthorSize
from policies.fields import ORIGINAL_ANNOTATION
from policies.profile import ProfileSpec
from state.revisions import REVISION_LABEL, revision_of

_decode = msgspec.json.Decoder(dict[str, Requirements]).decode


class AuthorSizes(dict[str, Size]):
    """By container. `guessed` names those that were resized with no record, and so have only their present size."""

    guessed: tuple[str, ...] = ()


def author_sizes(record: PodRecord, profile: ProfileSpec | None, controller: Controller | None) -> AuthorSizes:
    """The author's size of each container of a pod that exists. `controller` is the pod's own."""
    pod, template = record.pod, controller.template if controller else None
    annotated = read_originals(pod.annotations)
    # An annotation that was pasted into a template says nothing of today's author.
    pasted = template is not None and ORIGINAL_ANNOTATION in template.annotations
    outdated = controller is not None and controller.updating and REVISION_LABEL in pod.labels
    found = AuthorSizes()
    for container in pod.containers:
        size, guessed = annotated.get(container.name, container.size), False
        if record.resized_at and profile and (stored := stored_author_size(profile, record, container.name)):
            size, guessed = _read_stored(stored), stored.guessed
        elif container.name in annotated and pasted:
            size = Size(narrower(size.cpu, container.size.cpu), narrower(size.memory, container.size.memory))
        elif record.resized_at and container.name not in annotated:
            size, guessed = _by_template(container, None if outdated else template)
        found[container.name] = size
        if guessed:
            found.guessed += (container.name,)
    return found


def was_changed(record: PodRecord) -> bool:
    """Whether the pod was patched at admission, or has been resized."""
    return bool(record.resized_at) or ORIGINAL_ANNOTATION in record.pod.annotations


def as_written(pod: Pod, authors: Mapping[str, Size]) -> Pod:
    """The pod that its controller would create in its place, before admission."""
    containers = tuple(replace(container, size=authors[container.name]) for container in pod.containers)
    return replace(pod, containers=containers, annotations={}, node="")


def narrower(claimed: Amounts, actual: Amounts) -> Amounts:
    """A claim about the author's amounts, believed only as far as it is no more than the pod has."""
    if claimed is actual:
        return actual
    request = None if claimed.request is None or actual.request is None else min(claimed.request, actual.request)
    limit = None if claimed.limit is None or actual.limit is None else min(claimed.limit, actual.limit)
    return Amounts(request, limit)


def _by_template(container: Container, template: Pod | None) -> tuple[Size, bool]:
    """The size, and whether its memory is a guess. What a template leaves out, a LimitRange or a hook filled in."""
    written = template.container(container.name) if template else None
    size, guessed = container.size, True
    for resource in RESOURCES if written else ():
        ours, theirs = size.of(resource), (written or container).size.of(resource)
        if theirs.request is not None and (theirs.limit is None) == (ours.limit is None):
            size, guessed = size.replacing(resource, theirs), guessed and resource != "memory"
    return size, guessed


def read_originals(annotations: Mapping[str, str]) -> Mapping[str, Size]:
    """The hook's annotation, by container. Anyone can write one, so one that makes no sense counts as absent."""
    text = annotations.get(ORIGINAL_ANNOTATION)
    return (_parse if len(text) < 1024 else _parse.__wrapped__)(text) if text else {}


@lru_cache(maxsize=1024)
def _parse(text: str) -> Mapping[str, Size]:
    try:
        sizes = {name: read_size(requirements) for name, requirements in _decode(text).items()}
    except (ValueError, RecursionError):
        return {}
    values = [value for s in sizes.values() for value in (s.cpu.request, s.cpu.limit, s.memory.request, s.memory.limit)]
    return {} if any(value and value < 0 for value in values) else sizes


def write_originals(sizes: Mapping[str, Size]) -> str:
    return msgspec.json.encode({name: _as_json(size) for name, size in sizes.items()}).decode()


@lru_cache(maxsize=512)  # Replicas come in bursts.
def _as_json(size: Size) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(write_size(size)))


def stored_author_size(profile: ProfileSpec, record: PodRecord, container: str) -> StoredAuthorSize | None:
    """The entry that lists this pod, or else that of its revision."""
    key, uid = _key(record.pod), record.uid[:UID_PREFIX]
    entries = [stored for stored in profile.container(container).authors if stored.revision == key]
    return next((stored for stored in entries if uid in stored.pods), None) or next(
        (e for e in entries if not e.pods), None
    )


def with_author_sizes(profile: ProfileSpec, record: PodRecord, authors: AuthorSizes) -> ProfileSpec:
    """The profile, with the authors' sizes of this pod in it."""
    for name, size in authors.items():
        known, stored = profile.container(name), stored_author_size(profile, record, name)
        entry = StoredAuthorSize(_key(record.pod), guessed=name in authors.guessed, **write_size(size))  # type: ignore[arg-type]
        if stored and replace(stored, pods=()) == entry:
            continue
        entries = known.authors
        if stored:  # Its size is not that of its revision's other pods, as is common under an operator.
            alike = next(
                (other for other in entries if other.pods and replace(other, pods=()) == entry),
                entry,
            )
            uid = record.uid[:UID_PREFIX]
            others = (other for other in entries if other is not alike and other.pods != (uid,))
            entries = tuple(replace(other, pods=tuple(pod for pod in other.pods if pod != uid)) for other in others)
            entry = replace(alike, pods=(*alike.pods, uid))
        profile = profile.with_container(name, replace(known, authors=(*entries, entry)))
    return profile


def without_unused_author_sizes(profile: ProfileSpec, pods: Sequence[PodRecord]) -> ProfileSpec:
    keys, uids = {_key(record.pod) for record in pods}, {record.uid[:UID_PREFIX] for record in pods}
    for name, known in profile.containers.items():
        kept = tuple(
            replace(stored, pods=tuple(uid for uid in stored.pods if uid in uids))
            for stored in known.authors
            if stored.revision in keys and (not stored.pods or not uids.isdisjoint(stored.pods))
        )
        if kept != known.authors:
            profile = profile.with_container(name, replace(known, authors=kept))
    return profile


def _key(pod: Pod) -> str:
    return revision_of(pod) or (pod.owner.name if pod.owner else "")


def _read_stored(stored: StoredAuthorSize) -> Size:
    return read_size(Requirements(dict(stored.requests), dict(stored.limits)))

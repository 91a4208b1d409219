"""Converts all the autoscalers and descheduler policies among the documents, and checks the result."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator

import click

from kube.resources import NAMESPACES
from podtailor.admission.server import AdmissionPlugins
from podtailor.conversion.check import differences
from podtailor.conversion.descheduler import convert_descheduler
from podtailor.conversion.fields import ConversionError, Converted
from podtailor.conversion.vpa import UNNAMED_NAMESPACE, Vpa, read_vpa
from podtailor.conversion.vpa_policies import sizing_policies
from podtailor.conversion.workloads import find_workloads, object_key
from podtailor.input.documents import Document, DocumentError
from podtailor.input.json_values import Json, dig
from podtailor.preview.inputs import add_documents, check_policies, warnings_in_context
from policies.kinds import POLICY_KINDS
from state.cache import ClusterCache


def convert(documents: list[Document]) -> tuple[Converted, list[str]]:
    """The policies with their notes, and the warnings that the validating hook would give for them."""
    policies, notes, vpas = list[Json](), list[str](), list[Vpa]()
    cache, plugins = ClusterCache(), AdmissionPlugins()
    for document in documents:
        with _prefixed(f"{document.where}: {document.kind}: "):
            if document.kind == "VerticalPodAutoscaler":
                vpas.append(read_vpa(document.body))
            elif document.kind == "DeschedulerPolicy":
                converted = convert_descheduler(document.body)
                policies += converted.policies
                notes += [f"DeschedulerPolicy: {note}" for note in converted.notes]
            elif document.kind in (*POLICY_KINDS, NAMESPACES.kind):
                with contextlib.suppress(DocumentError):
                    add_documents(cache, plugins, [document], UNNAMED_NAMESPACE)
    workloads = find_workloads(cache, documents, vpas)
    governed_before = [cache.policy_for(member.pod) for member in workloads]
    under_cluster_policy = {
        member.workload
        for member, before in zip(workloads, governed_before, strict=True)
        if before and not before.policy.namespace
    }
    with _prefixed(""):
        sizing = sizing_policies(workloads, under_cluster_policy)
    policies += sizing.policies
    output = [Document(body, f"in {body['metadata'].get('namespace', 'the output')}", 0) for body in policies]
    warnings = _validate(output)

    notes += [
        f"SizingPolicy/{document.name} replaces the one of that name in the input"
        for document in output
        if document.kind == "SizingPolicy"
        and cache.policies.get(document.namespace or UNNAMED_NAMESPACE, document.name)
    ]
    add_documents(cache, plugins, output, UNNAMED_NAMESPACE)
    scaled = {
        object_key(document, *(dig(document.body, ("spec", "scaleTargetRef", field)) for field in ("kind", "name")))
        for document in documents
        if document.kind == "HorizontalPodAutoscaler"
    }
    for found, before in zip(workloads, governed_before, strict=True):
        (found.vpa.notes if found.vpa else notes).extend(differences(found, before, cache))
        if found.vpa and {found.workload, found.vpa.target} & scaled:
            found.vpa.notes.append("a resource that its HPA scales on by utilization is not sized; see usage.besideHpa")
    warnings += warnings_in_context(cache, output, UNNAMED_NAMESPACE)
    return Converted(policies, [*_grouped_notes(vpas), *notes, *sizing.notes]), warnings


@contextlib.contextmanager
def _prefixed(prefix: str) -> Iterator[None]:
    try:
        yield
    except ConversionError as error:
        raise click.ClickException(f"{prefix}{error}") from error


def _validate(output: list[Document]) -> list[str]:
    """The hook's warnings. Raises if it would reject a policy, or if one would overwrite another."""
    for (kind, _, name), count in Counter(
        (document.kind, document.namespace, document.name) for document in output
    ).items():
        if count > 1:
            raise click.ClickException(f"{count} inputs would each become {kind}/{name}; rename all but one")
    try:
        return check_policies(output, UNNAMED_NAMESPACE)
    except DocumentError as error:
        raise click.ClickException(f"the input gives a policy that would be rejected. {error.message}") from error


def _grouped_notes(vpas: list[Vpa]) -> Iterator[str]:
    """Each note once, after the autoscalers that it is about."""
    about: dict[str, list[str]] = defaultdict(list)
    for vpa in vpas:
        for note in dict.fromkeys(vpa.notes):
            about[note].append(str(vpa))
    for note, names in about.items():
        yield f"{'every VerticalPodAutoscaler' if len(names) == len(vpas) > 3 else ', '.join(names)}: {note}"

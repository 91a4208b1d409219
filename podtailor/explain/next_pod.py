"""The pod that a workload would get now."""

import copy

import msgspec

from kube.pods import write_size
from podtailor.admission.admit import AdmittedPod, admit
from podtailor.admission.server import AdmissionPlugins
from podtailor.admission.templates import CONTAINER_LISTS, WORKLOAD_KINDS, WorkloadKind, containers_of
from podtailor.cluster.targets import TargetWorkload, WorkloadPod
from podtailor.input.json_values import Json, dig
from policies.fields import ORIGINAL_ANNOTATION, POLICY_ANNOTATION
from state.author_size import author_sizes
from state.cache import ClusterCache

_BARE = WORKLOAD_KINDS["Pod"]


def next_pod(cache: ClusterCache, plugins: AdmissionPlugins, target: TargetWorkload, now: float) -> AdmittedPod | None:
    """Admits a pod from the workload's template, or else a copy of its newest pod. None if it has neither."""
    newest = target.pods[0] if target.pods else None
    running = newest.record.pod if newest and newest.record.live else None
    kind, body = _template(target)
    if body is None and newest:
        body = _as_written(cache, target, newest)
    elif body and newest and running:
        body = _with_injected(kind, body, _as_written(cache, target, newest))
    if body is None:
        return None
    controller = cache.controller(running.namespace, running.owner) if running else None
    return admit(cache, plugins, kind, body, target.workload.namespace, now, controller, running)


def _template(target: TargetWorkload) -> tuple[WorkloadKind, Json | None]:
    return (target.kind, target.body) if target.kind and target.kind.maker else (_BARE, None)


def _as_written(cache: ClusterCache, target: TargetWorkload, member: WorkloadPod) -> Json:
    """The pod as it was before Podtailor sized it and the scheduler placed it."""
    pod: Json = msgspec.json.decode(member.json)
    controller = cache.controller(member.record.pod.namespace, member.record.pod.owner)
    authors = author_sizes(member.record, cache.profile(target.workload), controller)
    for container in containers_of(pod):
        container["resources"] = write_size(authors[container["name"]])
    for annotation in (ORIGINAL_ANNOTATION, POLICY_ANNOTATION):
        pod["metadata"].get("annotations", {}).pop(annotation, None)
    pod["spec"].pop("nodeName", None)
    return pod


def _with_injected(kind: WorkloadKind, body: Json, pod: Json) -> Json:
    """The object with the sidecars that other webhooks added to this pod."""
    body = copy.deepcopy(body)
    template = dig(body, kind.path)
    names = {container["name"] for container in containers_of(template)}
    for field in CONTAINER_LISTS:
        injected = [container for container in pod["spec"].get(field, ()) if container["name"] not in names]
        template["spec"][field] = [*template["spec"].get(field, ()), *injected]
    return body

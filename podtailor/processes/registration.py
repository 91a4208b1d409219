"""Puts `podtailor local` into a cluster, checks that it is reached, and takes it out again."""

import contextlib
import socket
import time
import uuid
from collections.abc import Iterable, MutableMapping
from urllib.parse import urlsplit

import click
import msgspec

from kube.client.api import Api, ApiError, Json
from kube.client.kubelets import READER_ACCOUNT
from kube.resources import CRDS, MUTATING_HOOKS, NAMESPACES, PODS, VALIDATING_HOOKS, Resource
from kube.unreadable import identify
from podtailor.install import hooks
from podtailor.install.objects import InstallSettings, install_objects
from policies.crds import crds
from policies.kinds import SIZING
from state.cache import DEFAULT_NAMESPACE, ClusterCache
from webhook.app import Answer
from webhook.batch import Stages
from webhook.process import PODS_PATH, POLICIES_PATH

PROBE_SECONDS = 20


def refuse_if_taken(api: Api, port: int) -> None:
    """What a killed `local` left is taken over; an install, or a `local` that still runs, is not."""
    for resource in (MUTATING_HOOKS, VALIDATING_HOOKS):
        body = api.get(resource.path(name=hooks.NAME))
        for hook in msgspec.json.decode(body).get("webhooks", ()) if body else ():
            url = urlsplit(hook["clientConfig"].get("url", ""))
            if url.hostname != "127.0.0.1":
                raise click.ClickException(
                    f"Podtailor is installed in this cluster ({resource.kind} {hooks.NAME}); "
                    "uninstall it first, or use another cluster"
                )
            if url.port and url.port != port and _is_listening(url.port):
                raise click.ClickException(
                    f"another `podtailor local` serves this cluster on port {url.port}; stop it first"
                )


def _is_listening(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def prepare(api: Api, own_namespace: str) -> None:
    """The CRDs, and the namespace that holds the lease."""
    for crd in crds():
        api.apply(CRDS, crd)
    api.apply(NAMESPACES, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": own_namespace}})
    deadline = time.monotonic() + PROBE_SECONDS
    for crd in crds():
        while api.get(f"/apis/{SIZING.resource.api_version}/{crd['spec']['names']['plural']}?limit=1") is None:
            if time.monotonic() > deadline:
                raise click.ClickException(f"the cluster does not serve {crd['metadata']['name']}")
            time.sleep(0.1)


def register(api: Api, address: hooks.AtUrl, own_namespace: str, excluded: Iterable[str]) -> None:
    mutating = hooks.mutating_configuration(address, own_namespace, excluded_namespaces=excluded, zone_hints=True)
    api.apply(MUTATING_HOOKS, mutating)
    api.apply(VALIDATING_HOOKS, hooks.validating_configuration(address))


def _kubelet_reader() -> list[tuple[Resource, Json]]:
    """The ServiceAccount whose tokens go to the kubelets, with its role and its binding."""
    return [
        (Resource(part["apiVersion"], part["kind"], f"{part['kind'].lower()}s"), part)
        for part in install_objects(InstallSettings())
        if part["metadata"]["name"] == READER_ACCOUNT
    ]


def add_kubelet_reader(api: Api) -> None:
    """A user who may not do this still gets all the rest, and each policy's condition says what is missing."""
    with contextlib.suppress(ApiError):
        for resource, part in _kubelet_reader():
            api.apply(resource, part)


def remove_kubelet_reader(api: Api) -> None:
    with contextlib.suppress(ApiError):
        for resource, part in _kubelet_reader():
            api.delete(resource.path(part["metadata"].get("namespace", ""), READER_ACCOUNT))


def hooked_namespace(api: Api, excluded: Iterable[str]) -> str:
    """A namespace whose pods the hook will be sent, `default` if possible, or "" if there is none."""
    left_out = ClusterCache(DEFAULT_NAMESPACE, excluded).exempt_namespaces
    listed = api.read_list(NAMESPACES, identify, params={"fieldSelector": "status.phase=Active"})
    return min(
        {identity.name for identity in listed} - left_out, key=lambda name: (name != "default", name), default=""
    )


def unregister(api: Api) -> None:
    for resource in (VALIDATING_HOOKS, MUTATING_HOOKS):
        api.delete(resource.path(name=hooks.NAME))


class Probe:
    """Dry-run requests that show whether the API server calls the hooks. With no namespace, only the policies'."""

    def __init__(self, api: Api, answers: MutableMapping[str, Answer], namespace: str) -> None:
        self.passed = False
        self._api, self._namespace = api, namespace or DEFAULT_NAMESPACE
        self._name = f"podtailor-probe-{uuid.uuid4().hex[:8]}"
        self._unseen = {PODS_PATH, POLICIES_PATH} if namespace else {POLICIES_PATH}
        for path in list(self._unseen):
            answers[path] = self._listening(path, answers[path])

    def run(self) -> str:
        """Returns why it failed, or "" once the hooks have been called."""
        deadline, failure = time.monotonic() + PROBE_SECONDS, ""
        while self._unseen and time.monotonic() < deadline:
            failure = self._send() or failure
            time.sleep(0.1 if self._unseen else 0)
        self.passed = not self._unseen
        if self.passed:
            return ""
        return (
            f"the API server did not call {' or '.join(sorted(self._unseen))}. It must reach this machine as "
            f"127.0.0.1; for a cluster in a container or elsewhere, install with `podtailor manifests`{failure}"
        )

    def _listening(self, path: str, answer: Answer) -> Answer:
        def listen(body: bytes, may_wait: bool) -> Stages[bytes]:
            if self._unseen and self._name.encode() in body:
                self._unseen.discard(path)
            return answer(body, may_wait)

        return listen

    def _send(self) -> str:
        # A mirror pod needs no service account, which a new cluster may not have made yet, and is never patched.
        meta = {"name": self._name, "annotations": {"kubernetes.io/config.mirror": self._name}}
        pod = {"metadata": meta, "spec": {"nodeName": self._name, "containers": [{"name": "probe", "image": "probe"}]}}
        policy = {
            "apiVersion": SIZING.resource.api_version,
            "kind": SIZING.resource.kind,
            "metadata": {"name": self._name},
        }
        failure = ""
        for resource, body in ((PODS, pod), (SIZING.resource, policy)):
            try:
                self._api.request("POST", resource.path(self._namespace), body, params={"dryRun": "All"})
            except ApiError as error:
                failure = f" ({' '.join(str(error).split())[:300]})"
        return failure

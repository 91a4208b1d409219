"""Adapts the chart, as it was rendered with every feature on, to the few settings of `podtailor manifests`."""

from dataclasses import dataclass
from importlib import resources
from typing import Any

import yaml

from podtailor.input.json_values import Json
from policies.crds import crds

DEFAULT_NAMESPACE = "podtailor"
# Stands for the namespace in the rendered files.
PLACEHOLDER = "the-install-namespace"


@dataclass(frozen=True)
class InstallSettings:
    namespace: str = DEFAULT_NAMESPACE
    image: str | None = None
    cert_manager: bool = False
    rebalance: bool = False
    zone_hints: bool = False
    excluded_namespaces: tuple[str, ...] = ()
    paused: bool = False


def namespace_object(name: str) -> Json:
    metadata: Json = {"name": name}
    # Any other namespace may be shared with pods that could not pass.
    if name == DEFAULT_NAMESPACE:
        metadata["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def kept_crds() -> list[Json]:
    """Returns the CRDs, marked so that no deployment tool deletes them, and with them every policy and profile."""
    keep = {
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    }
    return [crd | {"metadata": crd["metadata"] | {"annotations": keep}} for crd in crds()]


def install_objects(settings: InstallSettings) -> list[Json]:
    """Returns every object but the namespace and the CRDs, with the hooks last."""
    # Each feature's name is both its flag and the component label of its roles.
    features = {"rebalance": settings.rebalance, "zone-hints": settings.zone_hints}
    off = {name for name, on in features.items() if not on}
    rendered = _read("common") + _read("cert-manager" if settings.cert_manager else "self-signed")
    objects = [
        _in_namespace(body, settings.namespace)
        for body in rendered
        if body["metadata"]["labels"]["app.kubernetes.io/component"] not in off
    ]
    for body in objects:
        if body["kind"] == "Deployment":
            _adapt_container(body["spec"]["template"]["spec"]["containers"][0], settings, off)
        elif body["kind"] == "MutatingWebhookConfiguration":
            _adapt_hooks(body, settings)
    return objects


def _read(part: str) -> list[Json]:
    return list(yaml.safe_load_all(resources.files("podtailor.install").joinpath(f"{part}.yaml").read_text()))


def _in_namespace(value: Any, namespace: str) -> Any:
    if isinstance(value, dict):
        return {key: _in_namespace(inner, namespace) for key, inner in value.items()}
    if isinstance(value, list):
        return [_in_namespace(inner, namespace) for inner in value]
    return value.replace(PLACEHOLDER, namespace) if isinstance(value, str) else value


def _adapt_container(container: Json, settings: InstallSettings, features_off: set[str]) -> None:
    container["image"] = settings.image or container["image"]
    container["args"] = [argument for argument in container["args"] if argument.removeprefix("--") not in features_off]
    container["args"] += [f"--exclude-namespace={name}" for name in settings.excluded_namespaces]
    if settings.paused and container["name"] == "watcher":
        container["args"] = [*(argument for argument in container["args"] if argument != "--zone-hints"), "--dry-run"]


def _adapt_hooks(configuration: Json, settings: InstallSettings) -> None:
    if not settings.zone_hints:
        configuration["webhooks"] = [hook for hook in configuration["webhooks"] if hook["name"] == "pods.podtailor.io"]
    for hook in configuration["webhooks"]:
        excluded = hook["namespaceSelector"]["matchExpressions"][0]
        excluded["values"] = sorted({*excluded["values"], *settings.excluded_namespaces})
        if settings.paused:
            del hook["rules"]

"""Writes every file that follows from the chart and the policy types: `python -m deploy.generate`."""

import json
from collections.abc import Iterator
from pathlib import Path

from deploy.chart import CHART, render
from deploy.dashboard import dashboard
from podtailor.input.json_values import Json
from podtailor.install.objects import DEFAULT_NAMESPACE, PLACEHOLDER, kept_crds, namespace_object
from podtailor.output.yaml_dump import dump_yaml

ROOT = Path(__file__).absolute().parents[1]
HEADER = "# Written by `python -m deploy.generate`. Do not edit.\n"
_HOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


def generated_files() -> Iterator[tuple[Path, str]]:
    yield CHART / "files/crds.yaml", _yaml(kept_crds())
    yield CHART / "files/dashboard.json", json.dumps(dashboard(), indent=1) + "\n"

    every_feature = {"rebalance": {"enabled": True}, "zoneHints": {"enabled": True}}
    for part, objects in _parts(every_feature, PLACEHOLDER).items():
        yield ROOT / f"podtailor/install/{part}.yaml", _yaml(objects)

    kustomize = ROOT / "deploy/kustomize"
    parts = _parts({}, DEFAULT_NAMESPACE)
    yield kustomize / "base/crds.yaml", _yaml(kept_crds())
    yield kustomize / "base/resources.yaml", _yaml([namespace_object(DEFAULT_NAMESPACE), *parts.pop("common")])
    for variant, objects in parts.items():
        yield kustomize / variant / "resources.yaml", _yaml(objects)


def _parts(values: Json, namespace: str) -> dict[str, list[Json]]:
    """The objects that both sources of certificates share, and those of each."""
    self_signed = _rendered(values, namespace)
    cert_manager = _rendered(values | {"certManager": {"enabled": True}}, namespace)
    return {
        "common": [body for body in self_signed if body in cert_manager],
        "self-signed": [body for body in self_signed if body not in cert_manager],
        "cert-manager": [body for body in cert_manager if body not in self_signed],
    }


def _rendered(values: Json, namespace: str) -> list[Json]:
    objects = [body for body in render(values, namespace) if body["kind"] != "CustomResourceDefinition"]
    # With the hooks last, an apply that fails half way has registered none.
    return sorted(objects, key=lambda body: body["kind"] in _HOOK_KINDS)


def _yaml(objects: list[Json]) -> str:
    return HEADER + dump_yaml(objects, explicit_start=True)


if __name__ == "__main__":
    for path, content in generated_files():
        if not path.exists() or path.read_text() != content:
            path.write_text(content)
            print("wrote", path.relative_to(ROOT))

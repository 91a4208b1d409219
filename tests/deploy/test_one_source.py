"""The chart, kustomize, `podtailor manifests` and `podtailor local` describe the same install."""

import json
import os
import subprocess

import pytest
import yaml
from click.testing import CliRunner

import podtailor
from deploy.chart import CHART, render
from deploy.generate import ROOT, generated_files
from lab.binaries import binary
from podtailor.cli import cli
from podtailor.install import hooks
from policies.kinds import POLICY_KINDS

pytestmark = pytest.mark.integration


def manifests(*flags):
    result = CliRunner().invoke(cli, ["manifests", *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(yaml.load_all(result.output, yaml.CSafeLoader))


def by_name(objects):
    return {(body["kind"], body["metadata"]["name"]): body for body in objects}


def without_crds(objects):
    return by_name(body for body in objects if body["kind"] != "CustomResourceDefinition")


def test_generated_files_are_current():
    stale = [str(path.relative_to(ROOT)) for path, content in generated_files() if path.read_text() != content]
    assert not stale, "run: python -m deploy.generate"


def test_the_chart_has_the_packages_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == podtailor.__version__


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        ([], {}),
        (["--paused", "--zone-hints"], {"paused": True, "zoneHints": {"enabled": True}}),
        (["--cert-manager", "--rebalance"], {"certManager": {"enabled": True}, "rebalance": {"enabled": True}}),
        (
            [
                "--zone-hints",
                "--exclude-namespace=null",
                "--exclude-namespace=kube-system",
                "--image=r.test:5000/p:1234567",
            ],
            {
                "zoneHints": {"enabled": True},
                "excludeNamespaces": ["null", "kube-system"],
                "image": {"repository": "r.test:5000/p", "tag": 1234567},
            },
        ),
    ],
)
@pytest.mark.parametrize("namespace", ["podtailor", "1e3"])
def test_manifests_prints_what_the_chart_renders(flags, values, namespace):
    printed = manifests("--no-namespace", "--no-crds", "-n", namespace, *flags)
    assert by_name(printed) == without_crds(render(values, namespace))


@pytest.mark.parametrize(("variant", "flags"), [("self-signed", []), ("cert-manager", ["--cert-manager"])])
def test_kustomize_builds_what_manifests_prints(variant, flags):
    built = subprocess.check_output([binary("kustomize"), "build", ROOT / "deploy/kustomize" / variant])
    assert without_crds(yaml.load_all(built, yaml.CSafeLoader)) == without_crds(manifests(*flags))


def test_kustomize_pauses_as_manifests_does(tmp_path):
    folder = os.path.relpath(ROOT / "deploy/kustomize", tmp_path)
    overlay = {"resources": [f"{folder}/self-signed"], "components": [f"{folder}/paused"]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    built = subprocess.check_output([binary("kustomize"), "build", tmp_path])
    assert without_crds(yaml.load_all(built, yaml.CSafeLoader)) == without_crds(manifests("--paused"))


@pytest.mark.parametrize("zone_hints", [False, True])
def test_the_chart_registers_the_hooks_that_local_does(zone_hints):
    chart = by_name(render({"zoneHints": {"enabled": zone_hints}, "excludeNamespaces": ["a"]}, "own"))
    address = hooks.AtService("own")
    for expected in (
        hooks.mutating_configuration(address, "own", excluded_namespaces=["a"], zone_hints=zone_hints),
        hooks.validating_configuration(address),
    ):
        assert chart[expected["kind"], hooks.NAME]["webhooks"] == expected["webhooks"]


def test_every_kind_of_policy_is_validated():
    assert {kind.resource.plural for kind in POLICY_KINDS.values()} <= set(hooks.POLICY_RESOURCES)


def test_json_output_is_the_same_objects_in_a_list():
    assert json.loads(CliRunner().invoke(cli, ["manifests", "-o", "json"]).output)["items"] == manifests()


def test_only_its_default_namespace_is_put_under_pod_security():
    assert manifests()[0]["metadata"]["labels"] == {"pod-security.kubernetes.io/enforce": "restricted"}
    assert manifests("-n", "kube-system")[0]["metadata"] == {"name": "kube-system"}


@pytest.mark.parametrize(
    "flag", ["--namespace=Prod", "--namespace=", "--namespace=a\n", "--exclude-namespace=a,b", "--image=a b"]
)
def test_a_bad_flag_is_named_and_nothing_is_printed(flag):
    result = CliRunner().invoke(cli, ["manifests", flag])
    assert (result.exit_code, result.stdout) == (2, "")
    assert flag.partition("=")[0] in result.stderr

"""`explain --patch`, applied by the real kustomize."""

import subprocess

import pytest
import yaml

from lab.binaries import binary
from lab.profiles import policy
from lab.workloads import container, deployment, pod_template
from tests.podtailor.running import rollout, run

APP = container(requests={"cpu": "100m", "ephemeral-storage": "1Gi"}, limits={"cpu": "1"})
SIDE = container("side")
ROLLOUTS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "rollouts.argoproj.io"},
    "spec": {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Rollout", "plural": "rollouts"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


@pytest.fixture
def apply(cluster, namespace):
    cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(ROLLOUTS))
    cluster.kubectl("wait", "--for=condition=Established", "crd/rollouts.argoproj.io")
    return lambda *objects: cluster.kubectl("apply", "-n", namespace, "-f", "-", stdin=yaml.safe_dump_all(objects))


def kustomized(folder, manifest, patch):
    """The containers of the manifest's pod template."""
    target = {"kind": manifest["kind"], "name": manifest["metadata"]["name"]}
    (folder / "base.yaml").write_text(yaml.safe_dump(manifest))
    (folder / "sizes.yaml").write_text(patch)
    kustomization = {"resources": ["base.yaml"], "patches": [{"path": "sizes.yaml", "target": target}]}
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    built = subprocess.run([binary("kustomize"), "build", folder], capture_output=True, check=True)
    return yaml.safe_load(built.stdout)["spec"]["template"]["spec"]["containers"]


def test_a_rollout_keeps_all_but_its_sizes(apply, namespace, tmp_path):
    manifest = rollout("api", template=pod_template("api", SIDE, APP))
    apply(manifest, policy({"cpu": {"removeLimit": True}}))
    result = run("explain", "rollout/api", "-n", namespace, "--patch")
    assert "target: {kind: Rollout, name: api}" in result.stderr
    sized = APP | {"resources": {"requests": APP["resources"]["requests"], "limits": {}}}
    assert kustomized(tmp_path, manifest, result.stdout) == [SIDE, sized]
    with pytest.raises(subprocess.CalledProcessError):
        kustomized(tmp_path, rollout("api", template=pod_template("api", APP, SIDE)), result.stdout)


def test_a_workload_ref_is_patched_where_its_template_is(apply, namespace, tmp_path):
    source = deployment("source", SIDE, APP, replicas=0)
    override = {"workload": "Rollout/api", "container": "app", "mode": "Auto"}
    override["cpu"] = {"limit": "200m", "overwrite": True, "startupBoost": 3}
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"}
    apply(source, rollout("api", workloadRef=reference), policy({"overrides": [override]}))
    patch = run("explain", "rollout/api", "-n", namespace, "--patch").stdout
    sized = APP | {"resources": APP["resources"] | {"limits": {"cpu": "200m"}}}
    assert sorted(kustomized(tmp_path, source, patch), key=lambda container: container["name"]) == [sized, SIDE]

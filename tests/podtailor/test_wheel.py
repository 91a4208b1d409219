"""The built wheel, installed outside the checkout, does the main job."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from lab.kubelet import Kubelet
from lab.local import CHECKOUT, apply_policy, podtailor_local
from lab.rest import RestError
from lab.waiting import eventually
from lab.workloads import container, deployment

pytestmark = pytest.mark.integration

PACKAGES = {
    "podtailor",
    "webhook",
    "watcher",
    "disruption",
    "planning",
    "estimators",
    "placement",
    "state",
    "policies",
    "kube",
    "certs",
}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that no leftover of an earlier build gets in."""
    source = tmp_path_factory.mktemp("wheel") / "source"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__"))
    run(sys.executable, "-m", "build", "--wheel", source)
    [built] = (source / "dist").glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """An environment with the wheel in it. The dependencies are borrowed from this one, but not the checkout."""
    home = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "venv", "--without-pip", home)
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-deps", "--no-index", wheel)
    [site_packages] = home.glob("lib/python*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(home / "bin/python", "-c", "import podtailor; print(podtailor.__file__)", cwd=home).startswith(str(home))
    return home


def test_the_wheel_holds_the_product_and_nothing_else(wheel):
    folders = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {folder for folder in folders if not folder.endswith(".dist-info")} == PACKAGES


@pytest.mark.parametrize("program", ["podtailor", "kubectl-podtailor"])
def test_both_programs_run(wheel, installed, program):
    assert wheel.name.split("-")[1] in run(installed / "bin" / program, "--version", cwd=installed)


def test_it_rejects_a_bad_policy_sets_a_cpu_limit_and_heals_a_kill(installed, own_cluster):
    cluster, kubelet, namespace = own_cluster, Kubelet(own_cluster), own_cluster.create_namespace()
    with podtailor_local(cluster, program=[str(installed / "bin/podtailor")], cwd=installed):
        with pytest.raises(RestError, match=r"spec\.memory\.oom\.bumpRatio"):
            apply_policy(cluster, namespace, {"memory": {"oom": {"bumpRatio": 0.9}}})
        apply_policy(cluster, namespace, {"cpu": {"limit": "500m"}})
        cluster.create(deployment("api", container(limits={"memory": "64Mi"})), namespace)
        [first] = kubelet.run_pods(namespace, 1)

        kubelet.oom_kill(first)

        eventually(lambda: "deletionTimestamp" in cluster.get(cluster.path(first))["metadata"], "an eviction")
        [second] = kubelet.run_pods(namespace, 1)
    limits = [pod["spec"]["containers"][0]["resources"]["limits"] for pod in (first, second)]
    assert limits == [{"cpu": "500m", "memory": "64Mi"}, {"cpu": "500m", "memory": "164Mi"}]


def test_manifests_needs_no_checkout(installed):
    printed = run(installed / "bin/podtailor", "manifests", cwd=installed)
    assert printed == run(sys.executable, "-m", "podtailor", "manifests", cwd=CHECKOUT)

import subprocess
from pathlib import Path

import pytest
import yaml

from lab.binaries import binary
from lab.workloads import container, pod_template
from podtailor.output.yaml_dump import dump_yaml
from tests.podtailor.running import rollout
from tests.podtailor.write.writing import SOPS, chart, create, floor, manifest, read, write

pytestmark = pytest.mark.integration

BASE = {"base/kustomization.yaml": "resources: [api.yaml]\n", "base/api.yaml": manifest()}
DEV = {"dev/kustomization.yaml": "resources: [../base]\n"}
PROD = "# production\nnamePrefix: prod-\nresources:\n- ../base\n"
HEALED = {"requests": {"cpu": "100m", "memory": "356Mi"}, "limits": {"memory": "356Mi"}}
POINTER = "/spec/template/spec/containers/0/resources"
MERGE = manifest(resources="{requests: {memory: 200Mi}, limits: {memory: 200Mi}}")
OPERATIONS = "".join(f"- {{op: replace, path: {POINTER}/{part}/memory, value: 200Mi}}\n" for part in HEALED)


@pytest.fixture(autouse=True)
def _kustomize(put_on_path):
    put_on_path("kustomize")


def containers(folder):
    built = subprocess.run([binary("kustomize"), "build", folder], capture_output=True, check=True).stdout
    workloads = [found for found in yaml.safe_load_all(built) if "spec" in found]
    pods = {workload["metadata"]["name"]: workload["spec"]["template"]["spec"] for workload in workloads}
    return {(name, app["name"]): app.get("resources") for name, pod in pods.items() for app in pod["containers"]}


def inline(patch):
    return "patches:\n- target: {kind: Deployment}\n  patch: |-\n" + "".join(
        f"    {line}\n" for line in patch.splitlines()
    )


def test_the_folders_own_manifest_is_edited():
    create({"prod/kustomization.yaml": "resources: [base]\n", **{f"prod/{name}": text for name, text in BASE.items()}})
    write("prod", spec={"cpu": {"limit": "300m"}})
    assert read("prod/base/api.yaml") == manifest(
        resources="{requests: {cpu: 100m, memory: 356Mi}, limits: {memory: 356Mi, cpu: 300m}}"
    )
    assert read("prod/kustomization.yaml") == "resources: [base]\n"


INSIDE = {"prod/kustomization.yaml": "resources: [base]\n", **{f"prod/{name}": text for name, text in BASE.items()}}
FLUX = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: k}\nspec: {path: %s}\n"
ARGO = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec: {source: {path: %s}}\n"


@pytest.mark.parametrize(
    ("files", "links"),
    [
        (BASE | {"prod/kustomization.yaml": "resources: [../base]\n"}, {}),
        (BASE | DEV | {"prod/kustomization.yaml": "resources: [../dev]\n"}, {}),
        (BASE | {"prod/kustomization.yaml": "resources: [../base/api.yaml]\n"}, {}),
        (BASE | {"prod/kustomization.yaml": "resources: [api.yaml]\n"}, {"prod/api.yaml": "../base/api.yaml"}),
        (INSIDE | {".deploy/dev/kustomization.yaml": "resources: [../../prod/base]\n"}, {}),
        (INSIDE | {"dev/kustomization.yaml": "resources: [../prod/base/api.yaml]\n"}, {}),
        (INSIDE, {"dev": "prod/base"}),
        (INSIDE | {"clusters/dev.yaml": FLUX % "./prod/base"}, {}),
        (INSIDE | {"clusters/dev.yaml": ARGO % "prod/base"}, {}),
        (
            INSIDE
            | {
                "prod/base/api.yaml": manifest()
                + "---\n"
                + "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
                + SOPS
            },
            {},
        ),
    ],
    ids=["base", "overlay", "file", "linked file", "hidden", "its file", "link to it", "flux", "argo", "encrypted"],
)
def test_what_is_not_the_overlays_own_gets_a_patch(files, links):
    create(files)
    for link, target in links.items():
        Path(link).symlink_to(target)
    assert "New sizes for 1" in write("prod").stdout
    assert [name for name, text in files.items() if read(name) != text] == ["prod/kustomization.yaml"]
    assert "memory: 356Mi" in read("prod/kustomization.yaml")


def test_a_base_that_is_named_is_edited_and_its_users_are_named():
    create(BASE | DEV)
    assert "new sizes in base reach all that use it: dev" in write("base").stderr
    assert read("base/api.yaml") == manifest().replace("256Mi", "356Mi")


def test_in_a_folder_of_environments_one_that_another_builds_on_is_skipped():
    create(BASE | {"prod/kustomization.yaml": PROD, "clusters/dev.yaml": FLUX % "./base"})
    assert "base is skipped, as prod builds on it" in write(".").stderr
    assert "clusters/dev.yaml deploys base; name that folder" in write("clusters").stderr
    assert read("base/api.yaml") == manifest()


def test_a_kustomization_that_only_lists_deployed_folders_gets_no_patch():
    create(INSIDE | {"clusters/prod.yaml": FLUX % "./prod/base"})
    write(".")
    assert (read("prod/kustomization.yaml"), "356Mi" in read("prod/base/api.yaml")) == ("resources: [base]\n", True)


def test_flux_gives_the_namespace_and_the_variables_and_may_override_a_size():
    settings = "./app/web, targetNamespace: shop, postBuild: {substitute: {APP: api}}"
    create({"app/kustomization.yaml": "resources: [flux.yaml]\n", "app/flux.yaml": FLUX % settings})
    create({"app/web/kustomization.yaml": "resources: [api.yaml]\n", "app/web/api.yaml": manifest("${APP}")})
    assert "Deployment/api in shop\n  app  memory" in write("app", "-n", "shop").stdout
    assert read("app/web/api.yaml") == manifest("${APP}").replace("256Mi", "356Mi")

    patch = ", patches: [{target: {kind: Deployment}, patch: 'memory: 1Gi'}]"
    create({"app/flux.yaml": FLUX % (settings + patch)})
    said = write("app", "-n", "shop", sizes=[floor(mi=400)]).stdout
    assert "a patch of the Kustomization in app/flux.yaml may override its size" in said


def test_a_chart_in_helm_charts_is_rendered_and_not_edited(put_on_path):
    put_on_path("helm")
    chart(
        manifest(resources="{{ toJson .Values.resources }}"), "resources: {limits: {memory: 256Mi}}", "prod/charts/app"
    )
    create({"prod/kustomization.yaml": "helmCharts: [{name: app, releaseName: a}]\n"})
    write("prod")
    assert "memory: 356Mi" in read("prod/kustomization.yaml")
    assert read("prod/charts/app/values.yaml") == "resources: {limits: {memory: 256Mi}}"


def test_a_shared_base_gets_a_patch_which_later_runs_edit():
    create(BASE | DEV | {"prod/kustomization.yaml": PROD})
    write("prod", sizes=[floor("prod-api")])
    patched = read("prod/kustomization.yaml")
    assert (read("base/api.yaml"), patched[: len(PROD)]) == (manifest(), PROD)
    assert containers("prod") == {("prod-api", "app"): HEALED}

    assert "New sizes for 0" in write("prod/kustomization.yaml", sizes=[floor("prod-api")]).stdout
    write("prod", sizes=[floor("prod-api", 400)])
    assert read("prod/kustomization.yaml") == patched.replace("356Mi", "500Mi")


@pytest.mark.parametrize(
    "files",
    [
        {"prod/kustomization.yaml": PROD + "patches: [{path: size.yaml}]\n", "prod/size.yaml": MERGE},
        {"prod/kustomization.yaml": PROD + "patchesStrategicMerge: [size.yaml]\n", "prod/size.yaml": MERGE},
        {"prod/kustomization.yaml": PROD + inline(MERGE)},
        {"prod/kustomization.yaml": PROD + inline(OPERATIONS)},
        {
            "prod/kustomization.yaml": PROD + "components: [big]\n",
            "prod/big/kustomization.yaml": "kind: Component\n" + inline(MERGE),
        },
    ],
    ids=["file", "legacy", "inline", "json", "component"],
)
def test_the_patch_that_supplies_a_value_is_edited(files):
    files = {name: text.replace("\n", "\r\n") for name, text in (BASE | DEV | files).items()}
    create(files)
    write("prod", sizes=[floor("prod-api")])
    assert {name: read(name) for name in files} == {
        name: text.replace("200Mi", "356Mi") for name, text in files.items()
    }


@pytest.mark.parametrize("middle", ["", "namespace: dev\n"])
def test_a_patch_finds_an_object_whose_namespace_is_changed(middle):
    create(BASE | {"base/api.yaml": manifest("api\n  namespace: base")})
    create({"dev/kustomization.yaml": f"{middle}resources: [../base]\n"})
    create({"prod/kustomization.yaml": "namespace: shop\nresources: [../dev]\n"})
    write("prod", "-n", "shop")
    assert containers("prod") == {("api", "app"): HEALED}


def test_a_base_that_is_included_twice_is_changed_for_one():
    create(BASE | DEV | {"prod/kustomization.yaml": PROD, "kustomization.yaml": "resources: [dev, prod]\n"})
    write(".", sizes=[floor("prod-api")])
    sizes = containers(".")
    assert (sizes["prod-api", "app"], sizes["api", "app"]["limits"]) == (HEALED, {"memory": "256Mi"})


def test_a_remote_base_gets_a_patch(tmp_path):
    create({f"remote/{name}": text for name, text in BASE.items()})
    git = ["git", "-C", "remote", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "base"]):
        subprocess.run([*git, *arguments], check=True)
    create({"prod/kustomization.yaml": f"nameSuffix: .v2\nresources: ['file://{tmp_path}/remote//base?ref=main']\n"})
    write("prod", sizes=[floor("api.v2")])
    assert containers("prod") == {("api.v2", "app"): HEALED}


def test_a_patch_keeps_the_containers_in_order_and_works_for_a_custom_kind():
    template = pod_template("web", container("first"), {"name": "app", "image": "app"})
    web = dump_yaml([rollout("web", template=template)])
    api = manifest(more="      - {name: side, image: side}\n")
    create(BASE | DEV | {"prod/kustomization.yaml": "resources: [../base]\n", "base/api.yaml": f"{api}---\n{web}"})
    write("prod", sizes=[floor(container="side"), floor("web", kind="Rollout")])
    sizes = containers("prod")
    assert list(sizes) == list(containers("base"))
    assert sizes["api", "side"] == sizes["web", "app"] == {"requests": {"memory": "356Mi"}}


def test_a_limit_is_removed_from_under_a_patch_too():
    limited = "{requests: {cpu: 100m}, limits: {cpu: 1}}"
    create(BASE | DEV | {"base/api.yaml": manifest(resources=limited)})
    create({"prod/kustomization.yaml": PROD + inline(manifest(resources="{limits: {cpu: 2}}"))})
    write("prod", sizes=[], spec={"cpu": {"removeLimit": True}})
    assert not containers("prod")["prod-api", "app"].get("limits")


def test_a_folder_of_overlays_is_written_overlay_by_overlay():
    create(BASE | DEV | {"prod/kustomization.yaml": PROD, "web.yaml": manifest("web")})
    create({"broken/kustomization.yaml": "resources: [missing.yaml]\n"})
    assert "Not read: broken: kustomize failed" in write(".", sizes=[floor("prod-api"), floor("web")]).stdout
    assert containers("prod") == {("prod-api", "app"): HEALED}
    assert (read("base/api.yaml"), read("web.yaml")) == (manifest(), manifest("web").replace("256Mi", "356Mi"))


def test_generated_files_and_linked_bases_are_found():
    generator = "configMapGenerator: [{name: settings, files: [key=conf/a.bin], envs: [.env]}]\n"
    create(
        BASE
        | {
            "prod/kustomization.yaml": "resources: [linked]\n" + generator,
            "prod/.env": "A=1\n",
            "prod/conf/a.bin": "\0",
        }
    )
    Path("prod/linked").symlink_to("../base")
    write("prod")
    assert containers("prod") == {("api", "app"): HEALED}


def test_a_plugin_is_not_run(tmp_path):
    create({"run": f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n"})
    Path("run").chmod(0o755)
    metadata = {"name": "a", "annotations": {"config.kubernetes.io/function": f"exec: {{path: {tmp_path}/run}}"}}
    plugin = dump_yaml([{"apiVersion": "example.com/v1", "kind": "Mine", "metadata": metadata}])
    create(BASE | {"prod/kustomization.yaml": PROD + "transformers: [mine.yaml]\n", "prod/mine.yaml": plugin})
    assert "prod: kustomize failed" in write("prod", status=1).stderr
    assert not Path("ran").exists()


def test_kubectl_stands_in_for_kustomize(monkeypatch, put_on_path):
    create(BASE)
    monkeypatch.setenv("PATH", "")
    assert "put kustomize or kubectl on PATH" in write("base", status=1).stderr
    put_on_path("kubectl")
    write("base")
    assert read("base/api.yaml") == manifest().replace("256Mi", "356Mi")

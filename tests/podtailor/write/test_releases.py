"""Values inside a Flux HelmRelease or an Argo CD Application."""

import base64
import json
from pathlib import Path

import pytest
import yaml

from tests.podtailor.write.writing import SOPS, changed_lines, chart, create, floor, manifest, read, write

pytestmark = pytest.mark.integration

LIMIT = "resources: {limits: {memory: 256Mi}}"
TEMPLATE = manifest("{{ .Release.Name }}", "{{ toJson .Values.resources }}").replace(
    "replicas: 2", "replicas: {{ .Values.replicas | default 1 | int }}"
)
ADDED = ["resources:", "limits:", "memory: 356Mi"]


@pytest.fixture(autouse=True)
def _chart(put_on_path):
    put_on_path("helm")
    chart(TEMPLATE, LIMIT, "charts/app")


def flux(spec="", name="api", chart_name="app"):
    return f"""\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {name} # ours
spec:
  chart: {{spec: {{chart: {chart_name}}}}}
{spec}"""


def argo(helm="", source="source:\n    chart: app"):
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: api, namespace: argocd}}
spec:
  destination: {{namespace: default}}
  {source}
{helm}"""


def config_map(values):
    return f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: more}}\ndata: {{values.yaml: '{values}'}}\n"


def write_release(text, **options):
    create({"release.yaml": text})
    said = write("release.yaml", "--chart", "charts/app", **options).stdout
    return said, [line[0] + line[1:].strip() for line in changed_lines(text, read("release.yaml"))]


FROM_MAP = "  valuesFrom: [{kind: ConfigMap, name: more}]\n"
CHANGED = ["-resources: {limits: {memory: 256Mi}}", "+resources: {limits: {memory: 356Mi}}"]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (flux("  values:\n    replicas: ${count:=2} # why\n"), ADDED),
        (flux(), ["values:", *ADDED]),
        (flux(FROM_MAP + "  values:\n    a: b\n") + config_map("resources: {limits: {memory: 300Mi}}"), ADDED),
        (flux(f"{FROM_MAP}  values:\n    {LIMIT}\n"), CHANGED),
        (argo(), ["helm:", "valuesObject:", *ADDED]),
        (argo("    helm:\n      values: |\n        # ours\n        a: b\n"), ADDED),
        (argo(f"    helm:\n      values: 'replicas: many'\n      valuesObject:\n        {LIMIT}\n"), CHANGED),
        (
            argo("    helm:\n      parameters:\n      - name: resources.limits.memory\n        value: 200Mi\n"),
            ["-value: 200Mi", "+value: 356Mi"],
        ),
        (argo("", "sources:\n  - {ref: values}\n  - chart: app"), ["helm:", "valuesObject:", *ADDED]),
    ],
    ids=["values", "none", "valuesFrom", "unread", "argo", "text", "object", "parameter", "sources"],
)
def test_only_the_size_is_written_and_a_second_run_changes_nothing(text, lines):
    assert write_release(text)[1] == [line if line[0] in "+-" else f"+{line}" for line in lines]
    assert write_release(read("release.yaml"))[1] == []


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (flux("  targetNamespace: shop\n"), "shop-api in shop"),
        (flux("  targetNamespace: shop\n  releaseName: web\n"), "web in shop"),
        (flux(name="a" * 54), f"{'a' * 40}-a3f01b693925 in default"),
        (argo("    helm: {releaseName: web, namespace: shop}\n"), "web in shop"),
    ],
)
def test_the_name_and_the_namespace_are_the_controllers(text, title):
    assert f"Deployment/{title}\n" in write_release(text, sizes=[], spec={"cpu": {"limit": "1"}})[0]


TARGET = "  valuesFrom: [{kind: ConfigMap, name: more, targetPath: resources.limits.memory}]\n"
POST_RENDERER = "  postRenderers: [{kustomize: {patches: [{target: {name: api}, patch: 'memory: 1Gi'}]}}]\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (flux(FROM_MAP), "may come from valuesFrom ConfigMap/more, which is not among these files"),
        (flux(TARGET) + config_map("200Mi"), "comes from valuesFrom ConfigMap/more; set it there"),
        (flux(TARGET), "is ${valuesFrom ConfigMap/more}, which is set elsewhere"),
        (flux("  values:\n    resources:\n      limits:\n        memory: ${MEM:=256Mi}\n"), "is ${MEM:=256Mi}"),
        (flux(POST_RENDERER), "spec.postRenderers of HelmRelease/api may override its size"),
        (flux() + SOPS, "release.yaml is encrypted with SOPS"),
        (argo("    helm: {valueFiles: [$values/prod.yaml]}\n"), "may come from the values file $values/prod.yaml"),
    ],
    ids=["unread", "targetPath", "unread targetPath", "variable", "postRenderers", "encrypted", "valueFiles"],
)
def test_a_value_that_cannot_be_edited_is_named_with_its_source(text, said):
    output, lines = write_release(text)
    assert (said in output, lines) == (True, []), output


def test_a_list_in_a_secret_is_read_but_not_copied():
    chart(manifest(resources="{{ toJson (index .Values.apps 0).resources }}"), "", "charts/app")
    data = {"values.yaml": base64.b64encode(f"apps: [{{password: hunter2, {LIMIT}}}]".encode()).decode()}
    secret = json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "more"}, "data": data})
    said, lines = write_release(flux(FROM_MAP.replace("ConfigMap", "Secret")) + f"---\n{secret}\n")
    assert ("is in a list in Secret/more" in said, lines) == (True, [])


def test_a_chart_and_values_files_in_the_repository_need_no_flag():
    Path(".git").mkdir()
    helm = "    helm: {releaseName: web, valueFiles: [big.yaml, /env/prod.yaml]}\n"
    create({"apps/a.yaml": argo(helm, "source:\n    path: charts/app"), "env/prod.yaml": "replicas: 3\n"})
    create({"charts/app/big.yaml": "resources: {limits: {memory: 300Mi}}\n"})
    said = write("apps", sizes=[floor("web")]).stdout
    assert "300Mi / 300Mi -> 356Mi / 356Mi" in said
    assert "now overrides a value in charts/app/big.yaml" in said


def test_one_run_sizes_a_folder_of_releases_with_their_charts():
    chart(manifest("{{ .Release.Name }}", "{limits: {memory: {{ .Values.memory }}}}"), "memory: 256Mi", "charts/db")
    source = "---\napiVersion: v1\nkind: OCIRepository\nmetadata: {name: o}\nspec: {url: 'oci://example.com/x/db'}\n"
    by_reference = flux(name="db").replace("chart: {spec: {chart: app}}", "chartRef: {kind: OCIRepository, name: o}")
    create({"apps/both.yaml": f"{flux()}---\n{by_reference}{source}", "apps/other.yaml": flux("", "web", "absent")})
    create({"apps/broken.yaml": flux("  values: {replicas: 2}\n", "a_b")})

    result = write("apps", "--chart", "charts/app", "--chart", "charts/db", sizes=[floor(), floor("db")])

    api, db, _ = yaml.safe_load_all(read("apps/both.yaml"))
    assert api["spec"]["values"] == {"resources": {"limits": {"memory": "356Mi"}}}
    assert db["spec"]["values"] == {"memory": "356Mi"}
    assert "HelmRelease/web in apps/other.yaml is not sized: get its chart, absent" in result.stderr
    assert "Not read: HelmRelease/a_b in apps/broken.yaml" in result.stdout


def test_a_release_in_a_shared_base_gets_a_patch_which_later_runs_edit(put_on_path):
    put_on_path("kustomize")
    base = {"base/kustomization.yaml": "resources: [api.yaml]\n", "base/api.yaml": flux("  values: {password: abc}\n")}
    create(base | {"prod/kustomization.yaml": "namespace: shop\nresources: [../base]\n"})
    write("prod", "--chart", "charts", "-n", "shop")
    patched = read("prod/kustomization.yaml")
    assert yaml.safe_load(yaml.safe_load(patched)["patches"][0]["patch"])["spec"] == {
        "values": {"resources": {"limits": {"memory": "356Mi"}}}
    }
    write("prod", "--chart", "charts", "-n", "shop", sizes=[floor(mi=400)])
    assert (read("prod/kustomization.yaml"), read("base/api.yaml")) == (
        patched.replace("356", "500"),
        base["base/api.yaml"],
    )

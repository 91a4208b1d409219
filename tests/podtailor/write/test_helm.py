import json
from pathlib import Path

import pytest
import yaml

from tests.podtailor.write.writing import SOPS, chart, create, floor, manifest, read, write

pytestmark = pytest.mark.integration

SMALL = "{requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 256Mi}}"
RAISED = {"requests": {"memory": "356Mi"}, "limits": {"memory": "356Mi"}}
FROM_VALUES = "{{ toYaml .Values.resources | nindent 10 }}"
WHERE_SET = "{{ with .Values.resources }}{{ toJson . }}{{ end }}"
INHERITED = "{{ toJson (.Values.side.resources | default .Values.resources) }}"
HEAP_FLAG = "        args: [-Xmx{{ .Values.resources.limits.memory }}]\n"


@pytest.fixture(autouse=True)
def _helm(put_on_path):
    put_on_path("helm")


def write_values(values="", *flags, **options):
    create({"values.yaml": values})
    return write(*flags, "values.yaml", "--chart", "chart", **options)


def values():
    return yaml.safe_load(read("values.yaml"))


def test_only_the_keys_that_differ_are_written():
    chart(manifest("{{ .Release.Name }}-api", FROM_VALUES), f"resources: {SMALL}\n")
    write_values("# ours\r\nreplicas: 2\r\n", "--release", "shop", sizes=[floor("shop-api")])
    added = "resources:\n  requests:\n    memory: 356Mi\n  limits:\n    memory: 356Mi\n"
    assert read("values.yaml") == f"# ours\nreplicas: 2\n{added}".replace("\n", "\r\n")
    assert "New sizes for 0" in write_values(read("values.yaml"), "--release", "shop", sizes=[floor("shop-api")]).stdout


@pytest.mark.parametrize(
    ("resources", "defaults", "expected"),
    [
        (FROM_VALUES, "resources: {}", {"resources": {"requests": {"memory": "356Mi"}}}),
        (WHERE_SET, "resources: []", {"resources": {"requests": {"memory": "356Mi"}}}),
        (FROM_VALUES, "# resources: {}", {"resources": {"requests": {"memory": "356Mi"}}}),
        ("{limits: {memory: {{ .Values.app.size }}}}", "app: {size: 256Mi}", {"app": {"size": "356Mi"}}),
        (
            "{requests: {memory: {{ .Values.mem }}}, limits: {memory: {{ .Values.mem }}}}",
            "mem: 256Mi",
            {"mem": "356Mi"},
        ),
        (
            "{{ if .Values.resources }}"
            + FROM_VALUES
            + "{{ else }}{limits: {memory: 256Mi, ephemeral-storage: 2Gi}}{{ end }}",
            "resources: {}\nresourcesPreset: nano",
            {"resources": {"limits": {"memory": "356Mi", "ephemeral-storage": "2Gi"}}},
        ),
        (
            "{{ toJson (.Values.global.resources | default .Values.resources) }}",
            f"resources: {SMALL}\nglobal: {{resources: {{}}}}",
            {"resources": RAISED},
        ),
        (
            "{{ toJson (index .Values.apps 1).resources }}",
            "apps: [{name: a}, {name: b, resources: {limits: {memory: 256Mi}}}]",
            {"apps": [{"name": "a"}, {"name": "b", "resources": {"limits": {"memory": "356Mi"}}}]},
        ),
        (
            FROM_VALUES + '{{ if .Values.old.resources }}{{ fail "deprecated" }}{{ end }}',
            "resources: {}\nold: {resources: {}}",
            {"resources": {"requests": {"memory": "356Mi"}}},
        ),
        (
            "{{ tpl .Values.sizes . | nindent 10 }}",
            "sizes: |\n  limits:\n    memory: 256Mi # why\n",
            {"sizes": "limits:\n  memory: 356Mi # why\n"},
        ),
    ],
    ids=[
        "empty",
        "empty list",
        "undeclared",
        "own key",
        "both parts",
        "preset",
        "hidden by a global",
        "list",
        "refused mark",
        "text",
    ],
)
def test_the_key_is_found(resources, defaults, expected):
    chart(manifest(resources=resources), defaults)
    write_values()
    assert values() == expected


def test_a_subchart_under_an_alias_that_falls_back_on_a_global():
    aliases = [{"name": "app", "version": "1.0.0", "alias": name} for name in ("api", "web")]
    chart("", f"global: {{resources: {SMALL}}}", more=f"dependencies: {json.dumps(aliases)}")
    fallback = "{{ toJson (.Values.resources | default .Values.global.resources) }}"
    chart(manifest("{{ .Chart.Name }}", fallback), "resources: {}", "chart/charts/app")
    write_values()
    assert values() == {"api": {"resources": yaml.safe_load(SMALL.replace("256Mi", "356Mi"))}}


def test_random_values_and_checksums_are_no_difference():
    annotations = (
        "  template:\n    metadata: {annotations: {checksum/values: {{ toJson .Values | sha256sum | quote }}}}\n"
    )
    secret = (
        "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: {{ randAlphaNum 20 | quote }}}\n"
    )
    chart(manifest(resources=FROM_VALUES, more=secret).replace("  template:\n", annotations), f"resources: {SMALL}")
    write_values()
    assert values() == {"resources": RAISED}


def test_the_last_values_file_is_edited():
    chart(manifest(resources=FROM_VALUES))
    create({"common, all.yaml": f"resources: {SMALL}\n"})
    write_values("---\n# nothing yet\n", "common, all.yaml")
    assert (values(), read("common, all.yaml")) == ({"resources": RAISED}, f"resources: {SMALL}\n")


def test_a_limit_is_removed_where_it_is_set_or_else_with_a_null():
    limited, options = (
        "resources: {requests: {cpu: 1}, limits: {cpu: 2}}\n",
        {"sizes": [], "spec": {"cpu": {"removeLimit": True}}},
    )
    chart(manifest(resources=FROM_VALUES), limited)
    write_values(**options)
    assert values() == {"resources": {"limits": {"cpu": None}}}
    write("chart/values.yaml", "--chart", "chart", **options)
    assert read("chart/values.yaml") == "resources: {requests: {cpu: 1}}\n"


@pytest.mark.parametrize(
    ("template", "said"),
    [
        (manifest(), "memory 356Mi / 356Mi: no value feeds its requests.memory, so the chart fixes or calculates it"),
        (
            manifest(resources=FROM_VALUES, more=f"      - name: side\n        resources: {FROM_VALUES}"),
            "one value, resources.requests.memory, also feeds requests.memory of container side in Deployment/api",
        ),
        (
            manifest(resources=FROM_VALUES, more=f"      - name: side\n        resources: {INHERITED}"),
            "the edit would also change limits.memory of container side in Deployment/api",
        ),
        (
            manifest(resources=FROM_VALUES, more="        args: [{{ if $big }}--big{{ else }}--small{{ end }}]"),
            "the edit would also change args[0] of container app in Deployment/api",
        ),
        (
            manifest(resources=FROM_VALUES) + "---\n" + manifest("web", "{}", HEAP_FLAG),
            "the edit would also change args[0] of container app in Deployment/web",
        ),
        (
            manifest(resources=FROM_VALUES)
            + "{{ if .Release.IsUpgrade }}---\n"
            + manifest("web", FROM_VALUES)
            + "{{ end }}",
            "also feeds requests.memory of container app in Deployment/web",
        ),
        (
            manifest(resources=FROM_VALUES)
            + '{{ if .Capabilities.APIVersions.Has "keda.sh/v1alpha1" }}---\n'
            + manifest("web", FROM_VALUES)
            + "{{ end }}",
            "also feeds requests.memory of container app in Deployment/web",
        ),
    ],
)
def test_what_cannot_be_placed_is_named(template, said):
    is_big = '{{ $big := ne .Values.resources.limits.memory "256Mi" }}\n'
    chart(is_big + template, f"resources: {SMALL}\nside: {{resources: {{}}}}")
    assert said in write_values().stdout
    assert read("values.yaml") == ""


def test_a_value_of_two_workloads_is_written_if_both_want_the_same():
    broken = manifest("job", "{{ toJson .Values.job }}", "        image: app:{{ .Values.job.limits.memory }}\n")
    templates = [
        manifest(resources=FROM_VALUES),
        manifest("web", FROM_VALUES),
        broken.replace("  image: example", "  x: "),
    ]
    chart("---\n".join(templates), f"resources: {SMALL}\njob: {SMALL}")
    write_values(sizes=[floor(), floor("web"), floor("job")])
    assert values() == {"resources": RAISED}


@pytest.mark.parametrize(("allowed", "expected"), [("356Mi", {"resources": RAISED}), ("1Gi", None)])
def test_the_schema_binds_the_edit_and_not_the_marks(allowed, expected):
    chart(manifest(resources=FROM_VALUES), f"resources: {SMALL}")
    schema = {"enum": ["256Mi", allowed]}
    for key in ("memory", "limits", "resources"):
        schema = {"properties": {key: schema}}
    create({"chart/values.schema.json": json.dumps(schema)})
    assert ("do not render" in write_values().stdout) == (expected is None)
    assert values() == expected


def test_a_missing_dependency_or_helm_is_an_error(monkeypatch):
    chart(manifest(), more="dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]")
    assert "missing in charts/ directory: db" in write_values(status=1).stderr
    monkeypatch.setenv("PATH", "")
    assert "--chart needs helm" in write_values(status=1).stderr


def test_what_the_chart_derives_from_a_size_may_change_and_is_named():
    limit = ".Values.resources.limits.memory"
    env = "        env: [{name: GOMEMLIMIT, value: {{ " + limit + " }}}, {name: A, value: b}]\n"
    settings = f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\ndata: {{a: 'max {{{{ {limit} }}}}'}}\n"
    chart(manifest(resources=FROM_VALUES, more=HEAP_FLAG + env + settings), f"resources: {SMALL}")
    said = write_values().stdout
    assert values() == {"resources": RAISED}
    for field in ("args[0] of container app", "env.GOMEMLIMIT.value of container app", "data.a in ConfigMap/c"):
        assert f"the chart derives {field}" in said


def test_a_chart_sees_the_version_and_the_apis_that_are_named():
    needs = '{{ if not (.Capabilities.APIVersions.Has (print "a.io/" "v1")) }}{{ fail "no CRD" }}{{ end }}\n'
    chart(needs + manifest("api-{{ .Capabilities.KubeVersion.Minor }}", FROM_VALUES), f"resources: {SMALL}")
    write_values("", "--api-versions", "a.io/v1", "--kube-version", "1.31.2", sizes=[floor("api-31")])
    assert values() == {"resources": RAISED}


def test_a_chart_that_needs_its_stored_password_for_an_upgrade_is_rendered_as_an_install():
    needs = '{{ if .Release.IsUpgrade }}{{ fail "give the password" }}{{ end }}\n'
    chart(needs + manifest(resources=FROM_VALUES), f"resources: {SMALL}")
    write_values()
    assert values() == {"resources": RAISED}


def test_an_encrypted_file_and_a_shared_one_behind_a_link_are_not_edited():
    chart(manifest(resources=FROM_VALUES), f"resources: {SMALL}")
    assert "values.yaml is encrypted with SOPS" in write_values(SOPS).stdout
    assert read("values.yaml") == SOPS
    create({"common/values.yaml": ""})
    Path("prod.yaml").symlink_to("common/values.yaml")
    assert "prod.yaml is a link to common/values.yaml" in write("prod.yaml", "--chart", "chart").stdout
    assert read("common/values.yaml") == ""


@pytest.mark.parametrize(
    ("resources", "secrets"),
    [
        ("{{ toJson (index .Values.apps 0).resources }}", f"apps: [{{password: hunter2, resources: {SMALL}}}]"),
        (
            "{{ toJson (fromYaml .Values.app).resources }}",
            "app: |\n  password: hunter2\n  resources:\n    limits:\n      memory: 256Mi\n",
        ),
    ],
)
def test_nothing_is_copied_from_another_values_file(resources, secrets):
    chart(manifest(resources=resources))
    create({"secrets.yaml": secrets})
    said = write_values("", "secrets.yaml").stdout
    assert "in secrets.yaml, which is never copied" in said
    assert (read("values.yaml"), read("secrets.yaml"), "hunter2" in said) == ("", secrets, False)


def test_two_workloads_in_one_list_of_the_chart_are_both_written():
    template = "{{ range .Values.apps }}---\n" + manifest("{{ .name }}", "{{ toJson .resources }}") + "{{ end }}"
    chart(template, f"apps: [{{name: api, resources: {SMALL}}}, {{name: web, resources: {SMALL}}}]")
    write_values(sizes=[floor(), floor("web", 400)])
    assert [app["resources"]["limits"]["memory"] for app in values()["apps"]] == ["356Mi", "500Mi"]


def test_the_order_of_a_charts_objects_is_no_difference():
    names = '{{ range ternary (list "a" "b") (list "b" "a") (eq .Values.resources.limits.memory "256Mi") }}'
    services = names + "---\napiVersion: v1\nkind: Service\nmetadata: {name: {{ . }}}\n{{ end }}"
    chart(manifest(resources=FROM_VALUES) + services, f"resources: {SMALL}")
    write_values()
    assert values() == {"resources": RAISED}

import msgspec
import pytest
import yaml

from lab.shop import Shop
from policies.container_profile import ContainerProfile
from tests.podtailor.running import run
from tests.podtailor.write.writing import BY_USAGE, chart, create, floor, manifest, read, using, write

SIDECARS = """\
      - {name: log, image: log, resources: {requests: {cpu: 100m}}}
      initContainers:
      - {name: setup, image: setup, resources: {requests: {cpu: 8}}}
      - {name: proxy, image: proxy, restartPolicy: Always, resources: {limits: {cpu: 300m}}}
"""
APP = manifest(resources="{requests: {cpu: 2, memory: 1Gi}}")
HALF = "target: {type: Utilization, averageUtilization: 50}"


def hpa(spec=f"metrics: [{{type: Resource, resource: {{name: cpu, {HALF}}}}}]", version="v2"):
    return f"""\
apiVersion: autoscaling/{version}
kind: HorizontalPodAutoscaler
metadata: {{name: api}}
spec:
  scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: api}}
  maxReplicas: 9 # ours
  {spec}
"""


def keda(trigger):
    return (
        "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: api}\n"
        f"spec:\n  scaleTargetRef: {{name: api}}\n  triggers: [{{type: cron}}, {trigger}]\n"
    )


def absolute(value, resource="cpu"):
    return hpa().replace(HALF, f"target: {{type: AverageValue, averageValue: {value}}}").replace("cpu", resource)


def of_container(text):
    return text.replace("Resource, resource: {", "ContainerResource, containerResource: {container: log, ")


@pytest.mark.parametrize(
    ("workload", "before", "after"),
    [
        (APP, hpa(), absolute('"1"')),
        (APP, hpa().replace("cpu", "memory"), absolute("512Mi", "memory")),
        (APP + SIDECARS, hpa(), absolute("1200m")),
        (APP + SIDECARS, of_container(hpa()), of_container(absolute("50m"))),
        (APP + SIDECARS + "      resources: {requests: {cpu: 9}}\n", hpa(), absolute("4500m")),
        (APP, hpa("targetCPUUtilizationPercentage: 50", "v1"), absolute('"1"')),
        (APP, hpa(""), absolute("1600m")),
        (
            APP + SIDECARS,
            keda("{type: cpu, metricType: Utilization, metadata: {value: '60', containerName: app}}"),
            keda("{type: cpu, metricType: AverageValue, metadata: {value: '1200m', containerName: app}}"),
        ),
        (
            APP,
            keda("{type: memory, metadata: {type: Utilization, value: '75'}}"),
            keda("{type: memory, metadata: {type: AverageValue, value: '768Mi'}}"),
        ),
    ],
    ids=["cpu", "memory", "sidecars", "container", "pod level", "v1", "default", "keda", "keda's older form"],
)
def test_a_target_becomes_what_it_means_today(workload, before, after):
    create({"api.yaml": workload, "hpa.yaml": before})
    assert "Absolute targets for 1 autoscaler" in write(".", "--hpa", "absolute", sizes=[]).stdout
    written = read("hpa.yaml")
    assert (yaml.safe_load(written), written.count("# ours")) == (yaml.safe_load(after), before.count("# ours"))
    write(".", "--hpa", "absolute", sizes=[])
    assert read("hpa.yaml") == written


def test_the_request_follows_usage_only_with_an_absolute_target():
    create({"api.yaml": APP, "hpa.yaml": hpa()})
    options = {"sizes": [using(200, 1024)], "spec": BY_USAGE}
    write(".", **options)
    assert (read("api.yaml"), read("hpa.yaml")) == (APP, hpa())
    write(".", "--hpa", "absolute", **options)
    assert (read("api.yaml"), read("hpa.yaml")) == (APP.replace("cpu: 2", "cpu: 200m"), absolute('"1"'))


@pytest.mark.parametrize(
    ("workload", "autoscaler", "sizes", "said"),
    [
        (APP + "      - {name: log, image: log}\n", hpa(), [], "container log has no cpu request"),
        (APP, hpa().replace("50", "'${TARGET}'"), [], "it is ${TARGET}, which is set elsewhere"),
        (manifest("web"), hpa(), [], "its workload is not among those that could be read"),
        (f"{APP}---\n{APP}", hpa(), [], "several environments here have this workload"),
        (APP, hpa(), [floor(container="istio-proxy")], "no running pod shows the requests"),
        (
            APP.replace("  template:\n", "  template:\n    metadata: {annotations: {linkerd.io/inject: enabled}}\n"),
            hpa(),
            [],
            "no running pod shows the requests",
        ),
    ],
)
def test_a_target_whose_meaning_is_not_known_stays(workload, autoscaler, sizes, said):
    create({"api.yaml": workload, "hpa.yaml": autoscaler})
    assert said in write(".", "--hpa", "absolute", sizes=sizes).stdout
    assert read("hpa.yaml") == autoscaler


def test_a_report_shows_an_injected_sidecar():
    shop = Shop().add("api", ContainerProfile(), cpu="2", memory="1Gi", kind="Deployment")
    report = msgspec.json.decode(msgspec.json.encode(shop.report()))
    containers = report["workloads"][0]["containers"]
    containers.append(containers[0] | {"name": "istio-proxy", "role": "sidecar"})
    create({"k8s/api.yaml": APP, "k8s/hpa.yaml": hpa(), "scan.json": msgspec.json.encode(report).decode()})
    run("write", "k8s", "--from", "scan.json", "-n", "shop", "--hpa", "absolute")
    assert read("k8s/hpa.yaml") == absolute('"2"')


def test_no_limit_is_lowered_to_where_the_target_could_not_be_reached():
    create({"api.yaml": manifest(resources="{requests: {cpu: 100m}, limits: {cpu: 2}}"), "hpa.yaml": absolute(1)})
    write(".", sizes=[], spec={"cpu": {"limit": "500m", "overwrite": True}})
    assert "limits: {cpu: 1250m}" in read("api.yaml")


def test_a_target_in_a_shared_base_gets_a_patch(put_on_path):
    put_on_path("kustomize")
    base = {"base/kustomization.yaml": "resources: [all.yaml]\n", "base/all.yaml": f"{APP}---\n{hpa()}"}
    create(base | {"prod/kustomization.yaml": "resources: [../base]\n"})
    assert "Absolute targets for 1" in write("prod", "--hpa", "absolute", sizes=[]).stdout
    assert "Absolute targets" not in write("prod", "--hpa", "absolute", sizes=[]).stdout
    assert read("base/all.yaml") == base["base/all.yaml"]


def test_a_charts_target_is_written_if_its_values_hold_it(put_on_path):
    put_on_path("helm")
    create({"values.yaml": ""})
    chart(f"{APP}---\n{hpa()}")
    assert "the chart fixes the type" in write("values.yaml", "--chart", "chart", "--hpa", "absolute", sizes=[]).stdout
    chart(f"{APP}---\n" + hpa("metrics: {{ toJson .Values.metrics }}"), hpa().splitlines()[-1].strip())
    write("values.yaml", "--chart", "chart", "--hpa", "absolute", sizes=[])
    assert yaml.safe_load(read("values.yaml"))["metrics"] == yaml.safe_load(absolute('"1"'))["spec"]["metrics"]

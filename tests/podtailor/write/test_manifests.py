import json
import os
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from kube.times import to_datetime
from lab.profiles import killed, profile
from lab.workloads import container, deployment, pod_template
from podtailor.input.documents import read_documents
from podtailor.output.yaml_dump import dump_yaml
from podtailor.write import manifests
from policies.profile_actions import RequestCap
from tests.podtailor.running import limit_range, of_every_kind, preview, rollout, run
from tests.podtailor.write.writing import BY_USAGE, SOPS, changed_lines, create, floor, manifest, read, using, write

HEALED = "{requests: {cpu: 100m, memory: 356Mi}, limits: {memory: 356Mi}}"


def resources(name="api.yaml"):
    return yaml.safe_load(read(name))["spec"]["template"]["spec"]["containers"][0]["resources"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_sizes_change_and_a_second_run_changes_nothing(encoding):
    def saved(first):
        return f"# ours\n{first}---\n---\n{manifest('other')}".replace("\n", "\r\n").encode(encoding)

    file = Path("api.yaml")
    file.write_bytes(saved(manifest()))
    file.chmod(0o640)

    assert "256Mi / 256Mi -> 356Mi / 356Mi\n    it was OOM-killed at 256Mi" in write(file).stdout

    assert file.read_bytes() == saved(manifest(resources=HEALED))
    assert (file.stat().st_mode & 0o777, os.listdir()) == (0o640, ["api.yaml"])
    inode = file.stat().st_ino
    assert write(file).stdout == "Sizes are from standard input.\nNew sizes for 0 of 2 workloads.\n"
    assert file.stat().st_ino == inode


@pytest.mark.parametrize(
    "save",
    [
        lambda objects: dump_yaml([{"apiVersion": "v1", "kind": "List", "items": objects}]),
        lambda objects: json.dumps(objects),
        lambda objects: "\n".join(json.dumps(body, indent=2) for body in objects),
    ],
)
def test_every_kind_in_lists_and_json(save):
    create({"all.yaml": save(of_every_kind(pod_template("any", container(requests={"cpu": "100m"}))))})
    write("all.yaml", sizes=[], spec={"cpu": {"limit": "300m"}})
    limited = of_every_kind(pod_template("any", container(requests={"cpu": "100m"}, limits={"cpu": "300m"})))
    assert [document.body for document in read_documents(["all.yaml"])] == limited


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["online-boutique.yaml", "kube-prometheus.yaml"])
def test_real_manifests_get_what_preview_shows(shared, name, newline):
    before = (shared / "data/manifests" / name).read_text().replace("\n", newline)
    create({name: before})
    spec = {"cpu": {"limit": "3", "overwrite": True}}

    write(name, sizes=[], spec=spec)

    lines = changed_lines(before, read(name))
    assert lines
    assert {line[1:].partition(":")[0].strip() for line in lines} <= {"cpu", "limits", "requests", "resources"}
    assert read(name).count("\n") == read(name).count(newline)
    policy = {"apiVersion": "podtailor.io/v1alpha1", "kind": "ClusterSizingPolicy", "metadata": {"name": "all"}}
    preview([*(document.body for document in read_documents([name])), policy | {"spec": spec}], "--fail-on-change")


def test_the_diff_applies_and_nothing_is_written():
    create({"k8s/api.yaml": manifest().replace("\n", "\r\n").rstrip()})
    before = read("k8s/api.yaml")
    diff = write("k8s", "--diff").stdout_bytes
    assert read("k8s/api.yaml") == before
    subprocess.run(["git", "apply", "-"], input=diff, check=True)
    assert read("k8s/api.yaml") == before.replace("256Mi", "356Mi")


def test_a_link_stays_a_link():
    create({"real.yaml": manifest()})
    Path("api.yaml").symlink_to("real.yaml")
    write("api.yaml", "real.yaml")
    assert (Path("api.yaml").is_symlink(), read("real.yaml")) == (True, manifest(resources=HEALED))


@pytest.mark.parametrize(
    ("before", "spec", "more", "after"),
    [
        ("{limits: {memory: 0.25Gi}}", {}, [], "{limits: {memory: 356Mi}}"),
        ("{limits: {memory: 350Mi}}", {}, [], "{limits: {memory: 356Mi}}"),
        ("{requests: {memory: 350Mi}}", {}, [], "{requests: {memory: 350Mi}}"),
        (
            "{requests: {cpu: 0.1, memory: 1Gi}}",
            {"cpu": {"startupBoost": 3}},
            [],
            "{requests: {cpu: 0.1, memory: 1Gi}}",
        ),
        ("{requests: {memory: 64Mi}}", {"mode": "Recommend"}, [], "{requests: {memory: 356Mi}}"),
        (
            "{limits: {cpu: 1}, requests: {memory: 1Gi}}",
            {"cpu": {"removeLimit": True}},
            [],
            '{requests: {memory: 1Gi, cpu: "1"}}',
        ),
        (
            "{requests: {memory: 64Mi}}",
            {},
            [limit_range({"type": "Container", "default": {"memory": "1Gi", "cpu": 1}})],
            "{requests: {memory: 64Mi}}",
        ),
    ],
)
def test_what_is_written(before, spec, more, after):
    create({"api.yaml": manifest(resources=before)})
    write("api.yaml", sizes=[floor(), *more], spec=spec)
    assert read("api.yaml") == manifest(resources=after)


def test_min_change_0_writes_a_small_change():
    create({"api.yaml": manifest(resources="{requests: {memory: 350Mi}}")})
    assert "Skipped 1 small change." in write("api.yaml").stdout
    write("api.yaml", "--min-change", "0")
    assert resources() == {"requests": {"memory": "356Mi"}}


def measured_at(found, **limits):
    usage = found["spec"]["containers"]["app"].setdefault("usage", using(1, 1)["spec"]["containers"]["app"]["usage"])
    usage["written"] = {"image": "app:1", "requests": limits, "limits": limits}
    return found


def test_a_floor_above_the_ceiling_is_written_as_the_hook_gives_it():
    create({"api.yaml": manifest(resources="{limits: {memory: 256Mi}}")})
    for _ in range(2):
        write("api.yaml", sizes=[measured_at(floor(mi=6000), memory="256Mi")])
        assert resources() == {"limits": {"memory": "2Gi"}}


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_limit_falls_by_one_step_and_a_second_run_changes_nothing(is_recorded):
    create({"api.yaml": manifest(resources="{limits: {cpu: 4, memory: 8Gi}}")})
    options = {
        "sizes": [measured_at(using(200, 512), cpu="4", memory="8Gi") if is_recorded else using(200, 512)],
        "spec": {"usage": {"resources": ["cpu", "memory"], "limits": "Follow"}},
    }
    assert "memory ceiling falls to 16Gi" in write("api.yaml", **options).stdout
    assert resources() == {"limits": {"cpu": 4, "memory": "4Gi"}}
    written = read("api.yaml")
    assert ("Delete this line to allow the next" in written) != is_recorded
    write("api.yaml", **options)
    assert read("api.yaml") == written


def test_a_profile_of_an_environment_with_another_size_lowers_nothing():
    create({"api.yaml": manifest(resources="{requests: {cpu: 4}}")})
    from_dev = measured_at(using(200, 512), cpu="500m")
    from_dev["spec"]["containers"]["app"]["usage"]["written"]["limits"] = {}
    said = write("api.yaml", sizes=[from_dev], spec={"usage": {"resources": ["cpu"]}}).stdout
    assert "its cpu is 4 / none here, but was measured at 500m / none" in said
    assert resources() == {"requests": {"cpu": 4}}


def test_mode_recommend_follows_usage_as_a_report_does():
    create({"api.yaml": manifest(resources="{requests: {cpu: 1, memory: 1Gi}}")})
    assert "New sizes for 0" in write("api.yaml", sizes=[using(200, 512)]).stdout
    write("api.yaml", sizes=[using(200, 512)], spec={"mode": "Recommend"})
    assert resources() == {"requests": {"cpu": "200m", "memory": "512Mi"}}


def test_a_workload_of_several_environments_is_raised_but_not_lowered():
    create(dict.fromkeys(["dev/api.yaml", "prod/api.yaml"], manifest(resources="{requests: {cpu: 1, memory: 64Mi}}")))
    assert "name one at a time" in write(".", sizes=[using(200, 512)], spec=BY_USAGE).stdout
    assert resources("prod/api.yaml") == {"requests": {"cpu": 1, "memory": "512Mi"}}


def test_two_profiles_of_one_workload_are_refused():
    create({"api.yaml": manifest()})
    assert "different profiles of one workload" in write("api.yaml", sizes=[floor(), floor(mi=1)], status=1).stderr


def test_what_cannot_be_written_stops_no_other_workload():
    counted = manifest().replace("replicas: 2", "replicas: ${api_replicas:=2}\n  minReadySeconds: ${WAIT}")
    left = {
        "web.yaml": manifest("web", "\n          limits:\n            memory: ${WEB_MEMORY:=256Mi}"),
        "bad.yaml": manifest("bad", "{limits: {memory: lots}}"),
        "secret.yaml": manifest("secret") + SOPS,
        "template.yaml": "a: {{ b }\n",
        "../shared.yaml": manifest("shared"),
    }
    create({f"k8s/{name}": text for name, text in (left | {"api.yaml": counted}).items()})
    Path("k8s/link.yaml").symlink_to("../shared.yaml")

    said = write("k8s", sizes=[floor(name) for name in ("api", "web", "bad", "secret", "shared")]).stdout

    assert read("k8s/api.yaml") == counted.replace("256Mi", "356Mi")
    assert {name: read(f"k8s/{name}") for name in left} == left
    assert "Deployment/web in default\n  not placed: resources.limits.memory of container app is ${WEB_MEM" in said
    for cause in ("'lots' is not a quantity", "encrypted with SOPS", "Not read: k8s/template.yaml", "a link to shared"):
        assert cause in said


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_a_file_keeps_its_owner():
    create({"api.yaml": manifest()})
    os.chown("api.yaml", 1234, 5678)
    write("api.yaml")
    assert (read("api.yaml"), os.stat("api.yaml")[4:6]) == (manifest(resources=HEALED), (1234, 5678))


def test_the_request_of_a_stranded_workload_is_left():
    create({"api.yaml": manifest()})
    cap = RequestCap(to_datetime(time.time() + 3600), "no room", 1, {"app": {"memory": "300Mi"}})
    assert "memory request is left" in write("api.yaml", sizes=[floor(request_cap=cap)]).stdout
    assert resources() == {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "356Mi"}}


def test_a_container_that_is_not_in_the_template_is_named():
    create({"api.yaml": manifest()})
    said = write("api.yaml", sizes=[floor(container="istio-proxy")]).stdout
    assert "not placed: container istio-proxy is not in the pod template" in said
    assert read("api.yaml") == manifest()


def test_a_rollouts_size_goes_where_its_template_is():
    referring = rollout("web", workloadRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"})
    create({"api.yaml": manifest(), "web.yaml": dump_yaml([referring])})
    write(".", sizes=[profile("web", killed((1, 256), now=time.time()), "Rollout")])
    assert read("api.yaml") == manifest(resources=HEALED)


def test_an_edit_that_fails_its_check_is_dropped_for_that_workload_alone(monkeypatch):
    plans = manifests.PlainManifests.plans

    def careless(self, change, others):
        for plan in plans(self, change, others):
            place = plan.edits[0][0]
            extra = [(place._replace(path=(place.path[0], "spec", "replicas")), 9)]
            yield plan._replace(edits=plan.edits + extra) if change.document.name == "api" else plan

    monkeypatch.setattr(manifests.PlainManifests, "plans", careless)
    create({"api.yaml": manifest() + "---\n" + manifest("web")})
    said = write("api.yaml", sizes=[floor(), floor("web")]).stdout
    assert "nothing is written, as the edit would also change spec.replicas in Deployment/api" in said
    assert read("api.yaml") == manifest() + "---\n" + manifest("web", HEALED)


def test_a_failed_write_leaves_every_file_as_it_was(monkeypatch):
    calls = []

    def fsync(handle):
        calls.append(handle)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    create({"api.yaml": manifest(), "web.yaml": manifest("web")})
    assert "cannot write web.yaml: No space" in write(".", sizes=[floor(), floor("web")], status=1).stderr
    assert {name: read(name) for name in os.listdir()} == {"api.yaml": manifest(), "web.yaml": manifest("web")}


def test_from_takes_several_files_before_or_after_the_paths():
    policy = {"apiVersion": "podtailor.io/v1alpha1", "kind": "SizingPolicy", "metadata": {"name": "p"}, "spec": {}}
    dumped = dump_yaml([floor(), floor("web"), deployment("web", container(limits={"memory": "256Mi"}))])
    create({"api.yaml": manifest(), "policy.yaml": dump_yaml([policy]), "dump.yaml": dumped})
    assert "0 of 1" in run("write", "--from", "policy.yaml", "api.yaml").stdout
    run("write", "api.yaml", "--from", "policy.yaml", "dump.yaml")
    assert (read("api.yaml"), read("dump.yaml")) == (manifest(resources=HEALED), dumped)


@pytest.mark.parametrize(
    ("files", "arguments", "status", "said"),
    [
        ({"api.yaml": "a: [\n"}, [], 1, "api.yaml:2: broken YAML"),
        ({"api.yaml": ""}, [], 1, "holds no documents"),
        ({"api.yaml": manifest(resources="{limits: {memory: lots}}")}, [], 1, "'lots' is not a quantity"),
        ({"api.yaml": manifest(), "big.yaml": "#" * (16 * 2**20 + 1)}, ["big.yaml"], 1, "limit of 16 MiB"),
        ({"api.yaml": manifest(), "c/Chart.yaml": ""}, ["c"], 2, "add --chart c"),
        ({"api.yaml": manifest()}, ["--release", "a"], 2, "--release needs --chart"),
        ({"api.yaml": manifest()}, ["--summary", "no/pr.md"], 1, "no/pr.md"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(files, arguments, status, said):
    create(files)
    assert said in write("api.yaml", *arguments, status=status).stderr
    assert read("api.yaml") == files["api.yaml"]


@pytest.mark.parametrize("enforce", [False, True])
def test_pods_that_opted_out_are_sized_only_by_a_policy_that_is_enforced(enforce):
    labelled = "  template:\n    metadata: {labels: {podtailor.io/ignore: 'true'}}\n"
    create({"api.yaml": manifest().replace("  template:\n", labelled)})
    write("api.yaml", spec={"enforce": enforce})
    assert ("356Mi" in read("api.yaml")) == enforce

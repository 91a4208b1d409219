"""`preview` with no cluster. tests/podtailor/live holds it against a real API server."""

import json
import resource
import subprocess
import sys
import time

import pytest
import yaml

from lab.profiles import killed, policy, profile
from lab.workloads import container, deployment, pod_template
from podtailor.admission.templates import workload_kind
from podtailor.input.documents import read_documents
from podtailor.input.json_values import dig
from podtailor.output.yaml_dump import dump_yaml
from tests.podtailor.input.test_documents import BOMB
from tests.podtailor.running import limit_range, of_every_kind, preview, previewed, quota, run

APP = container(requests={"cpu": "100m"}, limits={"memory": "256Mi"})
API = deployment("api", APP)
CAP = policy({"cpu": {"limit": "500m"}})
FLOOR = profile("api", killed((1, 256), now=time.time()))


def test_it_shows_before_after_and_why():
    bound = limit_range({"type": "Container", "max": {"memory": "300Mi"}, "default": {"cpu": "200m"}})
    assert preview([API, policy({}), FLOOR, bound]).stdout.splitlines() == [
        "Deployment/api in default: changed by SizingPolicy/default",
        "  app  cpu  100m / none -> 100m / 200m",
        "    LimitRange: the namespace's default",
        "  app  memory  256Mi / 256Mi -> 300Mi / 300Mi",
        "    356Mi / 356Mi  OOM floor: it was OOM-killed at 256Mi",
        "    300Mi / 300Mi  warning: LimitRange range allows memory of 300Mi / 300Mi, not 356Mi / 356Mi"
        " (request / limit)",
        "",
        "1 of 1 workload would change. Sizes are request / limit.",
    ]


def test_every_kind_is_patched_and_other_documents_pass_through():
    workloads = of_every_kind(pod_template("", APP))
    others = [CAP, {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": {}}, {"values": {"on": "y"}}]
    printed = previewed([*workloads, *others])
    assert printed[len(workloads) :] == others
    for workload in printed[: len(workloads)]:
        assert (
            dig(workload, workload_kind(workload).path)["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "500m"
        )
    assert previewed(printed, "--fail-on-change") == printed
    assert json.loads(preview([*workloads, *others], "-o", "json").stdout)["items"] == printed


def test_replicas_share_a_quota():
    documents = [deployment("api", APP, replicas=3), policy({}), FLOOR, quota({"limits.memory": "900Mi"})]
    assert "-> 300Mi / 300Mi" in preview(documents).stdout


@pytest.mark.parametrize(
    ("documents", "flags", "verdict"),
    [
        ([CAP], ["-n", "shop"], "in shop: changed"),
        ([policy(CAP["spec"], namespace="shop")], [], "in default: unchanged, as no sizing policy selects it"),
        ([CAP], ["-n", "kube-system"], "unchanged, as namespace kube-system is always exempt"),
        ([CAP], ["--exclude-namespace", "default"], "unchanged, as namespace default is always exempt"),
        ([policy(CAP["spec"] | {"mode": "Recommend"})], [], "is in mode Recommend; another mode would do this"),
    ],
)
def test_verdicts_and_drift(documents, flags, verdict):
    status = 3 if verdict.endswith(": changed") else 0
    assert verdict in preview([API, *documents], *flags, "--fail-on-change", status=status).stdout


def test_overlapping_policies_warn_once():
    warnings = preview([CAP, policy({"priority": 1}, "other")]).stderr.splitlines()
    assert len(warnings) == 1
    assert "SizingPolicy/other wins" in warnings[0]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (policy({"cpu": {"limit": "500Mi"}}), "<stdin>:1: SizingPolicy/default is invalid:\n  spec.cpu.limit"),
        (policy({"memroy": {}}), "spec.memroy: is not a field; did you mean memory?"),
        (policy({}) | {"mode": "Auto"}, "mode: is not a field"),
        (policy({}) | {"apiVersion": "podtailor.io/v1"}, "needs `apiVersion: podtailor.io/v1alpha1`"),
        (policy({}, kind="SizePolicy"), "has no kind 'SizePolicy'"),
        (policy({}, kind="CpuReaperPolicy"), "spec.thresholdPercent: is missing"),
        (deployment("api", container(limits={"memory": "1GB"})), "Deployment/api: spec.template: '1GB' is not a"),
        (
            API | {"spec": {"template": {"spec": {"containers": "x"}}}},
            "spec.template.spec.containers: Expected `array`",
        ),
        (deployment("api", APP, replicas="2"), "Deployment/api: spec.replicas: Expected `int"),
        (limit_range({"type": "Pod", "max": {"cpu": "lots"}}), "LimitRange/range: 'lots' is not a quantity"),
    ],
)
def test_bad_input_fails_and_says_where(document, message):
    result = preview([document], status=1)
    assert message in result.stderr
    assert result.stdout == ""


def test_no_input_does_not_pass_a_gate():
    assert "holds no documents" in preview([], "--fail-on-change", status=1).stderr


@pytest.mark.parametrize("slip", [{"kind": "deployment"}, {"apiVersion": "extensions/v1beta1"}])
def test_a_workload_is_not_skipped_in_silence(slip):
    assert "<stdin>:1: skipped; did you mean `apiVersion: apps/v1`" in preview([API | slip]).stderr


def test_a_name_cannot_steer_the_terminal():
    assert "api\\x1b[2J\\n" in preview([deployment("api\x1b[2J\n", APP)]).stdout


def test_real_manifests_read_the_same_however_they_are_saved(shared, tmp_path):
    files = sorted((shared / "data/manifests").iterdir())
    cap = dump_yaml([policy({"cpu": {"maxLimit": "150m"}}, kind="ClusterSizingPolicy")])
    text = "\n---\n".join([cap, *(path.read_text() for path in files)])
    expected = run("preview", "-f", "-", *files, stdin=cap).stdout
    assert "Deployment/frontend in default: changed" in expected
    assert " of 15 workloads" in expected
    (tmp_path / "all.yaml").write_text(text)
    as_list = {"kind": "List", "items": [document.body for document in read_documents([str(tmp_path / "all.yaml")])]}
    # Equal resources become one object, which PyYAML writes as an anchor and its aliases.
    seen = {}
    for item in as_list["items"]:
        for written in dig(item, ("spec", "template", "spec", "containers")) or ():
            written["resources"] = seen.setdefault(json.dumps(written["resources"]), written["resources"])
    anchored = yaml.safe_dump(as_list)
    assert "*id001" in anchored
    saved = [text.replace("\n", "\r\n"), text.encode("utf-8-sig"), text.encode("utf-16"), json.dumps(as_list), anchored]
    for content in (*saved, f"---\n---\nreplicas: 3\n---\n{text}\n---\n"):
        assert run("preview", "-f", "-", stdin=content).stdout == expected


def preview_under_cap(mebibytes, source, text):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes * 2**20, mebibytes * 2**20))

    command = [sys.executable, "-m", "podtailor", "preview", "-f", source]
    return subprocess.run(command, input=text, capture_output=True, text=True, preexec_fn=cap_memory, timeout=300)


HUGE = {
    "aliases expand": ("-", BOMB),
    "larger than the limit": ("/dev/zero", ""),
    "out of memory": ("-", '{"a": [' + "{}," * 4_400_000 + "{}]}"),
}


@pytest.mark.parametrize("message", HUGE)
def test_huge_input_is_refused_under_a_memory_cap(message):
    result = preview_under_cap(256, *HUGE[message])
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


def test_a_large_input_takes_little_more_memory_than_its_values():
    """A twentieth of the input that benchmarks.commands runs under a cap of 400 MiB, as one List."""
    items = [API | {"metadata": {"name": f"app-{number}"}} for number in range(2000)]
    result = preview_under_cap(80, "-", "kind: List\nitems: " + json.dumps([CAP, *items]))
    assert "2,000 of 2,000 workloads would change" in result.stdout


@pytest.mark.parametrize("arguments", [["--help"], ["preview", "-f", "-"]])
def test_the_kubernetes_client_is_not_imported(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "podtailor", *arguments]
    result = subprocess.run(command, input=dump_yaml([API, CAP]), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"kubernetes", "urllib3", "flask"}

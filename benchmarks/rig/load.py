"""Admission reviews: what they hold, whether they get the right patch, and how fast they are answered."""

import base64
import json
import signal
import ssl
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jsonpatch
import msgspec
import urllib3

from benchmarks.rig.daemons import ON_CLIENT_CORE, Hook
from lab.cluster import Cluster
from lab.rest import UNAVAILABLE, Json
from lab.waiting import eventually

CONNECTIONS = 16
SCRIPT = Path(__file__).with_name("reviews.lua")
CONTROLLER = "system:serviceaccount:kube-system:replicaset-controller"


class SamplePod(NamedTuple):
    """A pod that a controller asks for, and the requests that each of its containers must get."""

    pod: Json
    requests: dict[str, Json]

    def check(self, admitted: Json, who: str) -> None:
        given = {container["name"]: container["resources"]["requests"] for container in admitted["spec"]["containers"]}
        if given != self.requests:
            raise AssertionError(f"{who} gave the requests {given}, not {self.requests}")


class LoadResult(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float
    cpu_us: float


def review_of(cluster: Cluster, pod: Json) -> Json:
    """Returns the pod's AdmissionReview, with the defaults, token volume and managed fields that a hook would see."""
    filled = cluster.create(pod, dryRun="All", fieldManager="kube-controller-manager")
    filled["metadata"] = {key: field for key, field in filled["metadata"].items() if key not in ("name", "uid")}
    kind, resource = {"group": "", "version": "v1", "kind": "Pod"}, {"group": "", "version": "v1", "resource": "pods"}
    request = {
        "uid": "00000000-0000-4000-8000-UUUUUUUUUUUU",
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "namespace": pod["metadata"]["namespace"],
        "operation": "CREATE",
        "userInfo": {"username": CONTROLLER, "groups": ["system:serviceaccounts", "system:authenticated"]},
        "object": filled | {"status": {}},
        "oldObject": None,
        "dryRun": False,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1"},
    }
    return {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}


class ReviewLoad:
    def __init__(self, cluster: Cluster, samples: Sequence[SamplePod]) -> None:
        self.samples = samples
        self._reviews = [review_of(cluster, sample.pod) for sample in samples]
        self._file = cluster.folder / f"reviews-{samples[0].pod['metadata']['namespace']}.jsonl"
        self._file.write_bytes(msgspec.json.Encoder().encode_lines(self._reviews))
        self.mean_bytes = self._file.stat().st_size // len(samples)

    def check(self, hook: Hook) -> None:
        """Sends each review once, applies its patch, and compares the requests."""
        pool = urllib3.PoolManager(ssl_context=ssl.create_default_context(cadata=hook.ca_bundle.decode()))

        def patch_for(review: Json) -> str:
            return str(pool.request("POST", hook.url, json=review).json()["response"].get("patch", ""))

        eventually(lambda: patch_for(self._reviews[0]), f"a patch from {hook.name}", ignoring=UNAVAILABLE)
        for sample, review in zip(self.samples, self._reviews, strict=True):
            patch = json.loads(base64.b64decode(patch_for(review)) or "[]")
            sample.check(jsonpatch.apply_patch(review["request"]["object"], patch), hook.name)

    def run(self, hook: Hook, seconds: int, until: Callable[[], bool] | None = None) -> LoadResult:
        """Keeps every connection busy, for `seconds` or `until` that is true. Each answer must hold a patch."""
        flags = ("-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=10s", f"-s{SCRIPT}")
        command, cpu_before = [*ON_CLIENT_CORE, "wrk", *flags, hook.url, "--", str(self._file)], hook.cpu_seconds()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            while until and wrk.poll() is None:
                time.sleep(0.1)
                if until():
                    wrk.send_signal(signal.SIGINT)
                    break
            output = wrk.communicate()[0]
        answers, microseconds, median, p99, failed = map(float, output.splitlines()[-1].split())
        if failed or not answers:
            raise AssertionError(f"{hook.name} left {failed:.0f} of {answers:.0f} reviews without a patch")
        cpu = hook.cpu_seconds() - cpu_before
        return LoadResult(answers / microseconds * 1e6, median / 1000, p99 / 1000, cpu / answers * 1e6)

"""A real API server that is filled through its etcd, and that logs each request of Podtailor's."""

import base64
import json
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import urllib3

from benchmarks.rig.fleet import namespace
from lab.control_plane import ControlPlane
from lab.rest import UNAVAILABLE, Json
from lab.waiting import eventually
from policies.crds import crds

ACCOUNTS = ("webhook", "watcher")
# etcd takes at most 128 operations and 1.5 MiB in a transaction.
BATCH = 100
ETCD_FOLDERS = {
    "Node": "minions",
    "SizingPolicy": "podtailor.io/sizingpolicies",
    "WorkloadProfile": "podtailor.io/workloadprofiles",
    "VerticalPodAutoscaler": "autoscaling.k8s.io/verticalpodautoscalers",
}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts:podtailor"]}],
}


class Call(NamedTuple):
    at: float
    account: str
    verb: str
    resource: str
    group: str = ""


class BenchCluster(ControlPlane):
    """It runs no controllers, so what is seeded stays as it is."""

    def __init__(self) -> None:
        super().__init__(controllers=False, scheduler=False)
        policy, self._audit_log = self.folder / "audit-policy.json", self.folder / "audit.log"
        policy.write_text(json.dumps(AUDIT_POLICY))
        self._api_server_flags = (f"--audit-policy-file={policy}", f"--audit-log-path={self._audit_log}")
        self._calls: list[Call] = []
        self._read_up_to = 0

    def __enter__(self) -> Self:
        super().__enter__()
        for crd in crds():
            self.define(crd)
        self.seed(namespace("podtailor"))
        for name in ACCOUNTS:
            self.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}, "podtailor")
        self.kubectl(
            "create", "clusterrolebinding", "bench", "--clusterrole=cluster-admin", "--group=system:serviceaccounts"
        )
        return self

    def define(self, crd: Json) -> None:
        self.create(crd)
        spec = crd["spec"]
        path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        eventually(lambda: self.get(path), path, ignoring=UNAVAILABLE)

    def kubeconfig_of(self, account: str) -> Path:
        return self.kubeconfig_for("podtailor", account)

    def seed(self, objects: Iterable[Json]) -> None:
        """Stores objects with their status, some twenty times as fast as the API would take them."""
        waiting, last = iter(objects), {}
        while batch := list(islice(waiting, BATCH)):
            puts = [{"requestPut": {"key": _key(body), "value": msgspec.json.encode(body)}} for body in batch]
            answer = urllib3.request("POST", f"{self.etcd_url}/v3/kv/txn", body=msgspec.json.encode({"success": puts}))
            if answer.status != 200:
                raise RuntimeError(f"etcd refused the objects: {answer.data.decode()}")
            last |= {body["kind"]: body for body in batch}
        for body in last.values():
            # A consistent list waits until the API server's cache has caught up.
            eventually(lambda body=body: self.items(self.collection(body), limit=1), body["kind"], ignoring=UNAVAILABLE)

    def calls(self, since: float = 0) -> list[Call]:
        with self._audit_log.open("rb") as log:
            log.seek(self._read_up_to)
            whole, newline, _ = log.read().rpartition(b"\n")
        self._read_up_to += len(whole + newline)
        self._calls += [_call(json.loads(line)) for line in whole.splitlines()]
        return [call for call in self._calls if call.at >= since]


def _key(stored: Json) -> str:
    kind, meta = stored["kind"], stored["metadata"]
    parts = ("/registry", ETCD_FOLDERS.get(kind, f"{kind.lower()}s"), meta.get("namespace"), meta["name"])
    return base64.b64encode("/".join(filter(None, parts)).encode()).decode()


def _call(event: Json) -> Call:
    about = event.get("objectRef", {})
    resource = "/".join(about[key] for key in ("resource", "subresource") if key in about)
    at = datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp()
    return Call(at, event["user"]["username"].rpartition(":")[2], event["verb"], resource, about.get("apiGroup", ""))

"""A made-up cluster in its steady state: nodes, Deployments of many sizes, their pods, and full profiles."""

import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import msgspec

from benchmarks.rig import pods
from estimators.usage.history import MAX_HOURS, UsageSample
from estimators.usage.learning import learn
from kube.quantity import MI
from kube.times import DAY, HOUR
from lab.pod_status import timestamp
from lab.rest import Json
from policies.fields import API_VERSION

REPLICAS = 10
PODS_A_NODE = 30
WORKLOADS_A_NAMESPACE = 50
FOLLOW_USAGE = {"usage": {"resources": ["cpu", "memory"]}}


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **fields: object) -> Json:
    metadata = {"name": name, "uid": pods.uid_of(kind, namespace, name), "generation": 1}
    metadata |= {"creationTimestamp": "2025-01-01T00:00:00Z"} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def node(number: int) -> Json:
    name, room = f"node-{number}", {"cpu": "32", "memory": "128Gi", "pods": "110", "ephemeral-storage": "100Gi"}
    images = [
        {"names": [f"registry.example/image-{image}@sha256:{image:064}"], "sizeBytes": 10**8} for image in range(30)
    ]
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    made = manifest("v1", "Node", name, spec={}, status={**status, "images": images})
    made["metadata"]["labels"] = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": "large",
        "topology.kubernetes.io/region": "region",
        "topology.kubernetes.io/zone": f"zone-{number % 3}",
    }
    return made


def namespace(name: str) -> list[Json]:
    made = manifest("v1", "Namespace", name, status={"phase": "Active"})
    return [made, manifest("v1", "ServiceAccount", "default", name)]


def policy(namespace: str, name: str, spec: Json) -> Json:
    return manifest(API_VERSION, "SizingPolicy", name, namespace, spec=spec)


def limits(namespace: str) -> list[Json]:
    """A LimitRange and a quota that are checked for every pod, and have room for all of the benchmark's replicas."""
    bounds = {"type": "Container", "min": {"cpu": "10m", "memory": "16Mi"}, "max": {"memory": "8Gi"}}
    hard = {"requests.cpu": "50k", "requests.memory": "100Ti", "limits.memory": "200Ti", "pods": "50k"}
    used = {"requests.cpu": "100", "requests.memory": "200Gi", "limits.memory": "400Gi", "pods": "400"}
    return [
        manifest("v1", "LimitRange", "bounds", namespace, spec={"limits": [bounds]}),
        manifest("v1", "ResourceQuota", "team", namespace, spec={"hard": hard}, status={"hard": hard, "used": used}),
    ]


@cache
def _usage(millis: int, mebibytes: int) -> Json:
    """As the watcher stores it after more than a week of samples."""
    rng, now = random.Random(millis), int(time.time())
    samples = [
        UsageSample(now - age * HOUR // 12, millis / 1000 * rng.uniform(0.7, 1), mebibytes * MI * rng.uniform(0.9, 1))
        for age in reversed(range(12 * MAX_HOURS))
    ]
    return dict(msgspec.to_builtins(learn(None, samples)))


@dataclass(frozen=True)
class Service:
    """One Deployment. Its number decides its size and its usage."""

    namespace: str
    number: int

    @property
    def name(self) -> str:
        return f"service-{self.number}"

    @property
    def used(self) -> dict[str, tuple[int, int]]:
        """Each container's peak, in millicores and MiB."""
        return {"app": (40 + 3 * (self.number % 50), 100 + 2 * (self.number % 50)), "proxy": (20, 50)}

    @property
    def floor(self) -> str:
        return f"{1025 + self.number % 1000}Mi"

    def deployment(self) -> Json:
        return self._controller("Deployment", self.name, self._template(0), REPLICAS)

    def replica_set(self, revision: int = 0, replicas: int = REPLICAS) -> Json:
        template = self._template(revision)
        name = f"{self.name}-{template['metadata']['labels']['pod-template-hash']}"
        made = self._controller("ReplicaSet", name, template, replicas)
        made["metadata"]["labels"] = template["metadata"]["labels"]
        made["metadata"]["ownerReferences"] = pods.owned_by(
            manifest("apps/v1", "Deployment", self.name, self.namespace)
        )
        return made

    def profile(self, killed: bool) -> Json:
        asked = {
            container["name"]: container["resources"]["requests"]
            for container in self._template(0)["spec"]["containers"]
        }
        containers = {name: {"usage": _usage(*used) | {"requested": asked[name]}} for name, used in self.used.items()}
        if killed:
            at = timestamp(time.time() - DAY)
            kill = {"at": at, "pod": f"{self.name}-old", "podUid": pods.uid_of(self.name), "size": "900Mi"}
            floor = {"size": self.floor, "killedAt": at, "killedSize": "900Mi"}
            containers["app"] |= {"floor": floor, "kills": [kill], "killCount": 1}
        spec = {"workload": {"kind": "Deployment", "name": self.name}, "containers": containers}
        return manifest(API_VERSION, "WorkloadProfile", f"deployment-{self.name}", self.namespace, spec=spec)

    def _template(self, revision: int) -> Json:
        step = self.number + revision
        return pods.template(self.name, pods.uid_of(self.name, revision)[:8], 250 + step % 701, 256 + step % 599)

    def _controller(self, kind: str, name: str, template: Json, replicas: int) -> Json:
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": self.name}}, "template": template}
        return manifest("apps/v1", kind, name, self.namespace, spec=spec, status={"replicas": replicas})


@dataclass
class Fleet:
    """Ten pods a workload, each workload with two retired ReplicaSets, and one policy in each namespace."""

    pod_count: int
    started: str = field(default_factory=lambda: timestamp(time.time() - DAY))

    def __post_init__(self) -> None:
        numbers = range(self.pod_count // REPLICAS)
        self.services = [Service(f"team-{number // WORKLOADS_A_NAMESPACE}", number) for number in numbers]
        self.node_count = -(-self.pod_count // PODS_A_NODE)

    def all_but_pods(self) -> Iterator[Json]:
        yield from map(node, range(self.node_count))
        for name in dict.fromkeys(service.namespace for service in self.services):
            yield from namespace(name)
            yield policy(name, "default", {})
        for service in self.services:
            yield from (
                service.replica_set(),
                service.replica_set(1, 0),
                service.replica_set(2, 0),
                service.profile(killed=False),
            )

    def pods_of(self, service: Service) -> list[Json]:
        pod, first = pods.running(service.replica_set(), self.started), service.number * REPLICAS
        return [
            pods.replica(pod, replica, f"node-{replica % self.node_count}")
            for replica in range(first, first + REPLICAS)
        ]

    def pods(self) -> Iterator[Json]:
        for service in self.services:
            yield from self.pods_of(service)

    def pod_metrics(self, namespace: str) -> list[Json]:
        """What metrics-server would list now, for one namespace or with "" for all."""
        items, period = [], {"timestamp": timestamp(time.time()), "window": "15s"}
        for service in self.services:
            if namespace in ("", service.namespace):
                meta = pods.requested(service.replica_set())["metadata"]
                used = [
                    {"name": name, "usage": {"cpu": f"{millis * 850_000}n", "memory": f"{mebibytes * 970}Ki"}}
                    for name, (millis, mebibytes) in service.used.items()
                ]
                for number in range(service.number * REPLICAS, (service.number + 1) * REPLICAS):
                    names = {"name": pods.replica_name(meta, number), "namespace": service.namespace}
                    items.append({"metadata": {**names, "labels": meta["labels"]}, **period, "containers": used})
        return items

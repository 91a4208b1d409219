"""Short ways to ask the sizing function a question, from the objects that a cluster would hold."""

import jsonpatch
import msgspec

from estimators.patch import pod_patch
from estimators.sizing import size_running_pod
from estimators.view import view_of_new_pod, view_of_pods
from kube.pods import read_pod
from kube.podspec import PodObject
from kube.records import ContainerState, PodRecord
from kube.times import format_time
from lab.workloads import container
from planning.plan import plan
from policies.profile import profile_name
from state.cache import ClusterCache

NOW = 1_800_000_000.0
# The policy under which a kill takes the most room.
REQUEST_AT_FLOOR = {"memory": {"oom": {"request": "Floor"}}}


def box(name="app", cpu=None, memory=None, **fields):
    """A container. `cpu` and `memory` are "request/limit", with "-" for none."""
    requests, limits = {}, {}
    for resource, text in (("cpu", cpu), ("memory", memory)):
        request, limit = (text or "-/-").split("/")
        requests |= {resource: request} if request != "-" else {}
        limits |= {resource: limit} if limit != "-" else {}
    return container(name, requests, limits, **fields)


def sizes(pod, resource):
    """Each container's "request/limit", init containers first."""
    listed = [
        container.get("resources", {})
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    ]
    return [
        "/".join(str(resources.get(side, {}).get(resource, "-")) for side in ("requests", "limits"))
        for resources in listed
    ]


def thing(kind, name="test", api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def policy(spec=None, name="test", kind="SizingPolicy"):
    return thing(kind, name, "podtailor.io/v1alpha1", spec=spec or {})


def profile(floors, name="api", kind="Pod", killed_at=NOW, **fields):
    containers = {
        container: {"floor": {"size": size, "killedAt": format_time(killed_at)}} for container, size in floors.items()
    }
    spec = {"workload": {"kind": kind, "name": name}, "containers": containers, **fields}
    return thing("WorkloadProfile", profile_name(kind, name), "podtailor.io/v1alpha1", spec=spec)


def limit_range(type="Container", **item):
    return thing("LimitRange", spec={"limits": [{"type": type, **item}]})


def quota(hard, used=None, **spec):
    return thing("ResourceQuota", spec={"hard": hard, **spec}, status={"hard": hard, "used": used or {}})


def node(name, memory, cpu="8", labels=None, taints=()):
    body = thing("Node", name, spec={"taints": list(taints)}, status={"allocatable": {"cpu": cpu, "memory": memory}})
    body["metadata"]["labels"] = labels or {}
    return body


def cache_of(*objects, namespace="shop"):
    cache = ClusterCache()
    stores = {store.resource.kind: store for store in cache.stores}
    for body in objects:
        store = stores[body["kind"]]
        home = {"namespace": namespace} if store.resource.namespaced else {}
        store.put(msgspec.json.encode({**body, "metadata": {**home, **body["metadata"]}}))
    return cache


def read(pod, namespace="shop"):
    return read_pod(msgspec.json.decode(msgspec.json.encode(pod), type=PodObject), namespace)


def admit(cache, pod, namespace="shop", now=NOW):
    """The pod as the hook would patch it, and the sizing behind that."""
    decoded = msgspec.json.decode(msgspec.json.encode(pod), type=PodObject)
    sizing = plan(view_of_new_pod(cache, read_pod(decoded, namespace), now)).next_pod
    return jsonpatch.apply_patch(pod, pod_patch(decoded, sizing)), sizing


def running(pod, namespace="shop", **fields):
    """The record of this pod, Ready and with all its containers running."""
    lean = read(pod, namespace)
    states = tuple(
        ContainerState(container.name, running_since=NOW - 3600, size=container.size) for container in lean.containers
    )
    return PodRecord(lean, f"uid-{lean.name}", **{"ready": True, "states": states, **fields})


def resize(cache, pod, now=NOW, free=None, **fields):
    """The sizing of this pod while it runs."""
    record = running(pod, **fields)
    view = view_of_pods(cache, cache.workload(record.pod), [record], now)
    return size_running_pod(view, view.members[0], free)

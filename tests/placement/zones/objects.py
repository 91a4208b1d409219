"""Short builders for the objects that zone hints are decided from."""

import itertools
import json

from kube.nodes import ZONE_LABEL, NodeObject, lean_node
from kube.resources import NODES
from kube.slices import BUILT_IN_CONTROLLER, MANAGED_BY_LABEL, SERVICE_NAME_LABEL
from kube.store import Store
from placement.zones.cache import ZoneCache
from policies.zones import ZONE_POLICY_LABEL, ZONES

OPTED_IN = {ZONE_POLICY_LABEL: "near"}
_hosts = itertools.count(1)


def node(zone, name=None, cpu="4", ready=True, taint=None):
    return {
        "kind": "Node",
        "metadata": {"name": name or f"node-{zone}", "labels": {ZONE_LABEL: zone} if zone else {}},
        "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}] if taint else []},
        "status": {"allocatable": {"cpu": cpu}, "conditions": [{"type": "Ready", "status": str(ready)}]},
    }


def policy(status=None, **spec):
    return {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": "ZonePolicy",
        "metadata": {"name": "near", "namespace": "shop"},
        "spec": spec,
        "status": status,
    }


def service(labels=OPTED_IN, annotations=None, **spec):
    metadata = {"name": "web", "namespace": "shop", "labels": labels, "annotations": annotations}
    return {"kind": "Service", "metadata": metadata, "spec": {"clusterIP": "10.0.0.1", **spec}}


def endpoint(zone, ready=True, hints="", address=None):
    host = next(_hosts)
    built = {"addresses": [address or f"10.1.{host // 250}.{host % 250}"], "conditions": {"ready": ready}, "zone": zone}
    return built | ({"hints": {"forZones": [{"name": hint} for hint in hints]}} if hints else {})


def endpoint_slice(endpoints, name="web-1", family="IPv4", port="http", manager=BUILT_IN_CONTROLLER):
    """An endpoint may be given as just its zone, so "aab" is three."""
    labels = {**OPTED_IN, SERVICE_NAME_LABEL: "web", MANAGED_BY_LABEL: manager}
    return {
        "kind": "EndpointSlice",
        "metadata": {"name": name, "namespace": "shop", "labels": labels},
        "addressType": family,
        "ports": [{"name": port, "port": 80}],
        "endpoints": [endpoint(given) if isinstance(given, str) else given for given in endpoints],
    }


def put(cache, *objects):
    stores = {store.resource.kind: store for store in (cache.nodes, cache.policies, cache.services, cache.slices)}
    for body in objects:
        stores[body["kind"]].put(json.dumps(body).encode())


def zone_cache(*objects, zones="abc", exemption=""):
    """Equal zones and an opted-in Service with its policy. The objects replace those of the same name."""
    cache = ZoneCache(Store(NODES, NodeObject, lean_node), ZONES.new_store(), lambda _: exemption)
    put(cache, *map(node, zones), policy(), service(), *objects)
    return cache

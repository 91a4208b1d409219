"""Pods as an API server holds them: defaults filled in, with managed fields and a kubelet's status."""

import json
import uuid
from functools import cache

from lab import pod_status
from lab.rest import Json

TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
LIST_KEYS = ("containerPort", "mountPath", "uid", "name", "type", "ip")


def uid_of(*names: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, repr(names)))


def _container(name: str, image: str, port: int, resources: Json, env: dict[str, str]) -> Json:
    probe = {"httpGet": {"path": "/healthz", "port": port, "scheme": "HTTP"}, "timeoutSeconds": 1, "periodSeconds": 10}
    return {
        "name": name,
        "image": f"registry.example/{image}",
        "ports": [{"containerPort": port, "protocol": "TCP"}],
        "env": [{"name": key, "value": value} for key, value in env.items()],
        "resources": resources,
        "readinessProbe": {**probe, "successThreshold": 1, "failureThreshold": 3},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": "IfNotPresent",
    }


def template(app: str, revision: str, millis: int, mebibytes: int) -> Json:
    """A service and its proxy."""
    memory = f"{mebibytes}Mi"
    asked = {"requests": {"cpu": f"{millis}m", "memory": memory}, "limits": {"memory": memory}}
    small = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}}
    env = {"SERVICE": app, "PORT": "8080", "LOG_LEVEL": "info", "DATABASE": f"{app}-db:5432"}
    return {
        "metadata": {
            "labels": {"app": app, "pod-template-hash": revision, "app.kubernetes.io/part-of": "shop", "tier": "api"},
            "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"},
        },
        "spec": {
            "containers": [
                _container("app", f"{app}:{revision}", 8080, asked, env),
                _container("proxy", "proxy:1.31", 15000, small, {"UPSTREAM": "127.0.0.1:8080"}),
            ],
            "restartPolicy": "Always",
            "terminationGracePeriodSeconds": 30,
            "dnsPolicy": "ClusterFirst",
            "securityContext": {"runAsNonRoot": True},
            "schedulerName": "default-scheduler",
        },
    }


def owned_by(owner: Json) -> list[Json]:
    names = {key: owner["metadata"][key] for key in ("name", "uid")}
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    return [{**kind, **names, "controller": True, "blockOwnerDeletion": True}]


def requested(replica_set: Json) -> Json:
    """What the ReplicaSet's controller asks the API server for."""
    meta, made = replica_set["metadata"], replica_set["spec"]["template"]
    own = {"generateName": f"{meta['name']}-", "namespace": meta["namespace"], "ownerReferences": owned_by(replica_set)}
    return {"kind": "Pod", "apiVersion": "v1", "metadata": {**own, **made["metadata"]}, "spec": made["spec"]}


def running(replica_set: Json, started: str) -> Json:
    """One of the ReplicaSet's pods, still without the name and the node that `replica` gives it."""
    pod = requested(replica_set)
    written = [_managed("kube-controller-manager", started, {key: pod[key] for key in ("metadata", "spec")})]
    mount = {"name": "kube-api-access", "readOnly": True, "mountPath": TOKEN_FOLDER}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]
    pod["spec"] = pod["spec"] | {
        "containers": [{**container, "volumeMounts": [mount]} for container in pod["spec"]["containers"]],
        "volumes": [{"name": "kube-api-access", "projected": {"sources": sources, "defaultMode": 420}}],
        "serviceAccountName": "default",
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            for key in ("not-ready", "unreachable")
        ],
    }
    pod["status"] = {"qosClass": "Burstable"}
    for kind in ("PodReadyToStartContainers", "PodScheduled"):
        pod_status.set_condition(pod, {"type": kind, "status": "True"}, started)
    pod_status.start(pod, started, "10.244.0.1", ready=True)
    written.append(_managed("kubelet", started, {"status": pod["status"]}) | {"subresource": "status"})
    pod["metadata"] |= {"creationTimestamp": started, "generation": 1, "managedFields": written}
    return pod


def replica_name(metadata: Json, number: int) -> str:
    return f"{metadata['generateName']}{number:05x}"


def replica(pod: Json, number: int, node: str) -> Json:
    name = replica_name(pod["metadata"], number)
    return pod | {
        "metadata": pod["metadata"] | {"name": name, "uid": uid_of(name)},
        "spec": pod["spec"] | {"nodeName": node},
    }


def _managed(manager: str, time: str, written: Json) -> Json:
    fields = {"fieldsType": "FieldsV1", "fieldsV1": _fields(written)}
    return {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": time, **fields}


def _fields(value: object) -> Json:
    if isinstance(value, dict):
        return {f"f:{key}": _fields(field) for key, field in value.items() if not key.endswith("ontainerStatuses")}
    if isinstance(value, list):
        keys = [next(key for key in LIST_KEYS if key in item) for item in value]
        return {_item(key, item[key]): {".": {}, **_fields(item)} for key, item in zip(keys, value, strict=True)}
    return {}


@cache
def _item(key: str, value: object) -> str:
    return "k:" + json.dumps({key: value}, separators=(",", ":"))

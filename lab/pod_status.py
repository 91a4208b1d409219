"""The status that a kubelet writes at each turn of a pod's life. Each function changes the pod it is given."""

import secrets
import time
from fractions import Fraction

from kube.quantity import parse_quantity
from lab.rest import Json


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def container_spec(pod: Json, name: str) -> Json:
    specs: list[Json] = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    return next(spec for spec in specs if spec["name"] == name)


def container_statuses(pod: Json) -> list[Json]:
    return [*pod["status"].get("containerStatuses", []), *pod["status"].get("initContainerStatuses", [])]


def container_status(pod: Json, name: str) -> Json:
    return next(status for status in container_statuses(pod) if status["name"] == name)


def start(pod: Json, now: str, ip: str, ready: bool) -> None:
    """Init containers have completed; sidecars and app containers run."""
    pod["status"].update(phase="Running", startTime=now, podIP=ip, podIPs=[{"ip": ip}])
    pod["status"]["containerStatuses"] = [_running(spec, now, ready) for spec in pod["spec"]["containers"]]
    pod["status"]["initContainerStatuses"] = [
        _running(spec, now, True) for spec in pod["spec"].get("initContainers", [])
    ]
    for status in pod["status"]["initContainerStatuses"]:
        if _is_plain_init(pod, status["name"]):
            status.update(started=False, state=_terminated(status, now, "Completed", 0))
    update_conditions(pod, now)


def kill(pod: Json, name: str, now: str, then: str, exit_code: int) -> None:
    """An OOM kill, seen while the container is `terminated`, in `backoff`, or `running` again."""
    status = container_status(pod, name)
    if "running" not in status["state"] and _was_killed(status):
        restart(pod, name, now)
    status.update(ready=False, started=False, state=_terminated(status, now, "OOMKilled", exit_code))
    if _is_plain_init(pod, name):
        _hold_back_containers_after(pod, name)
    if pod["spec"]["restartPolicy"] == "Never" and container_spec(pod, name).get("restartPolicy") != "Always":
        if _is_plain_init(pod, name) or not any(
            "running" in status["state"] for status in pod["status"]["containerStatuses"]
        ):
            pod["status"]["phase"] = "Failed"
    elif then == "backoff":
        back_off(pod, name)
    elif then == "running":
        restart(pod, name, now)
    update_conditions(pod, now)


def back_off(pod: Json, name: str) -> None:
    status = container_status(pod, name)
    waiting = {"reason": "CrashLoopBackOff", "message": f"back-off 10s restarting failed container={name}"}
    status.update(lastState=status["state"], state={"waiting": waiting})


def restart(pod: Json, name: str, now: str) -> None:
    status = container_status(pod, name)
    last = status["state"] if "terminated" in status["state"] else status["lastState"]
    fresh = _running(container_spec(pod, name), now, ready=not _is_plain_init(pod, name))
    status.update(fresh, lastState=last, restartCount=status["restartCount"] + 1)
    update_conditions(pod, now)


def confirm_resize(pod: Json, now: str) -> None:
    for status in container_statuses(pod):
        spec = container_spec(pod, status["name"])
        if "running" in status["state"] and _resize_restarts(spec, status):
            status["state"] = _terminated(status, now, "Completed", 0)
            restart(pod, status["name"], now)
        status.update(_resources(spec))
    conditions = pod["status"].get("conditions", [])
    pod["status"]["conditions"] = [
        condition for condition in conditions if not condition["type"].startswith("PodResize")
    ]


def resize_is_waiting(pod: Json) -> bool:
    return any(
        status.get("resources", {}) != container_spec(pod, status["name"]).get("resources", {})
        for status in container_statuses(pod)
        if "running" in status["state"]
    )


def resize_is_put_off(pod: Json) -> bool:
    return any(condition["type"] == "PodResizePending" for condition in pod["status"].get("conditions", []))


def put_resize_off(pod: Json, reason: str, message: str, now: str) -> None:
    set_condition(pod, {"type": "PodResizePending", "status": "True", "reason": reason, "message": message}, now)


def requests_rise(pod: Json) -> bool:
    return any(_requested(pod, resource, allocated=False) > _requested(pod, resource) for resource in ("cpu", "memory"))


def resize_verdict(pod: Json, node: Json, on_node: list[Json]) -> tuple[str, str] | None:
    """The reason and the message with which a kubelet puts this resize off, or None if it fits."""
    others = [
        body
        for body in on_node
        if body["metadata"]["uid"] != pod["metadata"]["uid"] and body["status"]["phase"] not in ("Succeeded", "Failed")
    ]
    for resource in ("cpu", "memory"):
        wanted, capacity = (
            _requested(pod, resource, allocated=False),
            parse_quantity(node["status"]["allocatable"][resource]),
        )
        used = sum(_requested(other, resource) for other in others)
        if wanted + used > capacity:
            figures = f"{resource}, requested: {wanted}, used: {used}, capacity: {capacity}"
            return "Infeasible" if wanted > capacity else "Deferred", f"Node didn't have enough resource: {figures}"
    return None


def _requested(pod: Json, resource: str, allocated: bool = True) -> Fraction:
    """The total of the containers that keep running: as the kubelet has allocated it, or as the spec asks."""
    given = {status["name"]: status.get("resources") for status in container_statuses(pod)} if allocated else {}
    specs = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    resources = [
        given.get(spec["name"]) or spec.get("resources", {}) for spec in specs if not _is_plain_init(pod, spec["name"])
    ]
    return sum(
        (parse_quantity(amounts.get("requests", {}).get(resource, 0)) for amounts in resources),
        Fraction(),
    )


def complete(pod: Json, now: str) -> None:
    for status in container_statuses(pod):
        if "running" in status["state"]:
            status.update(ready=False, started=False, state=_terminated(status, now, "Completed", 0))
    pod["status"]["phase"] = "Succeeded"
    update_conditions(pod, now)


def update_conditions(pod: Json, now: str) -> None:
    ready = all(status["ready"] for status in container_statuses(pod))
    initialized = all(status["ready"] for status in container_statuses(pod) if _is_plain_init(pod, status["name"]))
    for kind, holds in (("Initialized", initialized), ("ContainersReady", ready), ("Ready", ready)):
        set_condition(pod, {"type": kind, "status": str(holds)}, now)


def set_condition(pod: Json, condition: Json, now: str) -> None:
    conditions = {condition["type"]: condition for condition in pod["status"].get("conditions", [])}
    before = conditions.get(condition["type"], {})
    since = before.get("lastTransitionTime") if before.get("status") == condition["status"] else now
    conditions[condition["type"]] = {**condition, "lastTransitionTime": since}
    pod["status"]["conditions"] = list(conditions.values())


def _running(spec: Json, now: str, ready: bool) -> Json:
    return {
        "name": spec["name"],
        "image": spec["image"],
        "imageID": "",
        "containerID": f"containerd://{secrets.token_hex(32)}",
        "state": {"running": {"startedAt": now}},
        "lastState": {},
        "ready": ready,
        "started": True,
        "restartCount": 0,
        **_resources(spec),
    }


def _resources(spec: Json) -> Json:
    resources = spec.get("resources", {})
    return {"resources": resources, "allocatedResources": resources.get("requests", {})}


def _terminated(status: Json, now: str, reason: str, exit_code: int) -> Json:
    started = status["state"].get("running", {}).get("startedAt", now)
    ending = {"reason": reason, "exitCode": exit_code, "startedAt": started, "finishedAt": now}
    return {"terminated": {**ending, "containerID": status.get("containerID", "")}}


def _was_killed(status: Json) -> bool:
    return any(status[key].get("terminated", {}).get("reason") == "OOMKilled" for key in ("state", "lastState"))


def _is_plain_init(pod: Json, name: str) -> bool:
    return any(
        container["name"] == name and container.get("restartPolicy") != "Always"
        for container in pod["spec"].get("initContainers", [])
    )


def _hold_back_containers_after(pod: Json, name: str) -> None:
    in_order = pod["status"]["initContainerStatuses"] + pod["status"]["containerStatuses"]
    for status in in_order[in_order.index(container_status(pod, name)) + 1 :]:
        status.update(ready=False, started=False, state={"waiting": {"reason": "PodInitializing"}})
        for key in ("containerID", "resources"):
            status.pop(key, None)
    pod["status"]["phase"] = "Pending"


def _resize_restarts(spec: Json, status: Json) -> bool:
    restarting = [
        rule["resourceName"] for rule in spec.get("resizePolicy", []) if rule["restartPolicy"] == "RestartContainer"
    ]
    return any(
        spec["resources"].get(side, {}).get(resource) != status["resources"].get(side, {}).get(resource)
        for resource in restarting
        for side in ("requests", "limits")
    )

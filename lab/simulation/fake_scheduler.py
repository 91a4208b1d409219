"""The scheduler, on the server in memory: room, volumes, priorities and preemption."""

from typing import TYPE_CHECKING

from lab.pod_status import set_condition, timestamp
from lab.rest import Json
from lab.simulation.backend import RESOURCES, app_of, free, has_failed, held, is_leaving, name_of, node_of

if TYPE_CHECKING:
    from lab.simulation.fake_server import FakeServer


def schedule_pods(server: "FakeServer") -> None:
    pending = [pod for pod in server.objects("Pod") if not node_of(pod)]
    for pod in sorted(pending, key=priority_of, reverse=True):
        _schedule(server, pod)


def priority_of(pod: Json) -> int:
    return int(pod["spec"].get("priority", 0))


def nominated_node(pod: Json) -> str:
    return "" if node_of(pod) else str(pod["status"].get("nominatedNodeName", ""))


def daemon_node(pod: Json) -> str:
    """The node that a DaemonSet made the pod for, or ""."""
    if "affinity" not in pod["spec"]:
        return ""
    required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return str(required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0])


def usable_nodes(nodes: list[Json], volumes: list[Json], pod: Json) -> list[Json]:
    """The nodes that the pod's affinity and its local volume allow."""
    tied_to = daemon_node(pod)
    for volume in volumes:
        if name_of(volume).endswith(app_of(pod)):
            term = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]
            tied_to = term["matchExpressions"][0]["values"][0]
    return [node for node in nodes if tied_to in ("", name_of(node))]


def _fits(pod: Json, node: Json, pods: list[Json]) -> bool:
    """Room is kept for a pod that has preempted others, unless this one outranks it."""
    ahead = [
        other
        for other in pods
        if other is not pod and nominated_node(other) == name_of(node) and priority_of(other) >= priority_of(pod)
    ]
    return all(sum(held(waiting, r) for waiting in (pod, *ahead)) <= free(node, pods, r) for r in RESOURCES)


def _schedule(server: "FakeServer", pod: Json) -> None:
    """Binds the pod to the node with the most free memory."""
    pods = server.objects("Pod")
    nodes = usable_nodes(server.objects("Node"), server.objects("PersistentVolume"), pod)
    fitting = [node for node in nodes if _fits(pod, node, pods)]
    nominated = _preempt(server, pod, nodes) if not fitting and priority_of(pod) else ""

    def report(fresh: Json) -> None:
        why = {} if fitting else {"reason": "Unschedulable", "message": "no node has room"}
        set_condition(fresh, {"type": "PodScheduled", "status": str(bool(fitting)), **why}, timestamp(server.clock()))
        fresh["status"]["nominatedNodeName"] = nominated
        if fitting:
            fresh["spec"]["nodeName"] = name_of(max(fitting, key=lambda node: free(node, pods, "memory")))

    if fitting or nominated != nominated_node(pod) or not pod["status"].get("conditions"):
        server.edit("Pod", name_of(pod), report)


def _preempt(server: "FakeServer", pod: Json, nodes: list[Json]) -> str:
    """Deletes the fewest pods of lower priority that make room, and returns their node, or "" if none would."""
    pods, options = server.objects("Pod"), []
    for node in nodes:
        on_node = (other for other in pods if node_of(other) == name_of(node) and not has_failed(other))
        lower = [other for other in on_node if priority_of(other) < priority_of(pod)]
        if nominated_node(pod) == name_of(node) and any(map(is_leaving, lower)):
            return name_of(node)
        staying, victims = [other for other in pods if other not in lower], list[Json]()
        if _fits(pod, node, staying):
            for other in sorted(lower, key=is_leaving):
                (staying if _fits(pod, node, [*staying, other]) else victims).append(other)
            options.append((name_of(node), victims))
    chosen, victims = min(options, key=lambda option: len(option[1]), default=("", []))
    for victim in (victim for victim in victims if not is_leaving(victim)):
        server.delete_pod(name_of(victim), "PreemptionByScheduler")
    return chosen

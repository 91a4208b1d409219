"""The room on nodes that a raise must leave, so that the next rolling update can add its first pod."""

from collections.abc import Iterable

from msgspec.structs import replace

from disruption.raised_requests import fits
from disruption.replacement import MAX_PENDING_TRIED
from estimators.view import Member, WorkloadView
from kube.objects import OwnerReference
from kube.pods import Pod, is_guaranteed
from placement.room import FreeRoom
from planning.steps import Notice
from policies.reasons import EventReason
from state.author_size import as_written, author_sizes
from state.node_fit import Room, pod_requests


class RolloutRoom:
    """For one pod that is to be raised. Room is kept only for a surge pod that fits its node, and no other.

    A pod that cannot give memory back, as a Guaranteed one, also leaves room for its neighbours' rollouts and for
    pods that are Pending.
    `is_scarce` turns true once a raise has been found to take the room of a surge pod on its node.
    """

    def __init__(self, view: WorkloadView, room: FreeRoom, member: Member) -> None:
        self._view, self._room, self._member = view, room, member
        self._written = member.replacement().pod
        self._nodes_for: dict[OwnerReference | None, set[str]] = {}
        self.is_scarce = False

    def left_by(self, wanted: Pod, rooms: Iterable[Room]) -> list[Room]:
        """The rooms, less what rollouts need of each. It stops at the first in which `wanted` takes nothing of that."""
        left = []
        for room in rooms:
            left.append(self.left_on_node(wanted, room))
            if fits(wanted, left[-1]):
                break
        return left

    def left_on_node(self, wanted: Pod, free: Room) -> Room:
        """`free` is the most that the pod could request there."""
        left = free
        for surge in () if self._view.observed.nodes_may_come else self._surge_pods(free.node):
            needs = pod_requests(surge)
            beside = Room(free.node, free.cpu - needs["cpu"], free.memory - needs["memory"])
            if fits(self._written, beside) and not fits(wanted, beside):
                self.is_scarce = True
                if self._nodes_that_take(surge) == {free.node}:
                    left = Room(free.node, min(left.cpu, beside.cpu), min(left.memory, beside.memory))
        return left

    def _surge_pods(self, node: str) -> list[Pod]:
        member, cluster = self._member, self._view.cluster
        pods = [self._written] if member.controller and member.controller.surge else []
        if is_guaranteed(member.pod) or any("memory" in one.restarts_on_resize for one in member.pod.containers):
            neighbours = {record.pod.owner: record.pod for record in self._room.pods_on(node)}
            for owner, pod in neighbours.items():
                if owner != member.pod.owner and (found := cluster.controller(pod.namespace, owner)) and found.surge:
                    pods.append(replace(pod, node=""))
            for record in self._room.pending_pods()[:MAX_PENDING_TRIED]:
                if record.pod.owner != member.pod.owner and record.pod.needs.priority >= 0:
                    controller = cluster.controller(record.pod.namespace, record.pod.owner)
                    pods.append(as_written(record.pod, author_sizes(record, None, controller)))
        return pods

    def _nodes_that_take(self, surge: Pod) -> set[str]:
        if surge.owner not in self._nodes_for:
            rooms = self._room.for_new_pod(surge, self._member.record)
            self._nodes_for[surge.owner] = {room.node for room in rooms if fits(surge, room)}
        return self._nodes_for[surge.owner]


def rollout_room_taken(pod: str) -> Notice:
    message = (
        f"Pod {pod} is crash-looping, so healing it takes the room that was kept for rolling updates; "
        "raise the ResourceQuota or add a node before the next one"
    )
    return Notice(EventReason.ROLLOUT_ROOM_TAKEN, message, warning=True)

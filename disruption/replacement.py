"""Whether an evicted pod's replacement can come, and come without harm."""

from collections.abc import Sequence

from msgspec.structs import replace

from disruption.checks import Refusal
from estimators.refusals import refusals
from estimators.sizing import admitted_pod
from estimators.view import Member, WorkloadView, view_of_pods
from kube.owners import Controller, StatefulSetState, Workload
from kube.pods import Pod
from kube.records import PodRecord
from kube.times import MINUTE
from placement.room import FreeRoom
from policies.reasons import HoldReason
from state.cache import ClusterCache
from state.pods import PodIndex
from state.revisions import REVISION_LABEL

MAX_PENDING_TRIED = 100
_RETRY_IN = 15
_TEMPLATE_GENERATION = "pod-template-generation"


def replacement_pod(cache: ClusterCache, pods: PodIndex, record: PodRecord, now: float) -> Pod:
    """The pod that would come in this one's place, at the sizes that admission would give it."""
    view = view_of_pods(cache, pods.workload_of(record) or Workload(record.pod.namespace, "", ""), [record], now)
    return admitted_pod(view, view.members[0].replacement())


def check_replacement(view: WorkloadView, room: FreeRoom, member: Member, must_come: bool) -> Refusal | None:
    """Refuses an eviction that would carry out an upgrade which is being held.

    With `must_come`, it also refuses one that would leave the workload a pod short, or get another pod preempted.
    """
    record, controller = member.record, member.controller
    if controller and (why := why_upgrade_is_held(record.pod, controller)):
        return Refusal(HoldReason.NO_REPLACEMENT, why, MINUTE, warning=True)
    if not must_come:
        return None
    if controller and (why := why_not_recreated(record, controller, view.records)):
        return Refusal(HoldReason.NO_REPLACEMENT, why, _RETRY_IN)
    new = admitted_pod(view, member.replacement())
    if reasons := refusals(view.cluster, new, record.pod):
        return Refusal(HoldReason.NO_ROOM, f"the API server would refuse its replacement: {reasons[0]}", warning=True)
    if why := room.why_unschedulable(new, record) or _why_room_is_taken(room, new, record):
        return Refusal(HoldReason.NO_ROOM, f"its replacement would stay Pending: {why}", warning=True)
    if record.is_running and would_preempt(room, member, new):
        why = "no node has room for its replacement until it has stopped, so the scheduler would preempt another pod"
        return Refusal(HoldReason.NO_ROOM, why, warning=True)
    return None


def would_preempt(room: FreeRoom, member: Member, new: Pod) -> bool:
    """Whether the replacement would get another pod preempted while the evicted one is still terminating.

    A StatefulSet or a DaemonSet makes it only once the old pod has gone.
    """
    owner = member.pod.owner
    return owner is not None and owner.kind not in ("StatefulSet", "DaemonSet") and room.would_preempt(new)


def why_upgrade_is_held(pod: Pod, controller: Controller) -> str:
    """Why a new pod would be of another revision, though its controller would not replace this one itself."""
    title = f"{pod.owner.kind}/{pod.owner.name}" if pod.owner else ""
    remedy = "delete the pod yourself when it should be upgraded"
    if state := controller.stateful_set:
        held = _index(pod, state) < state.partition
        revision = state.current_revision if held else state.update_revision
        if (held or controller.on_delete) and revision and pod.labels.get(REVISION_LABEL, revision) != revision:
            return f"{title} holds an update back, and would replace it with revision {revision}; {remedy}"
    elif controller.on_delete:
        generation = pod.labels.get(_TEMPLATE_GENERATION)
        if controller.updating and (generation is None or generation != controller.template_generation):
            return f"{title} holds an update back (OnDelete), which a new pod would get; {remedy}"
    elif controller.template and not controller.owner and pod.owner and pod.owner.kind != "DaemonSet":
        # With no Deployment above it, a changed template starts no rollout. A hook may have changed the registry.
        new, old = ({image.rpartition("/")[2] for image in one.needs.images} for one in (controller.template, pod))
        if pod.owner.kind != "Job" and not new <= old:
            return f"the template of {title} has another image, which a new pod would get; {remedy}"
    return ""


def why_not_recreated(record: PodRecord, controller: Controller, siblings: Sequence[PodRecord]) -> str:
    """Why the pod's controller would not create the same pod again now, or "" if it would."""
    owner = record.pod.owner
    title = f"{owner.kind}/{owner.name}" if owner else ""
    owned = [sibling for sibling in siblings if sibling.live and sibling.pod.owner == owner]
    if controller.stateful_set:
        why = _why_stateful_set_waits(record, controller, controller.stateful_set, owned)
        return why and f"{title} {why}"
    if owner and owner.kind == "DaemonSet":
        return f"{title} has an update pending, which a new pod may get" if controller.updating and record.ready else ""
    return f"{title} is being scaled down, and would not replace it" if len(owned) > controller.wanted else ""


def _why_stateful_set_waits(
    record: PodRecord, controller: Controller, state: StatefulSetState, owned: list[PodRecord]
) -> str:
    pod = record.pod
    index = _index(pod, state)
    if not 0 <= index < controller.wanted:
        return "is being scaled down, and would not replace it"
    revision = state.current_revision if index < state.partition else state.update_revision
    # A rolling update waits for a pod that is not Ready, and only its replacement lets the update go on.
    if record.ready and revision and pod.labels.get(REVISION_LABEL, revision) != revision:
        return f"has an update pending, and would replace it with revision {revision}"
    ready = {member.pod.name for member in owned if member.ready}
    earlier = (f"{controller.name}-{state.first_ordinal + ordinal}" for ordinal in range(index if state.ordered else 0))
    if blocking := next((name for name in earlier if name not in ready), ""):
        return f"creates its pods in order (OrderedReady), and would not replace it until {blocking} is Ready"
    return ""


def _index(pod: Pod, state: StatefulSetState) -> int:
    suffix = pod.name.rpartition("-")[2]
    return int(suffix) - state.first_ordinal if suffix.isdecimal() else -1


def _why_room_is_taken(room: FreeRoom, new: Pod, leaving: PodRecord) -> str:
    """Names a Pending pod that is ahead in the scheduler's queue, and would take the only room for the new pod."""
    if not room.why_unschedulable(new):
        return ""
    pending = {record.pod.owner or record.uid: record.pod for record in room.pending_pods()}
    ahead = [pod for pod in pending.values() if pod.needs.priority >= new.needs.priority]
    for pod in ahead[:MAX_PENDING_TRIED]:
        there = replace(pod, node=leaving.pod.node)
        if room.why_unschedulable(there) and not room.why_unschedulable(there, leaving):
            return "a pod that is Pending already would take the room that it frees"
    return ""

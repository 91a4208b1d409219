"""Whether rebalancing may move a pod at all. Each check returns why not, or ""."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import Any

from disruption.checks import DisruptionLimits, Refusal, refusal
from disruption.decision import candidate_of
from disruption.replacement import replacement_pod
from estimators.view import member_of, view_of_pods
from kube.budgets import BUDGETS, Budget, BudgetObject, covering, lean_budget, why_eviction_is_refused
from kube.node_needs import DEFAULT_SCHEDULER, LOCAL_VOLUMES
from kube.objects import OwnerReference
from kube.owners import Controller, Workload
from kube.pods import Pod
from kube.records import PodRecord
from kube.store import Store
from kube.times import format_time
from placement.cluster import REPLICATED_KINDS, Cluster, read_cluster
from placement.node_details import NodeDetails
from placement.room import holds_room
from policies.profile_actions import Purpose
from policies.reasons import HoldReason
from state.author_size import as_written
from state.cache import ClusterCache
from state.node_fit import pod_requests
from state.other_controllers import sizing_limits
from state.pods import PodIndex

SYSTEM_CRITICAL = 2_000_000_000

# The gate's decision about one pod, which changes nothing.
GateCheck = Callable[[PodRecord, Purpose], Refusal | None]


def check_pod(pod: Pod) -> str:
    """Refuses a pod that is tied to its node, or whose scheduling the forecast does not model."""
    owner, needs = pod.owner, pod.needs
    if owner is None:
        return "no controller would replace it"
    if owner.kind in ("DaemonSet", "Job"):
        return f"it belongs to a {owner.kind}"
    if owner.api_version != "apps/v1" or owner.kind not in REPLICATED_KINDS:
        return f"how a {owner.kind} of {owner.api_version} replaces a pod is not modelled"
    if needs.priority >= SYSTEM_CRITICAL:
        return "it is system-critical"
    if needs.scheduler != DEFAULT_SCHEDULER:
        return f"its scheduler, {needs.scheduler}, is not modelled"
    if kinds := set(needs.volume_kinds) - LOCAL_VOLUMES:
        return f"the scheduling of {min(kinds)} volumes is not modelled"
    return f"{needs.unmodelled} are not modelled" if needs.unmodelled else ""


def check_template(controller: Controller, written: Pod) -> str:
    """Refuses a pod whose replacement would differ from it. `written` is the pod at its author's size."""
    if (template := controller.template) is None:
        return ""
    if template.node:
        return "its template names its node"
    if template.needs.unmodelled:
        return f"{template.needs.unmodelled} are not modelled"
    if controller.owner or written.owner is None or written.owner.kind != "ReplicaSet":
        return ""
    # With no Deployment above it, a changed template starts no rollout.
    wanted, had, requests = template.placement, written.placement, pod_requests(written)
    unchanged = (
        set(template.needs.images) <= set(written.needs.images)
        and (wanted.node_selector or {}).items() <= (had.node_selector or {}).items()
        and wanted.affinity in (None, had.affinity)
        and all(amount <= requests.get(name, 0) for name, amount in pod_requests(template).items())
    )
    return "" if unchanged else "its ReplicaSet's template has changed since it was made"


class MovablePods:
    """The checks for one plan. `held` has the workloads that the gate has refused in this run, with its reasons."""

    def __init__(
        self,
        cluster: ClusterCache,
        pods: PodIndex,
        budgets: Store[Budget],
        gate: GateCheck,
        limits: DisruptionLimits,
        now: float,
        held: Mapping[Workload, str],
    ) -> None:
        self._cache, self._pods, self._budgets = cluster, pods, budgets
        self._gate, self._limits, self._now, self._held = gate, limits, now, held
        self._revisions, self._claim_users = cache(self._count_revisions), cache(self._count_claim_users)
        self._workload_checked = cache(self._check_workload)
        self._answers: dict[Hashable, str] = {}
        self._view = cache(lambda workload: view_of_pods(cluster, workload, pods.of(workload), now))

    def why_not_movable(self, record: PodRecord) -> str:
        pod = record.pod
        # Replicas that are alike share these objects, and get one answer.
        key = (
            pod.owner,
            record.ready,
            *map(id, (pod.labels, pod.annotations, pod.containers, pod.needs, pod.placement)),
        )
        if key not in self._answers:
            self._answers[key] = self._check(record)
        return self._answers[key]

    def _check(self, record: PodRecord) -> str:
        pod = record.pod
        if reason := self._cache.exemption(pod) or sizing_limits(pod).no_eviction:
            return reason
        if reason := check_pod(pod) or self._check_volumes(pod):
            return reason
        workload, controller = self._pods.workload_of(record), self._pods.controller_of(record)
        if workload is None or controller is None:
            return "no controller would replace it"
        return (
            self._check_disruption_rules(workload, record)
            or self._workload_checked(workload, pod.owner)
            or check_template(controller, as_written(pod, self._pods.authors(record)))
            or why_eviction_is_refused(covering(self._budgets.in_namespace(pod.namespace), pod.labels))
            or self._held.get(workload, "")
        )

    def replacement(self, record: PodRecord) -> Pod:
        return replacement_pod(self._cache, self._pods, record, self._now)

    def why_gate_refuses(self, record: PodRecord) -> str:
        refused = self._gate(record, Purpose.REBALANCE)
        return refused.message if refused else ""

    def _check_disruption_rules(self, workload: Workload, record: PodRecord) -> str:
        """Those of the gate's checks that look at no node, which are cheap enough to ask of every candidate."""
        view = self._view(workload)
        member = member_of(self._cache, workload, record, view.profile)
        refused = refusal(candidate_of(view, member, Purpose.REBALANCE, self._limits))
        if refused and refused.reason == HoldReason.BACK_OFF:
            until = format_time(self._now + refused.retry_in)
            return f"its workload's last move did not help, so it is backed off until {until}"
        return refused.message if refused else ""

    def _check_workload(self, workload: Workload, owner: OwnerReference) -> str:
        namespace = workload.namespace
        if (controller := self._cache.controller(namespace, owner)) is None:
            return "no controller would replace it"
        if controller.updating if owner.kind == "StatefulSet" else self._revisions(namespace)[controller.owner] > 1:
            return "its workload is in mid-rollout"
        ready = sum(
            record.live and record.ready and record.pod.owner == owner for record in self._view(workload).records
        )
        if ready != controller.wanted:
            return f"its workload has {ready} ready pods, and wants {controller.wanted}"
        exceeded = [quota.source for quota in self._cache.quotas.in_namespace(namespace) if quota.exceeded]
        return f"{min(exceeded)} is exceeded, and may refuse a new pod" if exceeded else ""

    def _check_volumes(self, pod: Pod) -> str:
        for name in pod.needs.claims:
            claim = self._cache.volumes.claims.get(pod.namespace, name)
            volume = self._cache.volumes.bound_to(pod.namespace, name)
            if claim is None or claim.deleting or volume is None:
                return f"its claim {name} is not bound, or is being deleted"
            if not (volume.csi_driver or volume.is_local or volume.is_nfs):
                return f"the scheduling of its volume {claim.volume_name}, which is not CSI, is not modelled"
            if volume.single_node and self._claim_users(pod.namespace)[name] > 1:
                return "it shares a volume that only one node can mount"
        return ""

    def _count_revisions(self, namespace: str) -> Counter[OwnerReference | None]:
        """How many ReplicaSets of each Deployment have or want pods."""
        replica_sets = self._cache.controllers["ReplicaSet"].in_namespace(namespace)
        return Counter(found.owner for found in replica_sets if found.owner and (found.wanted or found.present))

    def _count_claim_users(self, namespace: str) -> Counter[str]:
        records = filter(holds_room, self._pods.store.in_namespace(namespace))
        return Counter(name for record in records for name in set(record.pod.needs.claims))


class RebalanceInputs:
    """What the watcher and `rebalance --plan` plan from: the caches, and `stores`, which they list once a run."""

    def __init__(self, cache: ClusterCache, pods: PodIndex, gate: GateCheck, limits: DisruptionLimits) -> None:
        self._cache, self._pods, self._gate, self._limits = cache, pods, gate, limits
        self._budgets: Store[Budget] = Store(BUDGETS, BudgetObject, lean_budget)
        self.details = NodeDetails()
        self.stores: list[Store[Any]] = [self._budgets, self.details.images, self.details.volume_limits]

    def cluster(self, now: float, held: Mapping[Workload, str] | None = None) -> Cluster:
        """The cluster as the caches have it now. `held` has the workloads that the gate has refused in this run."""
        checks = MovablePods(self._cache, self._pods, self._budgets, self._gate, self._limits, now, held or {})
        return read_cluster(self._cache, self._pods.store, self.details, checks)

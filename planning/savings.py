"""A workload's total requests: as its author wrote them, as they run, and as recommended.

`report`, `scan` and the watcher's metrics all take their figures from here. A pod counts as it does for the scheduler,
so a saving is net of floors and other raises, and an init container that asks for more than the others hides their cut.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from estimators.heap_deaths import unhealable_heap_deaths
from estimators.oom_floor import floor_request, live_floor
from estimators.sizing import Sizing
from estimators.throttling import stored_slowdown
from estimators.usage.edits import savings_baseline
from estimators.usage.limit_steps import uncut_limit
from estimators.view import WorkloadView, member_of
from kube.owners import Workload
from kube.pods import RESOURCES, Amounts, Pod, ResourceName, Size, pod_total, qos_class, show
from kube.quantity import Bytes, to_bytes
from kube.records import PodRecord
from kube.times import to_datetime
from planning.plan import plan
from policies.container_profile import ContainerProfile
from policies.fields import ORIGINAL_ANNOTATION
from policies.kind import Policy
from policies.kinds import SIZING
from policies.precedence import ResolvedPolicy
from policies.profile import ProfileSpec
from policies.rules import Rules
from policies.sizing import Mode, SizingSpec, UsageLimits
from policies.usage import LimitCut
from state.autoscalers import Autoscalers
from state.cache import ClusterCache

_NO_POLICY = ResolvedPolicy(Policy(SIZING.resource, "", "", SizingSpec()), SizingSpec())


@dataclass(slots=True)
class Replicas:
    """Pods of one controller that have the same size. `newest` stands for all, and `count` is of those that run.

    `since` is the earliest time from which one of them has had this size.
    """

    newest: PodRecord
    since: float
    count: int = 0


class ReplicaGroups:
    """One workload's pods, with each size kept once, so that 150,000 pods take little room and time."""

    def __init__(self, records: Iterable[PodRecord] = ()) -> None:
        self._groups: dict[object, Replicas] = {}
        # By container: what its author must change, where a running pod died of a heap that no limit would grow.
        self.heap_advice: dict[str, str] = {}
        for record in records:
            self.add(record)

    def add(self, record: PodRecord) -> None:
        pod, since = record.pod, max(record.created, record.resized_at)
        # Of the pods that have ended, only the newest is kept: between its runs, it is all that shows a CronJob's size.
        key = (pod.containers, pod.annotations.get(ORIGINAL_ANNOTATION), pod.owner) if record.live else None
        group = self._groups.get(key) or self._groups.setdefault(key, Replicas(record, since))
        group.count, group.since = group.count + record.live, min(group.since, since)
        if record.live:
            self.heap_advice.update(unhealable_heap_deaths(record))
        if record.created > group.newest.created:
            group.newest = record

    def newest_first(self) -> list[Replicas]:
        """The running pods, or if there are none, the last that ended."""
        running = [group for group in self._groups.values() if group.count]
        return sorted(running or self._groups.values(), key=lambda group: -group.newest.created)


class SizedReplicas(NamedTuple):
    """Alike pods, with their author's sizes by container, and the sizing of a new pod like them in `view`."""

    pod: Pod
    revision: str
    running: int
    since: float
    authors: Mapping[str, Size]
    sizing: Sizing
    view: WorkloadView

    def recommended(self, container: str) -> Size:
        sized = self.sizing.of(container)
        return sized.size if sized else self.authors[container]

    def total(self, sizes: Sequence[Size], resource: ResourceName) -> int:
        """What all of these pods would request with these sizes."""
        return self.running * pod_total(self.pod, sizes, resource, "request")

    def recommended_total(self, resource: ResourceName) -> int:
        return self.total([self.recommended(container.name) for container in self.pod.containers], resource)


class RequestTotals(NamedTuple):
    """Sums over running pods, in millicores or bytes. `baseline` is what savings count from.

    The last two are the parts of `present` and of `recommended` that OOM floors add.
    """

    author: int = 0
    present: int = 0
    recommended: int = 0
    baseline: int = 0
    floors_add: int = 0
    floors_would_add: int = 0

    @property
    def realised(self) -> int:
        """What has been given back. Negative where floors or usage have raised requests by more."""
        return self.baseline - self.present

    @property
    def open(self) -> int:
        """What the recommended sizes would still give back."""
        return self.present - self.recommended


def add_up(totals: Iterable[RequestTotals]) -> RequestTotals:
    return RequestTotals(*map(sum, zip(*totals, strict=True)))


@lru_cache(maxsize=1024)
def recommending(resolved: ResolvedPolicy | None, assume_usage: bool = True) -> ResolvedPolicy:
    """The policy as it gives sizes that are fit for a manifest: for every container, with no startup boost, and the
    same at any time of day.

    With `assume_usage`, a policy that sizes no resource from usage sizes both, unless an override says otherwise.
    """
    steady = (resolved or _NO_POLICY).with_rules(mode=Mode.ON_CREATE, daily_cpu=False, windows=_NO_POLICY.base.windows)
    if assume_usage and not steady.base.usage_resources:
        steady.base = replace(steady.base, usage_resources=frozenset(RESOURCES))
    return steady


def size_replicas(
    cache: ClusterCache,
    workload: Workload,
    replicas: Replicas,
    profile: ProfileSpec,
    now: float,
    assume_usage: bool = True,
) -> SizedReplicas:
    """Sizes the pod that would replace one of these, as its author wrote it."""
    member = member_of(cache, workload, replicas.newest, profile)
    # A pod that opted out, or that lies in an exempt namespace, is sized by no command.
    is_exempt = member.policy is None and cache.exemption(member.pod)
    next_pod = replace(member.replacement(), policy=None if is_exempt else recommending(member.policy, assume_usage))
    view = WorkloadView(cache, workload, profile, now, next_pod)
    sizing = plan(view).next_pod
    return SizedReplicas(member.pod, member.revision, replicas.count, replicas.since, member.authors, sizing, view)


def if_limits_followed(group: SizedReplicas) -> SizedReplicas:
    """The group as it would be sized under `usage.limits: Follow`, once all its steps have gone well.

    Only a Guaranteed pod's size can differ. A CPU limit that throttles already is not lowered.
    """
    view, next_pod, profile = group.view, group.view.next_pod, group.view.profile
    if not (next_pod and next_pod.policy and qos_class(group.authors.values()) == "Guaranteed"):
        return group
    for name, author in group.authors.items():
        known, rules = profile.container(name), next_pod.policy.rules(view.workload, name)
        if known.usage and rules.usage_limits is not UsageLimits.FOLLOW:
            slowed = stored_slowdown(known.throttling, rules.throttling_tolerance, view.now)
            resources = RESOURCES[1:] if slowed and slowed.needed_limit else RESOURCES
            steps = {str(resource): _last_step(author, resource, rules, view.now) for resource in resources}
            profile = profile.with_container(name, replace(known, usage=replace(known.usage, limit_cuts=steps)))
    following = replace(next_pod, policy=next_pod.policy.with_rules(usage_limits=UsageLimits.FOLLOW))
    return group._replace(sizing=plan(replace(view, next_pod=following, profile=profile)).next_pod)


def _last_step(author: Size, resource: ResourceName, rules: Rules, now: float) -> LimitCut:
    """A step so low and so long ago that only usage bounds the limit."""
    uncut, long_ago = show(resource, uncut_limit(author, resource, rules)), to_datetime(0)
    return LimitCut(show(resource, 1), long_ago, uncut, uncut, measured_at=to_datetime(now), unthrottled_since=long_ago)


def if_hpa_were_absolute(group: SizedReplicas) -> SizedReplicas:
    """The group as it would be sized after `write --hpa absolute`, when no HPA divides usage by its requests."""
    view, profile = group.view, group.view.profile
    controller = view.next_pod.controller if view.next_pod else None
    autoscaled = view.cluster.autoscalers.resources_of(view.workload, group.pod, controller)
    if not autoscaled or not all(scaled.by_hpa for scaled in autoscaled):
        return group
    cluster = copy.copy(view.cluster)
    cluster.autoscalers = Autoscalers(cluster.top_owners.deployments)
    reasons = {scaled.reason for scaled in autoscaled}
    for name, known in profile.containers.items():
        if usage := known.usage:
            cpu, memory = (None if why in reasons else why for why in (usage.cpu_left_alone, usage.memory_left_alone))
            usage = replace(usage, cpu_left_alone=cpu, memory_left_alone=memory, beside_hpa=None)
            profile = profile.with_container(name, replace(known, usage=usage))
    return group._replace(sizing=plan(replace(view, cluster=cluster, profile=profile)).next_pod)


def baseline_total(pod: Pod, authors: Mapping[str, Size], profile: ProfileSpec, resource: ResourceName) -> int:
    """The pod's request that savings count from: its author's, from before a recommendation was written into git."""
    sizes = []
    for container in pod.containers:
        usage, request = profile.container(container.name).usage, container.size.of(resource).request or 0
        amounts = Amounts(savings_baseline(usage, resource, authors[container.name], request))
        sizes.append(Size().replacing(resource, amounts))
    return pod_total(pod, sizes, resource, "request")


def request_totals(
    workload: Workload, groups: Sequence[SizedReplicas], profile: ProfileSpec, resource: ResourceName, now: float
) -> RequestTotals:
    parts = []
    for group in groups:
        containers, floors_add, floors_would_add = group.pod.containers, 0, 0
        for container in containers if resource == "memory" else ():
            name = container.name
            floor, held = (
                _floor_and_request(workload, group, profile, name, now) if container.role != "init" else (0, 0)
            )
            author = group.authors[name].memory.request or 0
            requests = (size.memory.request or 0 for size in (container.size, group.recommended(name)))
            # A pod that was sized under an earlier policy may request the whole floor.
            present, recommended = (max((size if size == floor else min(size, held)) - author, 0) for size in requests)
            floors_add, floors_would_add = floors_add + present, floors_would_add + recommended
        parts.append(
            RequestTotals(
                author=group.total([group.authors[container.name] for container in containers], resource),
                present=group.total([container.size for container in containers], resource),
                recommended=group.recommended_total(resource),
                baseline=group.running * baseline_total(group.pod, group.authors, profile, resource),
                floors_add=group.running * floors_add,
                floors_would_add=group.running * floors_would_add,
            )
        )
    return add_up(parts)


def _floor_and_request(
    workload: Workload, group: SizedReplicas, profile: ProfileSpec, container: str, now: float
) -> tuple[Bytes, Bytes]:
    """The container's floor, and the request that it calls for. Both are 0 if it has none."""
    rules = group.sizing.resolved.rules(workload, container) if group.sizing.resolved else None
    floor = live_floor(profile.container(container), rules, now, group.revision) if rules else None
    if not (rules and floor):
        return 0, 0
    author, size = group.authors[container].memory, to_bytes(floor.size)
    in_full = not author.limit or qos_class(group.authors.values()) == "Guaranteed"
    return size, floor_request(rules, author, floor, size, size, in_full)


def kills_around_floor(known: ContainerProfile) -> tuple[int, int]:
    """How many of the listed kills came at a size below the container's first floor, and how many at or above it."""
    first = next((index for index, kill in enumerate(known.kills) if kill.floor), None)
    if first is None:
        return len(known.kills), 0
    floor = to_bytes(known.kills[first].floor or 0)
    after = sum(to_bytes(kill.size) >= floor for kill in known.kills[first + 1 :])
    return len(known.kills) - after, after

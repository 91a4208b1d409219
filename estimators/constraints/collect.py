"""Turns LimitRanges, quotas, a pod's own pod-level resources and the room on a node into bounds on its size."""

from collections.abc import Mapping, Sequence

import msgspec

from estimators.constraints.min_max import Constraint, Ratio, ResourceConstraints, Source
from estimators.view import WorkloadView
from kube.limits import Quota, Range
from kube.owners import Controller
from kube.pods import NO_SIZE, Field, Pod, Qos, ResourceName, Size, pod_size, pod_total, show
from kube.quantity import to_bytes
from kube.times import to_seconds
from policies.container_profile import ContainerProfile
from policies.profile import ProfileSpec
from policies.profile_actions import QuotaGrant
from state.cache import QUOTA_HOLD, ClusterCache
from state.node_fit import Room
from state.rollouts import top_of

ALWAYS = -1
_POD_LEVEL = Source("the pod's own resources")
_BOTH: tuple[Field, ...] = ("request", "limit")


class Constraints(msgspec.Struct, frozen=True, gc=False):
    """The LimitRanges and quotas of a pod's namespace.

    What is left of a quota is shared among `pods_to_come`. `released` is a pod whose share comes free. `surges` are the
    rolling updates that must stay possible: how many pods each adds, and their totals. `quota_held` says why nothing
    is raised under a quota for now, if so. `replicas` is how many pods the workload wants, and `others_need`
    what the namespace's other workloads do as they are written.
    """

    ranges: Sequence[Range] = ()
    quotas: Sequence[Quota] = ()
    pods_to_come: int = 1
    quota_held: str = ""
    released: Pod | None = None
    surges: Sequence[tuple[int, Size]] = ()
    grant: QuotaGrant | None = None
    replicas: int = 1
    others_need: Mapping[tuple[ResourceName, Field], int] = {}


def read_constraints(
    view: WorkloadView,
    pod: Pod,
    authors: Sequence[Size],
    controller: Controller | None,
    released: Pod | None,
    in_place: bool = False,
) -> Constraints:
    cache, profile, now = view.cluster, view.profile, view.now
    ranges = cache.ranges_in(pod.namespace)
    if not (quotas := cache.quotas.in_namespace(pod.namespace)):
        return Constraints(ranges)
    to_come = max(1, controller.wanted - controller.present + (released is not None)) if controller else 1
    grant, held = live_grant(profile, now), ""
    if grant and in_place:
        grant, held = None, "whose room is kept for a replacement pod"
    elif not grant and now < to_seconds(profile.quota_refused_at) + QUOTA_HOLD:
        held = "which just refused a pod"
    if grant:
        return Constraints(ranges, quotas, to_come, held, released, (), grant)
    # Another workload's rollout goes on, if slowly, with room for one pod.
    demand = cache.demands.of(pod.namespace, ranges)
    surges = [(1, demand.surge_pod)]
    if controller and controller.surge:
        surges.append((controller.surge, pod_size(pod, authors)))
    if pod.restart_policy == "Never" and any(_keeps_dying(profile.container(one.name)) for one in pod.containers):
        surges = []  # A batch run is never evicted, so this is its crash loop, and the heal goes before rollouts.
    replicas = demand.replicas[top_of(controller)] if controller and not in_place else 1
    others_need = demand.of_others(top_of(controller)) if controller and replicas > 1 else {}
    return Constraints(ranges, quotas, to_come, held, released, surges, None, replicas, others_need)


def _keeps_dying(known: ContainerProfile) -> bool:
    return known.floor is not None and not known.floor.isolated


def live_grant(profile: ProfileSpec | None, now: float) -> QuotaGrant | None:
    grant = profile.quota_grant if profile else None
    return grant if grant and now < grant.at.timestamp() + QUOTA_HOLD else None


def node_room(cache: ClusterCache, pod: Pod, sizes: Sequence[Size]) -> Room | None:
    """The best node for the pod, if it fits some node as it is and none with these sizes."""
    return cache.rooms.best(pod, pod_total(pod, sizes, "cpu", "request"), pod_total(pod, sizes, "memory", "request"))


def constraints_on(
    pod: Pod, resource: ResourceName, qos: Qos, constraints: Constraints, room: Room | None
) -> ResourceConstraints:
    bounds = ResourceConstraints(resource, pod.containers)
    own = pod.pod_level.of(resource)
    # A pod-level figure stands in for the containers' total everywhere else.
    summed = _BOTH if pod.pod_level is NO_SIZE else tuple(name for name in _BOTH if getattr(own, name) is None)
    if (most := own.limit if own.request is None else own.request) is not None:
        bounds.highs.append(Constraint(_POD_LEVEL, "request", most, per_pod=True))
    if own.limit is not None:
        bounds.highs.append(Constraint(_POD_LEVEL, "limit", own.limit))
    for limits in constraints.ranges:
        if limits.resource == resource:
            _add_range(bounds, limits, summed if limits.per_pod else _BOTH)
    for quota in constraints.quotas:
        if quota.covers(pod, qos):
            _add_quota(bounds, quota, pod, summed, constraints)
    if room and "request" in summed:
        free = (room.cpu if resource == "cpu" else room.memory) - (pod.overhead.of(resource).request or 0)
        source = Source(
            f"the room on its node ({room.node})" if pod.node else f"the largest node that it may use ({room.node})"
        )
        bounds.highs.append(Constraint(source, "request", free, True, soft=True))
    return bounds


def _add_range(bounds: ResourceConstraints, limits: Range, fields: Sequence[Field]) -> None:
    source = Source(limits.source)
    for name in fields:
        if limits.low is not None:
            bounds.lows.append(Constraint(source, name, limits.low, limits.per_pod))
        if limits.high is not None:
            bounds.highs.append(Constraint(source, name, limits.high, limits.per_pod))
    if limits.ratio and len(fields) == 2:
        bounds.ratios.append(Ratio(source, limits.ratio, limits.per_pod))
    elif limits.ratio:
        # One side of the ratio is pod-level and fixed, so the other must not move either.
        bounds.highs += [Constraint(source, name, 0, soft=True) for name in fields]
    if "limit" in fields and (limits.high is not None or limits.ratio):
        bounds.keep_limit.append((source, ALWAYS))
    elif limits.default_limit is not None:
        # The server puts its default back before it asks us again, and that must not be below the request.
        bounds.keep_limit.append((source, limits.default_limit))


def _add_quota(
    bounds: ResourceConstraints, quota: Quota, pod: Pod, summed: Sequence[Field], constraints: Constraints
) -> None:
    overhead, to_come, highs = pod.overhead.of(bounds.resource).request or 0, constraints.pods_to_come, bounds.highs
    for resource, name, headroom, hard in quota.headroom:
        if resource != bounds.resource:
            continue
        if name == "limit":
            bounds.keep_limit.append((Source(quota.source), ALWAYS))
        if name not in summed:
            continue
        if released := constraints.released:
            headroom += pod_total(released, [container.size for container in released.containers], resource, name)
        if constraints.grant and resource == "memory":
            headroom = max(headroom, to_bytes(getattr(constraints.grant, name)))
        highs.append(Constraint(Source(quota.source), name, headroom - overhead, True))
        if constraints.quota_held:
            highs.append(Constraint(Source(quota.source, constraints.quota_held), name, 0, True, soft=True))
        elif to_come > 1:
            shared = Source(quota.source, f"shared among {to_come} pods to come")
            highs.append(Constraint(shared, name, headroom // to_come - overhead, True, soft=True))
        kept = 0
        for count, size in constraints.surges:
            kept = max(kept, count * (getattr(size.of(resource), name) or 0))
        if kept:
            source = Source(quota.source, f"less {show(resource, kept)} for the next rollout")
            highs.append(_share(source, name, (headroom - kept) // to_come - overhead))
        if constraints.replicas > 1:
            # A controller's status lags behind its pods, so what is left does not say how many are still to come.
            others = 0 if quota.scopes else constraints.others_need.get((resource, name), 0)
            source = Source(quota.source, f"shared among {constraints.replicas} replicas")
            highs.append(_share(source, name, (hard - others - kept) // constraints.replicas - overhead))


def _share(source: Source, name: Field, most: int) -> Constraint:
    """A pod's fair part of a quota, which only restrains a raise."""
    return Constraint(source, name, most, per_pod=True, soft=True, only_raises=True)

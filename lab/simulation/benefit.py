"""What Podtailor must have done by the end of a history. Without it, these findings appear."""

from collections.abc import Iterator

from kube.times import MINUTE
from lab.rest import Json
from lab.simulation import manifests
from lab.simulation.backend import MAIN, amount, has_failed, held, is_ready, node_of, status_of, version_of
from lab.simulation.findings import Excuse, Finding, Harm
from lab.simulation.history import POLICIES, Happening, Shape
from lab.simulation.play import Play
from lab.simulation.processes import MOST_SLOWDOWN
from lab.simulation.witness import RESIZABLE_RUN, describe


def missing_benefits(ours: Play) -> Iterator[Finding]:
    for name in ours.authors.current:
        pods = ours.authors.pods(name)
        # Of batch work, only the latest run counts. It may have failed a moment ago.
        for pod in filter(status_of, pods[-1:] if ours.authors.current[name].app.runs_once else pods):
            if (lacking := ours.lacks(pod)) and (what := _why_uncured(ours, pod, lacking)):
                yield Finding(what, f"{describe(pod)} lacks {lacking}")
            elif not has_failed(pod) and ours.processes.run(pod).spins and _could_be_reaped(ours, pod, pods):
                yield Finding(Harm.SPINNER_LEFT, describe(pod))
            elif is_ready(pod) and _is_needlessly_throttled(ours, pod, pods):
                yield Finding(Harm.STILL_THROTTLED, describe(pod))


def _why_uncured(ours: Play, pod: Json, lacking: dict[str, int]) -> Harm | Excuse | None:
    """None if the policy does not ask for a cure, or its ceiling forbids one."""
    app, policy = ours.processes.app(pod), ours.authors.policy
    if policy is None or (mode := policy.get("mode", "Auto")) == "Recommend":
        return None
    for name in lacking:
        written = amount(manifests.resources(app, name), "limits", "memory")
        if ours.processes.needs(pod, name) > (amount(policy, "memory", "max") or max(2048, 4 * written)):
            return None
    next_run_is_sized = app.runs_once and MAIN in lacking
    if mode == "OnCreate" and not next_run_is_sized:
        return None
    # A resize that restarts a container is a disruption, which a budget forbids as it does an eviction.
    may_restart = not (app.restarts_on_resize and MAIN in lacking) or _budget_allows(ours, pod)
    can_resize = may_restart and ours.witness.last_run(pod) >= RESIZABLE_RUN
    can_replace = next_run_is_sized or (mode == "Auto" and _can_be_evicted(ours, pod))
    if not (can_resize or can_replace):
        return Excuse.NO_WAY
    # A pod with something to lose goes only if its replacement can come, and a Pending pod would take its room first.
    if not can_resize and (app.sidecar or app.empty_dir) and not all(map(node_of, ours.cluster.objects("Pod"))):
        return Excuse.NO_ROOM
    # The replicas share what a quota has left, those that are still to come included.
    more, siblings = sum(lacking.values()), [other for other in ours.authors.pods(app.name) if not has_failed(other)]
    to_come = max(ours.authors.wanted(app) - len(siblings), 0) * (not has_failed(pod))
    for_others = sum(sum(ours.lacks(other).values()) for other in siblings if other is not pod)
    for_others += to_come * (held(pod, "memory", "limits") + more)
    has_room = ours.room.to_grow(pod, more, app.guaranteed, not can_replace, for_others)
    return Harm.UNCURED if has_room else Excuse.NO_ROOM


def _can_be_evicted(ours: Play, pod: Json) -> bool:
    app, policy = ours.processes.app(pod), ours.authors.policy or {}
    comes_back = not app.runs_once and (app.shape is not Shape.OPERATOR or app.shape in policy.get("replacedBy", ()))
    upgrade_is_held = app.on_delete and version_of(pod) != ours.authors.current[app.name].version
    return comes_back and not upgrade_is_held and _budget_allows(ours, pod)


def _budget_allows(ours: Play, pod: Json) -> bool:
    """For a pod that is not Ready: the others must meet the budget without it."""
    app = ours.processes.app(pod)
    if app.budget is None:
        return True
    sound = sum(is_ready(other) and not ours.lacks(other) for other in ours.authors.pods(app.name))
    return sound >= max(ours.authors.wanted(app) - app.budget, 1)


def _could_be_reaped(ours: Play, pod: Json, siblings: list[Json]) -> bool:
    """Only the plainest case counts: the one hot pod of a Deployment that is whole, in a cluster with room for all."""
    app = ours.processes.app(pod)
    is_whole = len(siblings) == ours.authors.wanted(app) and all(is_ready(p) and not ours.lacks(p) for p in siblings)
    has_room = not ours.history.quota and all(map(status_of, ours.cluster.objects("Pod")))
    is_plain = app.shape is Shape.DEPLOYMENT and app.budget is None and not app.empty_dir and not ours.witness.kills
    only_it_is_hot = [other for other in siblings if ours.processes.is_hot(other)] == [pod]
    # The samples of a node whose clock is far off count as stale, and nothing is reaped on those.
    has_samples = all(abs(node.clock_skew) < MINUTE for node in ours.history.nodes if node.name == node_of(pod))
    return ours.history.reaper and has_samples and is_plain and is_whole and has_room and only_it_is_hot


def _is_needlessly_throttled(ours: Play, pod: Json, siblings: list[Json]) -> bool:
    """A workload that has had a spinning pod may have lost its raise for that."""
    app, processes = ours.processes.app(pod), ours.processes
    heals = ours.authors.policy == POLICIES["heal throttling"] and ours.history.cgroup_metrics
    has_spun = any(turn.app == app.name and turn.happening is Happening.SPIN for turn in ours.history.turns)
    is_steady = not has_spun and not any(map(ours.lacks, filter(status_of, siblings)))
    return heals and is_steady and not app.guaranteed and processes.slowdown(pod) > MOST_SLOWDOWN

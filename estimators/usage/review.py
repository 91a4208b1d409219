"""Updates all of a container's profile that follows from one round of sampling, apart from the history."""

from msgspec.structs import replace

from estimators.estimator import memory_ceiling
from estimators.usage.beside_hpa import request_beside_hpa, review_beside_hpa
from estimators.usage.cuts import review_cuts
from estimators.usage.edits import review_edits
from estimators.usage.floors import review_floors
from estimators.usage.growth import review_growth
from estimators.usage.limit_steps import review_limit_steps
from estimators.usage.observed import ObservedContainer
from estimators.usage.outliers import without_gone_outliers
from estimators.usage.page_cache import review_cgroup_peaks
from kube.pods import ResourceName
from policies.container_profile import ContainerProfile
from policies.usage import Usage
from state.author_size import narrower
from state.autoscalers import left_alone


def review(known: ContainerProfile, seen: ObservedContainer, now: float) -> ContainerProfile:
    if usage := known.usage:
        rules, newest = seen.rules, seen.newest
        usage = review_edits(usage, seen, known, now)
        usage = replace(usage, beside_hpa=review_beside_hpa(usage, seen, now))
        cpu, memory = _why_left_alone(usage, seen, "cpu"), _why_left_alone(usage, seen, "memory")
        usage = replace(usage, cpu_left_alone=cpu, memory_left_alone=memory)
        usage = review_limit_steps(review_cuts(usage, seen, known, now), seen, now)
        usage = review_cgroup_peaks(without_gone_outliers(usage, seen, now), seen, now)
        ceiling = memory_ceiling(rules, narrower(newest.author.memory, newest.size.memory)) if newest else 0
        killed = any(now < kill.at.timestamp() + rules.remember_for for kill in known.kills)
        near = None if left_alone(seen.autoscaled, seen.name, "memory") else seen.near_limit
        known = replace(known, usage=replace(usage, growth=review_growth(usage, near, ceiling, killed, rules, now)))
    return review_floors(known, seen, now)


def _why_left_alone(usage: Usage, seen: ObservedContainer, resource: ResourceName) -> str | None:
    if request_beside_hpa(usage, seen.autoscaled, seen.name, resource, seen.rules):
        return None
    why = left_alone(seen.autoscaled, seen.name, resource)
    by_hpas = all(scaled.by_hpa for scaled in seen.autoscaled if scaled.covers(seen.name, resource))
    if why and by_hpas and seen.rules.beside_hpa:
        return f"{why}, and has not yet been at its minimum for usage.minHistory"
    return why

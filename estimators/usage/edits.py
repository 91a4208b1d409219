"""Notices when the author changes a container's size or image, and keeps the requests that savings count from."""

from msgspec.structs import replace

from estimators.estimator import SizingInput
from estimators.pipeline import propose
from estimators.usage.observed import ObservedContainer, Replica
from estimators.usage.stored import amount, image_name, is_as_written, parse_stored, shown, written_amounts
from kube.pods import RESOURCES, ResourceName, Size, qos_class
from kube.times import to_datetime
from policies.container_profile import ContainerProfile
from policies.usage import Edit, Requests, Usage, Written

# A recommendation drifts while a pull request waits, and people round it.
ADOPTED_WITHIN = 0.15


def savings_baseline(usage: Usage | None, resource: ResourceName, author: Size, request: int) -> int:
    """The request from which the savings of a container that requests `request` count.

    It stays when the author adopts our recommendation. What the author adds is neither a saving nor our cost.
    """
    authors = author.of(resource).request or 0
    baseline = amount(usage.baseline, resource) if usage else 0
    if not (usage and usage.written and baseline):
        return authors
    if not is_as_written(usage.written, resource, author.of(resource)):
        baseline = min(baseline, authors)
    return max(baseline, min(authors, request))


def review_edits(usage: Usage, seen: ObservedContainer, known: ContainerProfile, now: float) -> Usage:
    """The usage with what the author wrote for the newest pod, and with when that changed."""
    if (newest := seen.newest) is None:
        return usage
    # A profile that has none yet may be in the middle of a rollout.
    before = usage.written or _written(min(seen.replicas, key=lambda replica: replica.created_at))
    author, latest = newest.author, _written(newest)
    if (before.image, before.requests, before.limits) == (latest.image, latest.requests, latest.limits):
        return usage if usage.written else replace(usage, written=before)
    edits, baseline = dict(before.edits), {}
    for resource in RESOURCES:
        counted_from = amount(usage.baseline, resource) or amount(before.requests, resource)
        if not is_as_written(before, resource, author.of(resource)):
            edits[resource] = Edit(to_datetime(now), _adopts(before, newest, resource, seen, known, now))
            if not edits[resource].adopted:
                counted_from = min(counted_from, author.of(resource).request or 0)
        baseline[resource] = shown(resource, counted_from)
    is_new_image = latest.image != before.image
    if edits != before.edits:  # What pods had before the edit is no size to go back to.
        usage = replace(usage, reduction=None)
    has_outgrown = usage.growth and (author.memory.limit or 0) >= parse_stored("memory", usage.growth.limit)
    if has_outgrown and edits.get("memory") != before.edits.get("memory") and not edits["memory"].adopted:
        usage = replace(usage, growth=None)
    return replace(
        usage,
        written=replace(
            latest, image_changed_at=to_datetime(now) if is_new_image else before.image_changed_at, edits=edits
        ),
        baseline=None if Requests(**baseline) == latest.requests else Requests(**baseline),
        requested=None,  # So that a cut which the new pods inherit is watched anew.
        startup_memory=None if is_new_image else usage.startup_memory,
    )


def _written(replica: Replica) -> Written:
    cpu, memory = replica.author.cpu, replica.author.memory
    requests = Requests(shown("cpu", cpu.request), shown("memory", memory.request))
    limits = Requests(shown("cpu", cpu.limit), shown("memory", memory.limit))
    return Written(image_name(replica.container.image), requests, limits)


def _adopts(
    before: Written,
    newest: Replica,
    resource: ResourceName,
    seen: ObservedContainer,
    known: ContainerProfile,
    now: float,
) -> bool:
    """Whether the new amounts are what the old ones would be sized to, what pods ran with, or the recommendation."""
    earlier = Size(*(written_amounts(before, name) for name in RESOURCES))
    rules = replace(seen.rules, usage_resources=frozenset(RESOURCES), startup_boost=None)
    container, guaranteed = replace(newest.container, size=earlier), qos_class([earlier]) == "Guaranteed"
    ours = propose(SizingInput(container, earlier, rules, known, now, guaranteed and newest.guaranteed)).size.of(
        resource
    )
    old, new, usage = earlier.of(resource), newest.author.of(resource), known.usage or Usage()
    if old.request and (new.request or 0) > old.request:
        return False  # A raise is the author's word on what it needs, whoever suggested it.
    requests = (ours.request, parse_stored(resource, getattr(usage, resource)), amount(usage.requested, resource))
    adopts_request = any(_moves_to(old.request, new.request, request) for request in requests)
    adopts_limit = _moves_to(old.limit, new.limit, ours.limit) or (newest.guaranteed and adopts_request)
    return (adopts_request or new.request == old.request) and (adopts_limit or new.limit == old.limit)


def _moves_to(old: int | None, new: int | None, target: int | None) -> bool:
    if not (new and target):
        return new == target != old
    return abs(new - target) <= ADOPTED_WITHIN * target and abs(new - target) < abs((old or 0) - target)

"""Watches the pods that usage has cut, and undoes a cut that is followed by trouble.

A cut is seen on the pods themselves, so one made at admission counts like one made in place. A lowered request is
watched for six hours, and a lowered limit for as long as a pod has it. Undoing stores a hold, which gives the author's
size back in one step and keeps that revision from being cut again.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from estimators.usage.limit_steps import uncut_limit
from estimators.usage.observed import ObservedContainer, Replica
from estimators.usage.stored import amount, image_name, parse_stored, shown, written_amounts
from kube.pods import RESOURCES, ResourceName, Size, show
from kube.times import DAY, HOUR, doubling, format_time, to_datetime
from policies.container_profile import UID_PREFIX, ContainerProfile, Kill, KillCause
from policies.rules import Rules
from policies.usage import Reduction, ReductionHold, Requests, Usage

REQUEST_WATCHED_FOR = 6 * HOUR
# Without a probe, a lower request is an unlikely cause of a restart, so it takes this many.
RUN_OF_RESTARTS = 3
# A container that uses this share of its CPU limit over a whole sample is being throttled.
AT_LIMIT = 0.9
# How long the other revisions wait after an undoing. It doubles each time.
FIRST_HOLD, LONGEST_HOLD = 3 * DAY, 48 * DAY
MAX_PODS_COUNTED = 200


class _Trouble(NamedTuple):
    reason: str
    replica: Replica | None
    resources: tuple[ResourceName, ...] = RESOURCES


def revision_hash(image: str, author: Size) -> str:
    """A revision as a hold knows it. A Job has one too, and `kubectl rollout restart` does not change it."""
    amounts = [
        value or 0 for value in (author.cpu.request, author.cpu.limit, author.memory.request, author.memory.limit)
    ]
    return hashlib.sha256(f"{image_name(image)} {amounts}".encode()).hexdigest()[:12]


def held_request(usage: Usage | None, resource: ResourceName, now: float) -> int:
    """The request that an undone cut goes back to, or 0."""
    hold = usage.hold if usage else None
    return amount(hold.requests, resource) if hold and (hold.revision or now < hold.until.timestamp()) else 0


def describe_hold(hold: ReductionHold) -> str:
    if hold.revision:
        return f"a cut is undone, as {hold.reason}; it is not tried again until the image or the author's size changes"
    return f"a cut is undone until {format_time(hold.until.timestamp())}, as {hold.reason}"


def review_cuts(usage: Usage, seen: ObservedContainer, known: ContainerProfile, now: float) -> Usage:
    """The usage with the cut that is being watched, and with a hold if trouble has followed it.

    Kills and restarts are told from earlier ones by counting, as a node's clock may be wrong.
    """
    if usage.hold and now >= usage.hold.until.timestamp() and not _is_of_held_revision(usage.hold, seen):
        usage = replace(usage, hold=None)
    if not seen.rules.usage_resources:
        return replace(usage, requested=None, reduction=None, kills_seen=None)
    counted = usage.kills_seen
    if counted is None:
        counted = 0 if any(replica.is_new(now) and replica.restarts for replica in seen.replicas) else known.kill_count
    kill = known.kills[-1] if known.kills and known.kill_count > counted else None
    usage = replace(_notice_cut(usage, seen, now), kills_seen=known.kill_count)
    if trouble := _after_kill(usage, seen, kill) or _failing(usage.reduction, seen) or _throttled(seen):
        return _undo(usage, trouble, seen.rules, now)
    return usage


def _is_of_held_revision(hold: ReductionHold, seen: ObservedContainer) -> bool:
    revisions = {revision_hash(replica.container.image, replica.author) for replica in seen.replicas}
    return bool(hold.revision) and (hold.revision in revisions or not revisions)


def _notice_cut(usage: Usage, seen: ObservedContainer, now: float) -> Usage:
    """The usage with the smallest requests in force, and the cut to watch."""
    cut, everyone = usage.reduction, [*seen.replicas, *seen.failed]
    limit_is_cut = any(_has_a_cut_limit(replica, seen.rules) for replica in everyone if replica.guaranteed)
    if cut and now >= cut.at.timestamp() + REQUEST_WATCHED_FOR and not limit_is_cut:
        cut = None
    if (newest := seen.newest) is None:
        return replace(usage, reduction=cut and _counting_restarts(cut, everyone, now))
    smallest, before, lowered, current = {}, {}, False, seen.like_newest()
    for resource in filter(seen.rules.usage_resources.__contains__, RESOURCES):
        authors, earlier = newest.author.of(resource).request or 0, amount(usage.requested, resource)
        settled = [replica for replica in current if not (resource == "cpu" and replica.boosted)]
        request = min((replica.size.of(resource).request or 0 for replica in settled), default=earlier or authors)
        # A pod that has what its author wrote was lowered by nobody but the author.
        is_lower = request < (earlier or authors) and request != authors
        if resource == "cpu" and usage.cpu_schedule and not newest.guaranteed and earlier not in (0, authors):
            is_lower = False  # After the first, a step down is only the time of day.
        lowered |= is_lower and held_request(usage, resource, now) < (earlier or authors)
        smallest[resource] = shown(resource, request)
        before[resource] = shown(resource, max(authors, earlier * is_lower, _before(cut, resource)))
    if lowered or (limit_is_cut and not cut):
        cut = Reduction(to_datetime(now), Requests(**before), restarts_by_pod=cut.restarts_by_pod if cut else None)
    return replace(usage, requested=Requests(**smallest), reduction=cut and _counting_restarts(cut, everyone, now))


def _before(cut: Reduction | None, resource: ResourceName) -> int:
    return amount(cut.before, resource) if cut else 0


def _counting_restarts(cut: Reduction, replicas: Sequence[Replica], now: float) -> Reduction:
    """The cut with each pod's restarts from before it was cut. They are counted on until it is."""
    earlier, counts = cut.restarts_by_pod, dict[str, int]()
    for replica in replicas:
        key = replica.uid[:UID_PREFIX]
        if not _is_cut(replica, cut) or (earlier is None and not replica.is_new(now)):
            count = replica.restarts
        else:
            count = earlier.get(key, 0) if earlier else 0
        if count and len(counts) < MAX_PODS_COUNTED:
            counts[key] = count
    return replace(cut, restarts=sum(counts.values()), restarts_by_pod=counts)


def _is_cut(replica: Replica, cut: Reduction) -> bool:
    return any(
        (replica.size.of(resource).request or 0) < max(before, replica.author.of(resource).request or 0)
        for resource in RESOURCES
        if (before := amount(cut.before, resource))
    )


def _has_cut_limit(replica: Replica, resource: ResourceName, rules: Rules) -> bool:
    return replica.guaranteed and (replica.size.of(resource).limit or 0) < uncut_limit(replica.author, resource, rules)


def _has_a_cut_limit(replica: Replica, rules: Rules) -> bool:
    return any(_has_cut_limit(replica, resource, rules) for resource in RESOURCES)


def _after_kill(usage: Usage, seen: ObservedContainer, kill: Kill | None) -> _Trouble | None:
    """A pod that was cut at admission may be killed and gone before a round has seen it. Its kill has its limit."""
    if kill is None:
        return None
    steps = usage.limit_cuts.get("memory")
    at_cut_limit = steps and parse_stored("memory", kill.size) < parse_stored("memory", steps.uncut)
    if not (usage.reduction or (at_cut_limit and kill.cause in (KillCause.LIMIT, KillCause.HEAP, KillCause.CHILD))):
        return None
    replica = next((replica for replica in (*seen.replicas, *seen.failed) if replica.uid == kill.pod_uid), None)
    return _Trouble(f"pod {kill.pod} was OOM-killed at {kill.size} after it", replica)


def _failing(cut: Reduction | None, seen: ObservedContainer) -> _Trouble | None:
    """Under a lower limit any restart counts: a runtime that runs out of heap may just exit with an error."""
    restarts = 0
    for replica in (*seen.replicas, *seen.failed):
        if cut is None or not _is_cut(replica, cut):
            continue
        if replica.unready:
            return _Trouble(f"pod {replica.pod} was not Ready after it", replica)
        since = max(replica.restarts - (cut.restarts_by_pod or {}).get(replica.uid[:UID_PREFIX], 0), 0)
        if since and (replica.container.probed or _has_a_cut_limit(replica, seen.rules)):
            return _Trouble(f"pod {replica.pod} crashed or failed a probe after it", replica)
        if (restarts := restarts + since) >= RUN_OF_RESTARTS:
            return _Trouble(f"the container restarted {restarts} times after it", replica)
    return None


def _throttled(seen: ObservedContainer) -> _Trouble | None:
    for replica in seen.replicas:
        if "cpu" in seen.rules.usage_resources and _has_cut_limit(replica, "cpu", seen.rules):
            limit, ratio = replica.size.cpu.limit or 0, (replica.used and replica.used.throttled) or 0
            if ratio > seen.rules.throttling_tolerance or replica.cpu_used >= AT_LIMIT * limit:
                reason = f"pod {replica.pod} was throttled at the lower CPU limit of {show('cpu', limit)}"
                return _Trouble(reason, replica, ("cpu",))
    return None


def _undo(usage: Usage, trouble: _Trouble, rules: Rules, now: float) -> Usage:
    """The usage with a hold. More trouble in the revision that is held adds to its hold, and is not counted again."""
    if trouble.replica:
        image, author = trouble.replica.container.image, trouble.replica.author
    elif usage.written:
        image, author = usage.written.image, Size(*(written_amounts(usage.written, name) for name in RESOURCES))
    else:
        image, author = "", Size()
    revision = revision_hash(image, author) if author != Size() else ""
    held = usage.hold.requests if usage.hold and usage.hold.revision in ("", revision) else None
    back_to = {}
    for resource in RESOURCES:
        before = max(author.of(resource).request or 0, _before(usage.reduction, resource))
        is_undone = resource in trouble.resources and resource in rules.usage_resources
        back_to[resource] = shown(resource, max(before * is_undone, amount(held, resource)))
    # Where only CPU goes back, a cut of memory is still watched.
    usage = replace(usage, reduction=None) if trouble.resources == RESOURCES else usage
    if Requests(**back_to) == held:
        return usage
    undone = max(usage.undone + (held is None), 1)
    until = to_datetime(now + doubling(FIRST_HOLD, undone, LONGEST_HOLD))
    return replace(usage, hold=ReductionHold(until, trouble.reason, Requests(**back_to), revision), undone=undone)

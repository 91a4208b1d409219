"""Raises a memory limit ahead of a kill, when a container is closing in on it.

Where the cgroup is not read, usage includes active page cache, which fills whatever limit it is given. So does a heap
whose flags cannot be seen. Samples cannot tell those from a leak, so without a kill a limit is only raised twice, and
at most doubled.
"""

import math
from typing import NamedTuple

from msgspec.structs import replace

from estimators.bounds import Bound
from estimators.estimator import SizingInput, SizingRule
from estimators.runtimes import fills_its_memory
from estimators.usage.learning import stored_bytes
from estimators.usage.observed import NearLimit
from kube.pods import Amounts
from kube.quantity import MI, Bytes, format_memory, round_up_to_mi
from kube.times import MINUTE, format_time, to_datetime
from policies.rules import Rules
from policies.usage import Growth, Usage

CLOSE = 0.85
# Below this share of the limit, fast growth is more likely a warm-up than a danger.
WATCHED = 0.6
# The age of a sample, the wait for the next round, and the kubelet's resize, with room to spare.
LOOK_AHEAD = 3 * MINUTE
RATIO = 1.25
MOST_RATIO = 2
LEAST_STEP = 32 * MI
RAISES_WITHOUT_KILL = 2
MAX_NODES = 50


class MemorySample(NamedTuple):
    at: float
    used: Bytes


def growth_bound(given: SizingInput) -> Bound | None:
    """Gives every pod the limit that one of them was seen to need."""
    usage = given.known.usage
    if not (usage and usage.growth and "memory" in given.rules.usage_resources):
        return None
    if fills_its_memory(given.container) or usage.memory_left_alone or given.steering_hpa("memory"):
        return None
    limit = round_up_to_mi(stored_bytes(usage.growth.limit))
    why = f"it came close to its memory limit at {format_time(usage.growth.at.timestamp())}"
    return Bound("memory", Amounts(None, limit), SizingRule.GROWTH, why, nodes=usage.growth.nodes)


def limit_needed(limit: Bytes, latest: MemorySample, before: MemorySample | None) -> Bytes:
    """The higher limit that a container needs, or 0. `before` is the previous sample of the same run."""
    pace = (latest.used - before.used) / (latest.at - before.at) if before and latest.at > before.at else 0
    expected = latest.used + max(pace, 0) * LOOK_AHEAD
    if latest.used < WATCHED * limit or (latest.used < CLOSE * limit and expected < limit):
        return 0
    return round_up_to_mi(math.ceil(max(min(max(limit, expected) * RATIO, limit * MOST_RATIO), limit + LEAST_STEP)))


def review_growth(
    usage: Usage, near: NearLimit | None, ceiling: Bytes, killed: bool, rules: Rules, now: float
) -> Growth | None:
    """The grown limit. It is kept for `rememberFor`, and then for as long as half of it is used.

    `killed` says that the container has been OOM-killed lately, so that its memory is known not to be mere cache.
    """
    growth = usage.growth
    if growth and growth.stopped and killed:
        growth = replace(growth, stopped=False)
    if near and not (growth and growth.stopped) and (raised := _raised(growth, near, ceiling, killed, now) or growth):
        nodes = sorted({*near.nodes, *(growth.nodes if growth else ())})
        is_everywhere = not near.nodes or (growth and not growth.nodes) or len(nodes) > MAX_NODES
        return replace(raised, nodes=() if is_everywhere else tuple(nodes))
    if growth and now >= growth.at.timestamp() + rules.remember_for and not rules.cuts_wait(now):
        return growth if stored_bytes(usage.peak_memory) >= stored_bytes(growth.limit) / 2 else None
    return growth


def _raised(growth: Growth | None, near: NearLimit, ceiling: Bytes, killed: bool, now: float) -> Growth | None:
    limit = stored_bytes(growth.limit) if growth else 0
    first = (growth and stored_bytes(growth.before)) or near.limit
    # Until its pod has the grown limit, a container that needs more is still on the same raise.
    raises = (growth.raises if growth else 0) + (near.limit >= limit)
    most = near.needed if killed else min(near.needed, max(first * MOST_RATIO, first + LEAST_STEP))
    if growth and not killed and near.limit >= limit and (raises > RAISES_WITHOUT_KILL or most <= near.limit):
        return replace(growth, stopped=True)
    wanted = format_memory(near.needed) if most > ceiling else None
    if min(most, ceiling) > limit or (wanted and growth and not growth.wanted):
        return Growth(to_datetime(now), format_memory(min(most, ceiling)), wanted, format_memory(first), raises)
    return None

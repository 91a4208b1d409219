"""Signs that a container leaks memory, as opposed to having been given too little."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from estimators.usage.learning import Hour
from kube.quantity import format_memory, round_up_to_mi, to_bytes
from policies.container_profile import ContainerProfile, KillCause

OUTGROWN_SIZES = 3
CLIMB_HOURS = 12
CLIMB_RATIO = 1.25
TOOTH_HOURS = 5
# A climb is cut into this many parts, and the least gain from one to the next must be this share of the largest.
PARTS, LEAST_GAIN = 5, 0.25


def leak_sign(known: ContainerProfile, hours: list[Hour]) -> str:
    """Why it looks like a leak, or "" if it does not."""
    means = [hour.memory_mean for hour in hours]
    return _outgrows_each_size(known) or _sawtooth(means) or _only_climbs(means)


def _outgrows_each_size(known: ContainerProfile) -> str:
    sizes: list[str] = []
    for kill in known.kills:
        # Where the node ran out, the killed size is whatever was in use, and says nothing of growth.
        if kill.cause == KillCause.LIMIT and (not sizes or to_bytes(kill.size) > to_bytes(sizes[-1])):
            sizes.append(kill.size)
    # Quick repeats are a container that needed far more from the start.
    slow = sum(1 for kill in known.kills if kill.floor and not kill.quick_repeat) >= OUTGROWN_SIZES
    if looks_like_leak(known) and known.floor:
        return f"it was given more, and is killed even at the ceiling of {known.floor.size}"
    if slow and len(sizes) >= OUTGROWN_SIZES:
        return f"it has outgrown {len(sizes)} sizes, from {sizes[0]} to {sizes[-1]}"
    return ""


def _only_climbs(means: Sequence[float]) -> str:
    """A daily peak climbs for half a day too, so the climb must also be the highest in the history."""
    if not means or means[-1] < CLIMB_RATIO * min(means):
        return ""
    highest = list(accumulate(means, max))
    for start in range(len(means) - CLIMB_HOURS):
        if means[-1] >= CLIMB_RATIO * highest[start] and _rises_throughout(means[start:]):
            span = len(means) - start - 1
            return f"its memory has kept rising for {span} hours, from {_shown(means[start])} to {_shown(means[-1])}"
    return ""


def _sawtooth(means: Sequence[float]) -> str:
    """Restarts and rollouts hide a leak: each ends the climb, and no climb passes the one before."""
    teeth, start = [], 0
    for index in range(1, len(means)):
        # The hour of a restart has a mean between the two levels, so a drop can take two hours.
        if means[index] * CLIMB_RATIO < max(means[max(index - 2, 0) : index]):
            teeth.append(means[start:index])
            start = index + 1
    teeth = [tooth for tooth in (*teeth, means[start:]) if len(tooth) >= TOOTH_HOURS]
    rising = [tooth for tooth in teeth if max(tooth) >= CLIMB_RATIO * tooth[0] and _rises_throughout(tooth)]
    # A leak that has been fixed since is of no interest. The newest tooth may be too young to show it.
    is_recent = bool(rising) and (
        rising[-1] is teeth[-1] or (rising[-1] is teeth[-2] and len(teeth[-1]) < len(teeth[-2]))
    )
    if len(rising) < 2 or 2 * len(rising) < len(teeth) or not is_recent:
        return ""
    tooth = max(rising, key=len)
    return (
        f"its memory has climbed and dropped {len(rising)} times, "
        f"as from {_shown(tooth[0])} to {_shown(max(tooth))} in about {len(tooth) + 1} hours"
    )


def _rises_throughout(means: Sequence[float]) -> bool:
    """Whether each part of these hours is clearly above the one before. A warm-up or a day's load levels off."""
    edges = [len(means) * part // PARTS for part in range(PARTS + 1)]
    levels = [sum(means[start:end]) / (end - start) for start, end in pairwise(edges)]
    gains = [later - earlier for earlier, later in pairwise(levels)]
    return min(gains) > LEAST_GAIN * max(gains) > 0


def _shown(size: float) -> str:
    return format_memory(round_up_to_mi(round(size)))


def looks_like_leak(known: ContainerProfile) -> bool:
    """It was given more, up to the ceiling, and was killed there too."""
    floor = known.floor
    if floor is None or floor.wanted is None:
        return False
    sizes = {to_bytes(kill.size) for kill in known.kills}
    return len(sizes) > 1 and max(sizes) >= to_bytes(floor.size)

"""Reads the cause out of other components' reports that a pod could not be created or started."""

import re

from kube.limits import TRACKED
from kube.pods import Container, Pod, parse, pod_total
from kube.quantity import MI, QuantityError

# Below this the container runtime's own start-up does not fit, whatever its error says.
TINY_LIMIT = 8 * MI

_OUT_OF_MEMORY = re.compile(r"\boom|memory limit too low|cannot allocate memory", re.IGNORECASE)
_QUOTA_FIGURES = re.compile(r"exceeded quota: [^,]+, requested: \S+, used: (\S+), limited: (\S+)")


def too_small_to_start(pod: Pod, message: str, container: str = "") -> Container | None:
    """The container whose memory limit is the likely cause of this failure to start, if one is."""
    limited = [member for member in pod.containers if member.size.memory.limit and container in ("", member.name)]
    smallest = min(limited, key=lambda other_container: other_container.size.memory.limit or 0, default=None)
    if smallest and (_OUT_OF_MEMORY.search(message) or (smallest.size.memory.limit or 0) <= TINY_LIMIT):
        return smallest
    return None


def refused_for_our_raise(message: str, template: Pod) -> bool:
    """Whether a quota refused a pod that would have fitted as its author wrote it."""
    match = _QUOTA_FIGURES.search(message)
    if not match:
        return False
    used, limited = (dict(pair.partition("=")[::2] for pair in group.split(",")) for group in match.groups())
    sizes = [container.size for container in template.containers]
    try:
        return all(
            key in TRACKED
            and pod_total(template, sizes, *TRACKED[key]) + parse(TRACKED[key][0], used.get(key, 0))
            <= parse(TRACKED[key][0], limit)
            for key, limit in limited.items()
        )
    except QuantityError:
        return False

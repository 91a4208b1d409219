"""Samples of what pods and nodes use, and how they are read from the metrics API's objects."""

from collections.abc import Mapping
from datetime import datetime

import msgspec

from kube.objects import Identity, Wire
from kube.quantity import GI, Bytes, Quantity, format_cpu, format_memory, parse_quantity, to_bytes, to_millis
from kube.times import DurationError, parse_duration
from kube.unreadable import SkipReason, UnreadableError

# Stands in for the capacity of a node that is not known.
_LARGEST_NODE: dict[str, Quantity] = {"cpu": 10_000, "memory": 2**20 * GI}
# A CPU counter and its timestamp are not read at the same instant, so a full node can seem a little over.
_CPU_TOLERANCE = 1.05


class Used(msgspec.Struct, frozen=True, gc=False):
    """One container's use. All but the first two fields come from its cgroup, and None means "not measured".

    The cgroup is read about once a minute, so those fields can be that much older than the first two.
    """

    nanocores: int
    memory: Bytes  # The working set.
    # Seconds that the CPU limit held it back for each second of CPU used, over the last minutes at its present limit.
    throttled: float | None = None
    unreclaimable: Bytes | None = None  # The part of the working set that the kernel could not take back.
    oom_events: int | None = None  # OOM kills of any of its processes since it started.
    cache: Bytes | None = None  # The rest of the working set: page cache in use.
    disk_reads: float | None = None  # Bytes a second, over the last minutes.
    peak_memory: Bytes | None = None  # The most that it has ever held, with all of its page cache.
    cgroup_pending: bool = False  # Its cgroup is about to be read for the first time in this run.


class Sample(msgspec.Struct, frozen=True, gc=False):
    """A pod's use by container, or a node's under the name "". CPU is the mean over the window that ends `at`."""

    at: float
    window: float
    used: dict[str, Used]


class _ContainerMetrics(Wire, frozen=True):
    name: str
    usage: dict[str, Quantity] = {}


class MetricsObject(Wire, frozen=True):
    metadata: Identity
    timestamp: datetime | None = None
    window: str = ""
    containers: tuple[_ContainerMetrics, ...] | None = None
    usage: dict[str, Quantity] = {}


def _whole(value: Quantity, suffix: str, per_suffix: int, per_unit: int) -> int:
    """metrics-server's own spelling is read directly: a list has thousands of values, and no two alike."""
    if isinstance(value, str) and value.endswith(suffix) and (digits := value[: -len(suffix)]).isdecimal():
        return int(digits) * per_suffix
    return int(parse_quantity(value) * per_unit)


def read_sample(metrics: MetricsObject) -> Sample | None:
    """None where the time is missing. A container that lacks either figure is left out."""
    if metrics.timestamp is None:
        return None
    usages = {container.name: container.usage for container in metrics.containers or ()} or {"": metrics.usage}
    used = {
        name: Used(_whole(usage["cpu"], "n", 1, 10**9), _whole(usage["memory"], "Ki", 1024, 1))
        for name, usage in usages.items()
        if "cpu" in usage and "memory" in usage
    }
    try:
        window = parse_duration(metrics.window)
    except DurationError:
        window = 0
    return Sample(metrics.timestamp.timestamp(), window, used)


def check_sample(meta: Identity, sample: Sample, capacity: Mapping[str, Quantity]) -> None:
    """Raises UnreadableError for a sample that cannot be true: negative, or above its node's capacity."""
    millis, memory = to_millis(_amount(capacity, "cpu")), to_bytes(_amount(capacity, "memory"))
    nanocores, used_memory, negative = 0, 0, False
    for used in sample.used.values():
        nanocores += used.nanocores
        used_memory += used.memory
        negative = negative or used.nanocores < 0 or used.memory < 0
    if negative:
        cause = "its usage is negative"
    elif nanocores > millis * 10**6 * _CPU_TOLERANCE:
        cause = f"its CPU usage is above the node's capacity of {format_cpu(millis)}"
    elif used_memory > memory:
        cause = f"its memory usage is above the node's capacity of {format_memory(memory)}"
    else:
        return
    raise UnreadableError((meta.namespace, meta.name), cause, SkipReason.IMPLAUSIBLE)


def _amount(capacity: Mapping[str, Quantity], resource: str) -> Quantity:
    return capacity.get(resource) or _LARGEST_NODE[resource]

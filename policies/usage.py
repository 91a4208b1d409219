"""What a WorkloadProfile holds about one container's measured usage."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

from kube.objects import Wire
from kube.times import DAY, to_seconds
from policies.fields import doc

# Long enough for a weekly job to meet its last run, and for a deleted workload to be made again.
KEPT_FOR = 14 * DAY

Time = Annotated[datetime, Meta(tz=True)]


class Requests(Wire, frozen=True):
    cpu: Annotated[str | None, doc("An amount of CPU.")] = None
    memory: Annotated[str | None, doc("An amount of memory.")] = None


class Peak(Wire, frozen=True):
    amount: Annotated[str, doc("The highest amount.")]
    at: Annotated[Time, doc("When it was last seen near that amount.")]


class Edit(Wire, frozen=True):
    at: Annotated[Time, doc("When a pod was first seen with the new amounts.")]
    adopted: Annotated[bool, doc("True if they are what Podtailor recommended. Any other edit delays cuts.")] = False


class Written(Wire, frozen=True):
    image: Annotated[str, doc("The image, without its registry and folder.")] = ""
    requests: Annotated[Requests, doc("The author's requests.")] = Requests()
    limits: Annotated[Requests, doc("The author's limits.")] = Requests()
    image_changed_at: Annotated[Time | None, doc("When a pod was first seen with this image, if it had another.")] = (
        None
    )
    edits: Annotated[dict[str, Edit], doc("The author's latest change of each resource.")] = {}


class Reduction(Wire, frozen=True):
    at: Annotated[Time, doc("When a pod was first seen at the lower size.")]
    before: Annotated[Requests, doc("The requests to go back to: the author's, or higher ones that it had.")]
    restarts: Annotated[int, doc("The container's restarts in all pods, before they were cut.")] = 0
    restarts_by_pod: Annotated[dict[str, int] | None, doc("The same, by how a pod's UID begins.")] = None


class Growth(Wire, frozen=True):
    at: Annotated[Time, doc("When a container last came close to its memory limit.")]
    limit: Annotated[str, doc("The limit that it was given, and that new pods get.")]
    wanted: Annotated[str | None, doc("What it would be without memory.max, where that cut it.")] = None
    before: Annotated[str | None, doc("The limit before the first raise.")] = None
    raises: Annotated[int, doc("How often the limit has been raised.")] = 0
    stopped: Annotated[bool, doc("Whether raises were only filled, with no kill, as by cache.")] = False
    nodes: Annotated[tuple[str, ...], doc("In a Guaranteed DaemonSet: the nodes that need it. Default: all.")] = ()


class LimitCut(Wire, frozen=True):
    limit: Annotated[str, doc("The lowest limit among the running pods.")]
    since: Annotated[Time, doc("When a pod was first seen with it. The next cut waits for minHistory.")]
    before: Annotated[str, doc("The limit before this step.")]
    uncut: Annotated[str, doc("The limit without any cut. If that changes, the steps start over.")]
    crashes: Annotated[int, doc("The crashes of the cut pods, as earlier releases counted them.")] = 0
    measured_at: Annotated[Time | None, doc("For CPU: when its throttling was last measured.")] = None
    unthrottled_since: Annotated[Time | None, doc("For CPU: since when it has not been throttled at this limit.")] = (
        None
    )


class BesideHpa(Wire, frozen=True):
    since: Annotated[Time, doc("Since when the HPA has been seen at its minimum.")]
    last_scaled: Annotated[str, doc("The HPA's lastScaleTime then. If it changes, this starts over.")] = ""
    requests: Annotated[Requests, doc("The least requests that leave it at its minimum.")] = Requests()
    for_siblings: Annotated[Requests, doc("The part of those that makes up for the pod's other containers.")] = (
        Requests()
    )


class ReductionHold(Wire, frozen=True):
    until: Annotated[Time, doc("When other revisions may be cut again.")]
    reason: Annotated[str, doc("What went wrong after the cut.")]
    requests: Annotated[Requests, doc("Until then, usage sets no request below these.")]
    revision: Annotated[str, doc("A hash of the image and the author's size, which are never cut again.")] = ""


class CpuSchedule(Wire, frozen=True):
    start: Annotated[Time, doc("The start of the first hour.")]
    requests: Annotated[tuple[str, ...], doc("The CPU request for each hour from then on.")]


class Usage(Wire, frozen=True):
    history: Annotated[str, doc("Hourly usage of all replicas, compressed. Not for editing.")] = ""
    updated_at: Annotated[Time | None, doc("The time of the newest sample in the history.")] = None
    observed_seconds: Annotated[int, doc("For how long usage was measured; for batch work, what its runs span.")] = 0
    cpu: Annotated[str | None, doc("The recommended CPU request.")] = None
    cpu_schedule: Annotated[CpuSchedule | None, doc("With usage.dailyCpu: the next few hours.")] = None
    memory: Annotated[str | None, doc("The recommended memory request.")] = None
    peak_memory: Annotated[str | None, doc("The most memory that one replica used in the history.")] = None
    abstained: Annotated[str | None, doc("Why there is no recommendation.")] = None
    cpu_left_alone: Annotated[str | None, doc("Why CPU is not sized from usage, such as an HPA.")] = None
    memory_left_alone: Annotated[str | None, doc("Why memory is not sized from usage.")] = None
    requested: Annotated[Requests | None, doc("The smallest requests among the running pods.")] = None
    reduction: Annotated[Reduction | None, doc("The latest cut, while trouble would undo it.")] = None
    hold: Annotated[ReductionHold | None, doc("Set when a cut was undone.")] = None
    undone: Annotated[int, doc("How many cuts were undone. Each delays those of other revisions twice as long.")] = 0
    kills_seen: Annotated[int | None, doc("killCount when cuts were last reviewed.")] = None
    limit_cuts: Annotated[dict[str, LimitCut], doc("How far a Guaranteed pod's limits are lowered, by resource.")] = {}
    beside_hpa: Annotated[BesideHpa | None, doc("Set while the HPA is at its minimum.")] = None
    growth: Annotated[Growth | None, doc("Set when the memory limit was raised ahead of a kill.")] = None
    backfilled: Annotated[bool, doc("Whether Prometheus has been asked for earlier usage.")] = False
    written: Annotated[Written | None, doc("What the author wrote for the newest pod, and when that changed.")] = None
    baseline: Annotated[Requests | None, doc("The requests that savings count from. Default: the author's.")] = None
    outliers: Annotated[
        dict[str, dict[str, Peak]],
        doc("By resource: the requests of up to 50 pods, or in a DaemonSet nodes, that need more than the others."),
    ] = {}
    page_cache: Annotated[Peak | None, doc("The page cache in its working set, where that is much.")] = None
    needed_working_set: Annotated[
        Peak | None, doc("Its working set while it was reading its cache from disk again, or its node was short.")
    ] = None
    startup_memory: Annotated[Peak | None, doc("The cgroup's own peak in the first minutes of a run.")] = None

    def lapsed(self, now: float) -> bool:
        return self.updated_at is None or now >= to_seconds(self.updated_at) + KEPT_FOR

"""SizingPolicy and ClusterSizingPolicy. A rule that is left out is None here; policies/rules.py has the defaults."""

from enum import StrEnum
from typing import Annotated

from kube.objects import Wire
from kube.selectors import Selector
from policies.fields import Untyped, doc
from policies.windows import Window


class Mode(StrEnum):
    """How far Podtailor may go. Each mode does all that those before it do."""

    RECOMMEND = "Recommend"
    ON_CREATE = "OnCreate"
    IN_PLACE = "InPlace"
    AUTO = "Auto"

    def __init__(self, name: str) -> None:
        self.patches = name != "Recommend"
        self.resizes = name in ("InPlace", "Auto")
        self.evicts = name == "Auto"


MODES = tuple(Mode)


class OomRequest(StrEnum):
    FLOOR = "Floor"
    PROPORTIONAL = "Proportional"
    UNCHANGED = "Unchanged"


class UsageHeadroom(StrEnum):
    LEAN = "Lean"
    BALANCED = "Balanced"
    SAFE = "Safe"


class UsageLimits(StrEnum):
    FOLLOW = "Follow"
    UNCHANGED = "Unchanged"


class OomSpec(Wire, frozen=True):
    enabled: Annotated[
        bool | None, doc("Whether a kill raises the container's memory. Default: true. Kills are recorded either way.")
    ] = None
    bump_ratio: Annotated[float | None, doc("The floor is the killed size times this, 1 to 10. Default: 1.2.")] = None
    min_bump: Annotated[Untyped, doc("The floor is at least this far above the killed size. Default: 100Mi.")] = None
    repeat_ratio: Annotated[
        float | None, doc("The ratio for a kill at the floor within 10 minutes of a start, 1 to 10. Default: 2.")
    ] = None
    remember_for: Annotated[
        Untyped,
        doc(
            "How long after the kill the floor lapses. Default: 7d. Raise it for a job that runs less often than that."
        ),
    ] = None
    request: Annotated[
        str | None,
        doc(
            "How the request follows a raised limit, where there is room. Proportional, the default: by the same "
            "factor as the limit. Floor: it rises to the floor. Unchanged: only the limit rises. "
            "With no limit, in a Guaranteed pod, or after a kill for the node's lack of memory, it is always Floor."
        ),
    ] = None
    heap: Annotated[
        bool | None,
        doc(
            "Whether a runtime's death for lack of heap counts as a kill. The end of a dead container's log then "
            "shows in the pod's status, to anyone who can read the pod. Default: false. Only pods created afterwards "
            "are covered."
        ),
    ] = None


class MemorySpec(Wire, frozen=True):
    oom: Annotated[OomSpec, doc("What follows an out-of-memory kill.")] = OomSpec()
    min: Annotated[Untyped, doc("The least that Podtailor sets. What the author wrote is not bound by it.")] = None
    max: Annotated[
        Untyped,
        doc("The most that Podtailor sets. Default: the larger of 2Gi and 4 times the author's request or limit."),
    ] = None


class ThrottlingSpec(Wire, frozen=True):
    heal: Annotated[
        bool | None,
        doc("Raises a CPU limit that throttles its container, in steps and without a restart. Default: false."),
    ] = None
    tolerance: Annotated[
        float | None,
        doc("Seconds throttled for each second of CPU used, above which a container is throttled. Default: 0.2."),
    ] = None
    max_limit: Annotated[
        Untyped,
        doc("The most that healing raises a limit to. Default: the larger of 2 cores and 4 times the author's limit."),
    ] = None


class CpuSpec(Wire, frozen=True):
    limit: Annotated[Untyped, doc("The limit for a container that has none. It never cuts a request.")] = None
    limit_ratio: Annotated[
        float | None, doc("The limit is the author's request, if there is one, times this. 1 or more.")
    ] = None
    remove_limit: Annotated[bool | None, doc("Removes CPU limits. Default: false.")] = None
    overwrite: Annotated[
        bool | None, doc("Whether limit and limitRatio also replace a limit that the author set. Default: false.")
    ] = None
    max_limit: Annotated[
        Untyped,
        doc(
            "A cap on every container's limit; a container with none gets it. A request above it is cut too, with a "
            "warning."
        ),
    ] = None
    default_request: Annotated[
        Untyped, doc("The request for a container that has none when a limit is added. Default: 10m.")
    ] = None
    min_request: Annotated[Untyped, doc("The least request that usage may set.")] = None
    max_request: Annotated[Untyped, doc("The greatest request that usage may set.")] = None
    startup_boost: Annotated[
        float | None,
        doc(
            "A new pod's CPU is multiplied by this, 1 to 10, until it is Ready. Needs mode InPlace or Auto. Do not "
            "set it on a cluster that cannot resize pods in place."
        ),
    ] = None
    throttling: Annotated[ThrottlingSpec, doc("What follows when a CPU limit slows its container.")] = ThrottlingSpec()


class UsageSpec(Wire, frozen=True):
    resources: Annotated[
        tuple[str, ...] | None, doc("The requests that follow measured usage: cpu, memory. Default: none.")
    ] = None
    min_history: Annotated[
        Untyped, doc("Nothing is lowered on less history than this. Default: 24h for memory, and 7d for CPU.")
    ] = None
    headroom: Annotated[
        str | None, doc("The margin over measured memory: Lean, Balanced or Safe. Default: Balanced.")
    ] = None
    limits: Annotated[
        str | None,
        doc("Unchanged, the default: usage lowers no limit. Follow: a Guaranteed pod's limit follows its request."),
    ] = None
    beside_hpa: Annotated[
        bool | None, doc("Also sizes a resource that an HPA scales on by utilization. Default: false.")
    ] = None
    daily_cpu: Annotated[
        bool | None, doc("The CPU request follows the time of day. Needs mode InPlace or Auto. Default: false.")
    ] = None


class RulesSpec(Wire, frozen=True):
    memory: Annotated[MemorySpec, doc("Memory rules.")] = MemorySpec()
    cpu: Annotated[CpuSpec, doc("CPU rules. Set at most one of limit, limitRatio and removeLimit.")] = CpuSpec()
    usage: Annotated[UsageSpec, doc("Sizing from measured usage.")] = UsageSpec()
    freeze: Annotated[
        bool | None,
        doc("The sizes in force stay, and no cut starts. Kills are healed, and authors' edits pass. Default: false."),
    ] = None
    windows: Annotated[
        tuple[Window, ...] | None, doc("When a cut may start. A raise or an undoing never waits. Default: always.")
    ] = None


class Override(RulesSpec, frozen=True):
    workload: Annotated[
        str, doc("The workloads that this applies to, as NAME or KIND/NAME, where * is any text. Default: all.")
    ] = ""
    container: Annotated[str, doc("The containers that this applies to, where * is any text. Default: all.")] = ""
    ignore: Annotated[bool | None, doc("Leaves these containers alone.")] = None
    mode: Annotated[str | None, doc("The mode for these containers. Default: the policy's.")] = None


class SizingSpec(RulesSpec, frozen=True):
    pod_selector: Annotated[Selector, doc("The pods that this policy may govern. Default: all.")] = Selector()
    priority: Annotated[int, doc("Of two policies of one kind, the higher governs, then the first by name.")] = 0
    mode: Annotated[
        str | None,
        doc(
            "Recommend only records. OnCreate also patches new pods. InPlace also resizes running pods. "
            "Auto, the default, also evicts crash-looping pods."
        ),
    ] = None
    overrides: Annotated[
        tuple[Override, ...],
        doc(
            "Exceptions. Each changes only the fields that it names, and later ones win. limit, limitRatio and "
            "removeLimit count as one field. At most 2,000."
        ),
    ] = ()
    group_by: Annotated[
        tuple[str, ...] | None,
        doc(
            "Label keys. Pods that have the first label form one workload for each set of values. Default: none. At "
            "most 8. The label podtailor.io/workload comes before these, and these before the built-in groups. After "
            "an edit, floors and usage stay behind under the old name."
        ),
    ] = None
    replaced_by: Annotated[
        tuple[str, ...] | None,
        doc(
            "Kinds of owner that bring an evicted pod back, as KIND or GROUP/KIND. Default: none. At most 50. "
            "Without it, an operator's own pods are not evicted."
        ),
    ] = None


class NamespacedSizingSpec(SizingSpec, frozen=True):
    inherit: Annotated[
        bool,
        doc(
            "A field that this policy does not name comes from the ClusterSizingPolicy that would govern the pod "
            "otherwise, whose overrides apply before this policy's. Default: false, so it takes the defaults."
        ),
    ] = False


class ClusterSizingSpec(SizingSpec, frozen=True):
    namespace_selector: Annotated[Selector, doc("The namespaces that this policy covers. Default: all.")] = Selector()
    enforce: Annotated[
        bool, doc("Beats namespaced policies, and the podtailor.io/ignore label on a pod or workload.")
    ] = False

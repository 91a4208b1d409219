"""What a WorkloadProfile stores of Podtailor's own actions: those it has taken, and what holds the next one back."""

from enum import StrEnum
from typing import Annotated

from kube.objects import Wire
from kube.quantity import to_bytes
from policies.container_profile import Time, check_quantities
from policies.fields import doc


class Purpose(StrEnum):
    """What a pod is evicted or resized for."""

    HEAL = "heal"
    REAP = "reap"
    REBALANCE = "rebalance"
    USAGE = "usage"
    START = "start"
    SCHEDULE = "schedule"


class DisruptionOutcome(StrEnum):
    HELPED = "Helped"
    NO_HELP = "NoHelp"
    UNSIZED = "Unsized"


class ChangeOutcome(StrEnum):
    APPLIED = "Applied"
    REFUSED = "Refused"  # By the API server.
    PUT_OFF = "PutOff"  # By the kubelet.
    STRANDED = "Stranded"
    KILLED = "Killed"


class Disruption(Wire, frozen=True):
    at: Annotated[Time, doc("When it was asked for.")]
    purpose: Annotated[str, doc("heal, schedule, reap, rebalance or usage.")]
    pod: Annotated[str, doc("The pod's name.")]
    pod_uid: Annotated[str, doc("The pod's UID.")]
    node: Annotated[str, doc("The node that it ran on.")] = ""
    reason: Annotated[str, doc("Why.")] = ""
    restart: Annotated[bool, doc("True for a resize that restarts a container, false for an eviction.")] = False
    ready_before: Annotated[int, doc("If the pod was ready: how many of the workload's were.")] = 0
    newest_pod_at: Annotated[Time | None, doc("When the workload's newest pod had been created.")] = None
    newest_pods: Annotated[tuple[str, ...], doc("How the UIDs of the pods of that second begin.")] = ()
    memory: Annotated[dict[str, str], doc("For a heal: the size of each container that was too small.")] = {}
    outcome: Annotated[
        str, doc("Helped, NoHelp, or Unsized if the hook missed the replacement. Empty until known.")
    ] = ""
    judged_at: Annotated[Time | None, doc("When the outcome became known.")] = None
    restarts: Annotated[int | None, doc("For a restart: the sum of the pod's restart counts before it.")] = None
    lost: Annotated[str, doc("For a heal: what went with the pod, such as the data in an emptyDir.")] = ""

    def __post_init__(self) -> None:
        for size in self.memory.values():
            to_bytes(size)


class Change(Wire, frozen=True):
    """Something that Podtailor changed without a disruption. It stands for all pods that got it at the time."""

    at: Annotated[Time, doc("When it was made.")]
    action: Annotated[str, doc("What was done: Resized, SizedNewPod, or the reason of its Event.")]
    sizes: Annotated[str, doc("The sizes that it gave.")] = ""
    reason: Annotated[str, doc("Why.")] = ""
    pods: Annotated[tuple[str, ...], doc("The first pods that got it.")] = ()
    outcome: Annotated[str, doc("Applied, Refused, PutOff, Stranded or Killed. Empty until known.")] = ""


class Hold(Wire, frozen=True):
    reason: Annotated[str, doc("One word for what holds it back.")]
    message: Annotated[str, doc("The same, in full.")] = ""
    pod: Annotated[str, doc("The pod that it was last said of.")] = ""
    since: Annotated[Time | None, doc("Since when.")] = None


class RequestCap(Wire, frozen=True):
    until: Annotated[Time, doc("When requests may rise again.")]
    reason: Annotated[str, doc("Which pod found no node.")] = ""
    count: Annotated[int, doc("How many caps in a row this makes. Each holds twice as long as the last.")] = 1
    requests: Annotated[
        dict[str, dict[str, str]], doc("The most for each container, where that is more than its author's.")
    ] = {}
    resources: Annotated[tuple[str, ...], doc("The resources that are short. Default: cpu and memory.")] = ()

    def __post_init__(self) -> None:
        check_quantities(*self.requests.values())


class QuotaGrant(Wire, frozen=True):
    """A replacement may come while the evicted pod still counts. It is then refused and made again, not cut."""

    at: Annotated[Time, doc("When it was given. It holds for 2 minutes.")]
    request: Annotated[str, doc("The total memory request that the quota has room for once the old pod has gone.")] = (
        "0"
    )
    limit: Annotated[str, doc("The same for the total memory limit.")] = "0"

    def __post_init__(self) -> None:
        to_bytes(self.request), to_bytes(self.limit)

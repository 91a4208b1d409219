"""What an estimator is given, and what it gives back."""

from collections.abc import Callable, Sequence
from enum import StrEnum

import msgspec

from estimators.bounds import Bound
from kube.pods import Amounts, Container, ResourceName, Size
from kube.quantity import GI, MI, Bytes, to_bytes
from policies.container_profile import ContainerProfile
from policies.rules import Rules
from state.author_size import narrower
from state.autoscalers import AbsoluteTarget, AutoscaledResource


class SizingRule(StrEnum):
    """What `explain` and `preview` call each cause of a step. A bound goes by the name of its object."""

    OOM_FLOOR = "OOM floor"
    USAGE = "usage"
    GROWTH = "closing in on its limit"
    REDUCTION_UNDONE = "reduction undone"
    CPU_LIMIT = "cpu.limit"
    CPU_LIMIT_RATIO = "cpu.limitRatio"
    CPU_REMOVE_LIMIT = "cpu.removeLimit"
    CPU_MAX_LIMIT = "cpu.maxLimit"
    THROTTLING = "cpu.throttling.heal"
    BOOST = "cpu.startupBoost"
    MEMORY_MAX = "memory.max"
    REQUEST_CAP = "no room on a node"
    PRIORITY = "priority"
    SWAP = "swap"
    IN_PLACE = "in-place resize"


class SizingInput(msgspec.Struct, frozen=True, gc=False):
    """One container to be sized. Estimators start from `container.size`.

    In a new pod that is the size that arrived at the hook. `author` differs from it only if the hook has patched the
    pod before, and then comes from the pod's own annotation: good for not applying a ratio twice, but not trusted to
    widen a bound. A running pod is sized from its author's size again, and `running` is the size that it has now.
    """

    container: Container
    author: Size
    rules: Rules
    known: ContainerProfile
    now: float
    guaranteed: bool = False  # A step that would part request and limit is skipped.
    resizable: bool = True  # Whether the watcher can change the pod later.
    revision: str = ""
    daemon_node: str = ""  # The node of a DaemonSet's pod.
    pod_name: str = ""
    autoscalers: Sequence[AutoscaledResource] = ()
    absolute_targets: Sequence[AbsoluteTarget] = ()  # Only looked up where a limit may be lowered.
    bounds: Sequence[Bound] = ()  # Those that come from its workload, and not from its own profile.
    boost_bounds: Sequence[Bound] = ()  # Those that restrain only a startup boost.
    has_swap: bool = False  # Whether its node may have swap.
    # The rest is of a running pod.
    running: Size | None = None
    starting: bool = False  # It is not Ready.
    has_restarted: bool = False
    was_killed: bool = False  # The container's status shows a death for lack of memory.
    author_guessed: bool = False
    resized_by_hand_at: float = 0  # When it was last resized, if somebody else has resized it.

    @property
    def in_place(self) -> bool:
        return self.running is not None

    @property
    def ceiling(self) -> Bytes:
        author = self.author.memory if self.running else narrower(self.author.memory, self.container.size.memory)
        return memory_ceiling(self.rules, author, self.known if self.author_guessed else None)

    def steering_hpa(self, resource: ResourceName) -> str:
        """A sentence that names the HPA which divides usage by this request, or "" if there is none."""
        for autoscaled in self.autoscalers:
            if autoscaled.by_hpa and autoscaled.covers(self.container.name, resource):
                return autoscaled.reason
        return ""


class Step(msgspec.Struct, frozen=True, gc=False):
    """One step from the author's size to the final one. A step that changes nothing says why not."""

    resource: ResourceName
    amounts: Amounts
    rule: str
    why: str
    warning: bool = False


# An estimator sees the size that those before it proposed, and returns None where it has nothing to say.
Estimator = Callable[[SizingInput, Size], Step | None]


def memory_ceiling(rules: Rules, author: Amounts, if_guessed: ContainerProfile | None = None) -> Bytes:
    """The most memory that Podtailor gives a container.

    Pass its profile where `author` is only the size that a resized pod has now. The ceiling then follows the stored
    floors instead, or each raise would lift it.
    """
    if if_guessed is None:
        scaled = 4 * max(author.request or 0, author.limit or 0)
    else:
        scaled = max((to_bytes(floor.size) for floor in if_guessed.floors), default=0)
    return (rules.max_memory or max(2 * GI, scaled, rules.min_memory or 0)) // MI * MI

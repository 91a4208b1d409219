"""The lean record that is kept of each pod."""

import msgspec
from msgspec.structs import replace

from kube.pods import Container, Pod, Size
from kube.runtimes import Runtime


class OomKill(msgspec.Struct, frozen=True, gc=False):
    """`run` is the container's restart count in the run that was killed. The times are by the node's clock, and
    `started` is 0 where the status does not say. `heap_of` is set if a runtime exited for lack of heap."""

    started: float
    finished: float
    run: int = 0
    heap_of: Runtime | None = None


class ContainerState(msgspec.Struct, frozen=True, gc=False):
    """One container's status. `size` is what the kubelet says is in force, if it says.

    `kills` are the kernel's and `heap_deaths` a runtime's own: at most two, oldest first. `failed` says that the latest
    run to have ended did so with an error. No field holds text that the container wrote.
    """

    name: str
    restarts: int = 0
    running_since: float | None = None
    backing_off: bool = False
    completed: bool = False
    size: Size | None = None
    kills: tuple[OomKill, ...] = ()
    start_error: str = ""
    heap_deaths: tuple[OomKill, ...] = ()
    failed: bool = False


class NodeEviction(msgspec.Struct, frozen=True, gc=False):
    at: float
    message: str


class PodRecord(msgspec.Struct, frozen=True, gc=False):
    """Times are Unix seconds. `resize_pending` is Deferred or Infeasible while the kubelet puts a resize off."""

    pod: Pod
    uid: str
    created: float = 0
    deleting: bool = False
    phase: str = "Running"
    ready: bool = False
    ready_changed: float = 0
    states: tuple[ContainerState, ...] = ()
    resized_at: float = 0
    resize_pending: str = ""
    resizing: bool = False
    node_eviction: NodeEviction | None = None
    nominated_node: str = ""
    resize_message: str = ""  # The kubelet's words for `resize_pending`.
    resized_by_others: bool = False
    unschedulable: str = ""  # The scheduler's words, while it finds no node.
    source_hash: int = 0  # Of the JSON that `pod` was read from. Only a PodStore sets it.

    @property
    def live(self) -> bool:
        return not self.deleting and self.phase not in ("Succeeded", "Failed")

    @property
    def started(self) -> bool:
        """Whether any of its containers runs, or has run."""
        return any(state.running_since or state.restarts or state.kills or state.completed for state in self.states)

    @property
    def is_running(self) -> bool:
        """Whether any of its containers runs now."""
        for state in self.states:  # noqa: SIM110 (asked of every pod in each round, and `any` is slower)
            if state.running_since is not None:
                return True
        return False

    @property
    def troubled(self) -> bool:
        for state in self.states:  # Asked several times for each pod change, and `any` is slower.
            if state.kills or state.heap_deaths or state.start_error:
                return True
        return self.node_eviction is not None

    @property
    def containers_in_force(self) -> tuple[Container, ...]:
        """With the sizes that the kubelet has given them, which differ from the spec's while a resize waits."""
        sizes = {state.name: state.size for state in self.states if state.size}
        for container in self.pod.containers:
            if (size := sizes.get(container.name)) and size != container.size:
                return tuple(replace(one, size=sizes.get(one.name, one.size)) for one in self.pod.containers)
        return self.pod.containers

    @property
    def may_lack_memory(self) -> bool:
        """A container can crash-loop at a limit that is too low with no sign of a kill."""
        return self.troubled or any(state.backing_off for state in self.states)

    def state(self, container: str) -> ContainerState | None:
        for state in self.states:
            if state.name == container:
                return state
        return None

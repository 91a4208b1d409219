"""OOM kills of a container's child processes, which show in its cgroup's counter and not in its status.

They raise the floor like any other kill. The runtime reports such a container as OOMKilled whenever it ends later, so
recording a child's kill also marks that run as counted, and its end does not count again.
"""

from estimators.record_kills import ObservedKill
from kube.cgroups import ChildKill
from kube.pods import Size
from kube.records import PodRecord
from kube.times import to_seconds
from policies.container_profile import UID_PREFIX, ContainerProfile, KillCause


def new_child_kill(
    kill: ChildKill, record: PodRecord, name: str, author: Size, known: ContainerProfile
) -> ObservedKill | None:
    """The kill, unless the profile has it already."""
    container, state = record.pod.container(name), record.state(name)
    if container is None or state is None or state.running_since is None:
        return None
    # A new watcher sees only that there were kills in this run, and takes a stored one of that run for them all.
    stored = to_seconds(known.child_killed_at.get(record.uid[:UID_PREFIX]))
    if stored > (kill.since or state.running_since) or stored >= int(kill.at):
        return None
    memory = container.size.memory
    if not memory.limit:
        size, cause = max(memory.request or 0, kill.peak), KillCause.NO_LIMIT
    else:
        # Where the limit of that time is not known, the author's is the least that it can have been.
        size, cause = kill.limit or min(memory.limit, author.memory.limit or memory.limit), KillCause.CHILD
    ran_for = kill.at - state.running_since
    return ObservedKill(record.pod.name, record.uid, int(kill.at), size, ran_for, cause, state.restarts, child=True)

"""The WorkloadView: all that a decision about one workload reads.

The hook, the watcher and every command build one, and hand it to `planning.plan`. It reads a ClusterCache, which
watches fill in the two processes, and lists or files fill in a command.
"""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from estimators.observed import Observed
from estimators.oom_floor import live_floor
from kube.owners import Controller, Workload
from kube.pods import Pod
from kube.records import PodRecord
from placement.room import FreeRoom
from policies.container_profile import Floor
from policies.precedence import ResolvedPolicy
from policies.profile import ProfileSpec, empty_profile
from policies.rules import Rules
from state.author_size import AuthorSizes, as_written, author_sizes
from state.cache import ClusterCache
from state.revisions import revision_of

NO_RULES = Rules(ignore=True)
NOTHING_OBSERVED = Observed()


class NextPod(msgspec.Struct, frozen=True, gc=False):
    """A pod that is about to be created, as it reaches the hook.

    `replaces` is a pod that leaves before it comes, and frees its share of the quotas.
    """

    pod: Pod
    controller: Controller | None
    policy: ResolvedPolicy | None
    revision: str
    replaces: Pod | None = None


class Member(msgspec.Struct, frozen=True, gc=False):
    """One of the workload's pods, with what is looked up or worked out about it once."""

    record: PodRecord
    authors: AuthorSizes
    controller: Controller | None
    policy: ResolvedPolicy | None
    revision: str

    @property
    def pod(self) -> Pod:
        return self.record.pod

    def replacement(self) -> NextPod:
        """The pod that its controller would create in its place, before admission."""
        written, template = as_written(self.pod, self.authors), self.controller and self.controller.template
        if template and template.node:
            written = replace(written, node=template.node)
        return NextPod(written, self.controller, self.policy, self.revision, self.pod if self.record.live else None)


class WorkloadView(msgspec.Struct, frozen=True, gc=False):
    """The hook's view has a `next_pod` and no `members`. `room` is None where the other pods are not known."""

    cluster: ClusterCache
    workload: Workload
    profile: ProfileSpec
    now: float
    next_pod: NextPod | None = None
    members: Sequence[Member] = ()
    room: FreeRoom | None = None
    observed: Observed = NOTHING_OBSERVED
    # Records whose kills show no more, because the pod went or its status moved on before the watcher looked.
    departed: Sequence[Member] = ()

    @property
    def records(self) -> list[PodRecord]:
        return [member.record for member in self.members]

    @property
    def wanted(self) -> int | None:
        """How many pods the workload's controllers want, if they are all known."""
        controllers = {member.pod.owner: member.controller for member in self.members}.values()
        return sum(found.wanted for found in controllers if found) if controllers and all(controllers) else None

    def rules(self, member: Member, container: str) -> Rules:
        return member.policy.rules(self.workload, container) if member.policy else NO_RULES

    def floor(self, member: Member, container: str) -> Floor | None:
        """The OOM floor that holds for this container of this pod."""
        rules = self.rules(member, container)
        return None if rules.ignore else live_floor(self.profile.container(container), rules, self.now, member.revision)

    def with_profile(self, profile: ProfileSpec) -> "WorkloadView":
        return replace(self, profile=profile)

    def without_cap(self) -> "WorkloadView":
        return self.with_profile(replace(self.profile, request_cap=None))


def view_of_new_pod(
    cluster: ClusterCache,
    pod: Pod,
    now: float,
    *,
    workload: Workload | None = None,
    controller: Controller | None = None,
    policy: ResolvedPolicy | None = None,
    replaces: Pod | None = None,
) -> WorkloadView:
    """The view for a pod that is being admitted. What is not passed in is looked up."""
    controller = controller or cluster.controller(pod.namespace, pod.owner)
    workload = workload or cluster.workload(pod, controller) or Workload(pod.namespace, "", "")
    revision = revision_of(replaces or pod, workload)
    next_pod = NextPod(pod, controller, policy or cluster.policy_for(pod, controller), revision, replaces)
    return WorkloadView(cluster, workload, cluster.profile(workload) or empty_profile(workload), now, next_pod)


def view_of_pods(
    cluster: ClusterCache,
    workload: Workload,
    records: Iterable[PodRecord],
    now: float,
    *,
    profile: ProfileSpec | None = None,
    room: FreeRoom | None = None,
) -> WorkloadView:
    """The view of a workload's existing pods. Pass its profile if that is newer than the cache's."""
    profile = profile or cluster.profile(workload) or empty_profile(workload)
    # Replicas share their labels, annotations and containers, so most of them are looked up only once.
    alike: dict[object, Member] = {}
    members = []
    for record in records:
        pod = record.pod
        key = (pod.owner, id(pod.labels), id(pod.annotations), id(pod.containers), record.resized_at and record.uid)
        if known := alike.get(key):
            members.append(replace(known, record=record))
        else:
            members.append(alike.setdefault(key, member_of(cluster, workload, record, profile)))
    return WorkloadView(cluster, workload, profile, now, None, members, room)


def member_of(cluster: ClusterCache, workload: Workload, record: PodRecord, profile: ProfileSpec) -> Member:
    pod = record.pod
    controller = cluster.controller(pod.namespace, pod.owner)
    authors = author_sizes(record, profile, controller)
    return Member(record, authors, controller, cluster.policy_for(pod, controller), revision_of(pod, workload))

"""WorkloadProfile. All of it is in `spec`, so that `kubectl get -o yaml` and `kubectl apply` carry it whole."""

import hashlib
import re
from datetime import timedelta
from functools import lru_cache
from typing import Annotated

from msgspec.structs import replace

from kube.objects import Identity, Wire
from kube.owners import Workload
from kube.resources import Resource
from policies.container_profile import NOTHING_KNOWN, ContainerProfile, Time
from policies.fields import API_VERSION, doc
from policies.profile_actions import Change, Disruption, Hold, QuotaGrant, RequestCap
from policies.timeline import Period

PROFILES = Resource(API_VERSION, "WorkloadProfile", "workloadprofiles")
CHANGES_KEPT, CHANGE_PODS_KEPT = 40, 5
SAME_CHANGE_WITHIN = timedelta(minutes=30)


class WorkloadName(Wire, frozen=True):
    kind: Annotated[str, doc("The kind of the top owner; Pod for a bare pod; Group for pods grouped by labels.")]
    name: Annotated[str, doc("Its name.")]


class Summary(Wire, frozen=True):
    floors: Annotated[str, doc("Each container's floor.")] = ""
    kills: Annotated[int, doc("Kills of all containers.")] = 0
    last_kill_at: Annotated[Time | None, doc("The latest kill.")] = None
    recommended: Annotated[str, doc("Each container's recommended CPU and memory requests.")] = ""


class ProfileSpec(Wire, frozen=True):
    workload: Annotated[WorkloadName, doc("The workload, in this namespace.")]
    containers: Annotated[dict[str, ContainerProfile], doc("What is known of each container, by name.")] = {}
    disruptions: Annotated[tuple[Disruption, ...], doc("The latest evictions and restarts, oldest first.")] = ()
    holds: Annotated[dict[str, Hold], doc("What holds an action back now, by purpose.")] = {}
    quota_refused_at: Annotated[
        Time | None, doc("When a quota last refused one of its pods. New pods are not raised for a while after.")
    ] = None
    summary: Annotated[Summary, doc("Derived from the rest, for `kubectl get`.")] = Summary()
    request_cap: Annotated[RequestCap | None, doc("Set when raised requests left a pod with no node.")] = None
    quota_grant: Annotated[
        QuotaGrant | None, doc("Set before a crash-looping pod is replaced under a tight quota.")
    ] = None
    boost_refused_at: Annotated[
        Time | None, doc("When a startup boost could last not be taken back. New pods get none for 7 days.")
    ] = None

    changes: Annotated[tuple[Change, ...], doc("The latest 40 changes of the last 7 days, oldest first.")] = ()

    timeline: Annotated[tuple[Period, ...], doc("What sizing saved, and the limits that pods had, oldest first.")] = ()

    def with_change(self, change: Change) -> "ProfileSpec":
        """The profile with this as its latest change, or with its pod added to a recent one that is the same."""
        for index in reversed(range(len(self.changes))):
            known = self.changes[index]
            if abs(change.at - known.at) > SAME_CHANGE_WITHIN:
                break
            if replace(known, at=change.at, pods=change.pods, outcome=change.outcome) == change:
                merged = replace(known, pods=tuple(dict.fromkeys((*known.pods, *change.pods)))[:CHANGE_PODS_KEPT])
                return replace(self, changes=(*self.changes[:index], merged, *self.changes[index + 1 :]))
        return replace(self, changes=(*self.changes, change)[-CHANGES_KEPT:])

    def container(self, name: str) -> ContainerProfile:
        return self.containers.get(name, NOTHING_KNOWN)

    def with_container(self, name: str, entry: ContainerProfile) -> "ProfileSpec":
        containers = {**self.containers, name: entry}
        return replace(self, containers={key: known for key, known in containers.items() if known != NOTHING_KNOWN})

    @property
    def is_empty(self) -> bool:
        return self == ProfileSpec(self.workload, summary=self.summary, timeline=self.timeline)


class ProfileObject(Wire, frozen=True):
    spec: ProfileSpec
    metadata: Identity = Identity()


class Profile(Wire, frozen=True):
    workload: Workload
    spec: ProfileSpec
    resource_version: str = ""
    uid: str = ""


def empty_profile(workload: Workload) -> ProfileSpec:
    return ProfileSpec(WorkloadName(workload.kind, workload.name))


def profile_name(kind: str, name: str) -> str:
    """`deployment-api`. A hash keeps apart the names that had to be cut or changed to be valid."""
    plain = f"{kind.lower()}-{name}"
    # Nothing limits the length of a name in an owner reference, so a long one must not stay in the cache.
    return _valid_name(plain) if len(plain) < 512 else _valid_name.__wrapped__(plain)


@lru_cache(maxsize=2**15)
def _valid_name(plain: str) -> str:
    safe = re.sub(r"[^a-z0-9]+", "-", plain.lower())[:236].strip("-")
    return plain if safe == plain else f"{safe}.{hashlib.sha256(plain.encode()).hexdigest()[:16]}"


def summarise(spec: ProfileSpec) -> Summary:
    entries = sorted(spec.containers.items())
    recommended = [
        f"{name}={entry.usage.cpu or '-'}/{entry.usage.memory or '-'}"
        for name, entry in entries
        if entry.usage and (entry.usage.cpu or entry.usage.memory)
    ]
    return Summary(
        floors=",".join(f"{name}={entry.floor.size}" for name, entry in entries if entry.floor),
        kills=sum(entry.kill_count for _, entry in entries),
        last_kill_at=max((kill.at for _, entry in entries for kill in entry.kills), default=None),
        recommended=",".join(recommended),
    )


def read_profile(profile: ProfileObject) -> Profile:
    named, meta = profile.spec.workload, profile.metadata
    expected = profile_name(named.kind, named.name)
    if meta.name != expected:
        raise ValueError(f"the profile of {named.kind}/{named.name} must be named {expected}")
    return Profile(Workload(meta.namespace, named.kind, named.name), profile.spec, meta.resource_version, meta.uid)


def read_for_admission(profile: ProfileObject) -> Profile:
    """Without the histories, which are most of a profile and which sizing does not read."""
    spec = profile.spec
    containers = {
        name: ContainerProfile(
            entry.floor,
            usage=entry.usage and replace(entry.usage, history=""),
            other_floors=entry.other_floors,
            throttling=entry.throttling,
        )
        for name, entry in spec.containers.items()
    }
    lean = replace(spec, containers=containers, disruptions=(), holds={}, changes=(), timeline=(), summary=Summary())
    return Profile(read_profile(profile).workload, lean)

"""Every pod's record, grouped by workload."""

import threading
from collections.abc import Callable, Iterable

from kube.objects import Reference
from kube.owners import GROUP_KIND, Controller, Workload
from kube.pod_store import PodStore
from kube.pods import Pod
from kube.records import PodRecord
from kube.store import Store
from policies.fields import POLICY_ANNOTATION
from policies.precedence import AnySizing
from policies.profile import Profile, ProfileSpec
from state.author_size import AuthorSizes, author_sizes
from state.cache import ClusterCache, Namespace
from state.owners import has_learned

Listener = Callable[[Workload, PodRecord | None, PodRecord | None], None]

_KINDS_THAT_KEEP_THEIR_PODS = (GROUP_KIND, "DaemonSet", "CronJob")
# Too common to search a namespace for: the watcher copies such a profile to the new name of a pod that has left.
_KINDS_THAT_MOSTLY_KEEP_THEIR_PODS = ("Deployment", "StatefulSet")


class PodIndex:
    """The pod store, indexed by workload.

    A pod whose ReplicaSet or Job is not known yet waits outside any workload until that arrives. A pod moves when
    anything changes that `state.owners.workload_of` reads, and listeners see it leave one workload and join another.
    """

    def __init__(self, cache: ClusterCache) -> None:
        self.store: Store[PodRecord] = PodStore(self._sibling)
        self.listeners: list[Listener] = []
        # When the newest pod that the hook has patched was created: the sign that the hook works.
        self.last_sized_at = 0.0
        self._cache = cache
        self._lock = threading.Lock()
        self._members: dict[Workload, dict[str, PodRecord]] = {}
        self._workloads: dict[str, Workload] = {}
        self._waiting: dict[tuple[str, str], dict[str, PodRecord]] = {}
        self.store.listeners.append(self._pod_changed)
        for kind in ("ReplicaSet", "Job"):
            cache.controllers[kind].listeners.append(self._controller_changed)
        cache.controllers["ReplicationController"].listeners.append(self._replication_controller_changed)
        cache.policies.listeners.append(self._policy_changed)
        cache.cluster_policies.listeners.append(self._policy_changed)
        cache.namespaces.listeners.append(self._namespace_changed)
        cache.profiles.listeners.append(self._profile_changed)

    def workloads(self) -> list[Workload]:
        with self._lock:
            return list(self._members)

    def workloads_in(self, namespace: str) -> list[Workload]:
        with self._lock:
            found = dict.fromkeys(self._workloads.get(record.uid) for record in self.store.in_namespace(namespace))
        return list(filter(None, found))

    def of(self, workload: Workload) -> list[PodRecord]:
        """By name, which is the order in which a StatefulSet needs its pods back."""
        with self._lock:
            records = list(self._members.get(workload, {}).values())
        return sorted(records, key=lambda record: (len(record.pod.name), record.pod.name))

    def __contains__(self, uid: object) -> bool:
        """Whether a pod with this UID is in some workload."""
        with self._lock:
            return uid in self._workloads

    def workload_of(self, record: PodRecord) -> Workload | None:
        if workload := self._workloads.get(record.uid):
            return workload
        with self._lock:  # It may be on its way from one workload to another.
            return self._workloads.get(record.uid)

    def controller_of(self, record: PodRecord) -> Controller | None:
        return self._cache.controller(record.pod.namespace, record.pod.owner)

    def authors(self, record: PodRecord, profile: ProfileSpec | None = None) -> AuthorSizes:
        """What the author wrote for each container. Pass the workload's profile if it is newer than the cache's."""
        if profile is None and record.resized_at and (workload := self.workload_of(record)):
            profile = self._cache.profile(workload)
        return author_sizes(record, profile, self.controller_of(record))

    def reference(self, workload: Workload) -> Reference | None:
        """The workload's own object, which only its pods can name in full."""
        with self._lock:
            record = next(reversed(self._members.get(workload, {}).values()), None)
        if record is None or workload.kind == GROUP_KIND:
            return None
        controller = self.controller_of(record)
        for owner in (controller and controller.owner, record.pod.owner):
            if owner and (owner.kind, owner.name) == (workload.kind, workload.name):
                return Reference(owner.api_version, owner.kind, workload.namespace, owner.name, owner.uid)
        return None if record.pod.owner else Reference("v1", "Pod", workload.namespace, record.pod.name, record.uid)

    def _sibling(self, pod: Pod) -> Pod | None:
        """The workload's latest pod, which is likeliest to be of its revision; else its template."""
        workload = self._cache.workload(pod)
        with self._lock:
            if members := self._members.get(workload) if workload else None:
                return next(reversed(members.values())).pod
        controller = self._cache.controller(pod.namespace, pod.owner)
        return controller.template if controller else None

    def _pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        if new and POLICY_ANNOTATION in new.pod.annotations:
            self.last_sized_at = max(self.last_sized_at, new.created)
        with self._lock:
            before = after = self._workloads.get(old.uid) if old else None
            if before and old and new and old.pod is new.pod and old.uid == new.uid:
                self._members[before][new.uid] = new  # As with most changes, only its status differs.
            else:
                before = self._remove(old) if old else None
                after = self._add(new, self._workload_after(old, new, before)) if new else None
        same_pod = old and new and old.uid == new.uid and before == after
        if before and not same_pod:
            self._tell(before, old, None)
        if after:
            self._tell(after, old if same_pod else None, new)

    def _workload_after(self, old: PodRecord | None, new: PodRecord, before: Workload | None) -> Workload | None:
        """A pod that has outlived its ReplicaSet or Job stays where it was."""
        if old is None or (old.uid, old.pod.owner) != (new.uid, new.pod.owner):
            return self._cache.workload(new.pod)
        same = (old.pod.labels, old.pod.annotations) == (new.pod.labels, new.pod.annotations)
        return before if same and before else self._cache.workload(new.pod) or before

    def _policy_changed(self, old: AnySizing | None, new: AnySizing | None) -> None:
        """A policy that groups nothing can still win pods from one that does, or lose them to it."""
        changed, cache = new or old, self._cache
        if changed is None or (old and old.spec) == (new and new.spec):
            return
        for namespace in [changed.namespace] if changed.namespace else self.store.namespaces():
            policies = (old, *cache.policies.in_namespace(namespace), *cache.cluster_policies)
            if any(policy and policy.spec and (policy.spec.group_by or policy.spec.overrides) for policy in policies):
                self.regroup(self.store.in_namespace(namespace))

    def _namespace_changed(self, old: Namespace | None, new: Namespace | None) -> None:
        if new and (old and old.labels) != new.labels:
            self.regroup(self.store.in_namespace(new.name))

    def _profile_changed(self, old: Profile | None, new: Profile | None) -> None:
        changed = new or old
        if changed is None or changed.workload.kind in _KINDS_THAT_KEEP_THEIR_PODS:
            return
        if has_learned(old.spec if old else None) != has_learned(new.spec if new else None):
            self.regroup(self.of(changed.workload))
            if changed.workload.kind not in _KINDS_THAT_MOSTLY_KEEP_THEIR_PODS:
                self.regroup(self._owned_by(changed.workload))

    def _owned_by(self, owner: Workload) -> list[PodRecord]:
        def is_owned(record: PodRecord) -> bool:
            controller = self.controller_of(record)
            above = controller and controller.owner
            return (record.pod.owner or record.pod).name == owner.name or bool(above and above.name == owner.name)

        return list(filter(is_owned, self.store.in_namespace(owner.namespace)))

    def regroup(self, records: Iterable[PodRecord]) -> None:
        """Moves each of these pods whose workload has changed."""
        for uid in [record.uid for record in records]:
            with self._lock:
                before = self._workloads.get(uid)
                if before is None:
                    continue
                record = self._members[before][uid]
                after = self._cache.workload(record.pod)
                if after is None or after == before:
                    continue
                self._remove(record)
                self._add(record, after)
            self._tell(before, record, None)
            self._tell(after, None, record)

    def _controller_changed(self, old: Controller | None, new: Controller | None) -> None:
        if new is None:
            return
        with self._lock:
            records = list(self._waiting.pop((new.namespace, new.name), {}).values())
            if old and old.owner != new.owner:
                # Adopted or orphaned: its pods now belong to another workload.
                pods = self.store.in_namespace(new.namespace)
                owned = [record for record in pods if record.pod.owner and record.pod.owner.uid == new.uid]
                records += [record for record in owned if self._remove(record)]
            filed = [(self._add(record, self._cache.workload(record.pod)), record) for record in records]
        for workload, record in filed:
            if workload:
                self._tell(workload, None, record)

    def _replication_controller_changed(self, old: Controller | None, new: Controller | None) -> None:
        if new and (old and old.owner) != new.owner:
            pods = self.store.in_namespace(new.namespace)
            self.regroup(record for record in pods if record.pod.owner and record.pod.owner.uid == new.uid)

    def _add(self, record: PodRecord, workload: Workload | None) -> Workload | None:
        pod = record.pod
        if workload is None:
            self._waiting.setdefault((pod.namespace, pod.owner.name if pod.owner else ""), {})[record.uid] = record
            return None
        members = self._members.setdefault(workload, {})
        # The key that is there already, so that replicas share one.
        workload = self._workloads[next(iter(members))] if members else workload
        members[record.uid], self._workloads[record.uid] = record, workload
        return workload

    def _remove(self, record: PodRecord) -> Workload | None:
        pod, workload = record.pod, self._workloads.pop(record.uid, None)
        if workload:
            del self._members[workload][record.uid]
            if not self._members[workload]:
                del self._members[workload]
        elif (key := (pod.namespace, pod.owner.name if pod.owner else "")) in self._waiting:
            self._waiting[key].pop(record.uid, None)
            if not self._waiting[key]:
                del self._waiting[key]
        return workload

    def _tell(self, workload: Workload, old: PodRecord | None, new: PodRecord | None) -> None:
        for listener in self.listeners:
            listener(workload, old, new)

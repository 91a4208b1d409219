"""Copies a profile that is stored under a pod's owner to the name that the pod's workload has now.

Earlier releases kept one profile for a whole RayCluster, and one for each revision of a DeploymentConfig. Such pods
stay under the old name until the copy exists, so their floors and usage are in force throughout. The old profile is
left to expire, and is still there after a rollback.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from kube.owners import Workload
from kube.quantity import to_bytes
from kube.records import PodRecord
from policies.container_profile import ContainerProfile
from policies.profile import ProfileSpec, WorkloadName, summarise
from state.cache import ClusterCache
from state.owners import better_name_than_owner, workload_of
from state.pods import PodIndex
from watcher.actions.profile_writer import ProfileWriter
from watcher.runtime.controller import Reconciler

WAIT_FOR_WATCH = 1.0


class RenamedProfileController(Reconciler[Workload]):
    """Its keys are the new names."""

    def __init__(self, cache: ClusterCache, pods: PodIndex, profiles: ProfileWriter) -> None:
        super().__init__()
        self._cache, self._pods, self._profiles = cache, pods, profiles
        pods.listeners.append(self._pod_changed)

    def resync(self) -> Iterable[Workload]:
        return {name for record in self._pods.store if (name := self._awaited_name(record))}

    def reconcile(self, workload: Workload) -> float | None:
        in_namespace = self._pods.store.in_namespace(workload.namespace)
        waiting = [record for record in in_namespace if self._awaited_name(record) == workload]
        if not waiting:
            return None
        if self._cache.profile(workload):
            self._pods.regroup(waiting)
            return None
        old_names = sorted({name for record in waiting if (name := self._pods.workload_of(record))})
        copy = _merged(workload, [self._profiles.get(name) for name in old_names])
        self._profiles.update(workload, lambda stored: copy if stored.is_empty else stored)
        return WAIT_FOR_WATCH

    def _awaited_name(self, record: PodRecord) -> Workload | None:
        """The name that the pod would have but for its owner's profile, if it does not have that name yet."""
        pod, controller = record.pod, self._pods.controller_of(record)
        better = better_name_than_owner(pod, controller)
        if better is None or self._pods.workload_of(record) in (None, better):
            return None
        return better if workload_of(pod, controller, self._cache.selecting_policy(pod)) == better else None

    def _pod_changed(self, workload: Workload, old: PodRecord | None, new: PodRecord | None) -> None:
        if self.active and new and not old and (name := self._awaited_name(new)):
            self.enqueue(name)


def _merged(workload: Workload, old: list[ProfileSpec]) -> ProfileSpec:
    """One profile from those of several revisions or runs: for each container, the entry with the highest floor."""

    def weight(known: ContainerProfile) -> tuple[int, float]:
        return to_bytes(known.floor.size) if known.floor else 0, known.usage.observed_seconds if known.usage else 0

    names = sorted({name for spec in old for name in spec.containers})
    containers = {name: max((spec.container(name) for spec in old), key=weight) for name in names}
    # Evictions and changes stay behind, so that `history` lists each once.
    merged = replace(
        old[-1], workload=WorkloadName(workload.kind, workload.name), containers=containers, disruptions=(), changes=()
    )
    return replace(merged, holds={}, summary=summarise(merged))

"""The one controller that sizes a workload: it stores what has happened, makes a plan, and carries the plan out."""

import threading
from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from estimators.view import WorkloadView, view_of_new_pod
from kube.cgroups import Figures
from kube.client.events import Event
from kube.events import ObservedEvent
from kube.owners import Controller, Workload
from kube.records import PodRecord
from planning.notices import notices
from planning.outcomes import with_outcomes
from planning.plan import plan
from planning.steps import Plan
from policies.fields import POLICY_ANNOTATION
from policies.kind import Policy
from policies.profile import Profile
from state.author_size import was_changed
from watcher import metrics
from watcher.actions.events import EventRecorder
from watcher.actions.steps import StepRunner
from watcher.controllers.storms import CALM, KillStorms
from watcher.runtime.controller import Reconciler
from watcher.views import Views, lacks_a_pod

MAX_DEPARTED = 100
# A pod this new, seen without its patch, was missed by the hook rather than made before the policy.
JUST_CREATED = 10.0


class WorkloadController(Reconciler[Workload]):
    workers = 4

    def __init__(self, views: Views, steps: StepRunner, events: EventRecorder) -> None:
        super().__init__()
        self._views, self._steps, self._events = views, steps, events
        self._cache, self._pods, self._profiles = cache, pods, _ = views.cache, views.pods, views.profiles
        # Records whose kills show no more, because the pod went or its status moved on before we looked.
        self._departed: dict[Workload, deque[PodRecord]] = {}
        self._departures = threading.Lock()
        self._storms = KillStorms()
        self._untold: dict[Workload, list[Event]] = {}  # In a storm, Events too wait until the kills are stored.
        self._stranded: dict[Workload, int] = {}
        pods.listeners.append(self._pod_changed)
        cache.profiles.listeners.append(self._profile_changed)
        cache.policies.listeners.append(self._policy_changed)
        cache.cluster_policies.listeners.append(self._policy_changed)
        cache.autoscalers.on_change(self._enqueue_namespace)
        cache.namespaces.listeners.append(lambda old, new: self._enqueue_namespace(new.name) if old and new else None)
        for kind, store in cache.controllers.items():
            store.listeners.append(partial(self._controller_changed, kind))
        views.signals.cgroups.listeners.append(self._cgroups_read)
        views.sandbox_failures.listeners.append(self._sandbox_failed)
        views.create_failures.listeners.append(self._create_failed)

    def resync(self) -> Iterable[Workload]:
        lacking = (own for name in self._cache.quotas.namespaces() for own, _ in self._views.lacking_pods(name))
        profiles = (profile.workload for profile in self._cache.profiles)
        return {*self._pods.workloads(), *profiles, *lacking, *self._departed.copy()}

    def reconcile(self, workload: Workload) -> float | None:
        now = self._views.clock()
        has_kills, in_storm = self._storms.take_kills(workload, now), self._storms.holds_up(workload.namespace, now)
        if in_storm and not has_kills:
            return CALM
        if not in_storm:
            self._tell_events(workload)
        with self._departures:
            departed = list(self._departed.get(workload, ()))
        if not (has_kills or departed or self._needs_a_plan(workload)):
            return None
        namespace, view = self._cache.namespaces.get("", workload.namespace), self._views.of(workload, departed)
        if namespace.deleting if namespace else not view.members:
            self._drop_departed(workload, departed)  # Nothing can be stored there any more.
            self._keep_waiting(view, None)
            return None
        view = self._store_outcomes(view)
        self._drop_departed(workload, departed)
        if in_storm:
            return CALM  # Healing waits until the other kills are stored.
        self._tell_events(workload)
        view = self._steps.settle(view)
        planned = plan(view, self._views.settings.limits)
        self._keep_waiting(view, planned)
        return self._steps.carry_out(view, planned)

    def _needs_a_plan(self, workload: Workload) -> bool:
        """False for most workloads: their pods are as written and well, and their profiles hold only measurements."""
        views, namespace = self._views, workload.namespace
        if self._is_being_sized(workload) or workload in views.wanting_room_since:
            return True
        has_profile = self._profiles.find(workload) is not None
        for record in self._pods.of(workload):
            if _needs_care(record) or views.signals.cgroups.child_kills(record):
                return True
            if has_profile and self._follows_usage(workload, record):
                return True
        return views.create_failures.has_any(namespace) or workload in dict(views.lacking_pods(namespace))

    def _follows_usage(self, workload: Workload, record: PodRecord) -> bool:
        if policy := self._cache.policy_for(record.pod):
            return any(policy.rules(workload, container.name).usage_resources for container in record.pod.containers)
        return False

    def _store_outcomes(self, view: WorkloadView) -> WorkloadView:
        before, after = self._profiles.update(view.workload, lambda stored: with_outcomes(view.with_profile(stored)))
        view = view.with_profile(after)
        for name, known in after.containers.items():
            if (earlier := before.container(name)).kill_count < known.kill_count:
                metrics.KILLS.inc(known.kill_count - earlier.kill_count)
                if bumps := sum(bool(kill.floor) for kill in known.kills if kill not in earlier.kills):
                    metrics.BUMPS.inc(bumps)
                if bumps or known.floors != earlier.floors:
                    self._steps.hook_must_see(view.workload)
        for notice in notices(view, before):
            self._untold.setdefault(view.workload, []).append(Event(*notice))
        return view

    def _tell_events(self, workload: Workload) -> None:
        for event in self._untold.pop(workload, ()):
            self._events.tell(workload, event)

    def _keep_waiting(self, view: WorkloadView, planned: Plan | None) -> None:
        since, workload = self._views.wanting_room_since, view.workload
        if planned and planned.wanting_room:
            since[workload] = {key: view.observed.wanting_room_since.get(key, view.now) for key in planned.wanting_room}
            self._stranded[workload] = planned.stranded
        elif since.pop(workload, None):
            del self._stranded[workload]
        else:
            return
        metrics.STRANDED.set(sum(self._stranded.copy().values()))

    def _drop_departed(self, workload: Workload, recorded: list[PodRecord]) -> None:
        with self._departures:
            left = [record for record in self._departed.pop(workload, ()) if record not in recorded]
            if left:
                self._departed[workload] = deque(left, MAX_DEPARTED)

    def _pod_changed(self, workload: Workload, old: PodRecord | None, new: PodRecord | None) -> None:
        if not self.active:
            return
        if old and old.troubled and (new is None or not _kills(old) <= _kills(new)):
            with self._departures:
                self._departed.setdefault(workload, deque(maxlen=MAX_DEPARTED)).append(old)
        if new and not old:
            self._count_if_unsized(workload, new)
        if new and new.troubled and not _kills(new) <= (_kills(old) if old else set()):
            # A status holds only the latest kill, so storing a new one goes before the healing in its namespace.
            self._store_kill(workload)
        elif (old and _needs_care(old)) or (new and _needs_care(new)) or self._is_being_sized(workload):
            self.enqueue(workload)

    def _store_kill(self, workload: Workload) -> None:
        self._storms.add_kill(workload, self._views.clock())
        self.enqueue(workload, urgent=True)

    def _is_being_sized(self, workload: Workload) -> bool:
        """Usage that no request follows gives a plan nothing to do, and most profiles hold nothing else."""
        profile = self._profiles.find(workload)
        if profile is None:
            return False
        spec = profile.spec
        if spec.holds or spec.disruptions or spec.request_cap or spec.quota_grant or workload in self._views.latest:
            return True
        for known in spec.containers.values():
            if known.floor or known.authors or known.resizes or known.heap_resizes:
                return True
            if known.throttling and known.throttling.raised:
                return True
        return False

    def _count_if_unsized(self, workload: Workload, record: PodRecord) -> None:
        now = self._views.clock()
        if POLICY_ANNOTATION not in record.pod.annotations and now < record.created + JUST_CREATED:
            sizing = plan(view_of_new_pod(self._cache, record.pod, now, workload=workload)).next_pod
            if sizing.mode.patches and sizing.changed:
                metrics.UNSIZED.inc()

    def _profile_changed(self, old: Profile | None, new: Profile | None) -> None:
        if changed := new or old:
            self.enqueue(changed.workload)

    def _policy_changed(self, old: Policy[Any] | None, new: Policy[Any] | None) -> None:
        if (changed := new or old) and (old and old.spec) != (new and new.spec):
            self._enqueue_namespace(changed.namespace)

    def _controller_changed(self, kind: str, old: Controller | None, new: Controller | None) -> None:
        is_short = new and lacks_a_pod(new) and self._cache.quotas.has_any(new.namespace)
        if new and is_short and (found := self._views.template_of(kind, new)):
            self.enqueue(found[0], delay=1)

    def _cgroups_read(self, record: PodRecord, figures: Mapping[str, Figures]) -> None:
        has_new_kill = any(one.child_kill and one.child_kill.at == one.read_at for one in figures.values())
        if has_new_kill and (workload := self._pods.workload_of(record)):
            self._store_kill(workload)

    def _sandbox_failed(self, old: ObservedEvent | None, new: ObservedEvent | None) -> None:
        record = self._pods.store.get(new.about.namespace, new.about.name) if new else None
        if record and (workload := self._pods.workload_of(record)):
            self.enqueue(workload)

    def _create_failed(self, old: ObservedEvent | None, new: ObservedEvent | None) -> None:
        if new and (found := self._views.refused_pod(new)):
            self.enqueue(found[0])

    def _enqueue_namespace(self, namespace: str) -> None:
        if not namespace:
            self.enqueue_all()
        elif self.active:
            for workload in self._pods.workloads_in(namespace):
                self.enqueue(workload)


def _kills(record: PodRecord) -> set[object]:
    return {(state.name, kill.run) for state in record.states for kill in (*state.kills, *state.heap_deaths)}


def _needs_care(record: PodRecord) -> bool:
    """Whether a plan could have a step for this pod even with no profile."""
    return record.phase == "Pending" or was_changed(record) or record.troubled

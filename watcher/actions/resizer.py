"""Resizes pods in place, and keeps track of which new limits can be trusted and what has been refused."""

from collections.abc import Iterable, Mapping
from functools import partial

from msgspec.structs import replace

from disruption.checks import SETTLES_IN, Refusal
from disruption.decision import GONE
from disruption.healing import retry_bounds
from disruption.resizing import ResizeKind, kind_of
from estimators.heap_deaths import with_heap_resize
from estimators.kills import untrusted_resize
from kube.client.api import STRATEGIC_PATCH, Api, ApiError
from kube.client.events import Event
from kube.owners import Workload
from kube.pods import Pod, Size
from kube.quantity import format_memory
from kube.records import PodRecord
from kube.resize import describe_resize, resize_patch, restarts_container
from kube.resources import PODS
from kube.times import HOUR, MINUTE, Clock, to_datetime
from planning.outcomes import RESIZED
from policies.container_profile import Resize
from policies.profile import CHANGES_KEPT, ProfileSpec
from policies.profile_actions import Change, ChangeOutcome, Purpose
from policies.reasons import EventReason, HoldReason
from state.author_size import with_author_sizes
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher import metrics
from watcher.actions.events import EventRecorder
from watcher.actions.gate import Gate
from watcher.actions.profile_writer import ProfileWriter
from watcher.actions.refused_resizes import RefusedResizes
from watcher.settings import Settings

AT_ONCE = 10
MAX_UNTRUSTED = 100
RETRY_REFUSED, RETRY_PUT_OFF = 10 * MINUTE, HOUR


class Resizer:
    def __init__(
        self,
        api: Api,
        clock: Clock,
        settings: Settings,
        cache: ClusterCache,
        pods: PodIndex,
        profiles: ProfileWriter,
        events: EventRecorder,
        gate: Gate,
    ) -> None:
        self._api, self._clock, self._settings, self._cache = api, clock, settings, cache
        self._pods, self._profiles, self._events, self._gate = pods, profiles, events, gate
        self._refused = RefusedResizes(clock)

    def note_if_put_off(self, workload: Workload, record: PodRecord) -> None:
        """Takes in a resize of ours that the pod's status shows the kubelet to have put off."""
        if (
            record.resize_pending
            and not record.resized_by_others
            and record.containers_in_force != record.pod.containers
        ):
            self._note_put_off(workload, record)

    def refused(self, records: Iterable[PodRecord]) -> dict[str, dict[str, float]]:
        """By pod UID: the kinds of resize that were refused lately, and until when they are not asked for again."""
        now = self._clock()
        found = ((record.uid, self._refused.of(record.uid)) for record in records if record.uid in self._refused)
        return {uid: {kind: now + why.retry_in for kind, why in kinds.items()} for uid, kinds in found if kinds}

    def resize(self, record: PodRecord, sizes: Mapping[str, Size], purpose: Purpose, reason: str) -> Refusal | None:
        """Gives containers these sizes. Returns None when it is asked for, else the refusal, which is reported."""
        workload, pod = self._pods.workload_of(record), record.pod
        if workload is None:
            return GONE
        if refused := self._check(workload, record, sizes):
            return self._events.hold(workload, purpose, pod.name, refused)
        change = Change(to_datetime(self._clock()), RESIZED, describe_resize(pod, sizes), reason[:500], (pod.name,))
        ask = partial(self._ask, workload, record, sizes, change)
        try:
            if pod.node and restarts_container(record.containers_in_force, sizes):
                refused = self._gate.restart(record, purpose, reason, ask)
            else:
                ask()
        except ApiError as error:
            if error.status <= 0 or error.is_transient:
                raise
            refused = GONE if error.status == 409 else self._note_refused(workload, record, sizes, purpose, error)
        if refused:
            return refused
        self._refused.asked(record.uid)
        metrics.RESIZES.labels(purpose, "asked").inc()
        message = f"Resized pod {pod.name} in place ({describe_resize(pod, sizes)}): {reason}"
        known = self._profiles.get(workload).containers.values()
        if purpose is Purpose.HEAL and any(
            resize.pod_uid == record.uid for one in known for resize in one.heap_resizes
        ):
            message += "; a heap that follows the limit grows only when the container next starts"
        self._events.tell(workload, Event(EventReason.RESIZED, message))
        return None

    def _check(self, workload: Workload, record: PodRecord, sizes: Mapping[str, Size]) -> Refusal | None:
        if self._settings.dry_run:
            message = f"the watcher runs with --dry-run; it would get {describe_resize(record.pod, sizes)}"
            return Refusal(HoldReason.DRY_RUN, message)
        profile, recent = self._profiles.get(workload), self._clock() - MINUTE
        # Withdrawing a resize that waits must not wait for that very resize.
        for name in () if record.resize_pending else sizes:
            resizes = profile.container(name).resizes
            if len(resizes) >= MAX_UNTRUSTED or sum(resize.at.timestamp() > recent for resize in resizes) >= AT_ONCE:
                return Refusal(HoldReason.RESIZES_PENDING, "the kubelets have not confirmed the last resizes yet", 5)
        return self._refused.of(record.uid).get(kind_of(record.pod.containers, sizes))

    def _ask(self, workload: Workload, record: PodRecord, sizes: Mapping[str, Size], change: Change) -> None:
        pod = record.pod
        body = self._api.get(PODS.path(pod.namespace, pod.name))
        meta, fresh = self._pods.store.read(body) if body else (None, None)
        if meta is None or fresh is None or not fresh.live or _runs(fresh) != _runs(record):
            raise ApiError(409, "the pod has changed")
        resize = Resize(fresh.uid, to_datetime(self._clock()))

        def note(profile: ProfileSpec) -> ProfileSpec:
            profile = with_author_sizes(profile, fresh, self._pods.authors(fresh, profile))
            policy = self._cache.policy_for(pod)
            for name, size in sizes.items():
                if policy and policy.rules(workload, name).heap:
                    profile = with_heap_resize(profile, fresh, name, size, resize)
            return _with_untrusted_resize(profile, fresh, sizes, resize).with_change(change)

        before, _ = self._profiles.update(workload, note)
        try:
            patch = resize_patch(fresh.pod, sizes, {"resourceVersion": meta.resource_version})
            self._api.patch(PODS.path(pod.namespace, pod.name, "resize"), patch, STRATEGIC_PATCH)
        except ApiError as error:
            if 0 < error.status < 500:  # Otherwise it may have gone through, and the pod's status will tell.
                refused = None if error.status == 409 else replace(change, outcome=ChangeOutcome.REFUSED)
                self._profiles.update(workload, partial(_without_resize, before, fresh.uid, change, refused))
            raise

    def _note_refused(
        self, workload: Workload, record: PodRecord, sizes: Mapping[str, Size], purpose: Purpose, error: ApiError
    ) -> Refusal:
        metrics.RESIZES.labels(purpose, "refused").inc()
        unsupported = error.status in (404, 405)
        why = "this cluster cannot resize pods in place" if unsupported else str(error)[:300]
        refusal = Refusal(HoldReason.RESIZE_REFUSED, why, RETRY_REFUSED)
        self._refused.add(
            record.uid, list(ResizeKind) if unsupported else [kind_of(record.pod.containers, sizes)], refusal
        )
        return self._events.hold(workload, purpose, record.pod.name, refusal)

    def _note_put_off(self, workload: Workload, record: PodRecord) -> None:
        asked = {container.name: container.size for container in record.pod.containers}
        deferred, kind = record.resize_pending == "Deferred", kind_of(record.containers_in_force, asked)
        # Only a request can lack room.
        kind = ResizeKind.HIGHER_REQUEST if deferred else kind
        known = self._refused.of(record.uid)
        # The status may still be about the resize before the last.
        if kind in known or (known and self._refused.since_asked(record.uid) < SETTLES_IN):
            return
        message = (
            f"the kubelet calls its resize {record.resize_pending}: {record.resize_message or 'it gives no reason'}"
        )
        refusal = Refusal(HoldReason.RESIZE_PUT_OFF, message, RETRY_PUT_OFF, warning=not deferred)
        self._refused.add(record.uid, [kind], refusal)
        self._events.hold(workload, Purpose.USAGE, record.pod.name, refusal)
        if kind is ResizeKind.CUT and self._is_boosted(workload, record.pod):
            now = to_datetime(self._clock())
            self._profiles.update(workload, lambda profile: replace(profile, boost_refused_at=now))

    def _is_boosted(self, workload: Workload, pod: Pod) -> bool:
        policy = self._cache.policy_for(pod)
        return policy is not None and any(
            policy.rules(workload, container.name).startup_boost for container in pod.containers
        )


def _without_resize(
    before: ProfileSpec, uid: str, change: Change, refused: Change | None, profile: ProfileSpec
) -> ProfileSpec:
    """The profile as it was before a resize that the API server did not take, with `refused` in its history."""
    for name, known in profile.containers.items():
        own = [resize for resize in before.container(name).resizes if resize.pod_uid == uid]
        resizes = (*(resize for resize in known.resizes if resize.pod_uid != uid), *own)
        profile = profile.with_container(name, replace(known, resizes=resizes))
    changes = (past for past in profile.changes if past != change)
    return replace(profile, changes=tuple(filter(None, (*changes, refused)))[-CHANGES_KEPT:])


def _runs(record: PodRecord) -> object:
    """Equal for two records only if the same pod has the same sizes, and its containers the same runs."""
    return record.uid, record.pod.containers, [(state.restarts, state.running_since) for state in record.states]


def _with_untrusted_resize(
    profile: ProfileSpec, record: PodRecord, sizes: Mapping[str, Size], resize: Resize
) -> ProfileSpec:
    for container in record.pod.containers:
        state, limit = record.state(container.name), container.size.memory.limit
        if container.name not in sizes or state is None or not limit or sizes[container.name].memory.limit == limit:
            continue
        known = profile.container(container.name)
        earlier = untrusted_resize(known, record)
        is_retry = container.name in retry_bounds(record, profile)
        noted = replace(resize, run=state.restarts, before=earlier.before if earlier else format_memory(limit))
        noted = replace(noted, retried=bool(earlier and (earlier.retried or is_retry)))
        others = tuple(resize for resize in known.resizes if resize is not earlier)
        profile = profile.with_container(container.name, replace(known, resizes=(*others, noted)))
    return profile

"""Tells people what happened to a workload, and what is held back."""

from collections.abc import Container

from msgspec.structs import replace

from disruption.checks import Refusal
from kube.client.events import Event, Events
from kube.objects import Reference
from kube.owners import Workload
from kube.times import Clock, to_datetime
from policies.profile import PROFILES, ProfileSpec, profile_name
from policies.profile_actions import Hold, Purpose
from policies.reasons import HoldReason
from state.pods import PodIndex
from watcher import metrics
from watcher.actions.profile_writer import ProfileWriter

_PHRASES: dict[Purpose, str] = {
    Purpose.HEAL: "is not healed",
    Purpose.SCHEDULE: "is not replaced",
    Purpose.REAP: "is not reaped",
    Purpose.REBALANCE: "is not moved",
    Purpose.START: "cannot start",
}


class EventRecorder:
    def __init__(self, events: Events, pods: PodIndex, profiles: ProfileWriter, clock: Clock) -> None:
        self._events, self._pods, self._profiles, self._clock = events, pods, profiles, clock

    def tell(self, workload: Workload, event: Event) -> None:
        """An Event on the workload, or on its profile while it has no pod to name it."""
        about = self._pods.reference(workload)
        if about is None:
            profile, name = self._profiles.find(workload), profile_name(workload.kind, workload.name)
            about = Reference(
                PROFILES.api_version, PROFILES.kind, workload.namespace, name, profile.uid if profile else ""
            )
        self._events.emit(about, event)

    def hold(self, workload: Workload, purpose: Purpose, pod: str, refusal: Refusal) -> Refusal:
        """Reports a refusal in a metric, in one Event for each reason, and in the profile, where `explain` reads it."""
        metrics.REFUSED.labels(purpose, refusal.reason).inc()
        phrase = "waits to be healed" if refusal.reason == HoldReason.IN_PLACE_FIRST else _PHRASES.get(purpose)
        message = f"Pod {pod} {phrase or 'is not resized'}: {refusal.message}"
        hold = Hold(refusal.reason, refusal.message, pod, to_datetime(self._clock()))

        def note(profile: ProfileSpec) -> ProfileSpec:
            known = profile.holds.get(purpose)
            # Pods that are held back for different reasons must not take turns to write theirs.
            if known and (known.reason == hold.reason or (known.pod != pod and self._is_live(workload, known.pod))):
                return profile
            return replace(profile, holds={**profile.holds, purpose: hold})

        self._profiles.update(workload, note)
        self.tell(workload, Event(refusal.reason, message, refusal.warning, key=purpose))
        return refusal

    def _is_live(self, workload: Workload, pod: str) -> bool:
        return any(record.pod.name == pod and record.live for record in self._pods.of(workload))

    def keep_only(self, workload: Workload, purpose: Purpose, reasons: Container[str]) -> None:
        """Releases the hold on record, unless its reason is one of those that still apply."""
        known = self._profiles.get(workload).holds.get(purpose)
        if known and known.reason not in reasons:
            self.release(workload, purpose)

    def release(self, workload: Workload, purpose: Purpose) -> None:
        """Nothing holds this purpose back any more."""
        self._profiles.update(workload, lambda profile: without_hold(profile, purpose))


def without_hold(profile: ProfileSpec, purpose: Purpose) -> ProfileSpec:
    return replace(profile, holds={key: hold for key, hold in profile.holds.items() if key != purpose})

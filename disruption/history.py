"""Edits the list of past disruptions in a workload's profile."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from disruption.checks import restart_count
from kube.records import PodRecord
from kube.times import to_datetime
from policies.container_profile import UID_PREFIX, Resize
from policies.profile import ProfileSpec
from policies.profile_actions import Disruption

DISRUPTIONS_KEPT = 20
_NEWEST_PODS_KEPT = 200


def with_state_before(disruption: Disruption, record: PodRecord, pods: Sequence[PodRecord], now: float) -> Disruption:
    """The disruption, with what later tells its replacement from the workload's other pods, and shows recovery."""
    newest = max(member.created for member in (record, *pods))
    others_ready = sum(pod.live and pod.ready and pod.uid != record.uid for pod in pods)
    return replace(
        disruption,
        at=to_datetime(now),
        ready_before=others_ready + 1 if record.ready else 0,
        restarts=restart_count(record) if disruption.restart else None,
        newest_pod_at=to_datetime(newest),
        newest_pods=tuple(pod.uid[:UID_PREFIX] for pod in pods if pod.created == newest)[:_NEWEST_PODS_KEPT],
    )


def with_disruption(profile: ProfileSpec, disruption: Disruption) -> ProfileSpec:
    """The profile with this as its latest disruption. Adding it twice, as a retried write does, adds it once."""
    earlier = replacing_disruption(profile, disruption, None).disruptions
    return replace(profile, disruptions=(*earlier, disruption)[-DISRUPTIONS_KEPT:])


def replacing_disruption(profile: ProfileSpec, old: Disruption, new: Disruption | None) -> ProfileSpec:
    """The profile with `new` in the place of `old`, or without `old`."""
    swapped = (
        new if (disruption.pod_uid, disruption.at) == (old.pod_uid, old.at) else disruption
        for disruption in profile.disruptions
    )
    return replace(profile, disruptions=tuple(filter(None, swapped)))


def keeping_resizes(profile: ProfileSpec, keep: Callable[[str, Resize], bool]) -> ProfileSpec:
    """The profile with only those untrusted resizes that `keep` is true of, given the container's name."""
    for name, known in profile.containers.items():
        if (kept := tuple(resize for resize in known.resizes if keep(name, resize))) != known.resizes:
            profile = profile.with_container(name, replace(known, resizes=kept))
    return profile

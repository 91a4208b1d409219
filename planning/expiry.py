"""What in a profile has expired: floors, kills, usage and past disruptions."""

from collections.abc import Callable

from msgspec.structs import replace

from estimators.constraints.collect import live_grant
from estimators.throttling_heal import unexpired_throttling
from estimators.usage.boost import NO_BOOST_FOR
from kube.times import DAY, to_seconds
from policies.container_profile import ContainerProfile
from policies.profile import ProfileSpec
from state.cache import QUOTA_HOLD

NOTICE = DAY
DISRUPTIONS_LAPSE = 7 * DAY


def without_expired(profile: ProfileSpec, remember_for: Callable[[str], int], now: float) -> ProfileSpec:
    """The profile as it should be now. `remember_for` gives a container's `memory.oom.rememberFor`, in seconds."""
    for name, known in profile.containers.items():
        if (kept := _kept(known, remember_for(name), now)) != known:
            profile = profile.with_container(name, kept)
    refused_at = profile.quota_refused_at if now < to_seconds(profile.quota_refused_at) + QUOTA_HOLD else None
    disruptions = tuple(
        disruption for disruption in profile.disruptions if now < disruption.at.timestamp() + DISRUPTIONS_LAPSE
    )
    cap = profile.request_cap
    return replace(
        profile,
        quota_refused_at=refused_at,
        disruptions=disruptions,
        changes=tuple(change for change in profile.changes if now < change.at.timestamp() + DISRUPTIONS_LAPSE),
        # A cap that has ended is remembered for a while, so that the next one holds for longer.
        request_cap=cap if cap and now < cap.until.timestamp() + DAY else None,
        quota_grant=live_grant(profile, now),
        boost_refused_at=profile.boost_refused_at
        if now < to_seconds(profile.boost_refused_at) + NO_BOOST_FOR
        else None,
    )


def _kept(known: ContainerProfile, remember_for: int, now: float) -> ContainerProfile:
    known = known.with_floors(floor for floor in known.floors if now < floor.lapses_at(remember_for))
    # While a floor stands, so do the kills that explain it.
    kills = (
        known.kills if known.floor else tuple(kill for kill in known.kills if now < kill.at.timestamp() + remember_for)
    )
    return replace(
        known,
        counted=known.counted if kills or known.forgotten_at else {},
        kills=kills,
        child_killed_at=known.child_killed_at if kills or known.forgotten_at else {},
        throttling=unexpired_throttling(known.throttling, remember_for, now),
        kill_count=known.kill_count if kills else 0,
        forgotten_at=known.forgotten_at if now < to_seconds(known.forgotten_at) + remember_for else None,
        usage=known.usage if known.usage and not known.usage.lapsed(now) else None,
    )


def last_used(profile: ProfileSpec) -> float:
    """When anything was last recorded in the profile, or 0."""
    times = [disruption.at for disruption in profile.disruptions]
    for known in profile.containers.values():
        times += [kill.at for kill in known.kills]
        times += filter(None, [known.forgotten_at, known.usage.updated_at if known.usage else None])
        times += [known.throttling.at] if known.throttling else []
    return max(map(to_seconds, times), default=0)

"""cpu.throttling.heal: raises a CPU limit that throttles its container, and takes the raise back from a spin loop.

A busy server and a spin loop look alike under a limit that is too low: both use all of it. They differ once it is
raised. The server gets its work done and pauses, which proves the raise. The loop fills each raise, or holds whole
cores, without a pause. So the limit rises in steps, and only a proven one is kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from estimators.bounds import Bound
from estimators.estimator import SizingInput, SizingRule
from estimators.throttling import MEASUREMENT_LASTS, slowdown
from kube.cgroups import CpuFigures
from kube.pods import Amounts
from kube.quantity import Millis, format_cpu, to_millis
from kube.times import DAY, HOUR, MINUTE, doubling, format_time, to_datetime
from policies.reasons import EventReason
from policies.rules import Rules
from policies.sizing import UsageLimits
from policies.throttling import CpuRaise, Spin, Throttling

MAX_STEP = 4
# A pod is judged after this long at one limit, and counts as throttled from this many seconds of waiting.
LEAST_OBSERVED, LEAST_THROTTLED = 25, 1
SPIN_AFTER = 3 * MINUTE
FIRST_SPIN_WAIT, LONGEST_SPIN_WAIT = DAY, 32 * DAY
# A spin this soon after the last wait has ended doubles the next.
SPIN_REMEMBERED = 7 * DAY
# A stored slowdown outlasts a quiet hour. A figure within tolerance is written more seldom, as nearly all are.
THROTTLED_RENEWAL, THROTTLED_KEPT, QUIET_RENEWAL = 10 * MINUTE, HOUR, 6 * HOUR


class MeasuredPod(NamedTuple):
    """One pod's copy of the container."""

    name: str
    author_limit: Millis | None
    guaranteed: bool
    cpu: CpuFigures


class Notice(NamedTuple):
    """An Event. `message` follows the container's name."""

    reason: EventReason
    message: str
    pod: str


def throttling_bound(given: SizingInput) -> Bound | None:
    """Only the limit rises, unless the pod is Guaranteed."""
    stored, rules = given.known.throttling, given.rules
    raised = stored.raised if stored and rules.heal_throttling else None
    if raised is None or raised.author_limit != _format(given.author.cpu.limit):
        return None
    least = min(to_millis(raised.limit), highest_limit(rules, given.author.cpu.limit, given.guaranteed))
    why, until = f"a CPU limit of {raised.raised_from} throttled it", raised.lapses_at(rules.remember_for)
    if given.guaranteed and (hpa := given.steering_hpa("cpu")):
        why = f"not raised: {why}, but its request would have to rise too, and {hpa}; raise both in the template"
        return Bound("cpu", Amounts(), SizingRule.THROTTLING, why, until=until, warning=True)
    return Bound("cpu", Amounts(None, least), SizingRule.THROTTLING, why, until=until)


def highest_limit(rules: Rules, author_limit: Millis | None, guaranteed: bool) -> Millis:
    """The most that healing raises a limit to."""
    own = rules.throttling_max_limit or max(2000, 4 * (author_limit or 0))
    return min(filter(None, (own, rules.max_limit, rules.max_request if guaranteed else None)))


def unexpired_throttling(stored: Throttling | None, remember_for: int, now: float) -> Throttling | None:
    """Drops a raise that has lapsed, and all of the record once nothing in it counts any more."""
    if stored is None:
        return None
    raised = stored.raised if stored.raised and now < stored.raised.lapses_at(remember_for) else None
    spin = stored.spin if stored.spin and now < stored.spin.until.timestamp() + SPIN_REMEMBERED else None
    is_recent = now - stored.at.timestamp() <= MEASUREMENT_LASTS
    return replace(stored, raised=raised, spin=spin) if raised or spin or is_recent else None


def most_throttled(pods: Sequence[MeasuredPod]) -> MeasuredPod | None:
    """The pod that is slowed most, of those that have been observed for long enough."""
    judged = (pod for pod in pods if pod.cpu.observed >= LEAST_OBSERVED)
    return max(judged, key=lambda pod: (pod.cpu.ratio, -pod.cpu.limit), default=None)


def review_throttling(
    stored: Throttling | None, pods: Sequence[MeasuredPod], rules: Rules, now: float
) -> tuple[Throttling | None, Notice | None]:
    """What to store of one container after these measurements, and what to tell. `pods` are oldest first."""
    # In a rollout that changes the limit, the old pods say nothing of the new one.
    pods = [pod for pod in pods if pod.author_limit == pods[-1].author_limit]
    worst = most_throttled(pods)
    if worst is None:
        return stored, None
    stored = unexpired_throttling(stored, rules.remember_for, now)
    known = _with_measurement(stored, worst.cpu, rules.throttling_tolerance, now)
    if not (rules.heal_throttling and rules.mode.patches):
        return replace(known, raised=None), _policy_throttles(worst, rules, None)
    raised = known.raised if known.raised and known.raised.author_limit == _format(worst.author_limit) else None
    raised = raised and _with_proof(_renewed(raised, pods, rules, now), pods)
    may_step = known.spin is None or now >= known.spin.until.timestamp()
    if may_step and (stepped := _step(raised, pods, rules, now)):
        return replace(known, raised=stepped), None
    if raised and (trying := [pod for pod in _on_trial(raised, pods) if pod.cpu.restless_for]):
        spinner = max(trying, key=lambda pod: pod.cpu.restless_for)
        if spinner.cpu.restless_for >= SPIN_AFTER:
            return _taken_back(known, raised, spinner, now)
        return replace(known, raised=raised), None
    if raised and not raised.healed and (notice := _healed(raised, pods, rules)):
        return replace(known, raised=replace(raised, healed=True), spin=None), notice
    return replace(known, raised=raised), _policy_throttles(worst, rules, raised)


def _with_measurement(stored: Throttling | None, cpu: CpuFigures, tolerance: float, now: float) -> Throttling:
    at, limit, ratio = to_datetime(now), format_cpu(cpu.limit), round(cpu.ratio, 3)
    if stored is None:
        return Throttling(at, limit, ratio)
    was_throttled, same_limit = stored.ratio > tolerance, stored.limit == limit
    if ratio > tolerance:
        wait = THROTTLED_RENEWAL if was_throttled and same_limit else 0
    elif was_throttled:
        wait = THROTTLED_KEPT if same_limit else 0
    else:
        wait = QUIET_RENEWAL if same_limit else THROTTLED_RENEWAL
    return replace(stored, at=at, limit=limit, ratio=ratio) if now - stored.at.timestamp() >= wait else stored


def _is_throttled(pod: MeasuredPod, rules: Rules) -> bool:
    cpu = pod.cpu
    enough = cpu.observed >= LEAST_OBSERVED and cpu.recently_throttled >= LEAST_THROTTLED
    return enough and cpu.ratio > rules.throttling_tolerance


def _needed_limit(pod: MeasuredPod) -> Millis:
    return slowdown(pod.cpu.limit, pod.cpu.ratio, tolerance=0).needed_limit or pod.cpu.limit


def _step(raised: CpuRaise | None, pods: Sequence[MeasuredPod], rules: Rules, now: float) -> CpuRaise | None:
    """The next raise, if a pod is throttled and a higher limit than the present raise is due."""
    steps = [
        (min(_needed_limit(pod), MAX_STEP * pod.cpu.limit, highest_limit(rules, pod.author_limit, pod.guaranteed)), pod)
        for pod in pods
        if _is_throttled(pod, rules) and not _was_cut(pod, rules)
    ]
    limit, pod = max(steps, key=lambda step: step[0], default=(0, pods[0]))
    # Pods that have yet to get the present raise ask for a little more or less each time.
    present = to_millis(raised.limit) if raised else 0
    if limit <= (pod.cpu.limit if pod.cpu.limit >= present else present * (1 + rules.throttling_tolerance)):
        return None
    at = to_datetime(now)
    if raised:
        return replace(raised, limit=format_cpu(limit), raised_at=at, needed_at=at, healed=False)
    return CpuRaise(format_cpu(limit), format_cpu(pod.cpu.limit), at, at, _format(pod.author_limit))


def _was_cut(pod: MeasuredPod, rules: Rules) -> bool:
    """Whether usage lowered its limit. That cut is undone first, and may be all that throttles it."""
    follows = "cpu" in rules.usage_resources and rules.usage_limits is UsageLimits.FOLLOW and not rules.overwrite
    return follows and pod.cpu.limit < min(pod.author_limit or 0, rules.max_limit or pod.author_limit or 0)


def _needs_more_than(pod: MeasuredPod, limit: Millis) -> bool:
    """A mean above the limit shows it, and so does a burst that reaches even the higher limit."""
    return pod.cpu.cores * 1000 > limit or (pod.cpu.limit >= limit and pod.cpu.ratio >= 0.001)


def _renewed(raised: CpuRaise, pods: Sequence[MeasuredPod], rules: Rules, now: float) -> CpuRaise:
    due = now - raised.needed_at.timestamp() >= min(QUIET_RENEWAL, rules.remember_for / 4)
    needed = any(_needs_more_than(pod, to_millis(raised.raised_from)) for pod in pods)
    return replace(raised, needed_at=to_datetime(now)) if due and needed else raised


def _on_trial(raised: CpuRaise, pods: Sequence[MeasuredPod]) -> list[MeasuredPod]:
    """The pods that run with a limit which is not proven yet."""
    proven = to_millis(raised.proven or raised.raised_from)
    return [pod for pod in pods if proven < min(pod.cpu.limit, to_millis(raised.limit))]


def _with_proof(raised: CpuRaise, pods: Sequence[MeasuredPod]) -> CpuRaise:
    """Beside a pod that never pauses, a replica proves the raise only if it needs the raise itself."""
    on_trial, before = _on_trial(raised, pods), to_millis(raised.proven or raised.raised_from)
    resting = [pod for pod in on_trial if pod.cpu.resting_for >= LEAST_OBSERVED]
    if len(resting) < len([pod for pod in pods if pod in on_trial or pod.cpu.restless_for]):
        resting = [pod for pod in resting if _needs_more_than(pod, before)]
    if not resting:
        return raised
    return replace(raised, proven=format_cpu(min(max(pod.cpu.limit for pod in resting), to_millis(raised.limit))))


def _taken_back(known: Throttling, raised: CpuRaise, spinner: MeasuredPod, now: float) -> tuple[Throttling, Notice]:
    count = known.spin.count + 1 if known.spin else 1
    until = now + doubling(FIRST_SPIN_WAIT, count, LONGEST_SPIN_WAIT)
    message = (
        f"used {spinner.cpu.cores:.1f} cores without a pause at a CPU limit of "
        f"{format_cpu(spinner.cpu.limit)}, like a spin loop, so its limit goes back to "
        f"{raised.proven or raised.raised_from} and is not raised again before {format_time(until)}. "
        "If that is real work, raise the limit in the template"
    )
    kept = replace(raised, limit=raised.proven, healed=True) if raised.proven else None
    notice = Notice(EventReason.CPU_SPINNING, message, spinner.name)
    return replace(known, raised=kept, spin=Spin(to_datetime(until), count)), notice


def _healed(raised: CpuRaise, pods: Sequence[MeasuredPod], rules: Rules) -> Notice | None:
    worst = most_throttled([pod for pod in pods if raised.proven and pod.cpu.limit >= to_millis(raised.proven)])
    if worst is None or worst.cpu.ratio > rules.throttling_tolerance:
        return None
    message = (
        f"is no longer throttled: its CPU limit was raised from {raised.raised_from} to {format_cpu(worst.cpu.limit)}, "
        "which new pods get too. `podtailor write` puts it in your manifests"
    )
    return Notice(EventReason.THROTTLING_HEALED, message, worst.name)


def _policy_throttles(worst: MeasuredPod, rules: Rules, raised: CpuRaise | None) -> Notice | None:
    """Tells of throttling at a limit that is the policy's doing. An author's own limit shows in reports only."""
    limit = worst.cpu.limit
    at_highest = rules.heal_throttling and limit >= highest_limit(rules, worst.author_limit, worst.guaranteed)
    if not _is_throttled(worst, rules) or not (at_highest or (limit != worst.author_limit and raised is None)):
        return None
    if limit == rules.max_limit:
        remedy = "cpu.maxLimit caps it: raise that"
    elif at_highest:
        field = "cpu.maxRequest" if worst.guaranteed and limit == rules.max_request else "cpu.throttling.maxLimit"
        remedy = f"healing stops at {field}: raise that"
    elif _was_cut(worst, rules):
        remedy = "usage.limits: Follow lowered it, and that is undone"
    elif rules.cpu_limit or rules.limit_ratio:
        field = "cpu.limit" if rules.cpu_limit else "cpu.limitRatio"
        remedy = f"{field} set it: raise that" + ("" if rules.heal_throttling else ", or set cpu.throttling.heal: true")
    else:
        return None
    slowed = slowdown(limit, worst.cpu.ratio, rules.throttling_tolerance)
    return Notice(EventReason.CPU_THROTTLED, f"is {slowed}. In its policy, {remedy}", worst.name)


def _format(limit: Millis | None) -> str:
    return format_cpu(limit) if limit else ""

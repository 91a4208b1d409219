"""cpu.startupBoost: more CPU until the pod is Ready, wherever a resize can then take it back."""

import math

from estimators.bounds import Bound
from estimators.estimator import SizingInput, SizingRule, Step
from estimators.request_cap import capped_resources
from estimators.usage.requests import turned_guaranteed
from kube.pods import Amounts, Size
from kube.times import DAY, to_seconds
from policies.profile import ProfileSpec
from policies.profile_actions import RequestCap
from state.author_size import narrower

NO_BOOST_FOR = 7 * DAY


def boost_bound(why: str, until: float = math.inf) -> Bound:
    """A bound under which a pod gets no boost."""
    return Bound("cpu", Amounts(), SizingRule.BOOST, why, at_most=True, until=until)


def boost_bounds(profile: ProfileSpec, cap: RequestCap | None) -> list[Bound]:
    """What a workload's earlier pods say against a boost."""
    bounds = []
    if refused_at := profile.boost_refused_at:
        bounds.append(boost_bound("an earlier one could not be taken back", to_seconds(refused_at) + NO_BOOST_FOR))
    if cap and "cpu" in capped_resources(cap):
        bounds.append(boost_bound("a pod of this workload found no node with room", cap.until.timestamp()))
    return bounds


def take_boost_back(given: SizingInput, size: Size) -> Step | None:
    """Starts a second pass of admission from the CPU before the boost, so that it is never applied twice.

    It only ever lowers, so a false claim about what the author wrote gains nothing.
    """
    if given.author.cpu == size.cpu or given.in_place or not _has_boost(given):
        return None
    plain = narrower(given.author.cpu, size.cpu)
    if given.guaranteed:
        plain = Amounts(plain.request, plain.request) if plain.request else size.cpu
    return None if plain == size.cpu else Step("cpu", plain, SizingRule.BOOST, "the boost is only for its start")


def boost(given: SizingInput, size: Size) -> Step | None:
    ratio, cpu = given.rules.startup_boost, size.cpu
    if not ratio or not _has_boost(given) or not cpu.request:
        return None
    if not given.author.cpu.request and not cpu.limit:
        return None  # Only usage gave it a request, so there might be none to go back to.
    request, limit = math.ceil(cpu.request * ratio), cpu.limit and math.ceil(cpu.limit * ratio)
    if cap := given.rules.max_limit:
        # Just under the cap, or the pod could turn Guaranteed, and a resize could not turn it back.
        request = max(cpu.request, min(request, cap if given.guaranteed else cap - 1))
    if running := given.running:
        if not given.starting or (running.cpu.request or 0) <= cpu.request:
            return None
        request, limit = min(request, running.cpu.request or 0), limit and min(limit, running.cpu.limit or limit)
    if why := _why_not(given, cpu.request, request):
        return Step("cpu", cpu, SizingRule.BOOST, f"no boost, as {why}")
    boosted = Amounts(request, request if given.guaranteed else limit)
    return Step("cpu", boosted, SizingRule.BOOST, f"{float(ratio):g} times the CPU until the pod is Ready")


def _has_boost(given: SizingInput) -> bool:
    if (given.rules.startup_boost or 1) == 1:
        return False
    container = given.container
    can_shrink = given.resizable and container.role != "init" and "cpu" not in container.restarts_on_resize
    return can_shrink and not turned_guaranteed(given)


def _why_not(given: SizingInput, plain: int, boosted: int) -> str:
    if given.guaranteed and not (plain % 1000 and boosted % 1000):
        return "a static CPU manager would pin whole cores of a Guaranteed pod, and refuse to take them back"
    holding = (bound.why for bound in given.boost_bounds if bound.holds(given.now, given.revision, given.daemon_node))
    return next(holding, "") or given.steering_hpa("cpu")

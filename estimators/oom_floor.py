"""The OOM floor: which one holds for a revision, and how it raises a container."""

from collections.abc import Sequence
from itertools import takewhile

from estimators.bounds import Bound
from estimators.estimator import SizingInput, SizingRule, Step
from kube.pods import Amounts
from kube.quantity import Bytes, round_up_to_mi, to_bytes
from policies.container_profile import ContainerProfile, Floor
from policies.rules import Rules
from policies.sizing import OomRequest
from state.author_size import narrower
from state.autoscalers import left_alone


def live_floor(known: ContainerProfile, rules: Rules, now: float, revision: str = "") -> Floor | None:
    """The highest floor that holds for pods of this revision, and has not lapsed."""
    if known.floor is None or not rules.oom_enabled:
        return None
    if not known.other_floors:
        return (
            known.floor if known.floor.holds_for(revision) and now < known.floor.lapses_at(rules.remember_for) else None
        )
    holding = [
        floor for floor in known.floors if floor.holds_for(revision) and now < floor.lapses_at(rules.remember_for)
    ]
    return max(holding, key=lambda floor: (floor.uncut, floor.revision == revision), default=None)


def floor_bound(given: SizingInput) -> Bound | None:
    """The limit heals, and the request follows as far as that takes nothing from an autoscaler or other nodes."""
    floor = live_floor(given.known, given.rules, given.now, given.revision)
    if floor is None:
        return None
    least, memory = round_up_to_mi(max(floor.uncut, given.rules.min_memory or 0)), given.container.size.memory
    why, until = f"it was OOM-killed at {floor.killed_size}", floor.lapses_at(given.rules.remember_for)
    needs_request = given.guaranteed or not memory.limit
    author = narrower(given.author.memory, memory)
    request = floor_request(given.rules, author, floor, least, given.ceiling, needs_request)
    # An HPA would scale in, and a VPA evict the pod for a request that is not its own.
    autoscaler = left_alone(given.autoscalers, given.container.name, "memory") if given.autoscalers else None
    if given.daemon_node and floor.nodes and given.daemon_node not in floor.nodes:
        only_limit, not_raised = f"{why} on other nodes", f"{why} on other nodes only"
    elif autoscaler and request > (memory.request or 0) and not _beats_autoscaler(floor, needs_request):
        only_limit = f"{why}, and {autoscaler}"
        not_raised = f"{why}, but {autoscaler}; it is raised if it is killed again, or you can raise it in the template"
    else:
        return Bound("memory", Amounts(request, least), SizingRule.OOM_FLOOR, why, until=until)
    if needs_request:
        return Bound("memory", Amounts(), SizingRule.OOM_FLOOR, f"not raised: {not_raised}", until=until)
    why = f"{only_limit}, so only its limit rises"
    return Bound("memory", Amounts(None, least), SizingRule.OOM_FLOOR, why, until=until)


def _beats_autoscaler(floor: Floor, needs_request: bool) -> bool:
    """Whether the pod goes on being killed, and only a higher request can stop that."""
    return not floor.isolated and (needs_request or floor.request is not None)


def request_for_cut_limit(given: SizingInput, steps: Sequence[Step], memory: Amounts) -> Amounts:
    """A request that only followed its limit up, in proportion to the limit that quotas and LimitRanges have left."""
    floor = live_floor(given.known, given.rules, given.now, given.revision)
    if floor is None or given.guaranteed or not memory.limit or given.rules.oom_request is not OomRequest.PROPORTIONAL:
        return memory
    earlier = takewhile(lambda step: step.rule != SizingRule.OOM_FLOOR, steps)
    before = [given.container.size.memory, *(step.amounts for step in earlier if step.resource == "memory")][-1]
    author = narrower(given.author.memory, given.container.size.memory)
    request = floor_request(given.rules, author, floor, memory.limit, given.ceiling, in_full=False)
    return Amounts(memory.request and min(memory.request, max(request, before.request or 0)), memory.limit)


def floor_request(rules: Rules, author: Amounts, floor: Floor, size: Bytes, ceiling: Bytes, in_full: bool) -> Bytes:
    """The request that a floor of this size calls for. With `in_full`, a limit cannot rise alone."""
    if rules.oom_request is OomRequest.FLOOR or in_full:
        return size
    if rules.oom_request is OomRequest.UNCHANGED:
        return 0
    limit, for_node = min(size, ceiling), min(size, to_bytes(floor.request or 0))
    if not author.limit or limit <= author.limit:
        return for_node
    return max(for_node, round_up_to_mi(-(-(author.request or 0) * limit // author.limit)))

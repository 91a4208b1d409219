"""What usage and the author's edits say about an OOM floor: that it is still needed, too high, or needless."""

from msgspec.structs import replace

from estimators.oom_floor import live_floor
from estimators.runtimes import fills_its_memory
from estimators.usage.learning import stored_bytes
from estimators.usage.observed import ObservedContainer, Replica
from kube.quantity import Bytes, format_memory, round_up_to_mi, to_bytes
from kube.times import HOUR, to_datetime, to_seconds
from policies.container_profile import ContainerProfile, Floor
from policies.rules import Rules
from policies.usage import Written

# Samples miss the very top of a peak, so this close to a size counts as reaching it.
REACHES = 0.9


def review_floors(known: ContainerProfile, seen: ObservedContainer, now: float) -> ContainerProfile:
    """Ends the floors that an edit has made needless, and renews or relaxes that of the newest revision."""
    if known.floor is None or (newest := seen.newest) is None:
        return known
    written, rules = (known.usage and known.usage.written) or Written(), seen.rules
    known = known.with_floors(floor for floor in known.floors if not _is_needless(floor, seen, written))
    floor = live_floor(known, rules, now, newest.revision)
    if floor is None or not seen.used:
        return known
    # Renewing is a write, so it is done only as often as keeps the floor well away from lapsing.
    renewed_at = floor.lapses_at(rules.remember_for) - rules.remember_for
    is_due = now >= renewed_at + min(6 * HOUR, rules.remember_for / 4)
    if is_due and (rules.freeze or _is_needed(floor, newest, seen.used, written)):
        floor = replace(floor, needed_at=to_datetime(now))
    if not rules.cuts_wait(now):
        floor = _relaxed(floor, known, seen.used, rules)
    return known if floor in known.floors else known.with_floor(floor)


def _is_needless(floor: Floor, seen: ObservedContainer, written: Written) -> bool:
    """Whether the author has, since the kill, given every pod at least the floor."""
    edit = written.edits.get("memory")
    if edit is None or edit.at <= (floor.raised_at or floor.killed_at):
        return False
    authors = [replica.author.memory for replica in seen.replicas]
    least_request = stored_bytes(floor.request)
    return all(memory.size >= floor.uncut and (memory.request or 0) >= least_request for memory in authors)


def _is_needed(floor: Floor, newest: Replica, used: Bytes, written: Written) -> bool:
    """Whether usage shows that the author's size would be killed again.

    A later release may have fixed the cause, so there it must really use more than that size, and not merely because
    its runtime fills the raised limit.
    """
    authors = newest.author.memory.limit or to_bytes(floor.killed_size)
    is_new_image = to_seconds(written.image_changed_at) > floor.killed_at.timestamp()
    if is_new_image or floor.revision not in ("", newest.revision):
        return used > authors and not fills_its_memory(newest.container)
    return used >= REACHES * authors


def _relaxed(floor: Floor, known: ContainerProfile, used: Bytes, rules: Rules) -> Floor:
    """A floor that was doubled for a quick repeat, lowered to the measured need once `minHistory` has passed."""
    usage, since = known.usage, to_seconds(floor.raised_at or floor.killed_at)
    if not (floor.plain and usage and usage.memory):
        return floor
    if min(usage.observed_seconds, to_seconds(usage.updated_at) - since) < rules.min_history:
        return floor
    # The floor is a limit too, so the need is the peak and a bump's worth of room.
    by_node = (stored_bytes(peak.amount) for peak in usage.outliers.get("memory", {}).values())
    peak = max(stored_bytes(usage.peak_memory), used, *by_node)
    size = max(to_bytes(floor.plain), stored_bytes(usage.memory), round_up_to_mi(peak * rules.bump_ratio))
    if size >= to_bytes(floor.size):
        return floor
    return replace(floor, size=format_memory(size), plain=None, wanted=None)

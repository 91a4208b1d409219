"""What `write` did, as text for a terminal and as Markdown for a pull request."""

import re
from collections.abc import Iterator

from kube.pods import RESOURCES, ResourceName, show
from kube.quantity import MI
from podtailor.output.terminal import counted, indented, printable
from podtailor.report.model import Pair, Prices
from podtailor.write.changes import DescribedUpdate, ObjectChange
from podtailor.write.run import WriteResult

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")
# Where a forge would see a mention, an issue, an emoji or an address, whatever is escaped.
_LINK = re.compile(r"[@#]|:(?=\S)|www(?=\.)", re.IGNORECASE)


def text_lines(result: WriteResult) -> Iterator[str]:
    for change in (*result.autoscalers, *result.workloads):
        if change.skipped:
            yield f"{change.title}: left alone, as {change.skipped}"
        elif change.updates or change.unplaced:
            yield change.title
            for update in _updates(change):
                yield f"  {update.container}  {update.resource}  {update.before} -> {update.after}"
                yield from indented(indented(update.reasons))
            yield from (f"  not placed: {note}" for note in change.unplaced)
            yield from (f"  warning: {note}" for note in _warnings(change))
    yield from (f"Not read: {failure}" for failure in result.failures)
    yield f"Sizes are from {result.origin}."
    yield _count(result)


def markdown(result: WriteResult) -> str:
    changes, prices = [*result.autoscalers, *result.workloads], result.prices
    lines = ["## Container sizes from Podtailor", "", f"{_count(result)} They are from {_text(result.origin)}."]
    if updates := [(change, update) for change in changes for update in _updates(change)]:
        totals = {name: sum(update.saving for _, update in updates if update.resource == name) for name in RESOURCES}
        lines += ["", f"Requests saved, over all pods: {_saving(totals, prices)}. A negative saving is a cost."]
        lines += [_text(prices.describe()), ""] if prices else [""]
        lines += ["| Workload | Container | Resource | Before | After | Saving | Reason |", "|---" * 7 + "|"]
        for change, update in updates:
            cells = [_text(change.title), _text(update.container), update.resource, update.before, update.after]
            cells += [_saving({update.resource: update.saving}, prices), _text("; ".join(update.reasons))]
            lines.append(f"| {' | '.join(cells)} |")
    warnings = [f"{change.title}: {note}" for change in changes if change.updates for note in _warnings(change)]
    unplaced = [f"{change.title}: {note}" for change in changes for note in change.unplaced]
    for heading, notes in (("Warnings", warnings), ("Not placed", unplaced), ("Not read", result.failures)):
        if notes:
            lines += ["", f"### {heading}", "", *(f"- {_text(note)}" for note in notes)]
    return "\n".join(lines) + "\n"


def _updates(change: ObjectChange) -> list[DescribedUpdate]:
    return [update for update in change.updates if isinstance(update, DescribedUpdate)]


def _warnings(change: ObjectChange) -> list[str]:
    return [*change.warnings, *(warning for update in _updates(change) for warning in update.warnings)]


def _count(result: WriteResult) -> str:
    changed, targets = (sum(bool(change.updates) for change in part) for part in (result.workloads, result.autoscalers))
    small = sum(change.small for change in result.workloads)
    sentences = [f"New sizes for {changed:,} of {counted(len(result.workloads), 'workload')}."]
    sentences += ["Sizes are request / limit."] if changed else []
    sentences += [f"Absolute targets for {counted(targets, 'autoscaler')}."] if targets else []
    sentences += [f"Skipped {counted(small, 'small change')}."] if small else []
    return " ".join(sentences)


def _saving(amounts: dict[ResourceName, int], prices: Prices | None) -> str:
    text = " and ".join(f"{show(name, amount)} {'CPU' if name == 'cpu' else name}" for name, amount in amounts.items())
    if prices is None:
        return text
    monthly = prices.monthly(Pair(amounts.get("cpu", 0), round(amounts.get("memory", 0) / MI)))
    return f"{text} ({' '.join(filter(None, [f'{monthly:,.2f}', _text(prices.currency), 'a month']))})"


def _text(text: str) -> str:
    """The text as Markdown that shows just this text, on one line. A zero-width space breaks what would be a link."""
    return _LINK.sub(r"\g<0>&#8203;", _MARKUP.sub(r"\\\g<0>", printable(text)))

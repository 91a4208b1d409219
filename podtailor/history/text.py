"""History as lines for a terminal."""

from collections.abc import Iterator

from kube.times import format_duration, format_time
from podtailor.history.entries import Entry
from podtailor.output.terminal import indented
from policies.profile import CHANGE_PODS_KEPT
from policies.profile_actions import ChangeOutcome, DisruptionOutcome, Purpose

OUTCOMES: dict[str, str] = {
    DisruptionOutcome.HELPED: "it helped",
    DisruptionOutcome.NO_HELP: "it did not help, so the next one waits longer",
    DisruptionOutcome.UNSIZED: "the replacement came back unsized; check that Podtailor's webhook is running",
    ChangeOutcome.APPLIED: "it took effect",
    ChangeOutcome.REFUSED: "the API server refused it",
    ChangeOutcome.PUT_OFF: "the kubelet put it off, as the node had no room",
    ChangeOutcome.STRANDED: "no node had room for a pod of that size",
    ChangeOutcome.KILLED: "the container was OOM-killed afterwards",
}
PURPOSES: dict[str, str] = {
    Purpose.HEAL: "to give it more memory",
    Purpose.REAP: "for staying at its CPU capacity",
    Purpose.REBALANCE: "to move it to another node",
    Purpose.USAGE: "to size it from usage",
    Purpose.START: "as it could not start",
    Purpose.SCHEDULE: "as no node had room for it",
}


def entry_lines(entry: Entry, now: float, with_namespace: bool) -> Iterator[str]:
    at = entry.at.timestamp()
    workload = f"{entry.workload} in {entry.namespace}" if with_namespace else entry.workload
    action = " ".join(filter(None, [entry.action, PURPOSES.get(entry.purpose, entry.purpose)]))
    yield f"{format_time(at)} ({format_duration(now - at)} ago)  {workload}  {action}"
    pods = ", ".join(entry.pods) + (", and perhaps more" if len(entry.pods) >= CHANGE_PODS_KEPT else "")
    details = {
        "Pods": f"{pods} on node {entry.node}" if entry.node else pods,
        "Sizes": entry.sizes,
        "Why": entry.reason,
        "Lost": entry.lost,
        "Outcome": OUTCOMES.get(entry.outcome, entry.outcome) or ("not known yet" if entry.purpose else ""),
    }
    yield from indented(f"{name + ':':<9}{text}" for name, text in details.items() if text)

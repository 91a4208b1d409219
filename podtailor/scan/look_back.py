"""Scores the sizes that `scan` would have recommended on each past day, and today's requests, against what was used."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from estimators.backtest import WARM_UP, Decision, Score, score, total
from estimators.usage.history import UsageSample
from estimators.usage.learning import Hour
from kube.pods import Size
from kube.times import DAY
from planning.savings import SizedReplicas
from podtailor.report.model import Fit, LookBack


class ContainerScores(NamedTuple):
    recommended: Score
    present: Score


def decision_times(hours: Mapping[str, Sequence[Hour]]) -> range:
    """The start of each day of a workload's history that is scored. The first days only teach."""
    known = [hour.time for listed in hours.values() for hour in (*listed[:1], *listed[-1:])]
    return range(min(known) + WARM_UP, max(known) + 1, DAY) if known else range(0)


def score_containers(
    hours: Mapping[str, Sequence[Hour]], sized: Mapping[int, SizedReplicas]
) -> Iterator[ContainerScores]:
    """`sized` has the workload's sizing at each decision time.

    Each hour is scored by its peaks. A container that lacks a request has no slack to compare, and is left out.
    """
    for container in next(iter(sized.values())).pod.containers if sized else ():
        samples = [UsageSample(hour.time, hour.cpu_peak, hour.memory_peak) for hour in hours.get(container.name, ())]
        recommended = [_decision(time, group.recommended(container.name)) for time, group in sized.items()]
        present = [_decision(min(sized), container.size)]
        if all(decision.cpu and decision.memory for decision in (*recommended, *present)):
            scores = ContainerScores(score(samples, recommended), score(samples, present))
            if scores.present.samples:
                yield scores


def _decision(time: int, size: Size) -> Decision:
    return Decision(time, (size.cpu.request or 0) / 1000, size.memory.request or 0)


def summarise_scores(scores: Sequence[ContainerScores]) -> LookBack | None:
    if not scores:
        return None
    recommended, present = (total(column) for column in zip(*scores, strict=True))
    return LookBack(len(scores), present.days, _fit(recommended), _fit(present))


def _fit(scored: Score) -> Fit:
    memory_slack, cpu_slack, cpu_short = (
        round(100 * share, 1) for share in (scored.memory_slack, scored.cpu_slack, scored.cpu_short)
    )
    return Fit(memory_slack, scored.overrun_days, cpu_slack, cpu_short)

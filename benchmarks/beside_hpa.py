"""A simulated week of daily load under an HPA, with no Podtailor and with usage.besideHpa.

The sizes come from the product's own recommender, review and estimators. The HPA is a model of the controller: its
formula, its 10% tolerance and its five minutes' wait before scaling in. A new pod serves after two minutes, and a
resize takes one. A pod's capacity is taken to be its request, as on a node with nothing to spare.
"""

import math
import random
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace
from tabulate import tabulate

from estimators.estimator import SizingInput
from estimators.pipeline import propose
from estimators.usage.history import UsageSample
from estimators.usage.learning import learn
from estimators.usage.observed import ObservedContainer, Replica
from estimators.usage.review import review
from kube.pods import Amounts, Container, Size
from kube.times import DAY, HOUR, MINUTE
from policies.container_profile import ContainerProfile
from policies.rules import Rules
from state.autoscalers import AutoscaledResource

START = 1_800_000_000 // DAY * DAY
AUTHOR, MIN_REPLICAS, MAX_REPLICAS, TARGET = 2000, 3, 20, 70
# With usage.minHistory: 24h, as the default for CPU would take the whole week.
RULES = Rules(usage_resources=frozenset({"cpu"}), beside_hpa=True, min_cpu_history=DAY)
WRITE_EVERY = 10  # minutes

# The height of the daily curve in cores, by the time in days.
LOADS: dict[str, Callable[[float], float]] = {
    "stays at its minimum": lambda day: 1,
    "grows 30% a day": lambda day: 1.3**day,
    "one day at 8 times": lambda day: 1 + 7 * min(max(3 - 24 * abs(day - 4.5) / 4, 0), 1),
    "5 times within a minute": lambda day: 5 if 4.5 <= day < 4.6 else 1,
    "scales out every day": lambda day: 10,
}


class Week(NamedTuple):
    cores: float  # requested, on average
    scalings: int
    reversals: int  # scale-outs within 30 minutes of a scale-in
    minutes_short: int
    peak_cover: float  # the least ratio of capacity to load, at the highest load of any day


class _Hpa:
    def __init__(self) -> None:
        self.replicas, self.last_scaled = MIN_REPLICAS, ""
        self._wishes: deque[int] = deque(maxlen=5)

    def step(self, utilization: float, serving: int, now: float) -> None:
        ratio = 100 * utilization / TARGET
        self._wishes.append(self.replicas if abs(ratio - 1) <= 0.1 else math.ceil(serving * ratio))
        wanted = max(self._wishes[-1], min(max(self._wishes), self.replicas))
        wanted = max(min(wanted, MAX_REPLICAS, max(2 * self.replicas, self.replicas + 4)), MIN_REPLICAS)
        if wanted != self.replicas:
            self.replicas, self.last_scaled = wanted, str(now)

    def scaled(self) -> AutoscaledResource:
        scaled_out = self.replicas > MIN_REPLICAS
        return AutoscaledResource(
            "cpu", "", "an HPA", utilization=TARGET, scaled_out=scaled_out, last_scaled=self.last_scaled
        )


def simulate(height: Callable[[float], float], podtailor: bool, seed: int = 0, days: int = 7) -> Week:
    rng, hpa, known, author = random.Random(seed), _Hpa(), ContainerProfile(), Size(Amounts(AUTHOR))
    request, counts, samples = AUTHOR, [MIN_REPLICAS] * 2, list[UsageSample]()
    requested, covers = 0, list[tuple[float, float]]()
    for minute in range(days * DAY // MINUTE):
        now, serving = START + minute * MINUTE, min(counts[-2:])
        curve = 0.6 - 0.4 * math.cos(2 * math.pi * minute * MINUTE / DAY)
        load = 1000 * height(minute * MINUTE / DAY) * curve * rng.gauss(1, 0.04)
        requested += hpa.replicas * request
        covers.append((load, serving * request / load))
        hpa.step(load / serving / request, serving, now)
        counts.append(hpa.replicas)
        if not podtailor:
            continue
        samples.append(UsageSample(now, load / serving / 1000, 1))
        if len(samples) == WRITE_EVERY:
            known, samples = replace(known, usage=learn(known.usage, samples)), []
        replica = Replica(
            Container("app", Size(Amounts(request))), author, START - HOUR, cpu_used=round(load / serving)
        )
        known = review(known, ObservedContainer("app", RULES, [replica], [hpa.scaled()]), now)
        given = SizingInput(Container("app", author), author, RULES, known, now, autoscalers=[hpa.scaled()])
        request = propose(given).size.cpu.request or AUTHOR
    changes = [(at, counts[at] > counts[at - 1]) for at in range(1, len(counts)) if counts[at] != counts[at - 1]]
    per_day = DAY // MINUTE
    return Week(
        requested / len(covers) / 1000,
        len(changes),
        sum(out and not was_out and at - then <= 30 for (then, was_out), (at, out) in pairwise(changes)),
        sum(cover < 1 for _, cover in covers),
        min(max(covers[day * per_day : (day + 1) * per_day])[1] for day in range(days)),
    )


def main() -> None:
    print(f"{MIN_REPLICAS} to {MAX_REPLICAS} replicas of {AUTHOR}m at {TARGET}%. Each cell: no Podtailor -> besideHpa.")
    rows = []
    for name, height in LOADS.items():
        plain, sized = simulate(height, False), simulate(height, True)
        cells = [f"{round(before, 2):g} -> {round(after, 2):g}" for before, after in zip(plain, sized, strict=True)]
        rows.append([name, f"{1 - sized.cores / plain.cores:.0%}", *cells])
    print(tabulate(rows, ["load", "saved", "cores", "scalings", "reversals", "minutes short", "capacity/peak"]))


if __name__ == "__main__":
    main()

"""How long hints take to allocate, and how much traffic they keep in its zone."""

import statistics
import time
from collections import Counter

from placement.zones.allocate import allocate, best_assignment
from placement.zones.traffic import Assignment, HintedEndpoint, Shares, traffic_split

RUNS = 50
# Endpoints by zone, and the bound. At 0% no zone gets whole endpoints, which forces the search.
TIMED = (
    ((334, 333, 333), 0.2),
    ((100, 400, 500), 0.2),
    ((100, 400, 500), 0),
    ((10, 40, 70, 100, 130, 170, 220, 260), 0.2),
    ((10, 40, 70, 100, 130, 170, 220, 260), 0),
    ((3, 3, 2), 0.2),
    ((1, 2, 3, 4, 4, 3, 2, 1), 0.2),
)
COMPARED = ((2, 2, 2), (2, 1, 1), (2, 2, 1), (3, 3, 2), (1, 4, 4))


def problem(counts: tuple[int, ...]) -> tuple[Shares, list[HintedEndpoint]]:
    """Equal zones, and endpoints with no hints yet."""
    per_zone = Counter({f"zone-{index}": count for index, count in enumerate(counts)})
    return dict.fromkeys(per_zone, 1 / len(per_zone)), [HintedEndpoint(home, ()) for home in per_zone.elements()]


def milliseconds(counts: tuple[int, ...], bound: float) -> list[float]:
    shares, endpoints = problem(counts)
    timings = []
    for _ in range(RUNS):
        best_assignment.cache_clear()
        started = time.perf_counter()
        allocate(shares, endpoints, bound)
        timings.append(1000 * (time.perf_counter() - started))
    return timings


def describe(shares: Shares, assignment: Assignment) -> str:
    in_zone, overload = traffic_split(shares, assignment)
    return f"{in_zone:.0%} / {overload:.0%}"


def main() -> None:
    print(f"Allocation from scratch, {RUNS} runs each. Target: 1,000 endpoints in under 20 ms.")
    print(f"{'endpoints':>9} {'zones':>6} {'bound':>6} {'median ms':>10} {'worst ms':>9}  by zone")
    for counts, bound in TIMED:
        timings = milliseconds(counts, bound)
        figures = f"{statistics.median(timings):>10.1f} {max(timings):>9.1f}"
        print(f"{sum(counts):>9} {len(counts):>6} {bound:>6.0%} {figures}  {'/'.join(map(str, counts))}")

    print("\nIn-zone share / worst overload, by kube-proxy's rule, for three equal zones and a 20% bound.")
    print(f"{'by zone':>9} {'no hints':>12} {'own zone only':>14} {'ZonePolicy':>12}")
    for counts in COMPARED:
        shares, bare = problem(counts)
        close = [HintedEndpoint(endpoint.zone, (endpoint.zone,)) for endpoint in bare]
        hints = allocate(shares, bare, 0.2) or [()] * len(bare)
        ours = [HintedEndpoint(endpoint.zone, zones) for endpoint, zones in zip(bare, hints, strict=True)]
        cells = [describe(shares, Counter(roles)) for roles in (bare, close, ours)]
        print(f"{'/'.join(map(str, counts)):>9} {cells[0]:>12} {cells[1]:>14} {cells[2]:>12}")


if __name__ == "__main__":
    main()

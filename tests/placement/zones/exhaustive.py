"""kube-proxy's rule and a search of every hinting, written apart from the allocator so that they can judge it."""

from fractions import Fraction
from itertools import combinations, combinations_with_replacement, product


def route(weights, endpoints):
    """The exact in-zone share and worst overload of (zone, hints) pairs."""
    everyone = range(len(endpoints))
    honoured = all(hints for _, hints in endpoints)
    loads = [Fraction(0)] * len(endpoints)
    in_zone = Fraction(0)
    for zone, weight in weights.items():
        targets = [index for index in everyone if honoured and zone in endpoints[index][1]] or everyone
        per_endpoint = Fraction(weight, sum(weights.values()) * len(targets))
        for index in targets:
            loads[index] += per_endpoint
            in_zone += per_endpoint * (endpoints[index][0] == zone)
    return in_zone, max(loads) * len(endpoints) - 1


def best_in_zone(weights, per_zone, bound):
    """A zone that no endpoint names acts like one that all name, so that case needs no search of its own."""
    zones = sorted({*weights, *per_zone})
    shares = [weights.get(zone, 0) / sum(weights.values()) for zone in zones]
    limit = (1 + bound) / sum(per_zone.values()) + 1e-12
    indexes = range(len(zones))
    hint_sets = [hints for size in indexes for hints in combinations(indexes, size + 1)]

    def hintings(count):
        for chosen in combinations_with_replacement(hint_sets, count):
            yield set(chosen), [sum(index in hints for hints in chosen) for index in indexes]

    best = 0
    for choice in product(*(hintings(per_zone.get(zone, 0)) for zone in zones)):
        named = [sum(column) for column in zip(*(counts for _, counts in choice), strict=True)]
        if all(named):
            per_endpoint = [share / count for share, count in zip(shares, named, strict=True)]
            in_zone = sum(per_endpoint[index] * choice[index][1][index] for index in indexes)
            if in_zone > best and all(
                sum(per_endpoint[i] for i in hints) <= limit for used, _ in choice for hints in used
            ):
                best = in_zone
    return best

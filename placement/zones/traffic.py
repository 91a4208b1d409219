"""Where traffic goes under kube-proxy's rule, given who sends it and how endpoints are hinted."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

# Loads are sums of a few floats. This keeps one that is exactly at the bound inside it.
ROUNDING = 1e-9

Hints = tuple[str, ...]
"""The zones that one endpoint serves, sorted."""

Shares = Mapping[str, float]
"""Each zone's part of the traffic. They sum to 1."""


class HintedEndpoint(NamedTuple):
    """The zone that an endpoint runs in, and the zones that it serves. Equal ones are interchangeable."""

    zone: str
    hints: Hints


Assignment = Mapping[HintedEndpoint, int]
"""How many endpoints there are of each kind."""


class TrafficSplit(NamedTuple):
    in_zone: float
    """The part of all traffic that stays in its zone."""
    overload: float
    """How far the busiest endpoint is above an even share: 0.2 is 20%."""


def traffic_split(shares: Shares, assignment: Assignment) -> TrafficSplit:
    """How kube-proxy would split the traffic.

    A zone spreads evenly over the endpoints that name it, or over all if none does or one has no hint.
    """
    total = sum(assignment.values())
    honoured = all(endpoint.hints for endpoint in assignment)
    load: dict[HintedEndpoint, float] = dict.fromkeys(assignment, 0.0)
    in_zone = 0.0
    for zone, share in shares.items():
        serving = [endpoint for endpoint in assignment if honoured and zone in endpoint.hints] or list(assignment)
        per_endpoint = share / sum(assignment[endpoint] for endpoint in serving)
        for endpoint in serving:
            load[endpoint] += per_endpoint
            if endpoint.zone == zone:
                in_zone += per_endpoint * assignment[endpoint]
    return TrafficSplit(in_zone, max(0.0, max(load.values()) * total - 1))


def unhinted(per_zone: Mapping[str, int]) -> Assignment:
    return Counter({HintedEndpoint(zone, ()): count for zone, count in per_zone.items()})

"""The hints that one address family of a Service should have, over all its slices, or why it should have none."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kube.services import Service
from kube.slices import BUILT_IN_CONTROLLER, MANAGED_BY_LABEL, Slice
from placement.zones.allocate import allocate
from placement.zones.clients import ZoneCapacity, client_shares
from placement.zones.traffic import HintedEndpoint, Hints, Shares, traffic_split
from policies.kind import Policy
from policies.zones import HINTED_ANNOTATION, ZONE_POLICY_LABEL, ServiceRouting, ZoneSpec

MOST_ZONES = 8


@dataclass(frozen=True)
class ServiceState:
    """All that the hints of one address family of a Service depend on."""

    name: str
    service: Service | None
    """None unless the Service exists and has opted in."""
    policy: Policy[ZoneSpec] | None
    family: str
    slices: Sequence[Slice]
    capacity: ZoneCapacity
    exemption: str = ""


@dataclass(frozen=True)
class HintPlan:
    state: ServiceState
    endpoints: dict[str, HintedEndpoint]
    """The ready ones, by address, with the hints that they have now."""
    hints: dict[str, Hints] = field(default_factory=dict)
    reason: str = ""
    """Why `hints` is empty."""
    shares: Shares = field(default_factory=dict)

    def hints_for(self, part: Slice) -> list[Hints]:
        return [self.hints.get(endpoint.address, ()) if endpoint.ready else () for endpoint in part.endpoints]

    def stale_slices(self) -> list[Slice]:
        return [part for part in self.state.slices if self._is_stale(part)]

    def _is_stale(self, part: Slice) -> bool:
        ours, wanted = HINTED_ANNOTATION in part.annotations, self.hints_for(part)
        if not any(wanted):
            return ours
        return not ours or wanted != [endpoint.hints for endpoint in part.endpoints]

    def routing(self) -> ServiceRouting:
        """The routing under the hints that the slices have now, which kube-proxy acts on, not the planned ones."""
        hinted = bool(self.hints) and all(endpoint.hints for endpoint in self.endpoints.values())
        waiting = "waiting for the webhook to write the hints" if self.hints and self.stale_slices() else ""
        in_zone = overload = None
        if self.shares:
            now = traffic_split(self.shares, Counter(self.endpoints.values()))
            in_zone, overload = round(100 * now.in_zone), round(100 * now.overload)
        name, family = self.state.name, self.state.family
        return ServiceRouting(name, family, len(self.endpoints), hinted, in_zone, overload, self.reason or waiting)


def plan(state: ServiceState) -> HintPlan:
    endpoints = _ready_endpoints(state.slices)
    policy = state.policy
    if reason := next(filter(None, (check(state) for check in _CHECKS)), ""):
        return HintPlan(state, endpoints, reason=reason)
    assert policy is not None
    assert policy.spec is not None
    shares = client_shares(policy, state.capacity)
    if isinstance(shares, str):
        return HintPlan(state, endpoints, reason=shares)
    if reason := _check_zone({*state.capacity.cpu, *shares}, endpoints):
        return HintPlan(state, endpoints, reason=reason)

    percent = policy.spec.max_overload_percent
    hints = allocate(shares, list(endpoints.values()), percent / 100)
    if hints is None:
        reason = f"no hints would keep more traffic in its zone within an overload of {percent}%"
        return HintPlan(state, endpoints, reason=reason, shares=shares)
    return HintPlan(state, endpoints, dict(zip(endpoints, hints, strict=True)), shares=shares)


def _ready_endpoints(slices: Sequence[Slice]) -> dict[str, HintedEndpoint]:
    """The ready endpoints by address, in the same order in every process. One that is in two slices counts once."""
    endpoints: dict[str, HintedEndpoint] = {}
    for part in sorted(slices, key=lambda listed: listed.name):
        for address, zone, ready, hints in sorted(part.endpoints):
            if ready and address not in endpoints:
                endpoints[address] = HintedEndpoint(zone, hints)
    return endpoints


def _check_service(state: ServiceState) -> str:
    service = state.service
    if service is None:
        return f"the Service has no {ZONE_POLICY_LABEL} label"
    if state.exemption:
        return state.exemption
    if not service.proxied:
        return "the Service has no cluster IP, so kube-proxy does not route it"
    return f"the Service already sets {service.own_routing}" if service.own_routing else ""


def _check_policy(state: ServiceState) -> str:
    policy, labels = state.policy, state.service.labels if state.service else {}
    if policy is None:
        return f'there is no ZonePolicy "{labels.get(ZONE_POLICY_LABEL)}" in this namespace'
    return f"{policy} is invalid: {policy.faults[0]}" if policy.spec is None else ""


def _check_slices(state: ServiceState) -> str:
    for part in state.slices:
        if part.labels.get(MANAGED_BY_LABEL) != BUILT_IN_CONTROLLER:
            return f"EndpointSlice {part.name} is not managed by Kubernetes' EndpointSlice controller"
    ports = {part.port_names for part in state.slices if any(endpoint.ready for endpoint in part.endpoints)}
    if not ports:
        return "no endpoint is ready"
    # kube-proxy spreads each port over the endpoints that have it, so one set of hints cannot bound them all.
    return "some endpoints lack a port that others have" if len(ports) > 1 else ""


_CHECKS: tuple[Callable[[ServiceState], str], ...] = (_check_service, _check_policy, _check_slices)


def _check_zone(node_zones: set[str], endpoints: dict[str, HintedEndpoint]) -> str:
    for address, endpoint in endpoints.items():
        if not endpoint.zone:
            return f"endpoint {address} has no zone"
    zones = node_zones | {endpoint.zone for endpoint in endpoints.values()}
    if len(zones) == 1:
        return f"there is only one zone, {min(zones)}"
    return f"there are {len(zones)} zones, and a hint can name {MOST_ZONES}" if len(zones) > MOST_ZONES else ""

"""An explanation, which is also its JSON."""

from datetime import datetime
from typing import Any

import msgspec

from podtailor.admission.steps import ResourceChange
from policies.container_profile import Kill
from policies.profile_actions import Disruption, Hold, RequestCap


class Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


class PassedOver(Part, frozen=True):
    policy: str
    why: str


class Governance(Part, frozen=True):
    """`why` says why there is no `policy`. If it is not `known`, one that the user may not read can be in force."""

    policy: str | None
    mode: str | None
    why: str
    passed_over: list[PassedOver]
    known: bool = True


class PolicyValue(Part, frozen=True):
    """A field that is in force for these containers. `source` is the policy, or its override, that names it."""

    field: str
    value: Any
    source: str
    containers: list[str]


class Unread(Part, frozen=True):
    """A kind that the user may not read, and what is in doubt for that."""

    resource: str
    doubt: str


class ExplainedFloor(Part, frozen=True):
    """`why_idle` is empty while the floor is in force. `cost` says what it adds to the workload's requests."""

    size: str
    uncut: str | None
    lapses_at: datetime
    renewed_by_usage: bool
    why_idle: str
    revision: str
    cost: str


class ExplainedUsage(Part, frozen=True):
    measured_seconds: int
    recommended_cpu: str | None
    recommended_memory: str | None
    peak_memory: str | None
    applied_to: list[str]
    notes: list[str]


class Trend(Part, frozen=True):
    """One resource of one replica, in millicores or bytes. `peaks` are hourly, and end at `until`."""

    resource: str
    request: int | None
    mean: int
    peaks: list[int | None]
    until: datetime


class ExplainedThrottling(Part, frozen=True):
    """`slowdown` is how many times as long its work takes, and None where that was not measured."""

    slowdown: float | None
    needed_limit: str | None
    summary: str
    notes: list[str]


class ExplainedContainer(Part, frozen=True):
    name: str
    ignored: bool
    floor: ExplainedFloor | None
    kill_count: int
    kills: tuple[Kill, ...]
    forgotten_at: datetime | None
    suspected_leak: str
    usage: ExplainedUsage | None
    trends: list[Trend]
    throttling: ExplainedThrottling | None = None  # None if it has no CPU limit.


class PodGroup(Part, frozen=True):
    """Pods that have the same sizes, for the same reason."""

    names: list[str]
    sizes: tuple[str, ...]
    why: tuple[str, ...]


class Explanation(Part, frozen=True):
    generated_at: datetime
    namespace: str
    workload: str
    problems: list[str]
    governance: Governance
    next_pod: list[ResourceChange]
    refusals: list[str]
    pods: list[PodGroup]
    containers: list[ExplainedContainer]
    holds: dict[str, Hold]
    reaping: list[str]
    disruptions: tuple[Disruption, ...]
    settings: list[str]
    request_cap: RequestCap | None
    values: list[PolicyValue]
    other_controllers: list[str]
    unread: list[Unread]

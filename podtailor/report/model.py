"""The report's contents, which are also its JSON. Numbers are Mi of memory and millicores of CPU."""

from datetime import datetime
from enum import StrEnum

import msgspec

from kube.pods import ResourceName, Role
from kube.quantity import MI, to_bytes
from podtailor.nodes.model import NodeForecast
from policies.container_profile import Kill

HOURS_A_MONTH = 730

# A container's `resources` field, with exact quantities: {"requests": {"memory": "1072Mi"}, "limits": {...}}.
ResourcesField = dict[str, dict[str, str]]


class Flag(StrEnum):
    LEAK = "leak?"
    AT_CEILING = "at ceiling"
    STRANDED = "stranded"
    FIXED_HEAP = "fixed heap"
    HELD = "held"
    THROTTLED = "throttled"


class UsageSource(StrEnum):
    """Where usage came from. `report` reads profiles, and `scan` one of the others."""

    PROFILES = "profiles"
    PROMETHEUS = "prometheus"
    METRICS_API = "metricsApi"
    NONE = "none"


class Record(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Pair(Record, frozen=True):
    cpu: int = 0
    memory: int = 0


class Prices(Record, frozen=True):
    cpu_per_core_hour: float = 0
    memory_per_gib_hour: float = 0
    currency: str = ""

    def hourly(self, amounts: Pair) -> float:
        return amounts.cpu / 1000 * self.cpu_per_core_hour + amounts.memory / 1024 * self.memory_per_gib_hour

    def monthly(self, amounts: Pair) -> float:
        return round(self.hourly(amounts) * HOURS_A_MONTH, 2)

    def money(self, amount: float) -> str:
        return f"{amount:,.2f} {self.currency}".rstrip()

    def describe(self) -> str:
        """The sentence with which every output names its prices."""
        core = f"{self.cpu_per_core_hour:g} {self.currency}".rstrip()
        whose = ", OpenCost's defaults" if self == DEFAULT_PRICES else ""
        return f"Prices: {core} for a core and {self.memory_per_gib_hour:g} for a GiB, an hour{whose}."


DEFAULT_PRICES = Prices(0.031611, 0.004237, "USD")


class LimitSince(Record, frozen=True):
    since: datetime
    limit: int | None


class Measure(Record, frozen=True):
    """One resource of one container. `mean` and `peak` go with the container's `hours`.

    `need` is what usage alone calls for. `recommended` is the request within the floor, the ceiling and all bounds.
    `limits` has the limit that most pods had at each time, oldest first, as far as that is known.
    """

    author_request: int | None
    request: int | None
    limit: int | None
    recommended: int | None
    recommended_limit: int | None
    need: int | None
    note: str
    mean: list[int]
    peak: list[int]
    limits: list[LimitSince]


class KillRow(Record, frozen=True):
    at: datetime
    pod: str
    size: int
    floor: int | None
    cause: str

    @classmethod
    def of(cls, kill: Kill) -> "KillRow":
        floor = whole_mi(to_bytes(kill.floor)) if kill.floor else None
        return cls(at=kill.at, pod=kill.pod, size=whole_mi(to_bytes(kill.size)), floor=floor, cause=kill.cause)


class Reason(Record, frozen=True):
    """One step from the author's size to the recommended one, or why no step was taken."""

    resource: ResourceName
    rule: str
    why: str


class ContainerSizes(Record, frozen=True):
    """`author` and `recommended` are of the newest revision, and `present` is the size that most pods have."""

    author: ResourcesField
    present: ResourcesField
    recommended: ResourcesField
    reasons: list[Reason]


class RunningSize(Record, frozen=True):
    pods: int
    resources: ResourcesField
    memory_limit: int | None
    cpu_limit: int | None
    since: datetime


class SlowdownRow(Record, frozen=True):
    """Work takes `factor` times as long at `limit`. `needed_limit` would end that, and is None within tolerance."""

    factor: float
    limit: int
    needed_limit: int | None
    text: str


class ContainerRow(Record, frozen=True):
    """`hours` are counted from 1970. `resources` is None where the workload has no pod with this container.

    `running` has each size that its pods have, the most common first. `throttled` is the share of CPU periods in
    which its limit held it back. That and `slowdown` are None where they were not measured, or there is no CPU limit.
    """

    name: str
    role: Role
    resources: ContainerSizes | None
    running: list[RunningSize]
    floor: int | None
    floor_lapses_at: datetime | None
    floor_could_be_limit_only: bool
    at_ceiling: bool
    suspected_leak: str
    throttled: float | None
    slowdown: SlowdownRow | None
    kill_count: int
    kills: list[KillRow]
    hours: list[int]
    cpu: Measure
    memory: Measure


class Reap(Record, frozen=True):
    at: datetime
    pod: str
    reason: str


class RequestSums(Record, frozen=True):
    author: Pair
    present: Pair
    recommended: Pair


class SavingsSince(Record, frozen=True):
    """What sizing saved from this time on, as money for a month."""

    since: datetime
    savings: float


class Gain(Record, frozen=True):
    """What a change of policy or manifest would free, besides what is `reclaimable`."""

    requests: Pair
    savings: float


class Row(Record, frozen=True):
    """Sums are over the running pods. `waste` and `reclaimable` are None where too little is measured.

    `realised` is `baseline` less the present requests, and `reclaimable` those less the recommended ones, so both are
    net of any raise. `realised_savings`, `savings` and `monthly_cost` price them and the present requests for a month.
    `saved_so_far` adds up `timeline`, whose last entry is where it ends.
    """

    namespace: str
    kind: str
    name: str
    labels: dict[str, str]
    policy: str
    mode: str
    pods: int
    trouble: float
    flags: list[Flag]
    holds: dict[str, str]
    warnings: list[str]
    kills: int
    kills_before_floor: int
    kills_after_floor: int
    last_kill_at: datetime | None
    reaps: list[Reap]
    requests: RequestSums
    memory_added: int
    floors_add: int
    floors_would_add: int
    waste: Pair | None
    baseline: Pair
    realised: Pair
    realised_savings: float
    reclaimable: Pair | None
    savings: float | None
    monthly_cost: float
    if_limits_follow: Gain | None
    if_hpa_absolute: Gain | None
    timeline: list[SavingsSince]
    saved_so_far: float
    containers: list[ContainerRow]


class Shares(Record, frozen=True):
    """Percentages. None where the whole is 0."""

    cpu: float | None
    memory: float | None


class Totals(Record, frozen=True):
    """The sums of some rows. `realised_percent` is of their baseline, and `reclaimable_percent` of today's requests.

    `savings_percent` is of their own `monthly_cost`, and `percent_of_bill` of the report's bill.
    """

    workloads: int
    measured: int
    requests: RequestSums
    realised: Pair
    realised_percent: Shares
    realised_savings: float
    reclaimable: Pair | None
    reclaimable_percent: Shares | None
    savings: float | None
    monthly_cost: float
    savings_percent: float | None
    percent_of_bill: float | None
    saved_so_far: float
    if_limits_follow: float
    if_hpa_absolute: float
    floors_add: int
    floors_would_add: int
    floors_cost: float
    kills: int
    kills_before_floor: int
    kills_after_floor: int


class Fit(Record, frozen=True):
    """How requests compared with the usage that came. All but the days are percentages."""

    memory_slack: float
    memory_overrun_days: int
    cpu_slack: float
    cpu_overrun: float


class LookBack(Record, frozen=True):
    """Past days' recommendations beside today's requests. `days` counts each day of each container."""

    containers: int
    days: int
    recommended: Fit
    present: Fit


class Report(Record, frozen=True):
    """`notes` say where the figures came from, and what is missing. `kills_counted` says over what time kills count.

    `bill` is what the nodes cost for a month, or where they are not known, what the workloads' requests cost.
    """

    generated_at: datetime
    namespace: str
    prices: Prices
    priced_by: str
    source: UsageSource
    notes: list[str]
    kills_counted: str
    bill: float
    totals: Totals
    namespaces: dict[str, Totals]
    nodes: NodeForecast | None
    look_back: LookBack | None
    workloads: list[Row]


def percent(amount: float, of: float) -> float | None:
    """None where the whole is 0."""
    return round(100 * amount / of, 1) if of else None


def whole_mi(size: float) -> int:
    return round(size / MI)

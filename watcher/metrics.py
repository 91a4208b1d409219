"""The watcher's own metrics. No label holds a name that users choose, so their number is bounded."""

from prometheus_client import Counter, Gauge

from policies.profile_actions import Purpose

KILLS = Counter("podtailor_oom_kills", "OOM kills recorded.")
BUMPS = Counter("podtailor_floor_bumps", "Times that a kill raised a floor.")
FLOORS = Gauge("podtailor_floors", "Containers that have a floor.")
FLOORS_AT_CEILING = Gauge("podtailor_floors_at_ceiling", "Floors that memory.max holds back.")
EVICTIONS = Counter("podtailor_evictions", "Pods evicted.", ["purpose"])
RESIZES = Counter("podtailor_resizes", "In-place resizes asked for.", ["purpose", "outcome"])
REFUSED = Counter("podtailor_disruptions_refused", "Times that an action was held back.", ["purpose", "reason"])
UNSIZED = Counter("podtailor_unsized_pods", "Governed pods that were admitted without the patch that was due.")
STRANDED = Gauge("podtailor_stranded_pods", "Pods that have no node because of requests that Podtailor raised.")
LEADER = Gauge("podtailor_leader", "1 while this watcher holds the lease.")

for _purpose in (Purpose.HEAL, Purpose.REAP, Purpose.REBALANCE):
    EVICTIONS.labels(_purpose)

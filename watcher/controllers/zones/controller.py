"""Goes over each namespace in which something that hints depend on has changed."""

from collections.abc import Iterable

import msgspec

from kube.client.api import Api
from kube.client.events import Event, Events
from kube.objects import Reference
from kube.records import PodRecord
from kube.selectors import Selector
from kube.times import MINUTE, Clock
from placement.zones.cache import ZoneCache
from placement.zones.clients import count_clients
from placement.zones.plan import HintPlan
from placement.zones.status import summarize
from policies.kind import Policy
from policies.reasons import EventReason
from policies.zones import Clients, ServiceRouting, ZoneSpec
from state.cache import ClusterCache
from state.pods import PodIndex
from watcher.actions.policy_status import apply_status
from watcher.controllers.zones.metrics import ServiceGauges
from watcher.controllers.zones.slice_writer import SliceWriter
from watcher.runtime.controller import Reconciler

# Changes gather for this long, so a rollout costs a status write or two a second, however fast it goes.
INTERVAL = 0.5


class ZoneController(Reconciler[str]):
    """Its keys are namespaces."""

    resync_period = 5 * MINUTE

    def __init__(
        self, api: Api, clock: Clock, cluster: ClusterCache, cache: ZoneCache, pods: PodIndex, events: Events
    ) -> None:
        super().__init__()
        self._api, self.cache, self._pods, self._events = api, cache, pods, events
        self._writer = SliceWriter(api, clock)
        self._gauges = ServiceGauges()
        for own in (cache.policies, cache.services, cache.slices):
            own.listeners.append(lambda old, new: self._mark(record.namespace for record in (old, new) if record))
        for shared in (cluster.nodes, cluster.namespaces):
            shared.listeners.append(lambda old, new: self._mark(self.resync()))
        pods.store.listeners.append(self._pod_changed)

    def resync(self) -> Iterable[str]:
        return {*self.cache.policies.namespaces(), *self.cache.services.namespaces(), *self.cache.slices.namespaces()}

    def reconcile(self, namespace: str) -> float | None:
        plans = self.cache.plans(namespace)
        try:
            return None if self._writer.settle(namespace, plans) else INTERVAL
        finally:
            self._report(namespace, [plan for plan in plans if plan.state.service])

    def _report(self, namespace: str, plans: list[HintPlan]) -> None:
        routed = [(plan.state.policy, plan.routing()) for plan in plans]
        self._gauges.publish(namespace, [routing for _, routing in routed])
        for plan in plans:
            if plan.reason and (service := plan.state.service):
                about = Reference("v1", "Service", namespace, service.name, service.uid)
                event = Event(
                    EventReason.ZONE_HINTS_OFF, f"No zone hints: {plan.reason}", warning=bool(plan.stale_slices())
                )
                self._events.emit(about, event)
        for policy in self.cache.policies.in_namespace(namespace):
            self._write_status(policy, [routing for named, routing in routed if named and named.name == policy.name])

    def _write_status(self, policy: Policy[ZoneSpec], routings: list[ServiceRouting]) -> None:
        status = msgspec.json.decode(msgspec.json.encode(summarize(routings, self._clients(policy))))
        if status != {field: value for field, value in policy.status.items() if field != "conditions"}:
            apply_status(self._api, policy, "podtailor-zones", status)

    def _clients(self, policy: Policy[ZoneSpec]) -> Clients | None:
        selector = policy.spec.client_selector if policy.spec else None
        if selector is None:
            return None
        hosts = (_client_host(selector, record) for record in self._pods.store.in_namespace(policy.namespace))
        return count_clients(selector, (self.cache.nodes.get("", host) for host in hosts if host))

    def _pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        changed = new or old
        for policy in self.cache.policies.in_namespace(changed.pod.namespace) if changed else ():
            selector = policy.spec.client_selector if policy.spec else None
            if selector is not None and _client_host(selector, old) != _client_host(selector, new):
                self._mark([policy.namespace])

    def _mark(self, namespaces: Iterable[str]) -> None:
        for namespace in namespaces:
            self.enqueue(namespace, INTERVAL)


def _client_host(selector: Selector, record: PodRecord | None) -> str:
    """The node that a pod sends from, or "" if it is no client."""
    running = record is not None and record.phase == "Running" and not record.deleting
    return record.pod.node if record and running and selector.matches(record.pod.labels) else ""

"""Builds the webhook from its caches, hooks and routes."""

import time
from collections.abc import Callable, Iterable

from prometheus_client import REGISTRY

from kube.client.api import Api
from kube.client.caches import Caches
from kube.client.watch import Watch
from placement.zones.cache import OPTED_IN, ZoneCache
from policies.zones import ZONES
from state.cache import ClusterCache
from webhook.answering import Answerer
from webhook.app import Answer, App, create_app
from webhook.pods import PodHook
from webhook.policies import PolicyHook
from webhook.slices import SliceHook

PODS_PATH, POLICIES_PATH, SLICES_PATH = "/mutate/pods", "/validate/policies", "/mutate/endpointslices"


class Webhook:
    def __init__(self, api: Api, own_namespace: str, excluded: Iterable[str] = (), zone_hints: bool = False) -> None:
        self.cache = ClusterCache(own_namespace, excluded, for_admission=True)
        self.caches = Caches(*(Watch(api, store) for store in self.cache.stores))
        self.hooks: dict[str, Answer] = {
            PODS_PATH: Answerer(PodHook(self.cache, api, Caches(*self.caches.watches), time.time)).in_stages,
            POLICIES_PATH: Answerer(PolicyHook(self.cache)).in_stages,
        }
        if zone_hints:
            zones = ZoneCache(self.cache.nodes, ZONES.new_store(), self.cache.namespace_exemption)
            self.caches.watches.append(Watch(api, zones.policies))
            self.caches.watches += [Watch(api, store, params=OPTED_IN) for store in (zones.services, zones.slices)]
            self.hooks[SLICES_PATH] = Answerer(SliceHook(zones, self.caches)).in_stages

    def start(self, why_not_ready: Callable[[], str | None], export_cache_age: bool = True) -> App:
        """Starts the watches, and returns the app at once."""
        if export_cache_age:
            REGISTRY.register(self.caches)
        self.caches.start()
        return create_app(self.hooks, lambda: why_not_ready() or self.caches.why_not_synced())

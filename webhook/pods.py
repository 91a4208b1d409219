"""The hook that sizes new pods. It always allows."""

import logging

import msgspec

from estimators.patch import pod_patch
from estimators.view import view_of_new_pod
from kube.client.api import Api, ApiError
from kube.client.caches import Caches
from kube.objects import OwnerReference
from kube.owners import Controller
from kube.pods import read_pod
from kube.podspec import PodObject
from kube.times import MINUTE, Clock
from planning.plan import plan
from state.cache import ClusterCache
from webhook.batch import Stages
from webhook.review import UNCHANGED, MustWaitError, Request, Review, ReviewOutcome, Verdict

log = logging.getLogger(__name__)

OWNER_TIMEOUT = 1.0
# A patch made from an old LimitRange or quota could get the pod refused.
MAX_CACHE_AGE = 5 * MINUTE


class PodHook:
    name = "pods"
    decoder = msgspec.json.Decoder(Review[PodObject])
    on_error = Verdict(ReviewOutcome.ERROR)

    def __init__(self, cache: ClusterCache, api: Api, caches: Caches, clock: Clock) -> None:
        self._cache, self._api, self._caches, self._clock = cache, api, caches, clock

    def decide(self, request: Request[PodObject], may_wait: bool) -> Stages[Verdict]:
        if request.operation != "CREATE" or request.sub_resource or request.kind.kind not in ("Pod", ""):
            return UNCHANGED
        if request.object is None:
            raise ValueError("the review holds no pod")
        if not self._caches.synced or self._caches.age > MAX_CACHE_AGE:
            raise ValueError("the caches are not current")
        cache, pod = self._cache, read_pod(request.object, request.namespace)
        yield
        resolved = cache.policy_for(pod)
        if resolved is None or not resolved.may_patch:
            return UNCHANGED
        controller = cache.controller(pod.namespace, pod.owner)
        workload = cache.workload(pod, controller, resolved)
        if workload is None and pod.owner and cache.depends_on_owner(pod, resolved):
            if not may_wait:
                raise MustWaitError
            controller = self._fetch(pod.namespace, pod.owner)
            resolved = cache.policy_for(pod, controller)
        view = view_of_new_pod(cache, pod, self._clock(), workload=workload, controller=controller, policy=resolved)
        yield
        sizing = plan(view).next_pod
        yield
        patch = pod_patch(request.object, sizing)
        outcome = ReviewOutcome.PATCHED if patch else ReviewOutcome.UNCHANGED
        return Verdict(outcome, patch, sizing.warnings if sizing.mode.patches else [])

    def _fetch(self, namespace: str, owner: OwnerReference) -> Controller:
        """The first pod of a ReplicaSet or Job can arrive before the watch has brought its owner."""
        store = self._cache.controllers[owner.kind]
        try:
            body = self._api.get(store.resource.path(namespace, owner.name), OWNER_TIMEOUT)
        except ApiError as error:
            raise ValueError(f"cannot look up {owner.kind}/{owner.name}: {error}") from error
        return (store.read(body)[1] if body else None) or Controller(namespace, owner.name)

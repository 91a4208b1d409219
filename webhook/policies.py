"""The hook that rejects unusable policies, and warns of risky ones."""

from typing import Any

import msgspec

from policies.kind import Policy, PolicyObject, rejection
from policies.kinds import POLICY_KINDS
from policies.precedence import ResolvedPolicy, overlap_warnings, resolve_policies
from policies.sizing import SizingSpec
from state.cache import ClusterCache
from webhook.review import MustWaitError, Request, Review, ReviewOutcome, Verdict


class PolicyHook:
    name = "policies"
    decoder = msgspec.json.Decoder(Review[PolicyObject])
    on_error = Verdict(
        ReviewOutcome.ERROR, refusal="Podtailor could not read this policy; the webhook's log has the cause"
    )

    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache

    def decide(self, request: Request[PolicyObject], may_wait: bool) -> Verdict:
        kind, new, old = POLICY_KINDS.get(request.kind.kind), request.object, request.old_object
        # An invalid policy that was stored while the hook was away can still lose a finalizer, or gain a label.
        if kind is None or new is None or (old is not None and old.spec == new.spec):
            return Verdict(ReviewOutcome.ALLOWED)
        if not may_wait:
            # Comparing with a thousand other policies takes milliseconds, which pods should not queue behind.
            raise MustWaitError
        policy = kind.read(new)
        if kind.resource.namespaced and not policy.namespace:
            policy = msgspec.structs.replace(policy, namespace=request.namespace)
        if policy.faults:
            return Verdict(ReviewOutcome.DENIED, refusal=rejection(policy))
        return Verdict(ReviewOutcome.ALLOWED, warnings=[*policy.warnings, *self._warnings_from_cluster(policy)])

    def _warnings_from_cluster(self, policy: Policy[Any]) -> list[str]:
        cache = self._cache
        if exemption := policy.namespace and cache.namespace_exemption(policy.namespace):
            return [f"this policy does nothing: {exemption}"]
        if not isinstance(policy.spec, SizingSpec):
            return []
        namespaced = cache.policies.in_namespace(policy.namespace) if policy.namespace else list(cache.policies)
        labels = {name: cache.namespace_labels(name) for name in {known.namespace for known in (*namespaced, policy)}}
        others = resolve_policies([*namespaced, *cache.cluster_policies])
        return overlap_warnings(ResolvedPolicy(policy, policy.spec), others, labels)

"""The annotations with which a pod asks not to be evicted."""

from kube.pods import Pod
from policies.profile_actions import Purpose

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"


def opt_out_annotation(pod: Pod, purpose: Purpose) -> str:
    """The annotation that forbids disrupting the pod for this purpose, or "".

    Any value but the one that allows eviction counts, as Karpenter also takes a duration. The descheduler's
    annotation is about rebalancing alone.
    """
    for key, allowing in ((SAFE_TO_EVICT, "true"), (DO_NOT_DISRUPT, "false")):
        if pod.annotations.get(key, allowing) != allowing:
            return key
    return PREFER_NO_EVICTION if purpose == Purpose.REBALANCE and PREFER_NO_EVICTION in pod.annotations else ""

"""The steps that a plan is made of. The watcher carries them out in order, and `explain` prints them."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from disruption.checks import Refusal
from disruption.healing import Crash
from estimators.request_cap import Caps
from estimators.sizing import Sizing
from estimators.view import Member
from kube.owners import Workload
from kube.pods import Size
from policies.profile_actions import Purpose, QuotaGrant
from policies.reasons import EventReason, HoldReason


class Notice(NamedTuple):
    """An Event to give on the workload. `key` tells those of one reason apart; by default the message does."""

    reason: str
    message: str
    warning: bool = False
    key: str = ""


class ResizeStep(NamedTuple):
    """`sizes` has the containers that change. `notice` is given once the resize has been asked for."""

    member: Member
    sizes: Mapping[str, Size]
    purpose: Purpose
    reason: str
    notice: Notice | None = None


class EvictStep(NamedTuple):
    """`memory` has the size of each container that was too small, and `lost` what goes with the pod.

    `at_once` evicts with no grace period, so that the pod's room is free before its replacement asks for any.
    """

    member: Member
    purpose: Purpose
    reason: str
    memory: Mapping[str, str] = {}
    lost: str = ""
    at_once: bool = False


class CapStep(NamedTuple):
    """Bounds the requests of this workload, or of one that is in its way."""

    workload: Workload
    caps: Caps
    reason: EventReason
    why: str


class GrantStep(NamedTuple):
    """Lets a crash-looping pod's replacement use all that is left of the quotas."""

    grant: QuotaGrant
    notice: Notice | None


class HoldStep(NamedTuple):
    """Tells the user why something that should be done to a pod is not."""

    member: Member
    purpose: Purpose
    refusal: Refusal


def wait_for_hook(member: Member, purpose: Purpose, seconds: float) -> HoldStep:
    """Holds an eviction back until every webhook replica would give the replacement its new size."""
    return HoldStep(member, purpose, Refusal(HoldReason.WAITING, "the new size is on its way to the webhooks", seconds))


PlanStep = ResizeStep | EvictStep | CapStep | GrantStep | HoldStep


class Plan(msgspec.Struct):
    """What a workload's pods should be, and the steps to take now, most urgent first.

    `running` and `crashes` are by pod UID. `waits` are the seconds after which planning again could give more steps.
    `wanting_room` names the pods and controllers that wait for room, and `stranded` counts the pods that we keep out.
    """

    next_pod: Sizing
    running: dict[str, Sizing] = {}
    crashes: dict[str, list[Crash]] = {}
    steps: list[PlanStep] = []
    waits: list[float] = []
    wanting_room: set[str] = set()
    stranded: int = 0
    # Set where it has stopped short of some pods: the seconds to let pass after its resizes, before planning for those.
    more_in: float | None = None

    def steps_for(self, uid: str) -> list[ResizeStep | EvictStep | HoldStep]:
        about_pods = (step for step in self.steps if isinstance(step, ResizeStep | EvictStep | HoldStep))
        return [step for step in about_pods if step.member.record.uid == uid]

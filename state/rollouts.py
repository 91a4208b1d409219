"""What the workloads of a namespace need of its quotas: all their replicas as written, and a rolling update."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kube.limits import Range, with_defaults
from kube.owners import Controller
from kube.pods import RESOURCES, Amounts, Field, ResourceName, Size
from kube.store import Store

Totals = Counter[tuple[ResourceName, Field]]


class Demand(NamedTuple):
    """`replicas` and `totals` are by `top_of` a controller. `surge_pod` is the most that any rollout adds first."""

    replicas: Counter[str]
    totals: dict[str, Totals]
    total: Totals
    surge_pod: Size

    def of_others(self, top: str) -> dict[tuple[ResourceName, Field], int]:
        """The total of all workloads but this one."""
        own = self.totals[top]
        return {amount: total - own[amount] for amount, total in self.total.items()}


def top_of(controller: Controller) -> str:
    """The same for all the ReplicaSets of a Deployment."""
    return f"{controller.owner.kind}/{controller.owner.name}" if controller.owner else controller.name


class NamespaceDemands:
    """Each namespace's demand is kept until one of its controllers changes."""

    def __init__(self, controllers: Iterable[Store[Controller]]) -> None:
        self._controllers = list(controllers)
        self._known: dict[str, dict[tuple[Range, ...], Demand]] = {}
        for store in self._controllers:
            store.listeners.append(self._changed)

    def of(self, namespace: str, ranges: tuple[Range, ...]) -> Demand:
        # Taken first, so that what is made from old controllers lands in a table that has been thrown away.
        known = self._known.setdefault(namespace, {})
        if (demand := known.get(ranges)) is None:
            known.clear()
            demand = known[ranges] = self._add_up(namespace, ranges)
        return demand

    def _add_up(self, namespace: str, ranges: tuple[Range, ...]) -> Demand:
        replicas, totals, total, surge = Counter[str](), defaultdict[str, Totals](Counter), Totals(), Totals()
        for store in self._controllers:
            for controller in store.in_namespace(namespace):
                if controller.wanted < 1:
                    continue
                size, top = with_defaults(controller.pod_size, ranges), top_of(controller)
                replicas[top] += controller.wanted
                for resource, field in _AMOUNTS:
                    amount = getattr(size.of(resource), field) or 0
                    totals[top][resource, field] += controller.wanted * amount
                    total[resource, field] += controller.wanted * amount
                    surge[resource, field] = max(surge[resource, field], amount if controller.surge else 0)
        surge_pod = Size(*(Amounts(surge[resource, "request"], surge[resource, "limit"]) for resource in RESOURCES))
        return Demand(replicas, dict(totals), total, surge_pod)

    def _changed(self, old: Controller | None, new: Controller | None) -> None:
        if (changed := new or old) and _demand_of(old) != _demand_of(new):
            self._known.pop(changed.namespace, None)


_AMOUNTS: tuple[tuple[ResourceName, Field], ...] = (
    ("cpu", "request"),
    ("cpu", "limit"),
    ("memory", "request"),
    ("memory", "limit"),
)


def _demand_of(controller: Controller | None) -> object:
    return controller and (controller.pod_size, controller.wanted, controller.surge, controller.owner)

"""Cuts a proposal for one resource down to what a list of bounds allows."""

from collections.abc import Sequence

import msgspec

from kube.pods import Amounts, Container, Field, ResourceName, peak
from kube.quantity import MI

_HUGE = 2**90


class Source(msgspec.Struct, frozen=True, gc=False):
    """The object that sets a bound, and how, where that needs saying."""

    name: str
    how: str = ""

    def __str__(self) -> str:
        return f"{self.name}, {self.how}," if self.how else self.name


class Constraint(msgspec.Struct, frozen=True, gc=False):
    """A maximum or a minimum, for each container or for the pod's total.

    The API server creates a pod that passes a `soft` one. With `only_raises`, a value that is missing may be added.
    """

    source: Source
    field: Field
    amount: int
    per_pod: bool = False
    soft: bool = False
    only_raises: bool = False


class Ratio(msgspec.Struct, frozen=True, gc=False):
    source: Source
    thousandths: int
    per_pod: bool = False

    def allows(self, request: int, limit: int) -> bool:
        # In floats, because that is how the API server decides a case on the line.
        return request > 0 and limit > 0 and limit / request * 1000 <= self.thousandths


class ResourceConstraints(msgspec.Struct, gc=False):
    resource: ResourceName
    containers: Sequence[Container]
    highs: list[Constraint] = []
    lows: list[Constraint] = []
    ratios: list[Ratio] = []
    # Each source that keeps a limit from being removed, with the request above which it does.
    keep_limit: list[tuple[Source, int]] = []

    @property
    def _unit(self) -> int:
        return MI if self.resource == "memory" else 1

    def broken(self, pod: Sequence[Amounts]) -> dict[str, Source]:
        """What the API server would refuse this pod for, in words, and the source of each."""
        broken = {}
        for bound in self.highs:
            if not bound.soft and any(value > bound.amount for value in self._values(pod, bound.field, bound.per_pod)):
                broken[f"{bound.source} (most {bound.field})"] = bound.source
        for bound in self.lows:
            if any(value < bound.amount for value in self._values(pod, bound.field, bound.per_pod)):
                broken[f"{bound.source} (least {bound.field})"] = bound.source
        for ratio in self.ratios:
            pairs = (
                [self._totals(pod)]
                if ratio.per_pod
                else [(amounts.request or 0, amounts.limit or 0) for amounts in pod]
            )
            if not all(ratio.allows(*pair) for pair in pairs):
                broken[f"{ratio.source} (ratio)"] = ratio.source
        return broken

    def allows(self, before: Sequence[Amounts], after: Sequence[Amounts]) -> bool:
        """Whether the pod may go all the way to `after`: it passes no bound, soft or not, and loses no limit."""
        for old, new in zip(before, after, strict=True):
            keeps_limit = old.limit is None or not self.keep_limit
            if new != old and not (keeps_limit if new.limit is None else 0 < (new.request or 0) <= new.limit):
                return False
        requests = [amounts.request for amounts in after]
        for name, values in (("request", requests), ("limit", [amounts.limit for amounts in after])):
            if present := [value for value in values if value is not None]:
                least, most, total = min(present), max(present), peak(self.containers, values)
                for bound in self.highs:
                    if bound.field == name and (total if bound.per_pod else most) > bound.amount:
                        return False
                for bound in self.lows:
                    if bound.field == name and (total if bound.per_pod else least) < bound.amount:
                        return False
        return not (self.ratios and self.broken(after))

    def fit(self, pod: Sequence[Amounts], index: int, wanted: Amounts, together: bool) -> tuple[Amounts, Source | None]:
        """As much of the way from one container's amounts to `wanted` as is allowed, and the source of the cut.

        With `together`, request and limit stay equal. The answer never breaks a bound that `pod` does not break.
        """
        amounts, source = self._clamp(pod, index, wanted, together)
        after = [*pod[:index], amounts, *pod[index + 1 :]]
        broken = self.broken(after)
        if newly := broken.keys() - self.broken(pod).keys():
            return pod[index], broken[min(newly)]
        return amounts, source

    def _clamp(
        self, pod: Sequence[Amounts], index: int, wanted: Amounts, together: bool
    ) -> tuple[Amounts, Source | None]:
        now, source, limit = pod[index], None, wanted.limit
        if limit is None and now.limit is not None:
            source = next((keeper for keeper, above in self.keep_limit if (wanted.request or 0) > above), None)
            limit = now.limit if source else None
        request, request_source = self._within(pod, index, "request", wanted.request)
        limit, limit_source = self._within(pod, index, "limit", limit)
        source = source or limit_source or request_source
        if together and request is not None and limit is not None:
            request = limit = min(request, limit, key=lambda value: abs(value - (now.limit or 0)))
        for ratio in self.ratios:
            if (fitted := self._within_ratio(pod, index, ratio, request, limit)) != (request, limit):
                (request, limit), source = fitted, ratio.source
        if request is None and limit is not None:
            return now, source  # The API server would make the limit its request.
        if request is not None and limit is not None and request > limit:
            request = max(limit // self._unit * self._unit, min(now.request or 0, limit))
            # A bound must not cut the author's request by way of a limit that we were only adding or raising.
            if request < min(now.request or 0, wanted.request or 0):
                return now, source
        return (now if limit == 0 and not now.limit else Amounts(request, limit)), source

    def _within(
        self, pod: Sequence[Amounts], index: int, name: Field, value: int | None
    ) -> tuple[int | None, Source | None]:
        now, source, unit = getattr(pod[index], name), None, self._unit
        if value is None or value == now:
            return value, source
        for bound in self.lows:
            if bound.field == name and not (
                bound.per_pod and self._total_with(pod, index, name, value) >= bound.amount
            ):
                least = -(-(bound.amount - self._others(pod, index, name, bound.per_pod)) // unit) * unit
                if value < (least := min(least, now or least)):
                    value, source = least, bound.source
        for bound in self.highs:
            if bound.field == name and not (bound.only_raises and now is None):
                most = (bound.amount - self._others(pod, index, name, bound.per_pod)) // unit * unit
                if value > (most := max(most, now or 0)):
                    value, source = most, bound.source
        return (None if source and not value and now is None else value), source

    def _within_ratio(
        self, pod: Sequence[Amounts], index: int, ratio: Ratio, request: int | None, limit: int | None
    ) -> tuple[int | None, int | None]:
        """Gives back a lowered request first, and then a raised limit."""
        now, unit = pod[index], self._unit
        if request is None or limit is None:
            return request, limit

        def totals(request: int, limit: int) -> tuple[int, int]:
            if not ratio.per_pod:
                return request, limit
            return self._total_with(pod, index, "request", request), self._total_with(pod, index, "limit", limit)

        if not ratio.allows(*totals(request, limit)) and request < (now.request or 0):
            least = -(-totals(request, limit)[1] * 1000 // ratio.thousandths)
            least = -(-(least - self._others(pod, index, "request", ratio.per_pod)) // unit) * unit
            request = min(now.request or 0, least + (0 if ratio.allows(*totals(least, limit)) else unit))
        if not ratio.allows(*totals(request, limit)):
            most = totals(request, limit)[0] * ratio.thousandths // 1000
            most = (most - self._others(pod, index, "limit", ratio.per_pod)) // unit * unit
            most -= 0 if ratio.allows(*totals(request, most)) else unit
            limit = min(limit, max(most, now.limit or 0))
        return request, limit

    def _values(self, pod: Sequence[Amounts], name: Field, per_pod: bool) -> list[int]:
        values = [getattr(amounts, name) for amounts in pod]
        present = [value for value in values if value is not None]
        return [peak(self.containers, values)] if per_pod and present else present

    def _totals(self, pod: Sequence[Amounts]) -> tuple[int, int]:
        return peak(self.containers, (a.request for a in pod)), peak(self.containers, (a.limit for a in pod))

    def _total_with(self, pod: Sequence[Amounts], index: int, name: Field, value: int) -> int:
        return peak(self.containers, (value if i == index else getattr(amounts, name) for i, amounts in enumerate(pod)))

    def _others(self, pod: Sequence[Amounts], index: int, name: Field, per_pod: bool) -> int:
        """What runs beside this container when it is the one that sets the pod's total."""
        return self._total_with(pod, index, name, _HUGE) - _HUGE if per_pod else 0

"""Exponential back-off by key."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from kube.times import Clock, doubling

K = TypeVar("K", bound=Hashable)


class Backoff(Generic[K]):
    """A key that has not failed for twice the longest wait is forgotten, so keys that have gone leave nothing."""

    def __init__(self, first: float, longest: float, clock: Clock) -> None:
        self._first, self._longest, self._clock = first, longest, clock
        self._failures: dict[K, tuple[int, float]] = {}  # How many in a row, and when to try again.
        self._swept_at = 0.0

    def __contains__(self, key: K) -> bool:
        return key in self._failures

    def failed(self, key: K) -> float:
        """Counts one more failure, and returns the wait before the next try."""
        now = self._clock()
        if now > self._swept_at + self._longest:
            self._swept_at = now
            self._failures = {other: at for other, at in self._failures.copy().items() if at[1] > now - self._longest}
        count = self._failures.get(key, (0, 0))[0] + 1
        wait = doubling(self._first, count, self._longest)
        self._failures[key] = (count, now + wait)
        return wait

    def wait_left(self, key: K) -> float:
        return max(0.0, self._failures.get(key, (0, 0.0))[1] - self._clock())

    def forget(self, key: K) -> None:
        self._failures.pop(key, None)

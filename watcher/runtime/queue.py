"""A controller's work queue.

A key waits in it once, however often it is added, and is never worked on twice at a time. Keys that are due are served
group by group in turn, so that a namespace with thousands of them delays no other. In a group, urgent keys go first.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from kube.times import Clock

K = TypeVar("K", bound=Hashable)

STALE_ENTRIES = 100


class WorkQueue(Generic[K]):
    def __init__(self, group: Callable[[K], Hashable] = lambda key: None, clock: Clock = time.monotonic) -> None:
        self.clock = clock
        self._group = group
        self._changed = threading.Condition()
        self._later: dict[K, float] = {}
        self._heap: list[tuple[float, int, K]] = []
        self._order = itertools.count()
        # Whether each key that is due is urgent. It is in that lane, unless it is being worked on.
        self._due: dict[K, bool] = {}
        # The groups in the order of their turns, each with its urgent lane and its ordinary one.
        self._lanes: dict[Hashable, dict[bool, dict[K, None]]] = {}
        self._busy: set[K] = set()

    def add(self, key: K, delay: float = 0, urgent: bool = False) -> None:
        """The earliest time that a key is asked for wins."""
        with self._changed:
            if delay <= 0:
                self._make_due(key, urgent)
            elif key not in self._due and (at := self.clock() + delay) < self._later.get(key, at + 1):
                self._put_off(key, at)
            self._changed.notify()

    def take(self, timeout: float) -> K | None:
        """The next key that is due, which the caller must hand back to `done`."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while True:
                while self._heap and self._heap[0][0] <= self.clock():
                    at, _, key = heapq.heappop(self._heap)
                    if self._later.get(key) == at:
                        self._make_due(key, False)
                if self._lanes:
                    # This thread may have been the only one that waited for the next entry's time.
                    self._changed.notify()
                    return self._take_next()
                if (left := deadline - time.monotonic()) <= 0:
                    return None
                self._changed.wait(min(left, self._heap[0][0] - self.clock()) if self._heap else left)

    def done(self, key: K) -> None:
        with self._changed:
            self._busy.discard(key)
            if key in self._due:
                self._make_due(key, self._due.pop(key))
                self._changed.notify()

    def clear(self) -> None:
        with self._changed:
            self._later, self._heap, self._due, self._lanes = {}, [], {}, {}

    def _make_due(self, key: K, urgent: bool) -> None:
        self._later.pop(key, None)
        was_urgent = self._due.get(key)
        if was_urgent is not None and was_urgent >= urgent:
            return
        self._due[key] = urgent
        if key not in self._busy:
            lanes = self._lanes.setdefault(self._group(key), {True: {}, False: {}})
            lanes[False].pop(key, None)
            lanes[urgent][key] = None

    def _take_next(self) -> K:
        group = next(iter(self._lanes))
        lanes = self._lanes.pop(group)
        lane = lanes[True] or lanes[False]
        key = next(iter(lane))
        del lane[key], self._due[key]
        if lanes[True] or lanes[False]:
            self._lanes[group] = lanes
        self._busy.add(key)
        return key

    def _put_off(self, key: K, at: float) -> None:
        # A key that is brought forward leaves its old entry behind, which may not come up for an hour.
        if len(self._heap) > 2 * len(self._later) + STALE_ENTRIES:
            self._heap = [entry for entry in self._heap if self._later.get(entry[2]) == entry[0]]
            heapq.heapify(self._heap)
        self._later[key] = at
        heapq.heappush(self._heap, (at, next(self._order), key))

"""Remembers for a while which kinds of resize each pod was refused. A new watcher simply asks once more."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from disruption.checks import Refusal
from disruption.resizing import ResizeKind
from kube.times import Clock


@dataclass
class _Refused:
    asked_at: float = 0
    until: dict[ResizeKind, tuple[Refusal, float]] = field(default_factory=dict)


class RefusedResizes:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._by_uid: dict[str, _Refused] = {}

    def __contains__(self, uid: str) -> bool:
        return uid in self._by_uid

    def of(self, uid: str) -> dict[ResizeKind, Refusal]:
        known, now = self._by_uid.get(uid), self._clock()
        entries = known.until.copy().items() if known else ()
        return {kind: refusal._replace(retry_in=until - now) for kind, (refusal, until) in entries if now < until}

    def add(self, uid: str, kinds: Iterable[ResizeKind], refusal: Refusal) -> None:
        for gone in [uid for uid in self._by_uid.copy() if not self.of(uid)]:
            self._by_uid.pop(gone, None)
        entries = dict.fromkeys(kinds, (refusal, self._clock() + refusal.retry_in))
        self._by_uid.setdefault(uid, _Refused(until=entries)).until.update(entries)

    def asked(self, uid: str) -> None:
        if known := self._by_uid.get(uid):
            known.asked_at = self._clock()

    def since_asked(self, uid: str) -> float:
        """Seconds since a pod that was refused something was last resized."""
        return self._clock() - self._by_uid.get(uid, _Refused()).asked_at

"""The kills that were made, held against the profiles. It shares no code with the product, so that it can judge it."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

from lab.rest import Json


@dataclass
class Kill:
    """`sure` is false if the status write got no answer. `erased` is true if a fault took its profile since."""

    pod_uid: str
    at: str
    size_mi: int
    sure: bool = False
    erased: bool = False


def to_mi(size: str) -> int:
    return int(size[:-2]) * {"Mi": 1, "Gi": 1024}[size[-2:]]


def least_floor(size_mi: int) -> int:
    """minBump, which beats bumpRatio at these sizes."""
    return size_mi + 100


def highest_floor(size_mi: int) -> int:
    """A quick repeat doubles it."""
    return max(least_floor(size_mi), 2 * size_mi)


class Ledger:
    def __init__(self) -> None:
        self.kills: dict[str, list[Kill]] = defaultdict(list)
        self.double_bumps: dict[str, str] = {}
        self._records: dict[str, Json] = {}
        self._closed: set[str] = set()

    def read(self, profiles: Iterable[Json]) -> None:
        """Takes in all the profiles as they are now. A double bump counts even if it is put right later."""
        specs = {profile["metadata"]["name"].partition("-")[2]: profile.get("spec", {}) for profile in profiles}
        for workload, kills in self.kills.items():
            record = specs.get(workload, {}).get("containers", {}).get("app", {})
            if record or workload not in self._closed:
                self._records[workload] = record
            if fault := _counted_twice(record, kills):
                self.double_bumps.setdefault(workload, f"{workload}: {fault}")

    def close(self, workload: str) -> None:
        """Its profile may go from now on; the last sight of it stands."""
        self._closed.add(workload)

    def erase(self) -> None:
        for kills in self.kills.values():
            for kill in kills:
                kill.erased = True

    def missing(self, workload: str, pod_uids: Container[str]) -> list[Kill]:
        """Its kills that are not on record with their floor. An erased one is owed only while its pod shows it."""
        record = self._records.get(workload, {})
        recorded = {(kill.get("podUid"), kill.get("at")) for kill in record.get("kills", ())}
        owed = [kill for kill in self.kills[workload] if kill.sure and (not kill.erased or kill.pod_uid in pod_uids)]
        sizes = [to_mi(kill["size"]) for kill in record.get("kills", ()) if _is_mi(kill)]
        has_floor = _floor(record) >= least_floor(max(sizes, default=0))
        return [kill for kill in owed if (kill.pod_uid, kill.at) not in recorded or not has_floor]

    def lost(self, pod_uids: Container[str]) -> list[str]:
        return [f"{name}: {kill}" for name in list(self.kills) for kill in self.missing(name, pod_uids)]


def _is_mi(entry: Json) -> bool:
    size = entry.get("size", "")
    return size[:-2].isdecimal() and size[-2:] in ("Mi", "Gi")


def _floor(record: Json) -> int:
    floor = record.get("floor", {})
    return to_mi(floor["size"]) if _is_mi(floor) else 0


def _counted_twice(record: Json, kills: list[Kill]) -> str:
    listed = record.get("kills", ())
    allowed = max((highest_floor(kill.size_mi) for kill in kills), default=0)
    if _floor(record) > allowed:
        return f"the floor is {_floor(record)}Mi, and its kills call for {allowed}Mi at most"
    if max(record.get("killCount", 0), len(listed)) > len(kills):
        return f"{record.get('killCount')} kills are counted and {len(listed)} listed, of {len(kills)} made"
    bumps = Counter(kill.get("size") for kill in listed if kill.get("floor"))
    return next((f"{count} bumps for kills at {size}" for size, count in bumps.items() if count > 1), "")

"""Reads the valid parts of a profile that was edited badly, so that one bad field costs no floor."""

import contextlib
from collections.abc import Callable
from typing import Any

import msgspec

from kube.nesting import MAX_DEPTH, is_too_deep
from kube.objects import Identity, Wire
from kube.owners import Workload
from kube.store import Store
from kube.unreadable import SkipReason, UnreadableError, read_object
from policies.container_profile import Kill
from policies.profile import PROFILES, Profile, ProfileObject, ProfileSpec, WorkloadName

Json = dict[str, Any]

UNREADABLE = "unreadable"
MAX_UNREADABLE = 16 * 1024


class _Spec(Wire, frozen=True):
    spec: Json
    metadata: Identity


class ProfileStore(Store[Profile]):
    """Keeps the readable part of a damaged profile. `put` raises for it all the same, so that it is reported."""

    def __init__(self, lean: Callable[[ProfileObject], Profile]) -> None:
        super().__init__(PROFILES, ProfileObject, lean)

    def _keep_what_is_readable(self, body: bytes | msgspec.Raw, error: UnreadableError) -> None:
        if error.reason is SkipReason.MALFORMED:
            with contextlib.suppress(UnreadableError):
                _, profile, excess = read_object(body, lambda whole: self._read(_readable_part(whole)))
                return self._keep(error.key, profile, excess)
        return self.set(error.key, None)


def _readable_part(body: bytes) -> bytes:
    stored = msgspec.json.decode(body, type=_Spec)
    named = msgspec.convert(stored.spec.get("workload"), WorkloadName)
    spec = salvage(stored.spec, Workload(stored.metadata.namespace, named.kind, named.name))[0]
    return msgspec.json.encode(ProfileObject(spec, stored.metadata))


def salvage(stored: Json, workload: Workload) -> tuple[ProfileSpec, Json, list[str]]:
    """All that can be read of a stored spec, that spec with the rest set aside as text, and what was set aside."""
    aside: Json = {}
    named = stored.get("workload")
    kept = _sift({key: value for key, value in stored.items() if key != "workload"}, (), aside)
    kept["workload"] = {"kind": workload.kind, "name": workload.name}
    if isinstance(named, dict):
        kept["workload"] = _sift(named | kept["workload"], ("workload",), aside)
    for name, entry in kept.get("containers", {}).items():
        if f"containers.{name}.floor" in aside and (floor := _last_floor(entry.get("kills", ()))):
            entry["floor"] = floor
    if aside:
        kept[UNREADABLE] = msgspec.json.encode(aside).decode()[:MAX_UNREADABLE]
    return msgspec.convert(kept, ProfileSpec), kept, list(aside)


def _sift(parts: Json, path: tuple[str, ...], aside: Json) -> Json:
    """Those of the parts at `path` that can be read. Collections lose only their bad members."""
    kept = {}
    for key, value in parts.items():
        here = (*path, key)
        if _is_readable(here, value):
            kept[key] = value
        elif isinstance(value, dict) and (here == ("holds",) or (here[0] == "containers" and len(here) < 3)):
            kept[key] = _sift(value, here, aside)
        elif isinstance(value, list) and _is_readable(here, []):
            kept[key] = [item for item in value if _is_readable(here, [item])]
            aside[".".join(here)] = [item for item in value if not _is_readable(here, [item])]
        else:
            aside[".".join(here)] = value
    return kept


def _is_readable(path: tuple[str, ...], value: Any) -> bool:
    for key in reversed(path):
        value = {key: value}
    if is_too_deep(msgspec.json.encode(value), MAX_DEPTH - 1):  # The profile itself is one more level.
        return False
    try:
        msgspec.convert(value | {"workload": {"kind": "", "name": ""}}, ProfileSpec)
    except msgspec.ValidationError:
        return False
    return True


def _last_floor(kills: list[Json]) -> Any:
    """The kills are on record and would not raise the floor again, but they say what it was."""
    for kill in reversed(msgspec.convert(kills, list[Kill])):
        floor = {"size": kill.floor, "killedAt": msgspec.to_builtins(kill.at), "killedSize": kill.size}
        if _is_readable(("containers", "", "floor"), floor):
            return floor
    return None

"""Edits a stored profile without losing what this version does not understand."""

from typing import Any

import msgspec
from msgspec.structs import replace

from policies.container_profile import ContainerProfile
from policies.profile import ProfileSpec, summarise
from policies.profile_salvage import UNREADABLE, Json

_SPEC_FIELDS = {field.encode_name for field in msgspec.structs.fields(ProfileSpec)} | {UNREADABLE}
_CONTAINER_FIELDS = {field.encode_name for field in msgspec.structs.fields(ContainerProfile)}


def _plain(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def edited(stored: Json, before: ProfileSpec, after: ProfileSpec) -> Json:
    """The stored spec with the change from `before` to `after` applied, and its unknown fields kept."""
    spec: Json = _overlay(stored, _plain(before), _plain(replace(after, summary=summarise(after))))
    # A container of which we know nothing leaves our view of the profile, but not a later version's.
    theirs = {name: unknown for name, entry in stored.get("containers", {}).items() if (unknown := _unknown(entry))}
    return spec | {"containers": theirs | spec.get("containers", {})} if theirs else spec


def holds_unknown(stored: Json) -> bool:
    """Whether the spec has fields that this version does not know, in which case it must not be deleted."""
    return bool(stored.keys() - _SPEC_FIELDS) or any(map(_unknown, stored.get("containers", {}).values()))


def _unknown(entry: Json) -> Json:
    return {key: value for key, value in entry.items() if key not in _CONTAINER_FIELDS}


def _overlay(stored: Any, before: Any, after: Any) -> Any:
    if before == after:
        return stored
    if isinstance(stored, dict) and isinstance(before, dict) and isinstance(after, dict):
        merged = {key: value for key, value in stored.items() if key in after or key not in before}
        return merged | {key: _overlay(stored.get(key), before.get(key), value) for key, value in after.items()}
    if isinstance(stored, list) and isinstance(before, list) and isinstance(after, list):
        return [_overlay_item(stored, before, item) for item in after]
    return after


def _overlay_item(stored: list[Any], before: list[Any], item: Any) -> Any:
    def identity(entry: Any) -> Any:
        return (entry.get("podUid"), entry.get("at")) if isinstance(entry, dict) else entry

    for kept, was in zip(stored, before, strict=True):
        if identity(was) == identity(item):
            return _overlay(kept, was, item)
    return item

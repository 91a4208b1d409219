"""The rules for one container: a valid policy's values, with its overrides and the defaults filled in."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any

import msgspec

from kube.owners import Workload
from kube.quantity import MI, Bytes, Millis, to_bytes, to_millis
from kube.times import DAY, HOUR, parse_duration
from policies.sizing import Mode, OomRequest, Override, RulesSpec, SizingSpec, UsageHeadroom, UsageLimits
from policies.windows import FROZEN, Windows, windows_of


class Rules(msgspec.Struct, frozen=True, gc=False):
    ignore: bool = False
    oom_enabled: bool = True
    bump_ratio: Fraction = Fraction(6, 5)
    min_bump: Bytes = 100 * MI
    repeat_ratio: Fraction = Fraction(2)
    remember_for: int = 7 * DAY
    min_memory: Bytes | None = None
    max_memory: Bytes | None = None
    cpu_limit: Millis | None = None
    limit_ratio: Fraction | None = None
    remove_limit: bool = False
    overwrite: bool = False
    max_limit: Millis | None = None
    default_request: Millis = 10
    min_request: Millis | None = None
    max_request: Millis | None = None
    startup_boost: Fraction | None = None
    usage_resources: frozenset[str] = frozenset()
    min_history: int = 24 * HOUR
    mode: Mode = Mode.AUTO
    oom_request: OomRequest = OomRequest.PROPORTIONAL
    heap: bool = False
    headroom: UsageHeadroom = UsageHeadroom.BALANCED
    usage_limits: UsageLimits = UsageLimits.UNCHANGED
    beside_hpa: bool = False
    daily_cpu: bool = False
    # No policy sets this. It is false for the size that a pod keeps, which is the one to write into a manifest.
    raises_after_start: bool = True
    min_cpu_history: int = 7 * DAY
    heal_throttling: bool = False
    throttling_tolerance: float = 0.2
    throttling_max_limit: Millis | None = None
    freeze: bool = False
    windows: Windows = windows_of(())

    def cuts_wait(self, now: float) -> str:
        """Why no cut may start now, with the next opening; "" if one may."""
        return FROZEN if self.freeze else self.windows.why_closed(now) if self.windows.windows else ""


DEFAULTS = Rules()


def _exact(ratio: float) -> Fraction:
    """The decimal that the user wrote, not the nearest float."""
    return Fraction(str(ratio))


def _named(layer: RulesSpec) -> dict[str, Any]:
    memory, oom, cpu, usage = layer.memory, layer.memory.oom, layer.cpu, layer.usage
    fields: dict[str, tuple[Any, Any]] = {
        "ignore": (layer.ignore if isinstance(layer, Override) else None, bool),
        "oom_enabled": (oom.enabled, bool),
        "bump_ratio": (oom.bump_ratio, _exact),
        "min_bump": (oom.min_bump, to_bytes),
        "repeat_ratio": (oom.repeat_ratio, _exact),
        "remember_for": (oom.remember_for, parse_duration),
        "min_memory": (memory.min, to_bytes),
        "max_memory": (memory.max, to_bytes),
        "cpu_limit": (cpu.limit, to_millis),
        "limit_ratio": (cpu.limit_ratio, _exact),
        "remove_limit": (cpu.remove_limit, bool),
        "overwrite": (cpu.overwrite, bool),
        "max_limit": (cpu.max_limit, to_millis),
        "default_request": (cpu.default_request, to_millis),
        "min_request": (cpu.min_request, to_millis),
        "max_request": (cpu.max_request, to_millis),
        "startup_boost": (cpu.startup_boost, _exact),
        "usage_resources": (usage.resources, frozenset),
        "min_history": (usage.min_history, parse_duration),
        "mode": (layer.mode if isinstance(layer, Override | SizingSpec) else None, Mode),
        "oom_request": (oom.request, OomRequest),
        "heap": (oom.heap, bool),
        "headroom": (usage.headroom, UsageHeadroom),
        "usage_limits": (usage.limits, UsageLimits),
        "beside_hpa": (usage.beside_hpa, bool),
        "daily_cpu": (usage.daily_cpu, bool),
        "min_cpu_history": (usage.min_history, parse_duration),
        "heal_throttling": (cpu.throttling.heal, bool),
        "throttling_tolerance": (cpu.throttling.tolerance, float),
        "throttling_max_limit": (cpu.throttling.max_limit, to_millis),
        "freeze": (layer.freeze, bool),
        "windows": (layer.windows, windows_of),
    }
    named = {name: read(value) for name, (value, read) in fields.items() if value is not None}
    no_limit_rule = {"cpu_limit": None, "limit_ratio": None, "remove_limit": False}
    return no_limit_rule | named if named.keys() & no_limit_rule.keys() else named


def resolve(layers: Iterable[RulesSpec], rules: Rules = DEFAULTS) -> Rules:
    """Later layers win, field by field. limit, limitRatio and removeLimit count as one field."""
    for layer in layers:
        rules = msgspec.structs.replace(rules, **_named(layer))
    return rules


def applies(override: Override, workload: Workload, container: str) -> bool:
    return _matches(override.container, container) and applies_to_workload(override, workload)


def applies_to_workload(override: Override, workload: Workload) -> bool:
    kind, _, name = override.workload.rpartition("/")
    return _matches(name, workload.name) and _matches(kind.lower(), workload.kind.lower())


def _matches(pattern: str, name: str) -> bool:
    """Validation lets no special character through but `*`."""
    return fnmatchcase(name, pattern) if "*" in pattern else pattern in ("", name)

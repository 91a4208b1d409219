"""Builders for policies and WorkloadProfiles. Kills and usage are invented, and the product's own code records them."""

import math
import random
from collections.abc import Callable
from typing import Any

import msgspec

from estimators.record_kills import ObservedKill, record_kill
from estimators.usage.history import UsageSample
from estimators.usage.learning import learn
from kube.quantity import GI, MI
from kube.times import DAY, HOUR
from lab.rest import Json
from policies.container_profile import ContainerProfile
from policies.profile import ProfileSpec, WorkloadName, profile_name
from policies.rules import Rules
from policies.usage import Usage

NOW = 1_790_000_000


def policy(spec: Json, name: str = "default", kind: str = "SizingPolicy", **metadata: object) -> Json:
    return {"apiVersion": "podtailor.io/v1alpha1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def profile(
    name: str, entry: ContainerProfile, kind: str = "Deployment", container: str = "app", **fields: Any
) -> Json:
    spec = ProfileSpec(WorkloadName(kind, name), {container: entry}, **fields)
    return policy(msgspec.json.decode(msgspec.json.encode(spec)), profile_name(kind, name), "WorkloadProfile")


def killed(*kills: tuple[float, int], now: float = NOW, usage: Usage | None = None) -> ContainerProfile:
    """A container's profile after these kills. Each is (hours ago, Mi)."""
    entry = ContainerProfile(usage=usage)
    for number, (hours, size) in enumerate(kills):
        at = int(now - hours * HOUR)
        entry = record_kill(entry, ObservedKill(f"pod-{number}", f"uid-{number}", at, size * MI), Rules(), 2 * GI, at)
    return entry


def measured(
    millis: int, mi: float | Callable[[float], float], now: float = NOW, days: float = 7, swing: float = 0
) -> Usage:
    """Usage at this level. `mi` may be a function of the hours ago. `swing` adds a daily wave, and noise."""
    noise, samples = random.Random(millis), []
    for time in range(int(now - days * DAY), int(now), HOUR // 3):
        wave = swing * (math.sin(2 * math.pi * time / DAY + millis) + noise.uniform(-0.6, 0.6))
        memory = mi((now - time) / HOUR) if callable(mi) else mi * (1 + wave / 3)
        samples.append(UsageSample(time, millis * (1 + wave) / 1000, memory * MI))
    return learn(None, samples, batch=True)  # So that the time between these sparse samples counts as observed.

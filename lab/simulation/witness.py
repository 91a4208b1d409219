"""Judges each start, resize, death and eviction as the kubelets see it. These harms leave no trace at the end."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from lab.rest import Json
from lab.simulation import manifests
from lab.simulation.authors import Authors
from lab.simulation.backend import (
    MAIN,
    RESOURCES,
    Backend,
    amount,
    app_of,
    asked,
    condition_of,
    containers,
    held,
    in_force,
    is_running,
    name_of,
    node_of,
    status_of,
    uid_of,
    version_of,
)
from lab.simulation.fake_scheduler import nominated_node
from lab.simulation.findings import Finding, Harm
from lab.simulation.history import MIN_HISTORY
from lab.simulation.processes import Processes
from lab.simulation.room import Room, as_written

# A run of this many seconds is long enough for anybody to resize it.
RESIZABLE_RUN = 60
# Seconds that a kill may take to reach the hook.
REACTION_TIME = 40


class Death(NamedTuple):
    at: float
    lasted: float


class Sampled(NamedTuple):
    at: float = 0
    used: int = 0
    before: int = 0


class Witness:
    def __init__(self, cluster: Backend, authors: Authors, processes: Processes, room: Room) -> None:
        self._cluster, self._authors, self._processes, self._room = cluster, authors, processes, room
        self.findings: list[Finding] = []
        self.kills = Counter[str]()  # By workload.
        self.kill_times: dict[str, set[float]] = {}  # By workload.
        self.first_kill_at: dict[tuple[str, int], float] = {}  # By workload and version.
        self._sampled: dict[tuple[str, str, str], Sampled] = {}  # The latest, by pod UID, container and resource.
        self._deaths: dict[str, Death] = {}  # The latest, by pod UID.
        self._raised_at: dict[str, float] = {}  # When a resize first raised a memory limit, by pod UID.
        self._cut_killed_at: dict[tuple[str, int, str], float] = {}  # By workload, version and container.
        self._down_since: dict[str, float] = {}  # Workloads that wait for a pod that Podtailor took from them.

    def container_is_sampled(self, pod: Json, container: str, resource: str, used: int) -> None:
        key, now = (uid_of(pod), container, resource), self._cluster.clock()
        last = self._sampled.get(key, Sampled())
        self._sampled[key] = Sampled(now, used, last.used if last.at < now else last.before)

    def pod_starts(self, pod: Json, admitted_after: float) -> None:
        self._down_since.pop(app_of(pod), None)
        self._check_size(pod)
        for name in (spec["name"] for spec in containers(pod)):
            killed_at = self._cut_killed_at.get((app_of(pod), version_of(pod), name))
            knew = killed_at and killed_at + REACTION_TIME < admitted_after
            if knew and self._is_cut(pod, name, "limits", "memory"):
                self._saw(Harm.CUT_KILLED_AGAIN, pod)

    def pod_is_resized(self, pod: Json, memory_limit: int) -> None:
        """The pod's spec has the new size, and its status the old one."""
        self._check_size(pod)
        for name in (spec["name"] for spec in containers(pod)):
            before, after = in_force(pod, name), asked(pod, name)
            if amount(after, "limits", "memory") > amount(before, "limits", "memory"):
                self._raised_at.setdefault(uid_of(pod), self._cluster.clock())
            for resource in (r for r in RESOURCES if self._is_cut(pod, name, "requests", r)):
                at, used, earlier = self._sampled.get((uid_of(pod), name, resource), Sampled())
                # A sample of this very second may have come after the resize was asked for.
                used = used if at < self._cluster.clock() else min(used, earlier)
                if amount(after, "requests", resource) < min(amount(before, "requests", resource), used):
                    self._saw(Harm.CUT_BELOW_USAGE, pod, f"{name} uses {used} of {resource}")
        changes = any(asked(pod)[side]["memory"] != in_force(pod)[side]["memory"] for side in ("requests", "limits"))
        if changes and self._processes.app(pod).restarts_on_resize and is_running(pod):
            # Under a policy that follows usage, a container that is about to be killed may be restarted first.
            in_danger = self._authors.ever_set("usage") and self._processes.needs(pod) >= 0.85 * memory_limit
            if uid_of(pod) not in self._deaths and not in_danger:
                self._saw(Harm.HEALTHY_DISRUPTED, pod, "restarted by a resize")

    def container_dies(self, pod: Json, container: str, reason: str) -> None:
        now, processes = self._cluster.clock(), self._processes
        self._deaths[uid_of(pod)] = Death(now, now - processes.run(pod, container).started)
        if reason == "OOMKilled":
            self.kills[app_of(pod)] += 1
            self.kill_times.setdefault(app_of(pod), set()).add(now)
            self.first_kill_at.setdefault((app_of(pod), version_of(pod)), now)
            if self._is_cut(pod, container, "limits", "memory"):
                self._cut_killed_at.setdefault((app_of(pod), version_of(pod), container), now)

    def pod_leaves(self, pod: Json, memory_limit: Callable[[Json, str], int]) -> None:
        if not status_of(pod):
            return  # It has not started, and loses nothing.
        if condition_of(pod, "DisruptionTarget").get("reason") == "PreemptionByScheduler":
            self._check_preemption(pod)
        elif _was_evicted(pod):
            self._check_eviction(pod, {spec["name"]: memory_limit(pod, spec["name"]) for spec in containers(pod)})

    def last_run(self, pod: Json) -> float:
        """The seconds for which the pod's container that died last had run. It is infinite if none has died."""
        death = self._deaths.get(uid_of(pod))
        return death.lasted if death else math.inf

    def _check_size(self, pod: Json) -> None:
        authors, version, since = self._authors, version_of(pod), self._cluster.clock() - MIN_HISTORY
        cut = [r for spec in containers(pod) for r in RESOURCES if self._is_cut(pod, spec["name"], "limits", r)]
        cut = [r for r in cut if r == "memory" or not authors.ever_set("cpu", "limit")]
        if cut and "Follow" not in authors.ever_set("usage", "limits"):
            self._saw(Harm.LIMIT_CUT, pod)
        overridden = authors.resized_at.get(version, 0) > since and self._is_cut(pod, MAIN, "requests", "memory")
        if overridden or (cut and authors.new_image_at.get(version, 0) > since):
            self._saw(Harm.AUTHOR_OVERRIDDEN, pod)

    def _check_preemption(self, victim: Json) -> None:
        """It is Podtailor's doing if the preemptor would fit but for its raise, or for a pod that was just evicted."""
        for pod in (pod for pod in self._cluster.objects("Pod") if nominated_node(pod) == node_of(victim)):

            def untouched(other: Json, resource: str, side: str, preemptor: Json = pod) -> int:
                if other is preemptor:
                    return as_written(self._processes.app(other), other, resource, side)
                return 0 if _was_evicted(other) else held(other, resource, side)

            if self._room.on_a_node(pod, untouched) and not self._room.on_a_node(pod):
                self._saw(Harm.PREEMPTED, pod, f"it took the place of {name_of(victim)}")

    def _check_eviction(self, pod: Json, limits: dict[str, int]) -> None:
        processes, app, now = self._processes, self._processes.app(pod), self._cluster.clock()
        short = {name: processes.needs(pod, name) - limit for name, limit in limits.items()}
        newest = self._authors.current[app.name].version
        # The eviction came before this tick, and so before an update that is only as old as that.
        is_new = now in (self._authors.new_image_at.get(newest), self._authors.resized_at.get(newest))
        if app.on_delete and version_of(pod) != newest and not is_new:
            self._saw(Harm.UPGRADED, pod)
        if app.runs_once and is_running(pod):
            self._saw(Harm.JOB_ENDED, pod)
        if is_running(pod) and short[MAIN] <= 0 and status_of(pod)["ready"]:
            if app.name in self._down_since and len(self._running(app.name)) + 1 < self._authors.wanted(app):
                self._saw(Harm.TWO_DOWN, pod)
            self._down_since[app.name] = now
        if processes.is_hot(pod):
            return
        death = self._deaths.get(uid_of(pod))
        if death is None or (max(short.values()) <= 0 and condition_of(pod, "Ready")["status"] == "True"):
            self._saw(Harm.HEALTHY_DISRUPTED, pod, "evicted")
        elif app.empty_dir or any(is_running(pod, name) and short[name] <= 0 for name in limits):
            resize_failed = self._raised_at.get(uid_of(pod), now) < death.at
            has_room = self._room.to_grow(pod, max(*short.values(), 1), app.guaranteed, only_its_own=True)
            if death.lasted >= RESIZABLE_RUN and has_room and not resize_failed:
                self._saw(Harm.DATA_LOST, pod)

    def _running(self, workload: str) -> list[Json]:
        return [pod for pod in self._authors.pods(workload) if status_of(pod)]

    def _is_cut(self, pod: Json, container: str, side: str, resource: str) -> bool:
        written = manifests.resources(self._processes.app(pod), container)
        return 0 < amount(asked(pod, container), side, resource) < amount(written, side, resource)

    def _saw(self, harm: Harm, pod: Json, note: str = "") -> None:
        self.findings.append(Finding(harm, f"{describe(pod)}{note and '; '}{note}"))


def _was_evicted(pod: Json) -> bool:
    return bool(condition_of(pod, "DisruptionTarget").get("reason") == "EvictionByEvictionAPI")


def describe(pod: Json) -> str:
    """The pod's name, and each container's request and limit in Mi and millicores."""
    sizes = (
        f"{spec['name']} "
        + " ".join(
            f"{amount(spec['resources'], 'requests', r)}/{amount(spec['resources'], 'limits', r)}{unit}"
            for r, unit in (("memory", "Mi"), ("cpu", "m"))
        )
        for spec in containers(pod)
    )
    return f"{name_of(pod)} ({', '.join(sizes)})"

"""Deployments that need more memory than their limit, and how long a real node takes to run them healed."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from lab.cluster import Cluster
from lab.node.programs import hold_memory
from lab.rest import Json
from lab.waiting import eventually
from lab.workloads import container, deployment

# Longer than a container takes to fill its memory, and so to be killed if its real limit is too small.
STEADY_SECONDS = 30


class Appetite(NamedTuple):
    replicas: int
    limit: int  # In Mi, like `need`.
    need: int

    @property
    def name(self) -> str:
        return f"x{self.replicas}-at-{self.limit}-needs-{self.need}"

    def manifest(self) -> Json:
        app = container(limits={"memory": f"{self.limit}Mi"}, command=hold_memory(self.need))
        return deployment(self.name, app, replicas=self.replicas)


def seconds_to_heal(
    cluster: Cluster, namespace: str, appetites: Sequence[Appetite], timeout: float = 600
) -> dict[Appetite, float]:
    """From creating them all to each having every replica Ready above its need, in a run that then lasts."""
    started = time.monotonic()
    for appetite in appetites:
        cluster.create(appetite.manifest(), namespace)
    healed: dict[Appetite, tuple[set[str], float]] = {}

    def all_steady() -> bool:
        pods, now = cluster.pods(namespace), time.monotonic()
        for appetite in appetites:
            runs = _runs_with_enough_memory(pods, appetite)
            if len(runs) < appetite.replicas:
                healed.pop(appetite, None)
            elif appetite not in healed or healed[appetite][0] != runs:
                healed[appetite] = (runs, now)
        waiting = [
            appetite.name
            for appetite in appetites
            if appetite not in healed or now - healed[appetite][1] < STEADY_SECONDS
        ]
        assert not waiting, f"not healed: {', '.join(waiting)}"
        return True

    eventually(all_steady, "every workload to be healed", timeout, interval=0.5)
    return {appetite: healed[appetite][1] - started for appetite in appetites}


def mebibytes(quantity: str) -> int:
    return int(quantity[:-2]) * {"Mi": 1, "Gi": 1024}[quantity[-2:]]


def _runs_with_enough_memory(pods: list[Json], appetite: Appetite) -> set[str]:
    return {
        status["containerID"]
        for pod in pods
        if pod["metadata"]["labels"]["app"] == appetite.name
        for status in pod["status"].get("containerStatuses", [])
        if status["ready"] and mebibytes(status["resources"]["limits"]["memory"]) > appetite.need
    }

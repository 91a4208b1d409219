"""The simulation: random histories beside a twin with no Podtailor, in memory and on a real control plane."""

import logging
import multiprocessing
from collections import Counter
from collections.abc import Iterable

from benchmarks.faults.trial import Result
from lab.control_plane import ControlPlane
from lab.simulation.findings import Finding, Harm
from lab.simulation.history import random_history
from lab.simulation.in_memory import run_in_memory
from lab.simulation.real import run_on

HISTORIES, REAL_HISTORIES = 1000, 3


def _in_memory(seed: int) -> list[Finding]:
    logging.getLogger().addHandler(logging.NullHandler())
    return run_in_memory(random_history(seed))


def _result(seeds: range, outcomes: Iterable[list[Finding]]) -> Result:
    failures, excused = [], Counter[str]()
    for seed, found in zip(seeds, outcomes, strict=True):
        failures += [
            f"history {seed}: {what.name}, {what}: {detail}" for what, detail in found if isinstance(what, Harm)
        ]
        excused.update({what.name.lower() for what, _ in found if not isinstance(what, Harm)})
    behind = ", ".join(f"{count} for {why}" for why, count in excused.items()) or "none"
    return Result(f"{len(seeds):,} histories; excused: {behind}", failures=failures)


def run_histories(seed: int) -> Result:
    seeds = range(seed * HISTORIES, (seed + 1) * HISTORIES)
    with multiprocessing.get_context("spawn").Pool() as pool:
        return _result(seeds, pool.imap(_in_memory, seeds, 10))


def run_real_histories(seed: int) -> Result:
    seeds = range(seed * HISTORIES, seed * HISTORIES + REAL_HISTORIES)
    logging.getLogger().addHandler(logging.NullHandler())
    with ControlPlane() as cluster:
        return _result(seeds, (run_on(cluster, random_history(seed)) for seed in seeds))

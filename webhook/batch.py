"""Answers the requests that arrive together stage by stage.

A review runs through more code than a processor's caches hold. Taking each stage for all waiting reviews in turn is a
sixth faster under load, and no slower for a review that comes alone.
"""

import asyncio
from collections.abc import Callable, Generator
from typing import Generic, TypeVar

T = TypeVar("T")
# Work that yields between its stages, and returns its result.
Stages = Generator[None, None, T]

# It bounds how long the event loop is kept from reading and writing.
MOST_AT_ONCE = 32


def finish(stages: Stages[T]) -> T:
    """Runs all the stages at once."""
    try:
        while True:
            next(stages)
    except StopIteration as end:
        result: T = end.value
        return result


class Batch(Generic[T]):
    """For use on one event loop."""

    def __init__(self) -> None:
        self._jobs: list[tuple[Stages[T], Callable[[T], None], Callable[[Exception], None]]] = []

    def add(self, stages: Stages[T], on_result: Callable[[T], None], on_error: Callable[[Exception], None]) -> None:
        if not self._jobs:
            asyncio.get_running_loop().call_soon(self._run)
        self._jobs.append((stages, on_result, on_error))

    def _run(self) -> None:
        jobs, self._jobs = self._jobs[:MOST_AT_ONCE], self._jobs[MOST_AT_ONCE:]
        if self._jobs:
            asyncio.get_running_loop().call_soon(self._run)
        results = []
        while jobs:
            running, jobs = jobs, []
            for job in running:
                try:
                    next(job[0])
                    jobs.append(job)
                except StopIteration as end:
                    results.append((job[1], end.value))
                except Exception as error:
                    job[2](error)
        for on_result, result in results:
            on_result(result)

"""The latest figures of every governed container's cgroup, whichever source they came from."""

from collections.abc import Callable, Container, Iterable

import msgspec
from msgspec.structs import replace

from kube.cadvisor import Readings
from kube.cgroups import MAX_AGE, ChildKill, Figures, advance
from kube.records import PodRecord
from kube.samples import Sample, Used
from kube.times import Clock

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(dict[str, Figures]).decode


class CgroupFigures:
    """`listeners` are told of each pod that was due to be read, with the new figures of its running containers."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # By pod UID, and packed: as objects, the figures of 100,000 pods would take three times the memory.
        self._packed: dict[str, bytes] = {}
        self.listeners: list[Callable[[PodRecord, dict[str, Figures]], None]] = []
        # Whether a source is expected to read this pod soon. The controller that reads the sources sets it.
        self.will_read: Callable[[PodRecord], bool] = lambda record: False

    def add(self, records: Iterable[PodRecord], readings: Readings) -> None:
        """Takes in one read of these pods. A container with no reading keeps its figures until they are old."""
        now = self._clock()
        for record in records:
            known, figures = self._of_present_runs(record), {}
            for container in record.containers_in_force:
                state = record.state(container.name)
                if state is None or state.running_since is None:
                    continue
                figures[container.name] = before = known.get(container.name) or Figures(state.restarts)
                if reading := readings.of(record, container.name):
                    figures[container.name] = advance(before, reading, container, now, bool(record.resized_at))
            self._packed[record.uid] = _encode(figures)
            for listener in self.listeners:
                listener(record, figures)

    def missed(self, records: Iterable[PodRecord]) -> None:
        """Tells the listeners of pods that could not be read."""
        for record in records:
            for listener in self.listeners:
                listener(record, {})

    def keep_only(self, uids: Container[str]) -> None:
        for uid in [uid for uid in self._packed.copy() if uid not in uids]:
            self._packed.pop(uid, None)

    def of(self, record: PodRecord) -> dict[str, Figures]:
        """By container: the figures of its present run, if they are recent."""
        oldest = self._clock() - MAX_AGE
        return {name: figures for name, figures in self._of_present_runs(record).items() if figures.read_at >= oldest}

    def child_kills(self, record: PodRecord) -> dict[str, ChildKill]:
        """By container: the latest kill of a child process in its present run, whether or not it is recorded yet."""
        return {name: kill for name, figures in self._of_present_runs(record).items() if (kill := figures.child_kill)}

    def merged(self, sample: Sample, record: PodRecord) -> Sample:
        """The metrics API's sample of this pod, with its containers' cgroup figures filled in."""
        known, oldest = self._of_present_runs(record), self._clock() - MAX_AGE
        if not known and not self.will_read(record):
            return sample
        used = dict(sample.used)
        for container in record.containers_in_force:
            if (plain := used.get(container.name)) is None:
                continue
            figures = known.get(container.name)
            if figures is None:
                used[container.name] = replace(plain, cgroup_pending=self.will_read(record))
            elif figures.read_at >= oldest:
                cpu = figures.cpu_at(container.size.cpu.limit)
                used[container.name] = Used(
                    plain.nanocores,
                    plain.memory,
                    throttled=cpu.ratio if cpu else None,
                    unreclaimable=None if figures.unreclaimable is None else min(figures.unreclaimable, plain.memory),
                    oom_events=figures.oom_events,
                    cache=None if figures.cache is None else min(figures.cache, plain.memory),
                    disk_reads=figures.disk_reads,
                    peak_memory=figures.peak_memory,
                )
        return Sample(sample.at, sample.window, used)

    def _of_present_runs(self, record: PodRecord) -> dict[str, Figures]:
        if not (packed := self._packed.get(record.uid)):
            return {}
        known = _decode(packed)
        return {
            state.name: figures
            for state in record.states
            if (figures := known.get(state.name)) and figures.run == state.restarts and state.running_since is not None
        }

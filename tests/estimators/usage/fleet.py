"""One container's pods in memory, sized and reviewed by the product's own functions."""

from functools import cache

from msgspec.structs import replace

from estimators.estimator import SizingInput
from estimators.in_place import propose_in_place
from estimators.pipeline import propose
from estimators.record_kills import ObservedKill, record_kill
from estimators.usage.observed import ObservedContainer, Replica
from estimators.usage.review import review
from kube.pods import qos_class
from kube.quantity import GI
from kube.times import DAY, to_datetime
from lab.profiles import measured
from lab.workloads import pod
from policies.container_profile import ContainerProfile
from policies.rules import Rules
from tests.estimators.builders import NOW, box, read

_history = cache(lambda: measured(100, 200, now=NOW, days=8))


class Fleet:
    """It starts with one old pod as written, and a week of usage that calls for 116m and 210Mi."""

    def __init__(self, cpu="1/-", memory="1Gi/2Gi", fields=None, **rules):
        self.now, self.rules = NOW, Rules(**{"usage_resources": frozenset({"cpu", "memory"}), **rules})
        self.known, self.pods, self.made = ContainerProfile(usage=_history()), [], 0
        self.write(cpu=cpu, memory=memory, **fields or {})
        self.pods = [self._replica(self.template.size, NOW - 9 * DAY)]
        self.sample()

    def write(self, **fields):
        """The author edits the template."""
        self.fields = getattr(self, "fields", {}) | fields
        [self.template] = read(pod("api", box(**self.fields))).containers
        return self

    def sample(self, after=15, memory=0, **fields):
        """A round of sampling, in which the first pod has these fields."""
        self.now += after
        self.pods[:1] = [first._replace(**fields) for first in self.pods[:1]]
        self.known = replace(self.known, usage=replace(self.known.usage, updated_at=to_datetime(self.now)))
        self.known = review(self.known, ObservedContainer("app", self.rules, self.pods, used=memory), self.now)
        return self

    def roll(self):
        self.pods = [self._replica(self._next_size(), self.now)]
        return self.sample()

    def resize(self):
        for index, replica in enumerate(self.pods):
            given = self._input(replace(replica.container, size=replica.author), replica.size)
            self.pods[index] = replica._replace(container=replace(replica.container, size=propose_in_place(given).size))
        return self.sample()

    def kill(self, clock_skew=0):
        first = self.pods[0]
        seen = ObservedKill(
            first.pod, first.uid, self.now + clock_skew, first.size.memory.size, revision=first.revision
        )
        self.known = record_kill(self.known, seen, self.rules, 64 * GI, self.now)
        return self

    def next(self, resource):
        return _text(self._next_size(), resource)

    def running(self, resource):
        return _text(self.pods[0].size, resource)

    def _next_size(self):
        return propose(self._input(self.template, None)).size

    def _input(self, container, running):
        guaranteed = qos_class([container.size]) == "Guaranteed"
        return SizingInput(container, container.size, self.rules, self.known, self.now, guaranteed, running=running)

    def _replica(self, size, created):
        self.made += 1
        container, guaranteed = replace(self.template, size=size), qos_class([size]) == "Guaranteed"
        return Replica(container, self.template.size, created, guaranteed, f"api-{self.made}", f"uid-{self.made}")


def _text(size, resource):
    return size.of(resource).describe(resource).replace(" ", "").replace("none", "-")

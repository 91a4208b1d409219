"""Plays a history on one cluster, with Podtailor or without."""

from collections.abc import Callable
from typing import NamedTuple

from lab.rest import Json
from lab.simulation.authors import Authors
from lab.simulation.backend import (
    MAIN,
    SIDECAR,
    Backend,
    containers,
    is_ready,
    is_running,
    name_of,
    version_of,
)
from lab.simulation.history import MIN_HISTORY, POLICIES, SIDECAR_LIMIT, App, Happening, History, Shape, Turn
from lab.simulation.kubelets import LONGEST_BACK_OFF, Kubelets
from lab.simulation.podtailor import Install
from lab.simulation.processes import Growth, Processes
from lab.simulation.room import Room
from lab.simulation.witness import Witness

# Seconds between two looks of the kubelets at their pods, and the same while no pod changes, or late in settling.
TICK, QUIET_TICK = 20, 100
# A cluster has settled once no pod has changed for QUIET seconds. One that crash-loops never does.
QUIET, LONGEST_SETTLING = 2 * LONGEST_BACK_OFF + QUIET_TICK, 3000
LOOKS = 4  # Of the watcher, a second apart, after each tick.
CGROUP_INTERVAL = 60
DIES_AT_ANY_SIZE = 10**6
GROWTH_SECONDS = (0, 20, 120, 400)


class AppOutcome(NamedTuple):
    """A pod is sound if it is Ready, and has the memory to stay so."""

    sound: int
    rolled_out: bool


class Play:
    def __init__(self, cluster: Backend, history: History) -> None:
        self.cluster, self.history = cluster, history
        self.install: Install | None = None
        self.tell: Callable[[str], None] = lambda line: None
        self.processes = Processes(cluster.clock, history)
        self.authors = Authors(cluster, history, self.processes)
        self.room = Room(cluster, history)
        self.witness = Witness(cluster, self.authors, self.processes, self.room)
        self.kubelets = Kubelets(cluster, history, self.processes, self.witness)
        self._next_cgroup_read = 0.0

    def run(self) -> None:
        self.authors.apply_all()
        self.tick(2 * max(app.replicas for app in self.history.apps) + 1)
        for turn in self.history.turns:
            self.tell(f"{turn.app}: {turn.happening} ({turn.choice})")
            self._take(turn, self.authors.current[turn.app].app)
            self.tick(turn.ticks)
        self.tell("settling")
        self.settle()

    def tick(self, count: int = 1, seconds: float = TICK) -> None:
        for _ in range(count):
            self.authors.run_their_controllers()
            self.cluster.run_controllers()
            self.kubelets.tick()
            self._read_cgroups()
            self._let_podtailor_work()
            self.cluster.clock.now += seconds - LOOKS

    def settle(self) -> None:
        clock, seen = self.cluster.clock, self._pod_versions()
        began = changed_at = clock()
        while clock() < min(changed_at + QUIET, began + LONGEST_SETTLING):
            self.tick(1, seconds=LOOKS)
            if (versions := self._pod_versions()) != seen:
                seen, changed_at = versions, clock()
            is_lively = clock() - changed_at <= TICK and clock() < began + QUIET
            clock.now += (TICK if is_lively else QUIET_TICK) - LOOKS

    def samples(self) -> list[Json]:
        """The metrics API's items. It has none for a pod until each of its containers has started up."""
        items = []
        for pod in filter(is_ready, self.cluster.objects("Pod")):
            used = []
            for name in (spec["name"] for spec in containers(pod)):
                cpu, memory = self.processes.cpu(pod, name), self.processes.memory(pod, name)
                self.witness.container_is_sampled(pod, name, "cpu", cpu)
                self.witness.container_is_sampled(pod, name, "memory", memory)
                used.append({"name": name, "usage": {"cpu": f"{cpu * 10**6}n", "memory": f"{memory * 1024}Ki"}})
            at = {"timestamp": self.kubelets.time_on(pod), "window": "15s"}
            items.append({"kind": "PodMetrics", "metadata": {"name": name_of(pod)}, **at, "containers": used})
        return items

    def lacks(self, pod: Json) -> dict[str, int]:
        """By container, the memory that it lacks, if it will be killed again at its present size."""
        names, processes = (spec["name"] for spec in containers(pod)), self.processes
        needs = {
            name: max(processes.needs(pod, name), processes.needs_to_start(pod, name) * (not is_ready(pod)))
            for name in names
        }
        missing = {name: needs[name] - self.kubelets.memory_limit(pod, name) for name in needs}
        return {name: more for name, more in missing.items() if more > 0}

    def outcomes(self) -> dict[str, AppOutcome]:
        found = {}
        for name, release in self.authors.current.items():
            pods = [pod for pod in self.authors.pods(name) if pod["status"]["phase"] != "Failed"]
            sound = [pod for pod in pods if is_ready(pod) and not self.lacks(pod)]
            current = [pod for pod in sound if version_of(pod) == release.version]
            found[name] = AppOutcome(len(sound), bool(pods) and current == pods and not release.app.on_delete)
        return found

    def _read_cgroups(self) -> None:
        if self.install and self.history.cgroup_metrics and self.cluster.clock() >= self._next_cgroup_read:
            self._next_cgroup_read = self.cluster.clock() + CGROUP_INTERVAL
            series = {
                (name_of(pod), spec["name"]): self.processes.cgroup_series(pod, spec["name"])
                for pod in self.cluster.objects("Pod")
                for spec in containers(pod)
                if is_running(pod, spec["name"])
            }
            self.install.read_cgroups(series)

    def _let_podtailor_work(self) -> None:
        """The watcher looks again after each short wait of its own, as for the webhooks to see a new floor."""
        self.cluster.run_controllers()
        for _ in range(LOOKS):
            self.cluster.clock.now += 1
            if self.install and self.install.work():
                self.cluster.run_controllers()
                self.kubelets.carry_out_resizes()
                self.cluster.run_controllers()

    def _pod_versions(self) -> list[str]:
        return [pod["metadata"]["resourceVersion"] for pod in self.cluster.objects("Pod")]

    def _take(self, turn: Turn, app: App) -> None:
        authors, processes, choice = self.authors, self.processes, turn.choice
        ready = list(filter(is_ready, authors.pods(app.name)))
        growth_seconds, now = GROWTH_SECONDS[choice % len(GROWTH_SECONDS)], self.cluster.clock()
        match turn.happening:
            case Happening.KILL if ready:
                self._kill([ready[choice % len(ready)]], MAIN)
            case Happening.KILL_SIDECARS if app.sidecar:
                self._kill(ready, SIDECAR)
            case Happening.LEAK:
                for _ in range(2 + choice % 9):
                    self.tick(1, seconds=700)
                    self._kill(list(filter(is_running, authors.pods(app.name)))[:1], MAIN)
                    self.tick(2)
            case Happening.OUTGROW:
                processes.growth[app.name, MAIN] = Growth(app.limit * (11 + choice % 15) // 10, growth_seconds, now)
            case Happening.OUTGROW_SIDECARS:
                processes.growth[app.name, SIDECAR] = Growth(SIDECAR_LIMIT * (2 + choice % 3), growth_seconds, now)
            case Happening.GET_BUSY:
                processes.busy.add(app.name)
            case Happening.SPIN if ready and app.cpu_limit:
                processes.run(ready[choice % len(ready)]).spins = True
            case Happening.ROLL_OUT:
                authors.ship_image(app.name)
            case Happening.ROLL_OUT_BAD if app.shape in (Shape.DEPLOYMENT, Shape.DAEMON_SET) and not app.on_delete:
                good = authors.current[app.name]
                authors.ship_image(app.name, needs=DIES_AT_ANY_SIZE)
                self.tick(4 + choice % 20)
                authors.roll_out(good)
            case Happening.AUTHOR_RAISES:
                authors.double_memory(app.name)
            case Happening.SCALE if not (app.hpa or app.volume_node or app.runs_once or app.shape is Shape.DAEMON_SET):
                authors.scale(app, 1 + choice % 5)
            case Happening.DELETE_POD if pods := authors.pods(app.name):
                self.cluster.remove("Pod", name_of(pods[choice % len(pods)]))
            case Happening.EDIT_POLICY:
                name = list(POLICIES)[choice % len(POLICIES)]
                self.tell(f"the policy is now {name!r}")
                authors.set_policy(POLICIES[name])
            case Happening.RESTART_WATCHER if self.install:
                self.install.restart()
            case Happening.WAIT:
                self.tick(MIN_HISTORY * 3 // 2 // 60, seconds=60)

    def _kill(self, pods: list[Json], container: str) -> None:
        for pod in pods:
            self.kubelets.kill(pod, container)
        self._let_podtailor_work()

"""The usage loops on a real API server, with a fake kubelet and metrics API, on the test's clock."""

from collections import Counter

from kube.cadvisor import Readings
from kube.owners import Workload
from lab import pod_status
from lab.waiting import eventually
from lab.workloads import container, deployment
from tests.watcher.harness import Harness, step

BOTH = {"usage": {"resources": ["cpu", "memory"], "minHistory": "2h"}}
REQUESTS, LIMITS = {"cpu": "1", "memory": "1Gi"}, {"memory": "2Gi"}


class Stage:
    def __init__(self, cluster, namespace, kubelet, metrics_api, clock=None, **settings):
        self.cluster, self.namespace, self.kubelet, self.metrics = cluster, namespace, kubelet, metrics_api
        self.harness = Harness(cluster, clock, **settings)
        self.clock = self.harness.clock
        kubelet.clock = metrics_api.clock = self.clock
        self.workload = Workload(namespace, "Deployment", "api")
        self._counters = Counter()

    def __enter__(self):
        self.harness.__enter__()
        return self

    def __exit__(self, *_):
        self.harness.__exit__()

    def deploy(self, policy=BOTH, replicas=1, requests=REQUESTS, limits=LIMITS, annotations=None, **fields):
        self.harness.policy(self.namespace, policy)
        app = container("app", requests, limits, **fields)
        self.cluster.create(deployment("api", app, replicas=replicas, annotations=annotations), self.namespace)
        pods = self.kubelet.run_pods(self.namespace, replicas)
        # The API server stamps pods by its own clock, which a busy machine lets run ahead of ours.
        self.clock.advance(120)
        return pods

    def use(self, memory, cpu="100m", **more):
        for pod in self.pods():
            self.metrics.set_pod(pod, cpu=cpu, memory=memory, **more)

    def sample(self, rounds=1, every=15):
        self.harness.catch_up(self.namespace)
        for _ in range(rounds):
            self.clock.advance(every)
            step(self.harness.usage)

    def read_cgroups(self, gauges=None, **added):
        """Every pod's cgroup is read now. It has these gauges, and so much more on these counters."""
        self._counters.update(added)
        records = self.harness.pods.of(self.workload)
        readings = Readings({(self.namespace, record.pod.name): record for record in records})
        for record in records:
            labels = {"namespace": self.namespace, "pod": record.pod.name, "container": "app"}
            for field, value in {**self._counters, **(gauges or {})}.items():
                readings.add(labels, field, value)
        self.harness.signals.cgroups.add(records, readings)

    def learn(self, memory="200Mi", cpu="100m"):
        """Two hours of steady usage."""
        self.use(memory, cpu)
        self.sample(rounds=14, every=600)

    def apply(self, after=60):
        """Returns the pods' memory as `request/limit`, sorted."""
        self.clock.advance(after)
        self.harness.catch_up(self.namespace)
        step(self.harness.workloads)
        return self.sizes("memory")

    def confirm(self):
        for pod in self.pods():
            self.kubelet.confirm_resize(pod)
        self.harness.catch_up(self.namespace)
        self.harness.workloads.reconcile(self.workload)

    def replace_the_pod(self):
        self.harness.catch_up(self.namespace)
        self.kubelet.finish(self.pods()[0])
        [new] = self.kubelet.run_pods(self.namespace, 1)
        return new

    def crash(self, pod, message="", then="running"):
        """The container exits with an error, and this termination message."""

        def change(fresh):
            now = pod_status.timestamp(self.clock())
            pod_status.kill(fresh, "app", now, then, exit_code=1)
            fresh["status"]["containerStatuses"][0]["lastState"]["terminated"].update(reason="Error", message=message)

        self.kubelet.update(pod, change)

    def reconcile(self):
        self.harness.catch_up(self.namespace)
        self.harness.workloads.reconcile(self.workload)

    def sizes(self, resource):
        resources = [pod["spec"]["containers"][0]["resources"] for pod in self.pods()]
        return sorted(
            f"{amounts['requests'][resource]}/{amounts.get('limits', {}).get(resource, '-')}" for amounts in resources
        )

    def pods(self):
        return self.cluster.pods(self.namespace)

    def known(self):
        return self.harness.profile(self.namespace, "api").container("app")

    def events(self, reason):
        return [event["message"] for event in self.cluster.events(self.namespace, reason)]

    def until_sampler_sees(self, check):
        """For what the harness's catch_up does not cover."""
        eventually(lambda: self.sample() or check(self.known().usage), "the sampler to see it")

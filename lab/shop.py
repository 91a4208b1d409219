"""A made-up shop to report on. `python -m lab.shop docs/report.png` makes the picture in the docs.

Its kills and usage are invented. Floors, recommendations and pod sizes come from the product's own code.
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from disruption.drainable import DrainablePod
from kube.objects import OwnerReference
from kube.pod_store import read_record
from kube.podstatus import LivePodObject
from kube.records import PodRecord
from kube.times import DAY, HOUR, to_datetime
from lab import profiles
from lab.browser import Browser
from lab.profiles import NOW, killed, policy, profile
from lab.rest import Json
from lab.scenario import Scenario
from lab.workloads import container, pod
from podtailor.admission.admit import admit
from podtailor.admission.server import AdmissionPlugins
from podtailor.admission.templates import WORKLOAD_KINDS
from podtailor.nodes.inputs import NodeInputs
from podtailor.report.model import DEFAULT_PRICES, Prices, Report
from podtailor.report.nodes import with_forecast
from podtailor.report.page import html_page
from podtailor.report.profiles import report_from_profiles
from policies.container_profile import ContainerProfile
from policies.profile_actions import Disruption, Hold
from policies.throttling import Throttling
from policies.timeline import Period
from state.cache import ClusterCache

# A cut of CPU needs a whole week of usage.
measured = partial(profiles.measured, days=8)


class Shop:
    """A cluster in memory, under one ClusterSizingPolicy."""

    def __init__(self, spec: Json | None = None) -> None:
        self.cache = ClusterCache()
        self.pods: list[PodRecord] = []
        everywhere = policy(spec or {"memory": {"max": "2Gi"}}, kind="ClusterSizingPolicy")
        self.cache.cluster_policies.put(msgspec.json.encode(everywhere))

    def add(
        self,
        name: str,
        entry: ContainerProfile,
        cpu: str = "500m",
        memory: str = "512Mi",
        replicas: int = 2,
        namespace: str = "shop",
        kind: str = "Deployment",
        limit: str = "",
        unsized: int = 0,
        cpu_limit: str = "",
        **fields: Any,
    ) -> Self:
        """Adds a workload with this profile. `unsized` of its replicas have their author's size still."""
        stored = profile(name, entry, kind, **fields)
        stored["metadata"]["namespace"] = namespace
        self.cache.profiles.put(msgspec.json.encode(stored))
        limits = {"memory": limit or memory} | ({"cpu": cpu_limit} if cpu_limit else {})
        written = pod(name, container(requests={"cpu": cpu, "memory": memory}, limits=limits))
        owner = {"kind": kind, "name": name, "controller": True}
        written["metadata"] |= {"namespace": namespace, "ownerReferences": [owner]}
        admitted = admit(self.cache, AdmissionPlugins(), WORKLOAD_KINDS["Pod"], written, namespace, NOW).body
        for body in [admitted] * (replicas - unsized) + [written] * unsized:
            self.pods.append(read_record(msgspec.json.decode(msgspec.json.encode(body), type=LivePodObject)))
        return self

    def add_policy(self, namespace: str, spec: Json) -> Self:
        self.cache.policies.put(msgspec.json.encode(policy(spec, namespace=namespace)))
        return self

    def add_hpa(self, name: str, namespace: str = "shop") -> Self:
        """One that scales the Deployment on its CPU utilization."""
        spec = {"scaleTargetRef": {"kind": "Deployment", "name": name}}
        hpa = {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
        self.cache.autoscalers.stores[0].put(msgspec.json.encode(hpa))
        return self

    def report(self, prices: Prices = DEFAULT_PRICES, nodes: int = 0) -> Report:
        """With `nodes`, the pods are dealt out over so many of 8 cores and 32Gi. A StatefulSet's keep data there."""
        report, scenario = report_from_profiles(self.cache, self.pods, "", prices, NOW), Scenario()
        inputs = NodeInputs(ClusterCache())
        for index in range(nodes):
            scenario.node(f"node-{index + 1}", {"cpu": "8", "memory": "32Gi"})
            inputs.nodes.put(msgspec.json.encode(scenario.objects[-1]))
        for index, record in enumerate(self.pods if nodes else ()):
            placed = replace(record.pod, name=f"{record.pod.name}-{index}", node=f"node-{index % nodes + 1}")
            local_volumes: tuple[str, ...] = ("data",)
            if placed.owner and placed.owner.kind == "Deployment":
                replica_set = OwnerReference("apps/v1", "ReplicaSet", f"{placed.owner.name}-1", controller=True)
                placed, local_volumes = replace(placed, owner=replica_set), ()
            inputs.pods.set((placed.namespace, placed.name), DrainablePod(replace(record, pod=placed), local_volumes))
        return with_forecast(report, inputs)


def _reaps(*hours_ago: int) -> tuple[Disruption, ...]:
    why = "at 100% of its CPU limit for 5m"
    return tuple(Disruption(to_datetime(NOW - hours * HOUR), "reap", "pod", "uid", reason=why) for hours in hours_ago)


def _sawtooth(kills: Sequence[tuple[int, int]], base: int = 180) -> Callable[[float], float]:
    """Memory that climbs to each kill's size, and starts over."""

    def memory(hours_ago: float) -> float:
        start = 8 * 24
        for end, size in [*kills, (-30, kills[-1][1])]:
            if hours_ago > end:
                return base + (size - base) * (start - hours_ago) / (start - end)
            start = end
        raise AssertionError(hours_ago)

    return memory


def troubled_shop() -> Shop:
    leak = [(150, 1024), (121, 1229), (86, 1475), (46, 1770), (3, 2048)]
    held = {"heal": Hold("Budget", "a PodDisruptionBudget refuses the eviction")}
    slowed = replace(killed(usage=measured(90, 150, swing=0.5)), throttling=Throttling(to_datetime(NOW), "600m", 1.4))
    grew = measured(220, lambda hours: 300 if hours < 30 else 240 - hours / 3, swing=0.2)
    kafka = killed((0.5, 1024), usage=measured(700, 900, swing=0.2))
    return (
        Shop()
        .add("thumbnailer", killed(*leak, usage=measured(350, _sawtooth(leak), swing=0.3)), memory="1Gi", replicas=3)
        .add("checkout", killed((30, 256), (29, 256), usage=grew), memory="256Mi", replicas=6)
        .add("kafka", kafka, "1", "1Gi", 3, "data", "StatefulSet", holds=held)
        .add("mailer", slowed, replicas=4, cpu_limit="600m", disruptions=_reaps(70, 20, 5))
        .add("search", killed(usage=measured(400, 1400, swing=0.5)), "2", "4Gi", 8)
        .add("frontend", killed(usage=measured(160, 240, swing=0.4)), replicas=12)
        .add_hpa("frontend")
    )


def take_picture(picture: str, scheme: str = "light") -> None:
    shop = troubled_shop().add_policy("ads", {"usage": {"resources": ["cpu", "memory"]}})
    steps = ((24, 3000, 4000), (17, 7000, 9500), (9, 11_500, 17_000))
    timeline = tuple(Period(to_datetime(NOW - days * DAY), {}, cpu, memory) for days, cpu, memory in steps)
    shop.add("ranker", killed(usage=measured(600, 1100, swing=0.3)), "2", "3Gi", 10, "ads", timeline=timeline)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "report.html")
        page.write_text(html_page(shop.report(nodes=9)), encoding="utf-8")
        browser = Browser(Path(folder, "profile"))
        try:
            browser.open(page, scheme, width=1360, height=1890)
            browser.click(".workload", "checkout")
            assert not browser.errors, browser.errors
            Path(picture).write_bytes(browser.screenshot())
        finally:
            browser.close()


if __name__ == "__main__":
    take_picture(*sys.argv[1:])

"""`scan` before the install, beside the watcher, its metrics and `report` after it."""

import json

import pytest
from prometheus_client import REGISTRY

from deploy.dashboard import SAVINGS_FIGURES, SAVINGS_GRAPHS
from kube.client.events import Events
from kube.client.prometheus import Prometheus
from kube.quantity import MI
from lab.prometheus import NOW, encode_samples
from tests.podtailor.running import run
from tests.podtailor.scan.scanned import containers, scan, stock
from tests.watcher.harness import FakeClock, Harness, step
from watcher.actions.events import EventRecorder
from watcher.controllers.savings import SavingsController
from watcher.controllers.usage.backfill import BackfillController

USED_NOW = {"api": ("200m", "300Mi"), "web": ("100m", "200Mi"), "worker": ("50m", "150Mi")}


def test_the_installed_watcher_recommends_what_scan_did(cluster, kubelet, metrics_api, namespace, prometheus):
    pods = stock(cluster, kubelet, prometheus, namespace)
    flags = ("-n", namespace, "--kubeconfig", cluster.kubeconfig)
    scanned = scan(*flags, "--prometheus-url", prometheus.url)

    with Harness(cluster, FakeClock(NOW)) as watcher:
        clock = metrics_api.clock = watcher.clock
        watcher.policy(namespace, {"mode": "Recommend", "usage": {"resources": ["cpu", "memory"]}})
        for name, (cpu, memory) in USED_NOW.items():
            for pod in pods[name]:
                beside = {"app": {}, "proxy": {"cpu": "150m", "memory": "20Mi"}} if name == "api" else None
                metrics_api.set_pod(pod, cpu, memory, beside)
        watcher.reconcile(namespace, "worker")
        for _ in range(2):
            clock.advance(120)
            step(watcher.usage)
        events = EventRecorder(Events(watcher.api, clock), watcher.pods, watcher.profiles, clock)
        step(
            BackfillController(clock, watcher.pods, watcher.profiles, Prometheus(prometheus.url), watcher.cache, events)
        )
        watcher.catch_up(namespace)
        savings = SavingsController(clock, watcher.cache, watcher.pods)
        step(savings)
        reported = json.loads(run("report", *flags, "-o", "json").stdout)

        assert containers(reported).keys() == containers(scanned).keys()
        for key, stored in containers(reported).items():
            # The watcher has its own samples of the present hour, and CPU follows that hour's mean.
            for resource, tolerance in (("cpu", 0.05), ("memory", 0.02)):
                for figure in ("recommended", "recommendedLimit"):
                    before = containers(scanned)[key][resource][figure]
                    assert stored[resource][figure] == (before and pytest.approx(before, rel=tolerance)), key
        assert sum(bool(container["memory"]["recommended"]) for container in containers(reported).values()) == 4
        check_metrics(namespace, reported["totals"])
        check_dashboard(namespace, prometheus, reported["totals"])

        cluster.delete_namespace(namespace)
        cluster.delete(f"/apis/podtailor.io/v1alpha1/namespaces/{namespace}/sizingpolicies")
        watcher.catch_up(namespace)
        step(savings)
        assert published(namespace) == []


def published(namespace):
    samples = (
        sample
        for metric in REGISTRY.collect()
        if metric.name.startswith("podtailor_namespace")
        for sample in metric.samples
    )
    return [sample for sample in samples if sample.labels["namespace"] == namespace]


def check_metrics(namespace, totals):
    def value(name, **labels):
        return REGISTRY.get_sample_value(f"podtailor_namespace_{name}", {"namespace": namespace, **labels})

    for resource, unit in (("cpu", 0.001), ("memory", MI)):
        for size, amounts in totals["requests"].items():
            assert value("requests", resource=resource, size=size) == pytest.approx(amounts[resource] * unit)
        assert value("savings", resource=resource, state="open") == pytest.approx(
            totals["reclaimable"][resource] * unit
        )
        assert value("savings", resource=resource, state="realised") == 0
    assert (value("floor_bytes"), value("recent_kills", floor="before"), value("recent_kills", floor="after")) == (
        0,
        1,
        0,
    )


def check_dashboard(namespace, prometheus, totals):
    for metric in published(namespace):
        sample = encode_samples(range(NOW, NOW + 1), lambda _, metric=metric: metric.value)
        prometheus.write([({"__name__": metric.name, **metric.labels}, sample)])
    client = Prometheus(prometheus.url)
    shown = {
        panel.title: client.query_at(panel.query.replace("$namespace", namespace), NOW).series
        for panel in (*SAVINGS_FIGURES, *SAVINGS_GRAPHS)
    }
    assert [title for title, series in shown.items() if not series] == []
    [[(_, share)]] = [series.values for series in shown["Memory still to save, of running requests"]]
    assert 100 * share == pytest.approx(totals["reclaimablePercent"]["memory"], abs=0.1)

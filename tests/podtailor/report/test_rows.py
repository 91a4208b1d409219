import csv
import io

import msgspec
import pytest
from msgspec.structs import replace

from kube.pod_store import read_record
from kube.podstatus import LivePodObject
from kube.times import HOUR, to_datetime
from lab.profiles import NOW, killed, measured
from lab.shop import Shop, troubled_shop
from lab.workloads import container, pod
from podtailor.report.csv_table import csv_table
from podtailor.report.model import Pair, Prices, RequestSums, Shares
from podtailor.report.text import text_report
from policies.profile_actions import RequestCap

STEADY = replace(measured(100, 200, days=8), cpu="125m", memory="256Mi")
WHOLE_FLOOR = {"memory": {"oom": {"request": "Floor"}}}


def row_for(entry, spec=None):
    """Two pods that request 500m and 512Mi."""
    return Shop(spec).add("api", entry).report(Prices(0.04, 0.004)).workloads[0]


def test_trouble_comes_first_and_then_savings():
    report = troubled_shop().report(Prices(0.03, 0.004))
    assert [(row.name, row.flags) for row in report.workloads] == [
        ("thumbnailer", ["leak?", "at ceiling"]),
        ("kafka", ["held"]),
        ("mailer", ["throttled"]),
        ("checkout", []),
        ("search", []),
        ("frontend", []),
    ]
    assert "6 workloads: 8 kills, 3 reaps, 4287Mi added." in text_report(report)


def test_waste_and_savings():
    row = row_for(killed(usage=STEADY))
    assert (row.waste, row.reclaimable) == (Pair(800, 624), Pair(750, 512))
    assert row.savings == pytest.approx(730 * (0.75 * 0.04 + 0.5 * 0.004))


@pytest.mark.parametrize(
    ("entry", "spec", "expected"),
    [
        pytest.param(killed((1, 512), usage=STEADY), {}, Pair(750, 0), id="the floor wins"),
        pytest.param(killed(usage=replace(STEADY, cpu_left_alone="an HPA")), {}, Pair(0, 512), id="an HPA"),
        pytest.param(killed(usage=STEADY), {"usage": {"minHistory": "9d"}}, Pair(0, 0), id="too little history"),
        pytest.param(
            killed(usage=STEADY), {"usage": {"resources": ["cpu"]}}, Pair(0, 0), id="all that it asks for is taken"
        ),
        pytest.param(killed(usage=replace(STEADY, cpu="600m")), {}, Pair(-200, 512), id="it needs more"),
        pytest.param(killed((1, 512)), {}, None, id="nothing is measured"),
    ],
)
def test_only_what_sizing_would_free_is_counted(entry, spec, expected):
    assert row_for(entry, spec).reclaimable == expected


@pytest.mark.parametrize(
    ("cpu", "memory", "said"),
    [
        ("125m", "256Mi", "free 750m CPU and 512Mi of memory, worth 23.36"),
        ("510m", "256Mi", "add 20m CPU and free 512Mi of memory, worth 0.88"),
        ("125m", "768Mi", "free 750m CPU and add 512Mi of memory, worth 20.44"),
        ("600m", "768Mi", "add 200m CPU and 512Mi of memory, which costs 7.30"),
    ],
)
def test_a_request_that_should_rise_is_not_called_freed(cpu, memory, said):
    report = Shop().add("api", killed(usage=replace(STEADY, cpu=cpu, memory=memory))).report(Prices(0.04, 0.004))
    assert f"The recommended sizes would {said} a month." in text_report(report)


@pytest.mark.parametrize("name", ["=SUM(A1)", "+1", "-1", "@a", "\t=1", "007", "1e5", "true", "mar-1"])
def test_names_stay_text_in_a_spreadsheet(name):
    [row] = csv.DictReader(io.StringIO(csv_table(Shop().add(name, killed((1, 512))).report())))
    assert (row["name"], row["namespace"], row["floors"], row["memory_added_mi"]) == (
        f"'{name}",
        "shop",
        "615Mi",
        "206",
    )


@pytest.mark.parametrize(
    ("entry", "spec", "request_and_limit"),
    [
        pytest.param(killed(usage=STEADY), {}, (256, 512), id="usage"),
        pytest.param(killed((1, 512), usage=STEADY), {}, (615, 615), id="not the size that it was killed at"),
        pytest.param(killed((1, 512)), {}, (615, 615), id="a floor alone"),
        pytest.param(
            killed(usage=replace(STEADY, memory="3Gi")), {"memory": {"max": "1Gi"}}, (1024, 1024), id="ceiling"
        ),
        pytest.param(killed(usage=STEADY), {"mode": "Recommend", "memory": {"min": "300Mi"}}, (300, 512), id="min"),
        pytest.param(killed(), {}, (None, None), id="nothing is known"),
    ],
)
def test_the_recommended_size_is_safe_to_write(entry, spec, request_and_limit):
    [app] = row_for(entry, spec).containers
    assert (app.memory.recommended, app.memory.recommended_limit) == request_and_limit


def test_a_startup_boost_is_not_recommended_even_through_an_override():
    spec = {"cpu": {"startupBoost": 3}, "overrides": [{"container": "app", "mode": "InPlace"}]}
    [app] = row_for(killed(usage=STEADY), spec).containers
    assert app.resources.recommended["requests"] == {"cpu": "125m", "memory": "256Mi"}


def test_savings_stay_on_show_once_they_are_taken():
    shop = Shop({"usage": {"resources": ["cpu", "memory"]}}).add("api", killed(usage=STEADY), replicas=4, unsized=1)
    report = shop.add("db", killed((1, 512)), namespace="data").report(Prices(0.04, 0.004))
    totals = report.namespaces["shop"]
    assert totals.requests == RequestSums(Pair(2000, 2048), Pair(875, 1280), Pair(500, 1024))
    assert (totals.realised, totals.reclaimable) == (Pair(1125, 768), Pair(375, 256))
    assert (totals.realised_percent, totals.reclaimable_percent) == (Shares(56.2, 37.5), Shares(42.9, 20))
    assert totals.realised_savings == pytest.approx(730 * (1.125 * 0.04 + 0.75 * 0.004))
    data = report.namespaces["data"]
    assert (data.realised, data.reclaimable, data.floors_add, report.totals.floors_add) == (
        Pair(0, -206),
        None,
        206,
        206,
    )
    assert "Sizing has freed 1125m CPU and 562Mi of memory, worth 34.45 a month." in text_report(report)


def test_it_says_what_a_floor_adds_and_how_to_raise_only_the_limit():
    def text(spec):
        shop = Shop(spec).add("api", killed((1, 1500)), memory="256Mi", limit="1500Mi", replicas=10)
        return "\n".join(text_report(shop.report()))

    assert "OOM floors add 15.1Gi of requests, which costs" in text(WHOLE_FLOOR)
    assert "set memory.oom.request: Unchanged for shop/api (+15.1Gi)." in text(WHOLE_FLOOR)
    assert "memory.oom.request" not in text({"memory": {"oom": {"request": "Unchanged"}}})


@pytest.mark.parametrize(("oom_request", "floor_adds"), [("Floor", 1100), ("Proportional", 20), ("Unchanged", 0)])
def test_a_request_that_usage_raises_is_not_put_down_to_a_floor(oom_request, floor_adds):
    spec = {"memory": {"oom": {"request": oom_request}}, "usage": {"resources": ["memory"]}}
    entry = killed((1, 1000), usage=replace(STEADY, memory="900Mi"))
    [row] = Shop(spec).add("api", entry, memory="100Mi", limit="1000Mi", replicas=1).report().workloads
    assert (row.floors_add, row.floors_would_add) == (floor_adds, floor_adds)
    assert row.realised.memory == 100 - row.requests.present.memory


def test_a_pod_that_got_its_floor_under_an_earlier_policy_still_counts():
    shop = Shop(WHOLE_FLOOR).add("api", killed((1, 1000)), memory="100Mi", limit="1000Mi", replicas=1)
    [row] = shop.add_policy("shop", {"memory": {"oom": {"request": "Unchanged"}}}).report().workloads
    assert (row.floors_add, row.floors_would_add, row.realised) == (1100, 0, Pair(0, -1100))


def test_kills_are_counted_before_and_after_the_first_floor():
    row = row_for(killed((9, 512), (8, 512), (2, 615)))
    assert (row.kills_before_floor, row.kills_after_floor) == (2, 1)


def test_a_stranded_workload_is_flagged_and_not_told_to_ask_for_what_did_not_fit():
    def row(hours_left):
        cap = RequestCap(to_datetime(NOW + hours_left * HOUR), "no node has room", 1, {"app": {"memory": "550Mi"}})
        return Shop().add("api", killed((1, 512)), request_cap=cap).report().workloads[0]

    assert (row(1).flags, row(1).containers[0].memory.recommended) == (["stranded"], 550)
    assert "there is no room" in row(1).warnings[0]
    assert (row(-1).flags, row(-1).containers[0].memory.recommended) == ([], 615)


def test_a_fixed_heap_is_flagged_on_a_batch_group_with_the_flag_to_raise():
    shop, java = Shop(), container(limits={"memory": "1Gi"}, args=["-Xmx512m"])
    error = "java.lang.OutOfMemoryError: Java heap space"
    died = {"terminated": {"reason": "Error", "exitCode": 3, "message": error, "finishedAt": "2026-09-21T14:00:00Z"}}
    for name, last_state in (("run-1", {}), ("run-2", died)):
        body = pod(name, java) | {"status": {"containerStatuses": [{"name": "app", "lastState": last_state}]}}
        body["metadata"] |= {"namespace": "shop", "labels": {"dag_id": "daily", "task_id": "load"}}
        shop.pods.append(read_record(msgspec.json.decode(msgspec.json.encode(body), type=LivePodObject)))
    [row] = shop.report().workloads
    assert (row.kind, row.pods, row.flags, row.kills) == ("Group", 2, ["fixed heap"], 0)
    assert "raise -Xmx" in row.warnings[0]

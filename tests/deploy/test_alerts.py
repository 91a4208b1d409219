"""A real Prometheus loads the alert rules, and evaluates each one's expression over the samples of alert_cases.yaml."""

import re
import time
from pathlib import Path

import pytest
import urllib3
import yaml

from deploy.chart import CHART
from deploy.generate import ROOT
from lab.prometheus import PrometheusServer, encode_samples, labelled

pytestmark = pytest.mark.integration

CASES = yaml.safe_load(Path(__file__).with_name("alert_cases.yaml").read_text())
RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
MINUTES = 120
# Each case has four hours of the past to itself, so that no rule's window reaches the case before.
STARTS = {name: int(time.time()) - 4 * 3600 * (len(CASES) - index) for index, name in enumerate(CASES)}


def samples():
    for name, start in STARTS.items():
        for series, notation in CASES[name]["series"].items():
            runs = re.findall(r"(\d+)(?:\+(\d+))?x(\d+)", notation)
            values = [int(first) + int(rise or 0) * n for first, rise, last in runs for n in range(int(last) + 1)]
            # A certificate's expiry is given in seconds from the case's start.
            values = [value and value + start for value in values] if "expiry" in series else values
            times = range(start, start + 60 * len(values), 60)
            encoded = encode_samples(times, dict(zip(times, values, strict=True)).get)
            yield from labelled({series.partition("{")[0]: encoded}, **dict(re.findall(r'(\w+)="(.*?)"', series)))


@pytest.fixture(scope="module")
def query():
    def query(expression, start):
        fields = {"query": expression, "start": start, "end": start + 60 * MINUTES, "step": 60}
        answer = urllib3.request("GET", f"{prometheus.url}/api/v1/query_range", fields=fields, timeout=30)
        assert answer.status == 200, answer.data
        return answer.json()["data"]["result"]

    with PrometheusServer(rules=CHART / "files/alerts.yaml") as prometheus:
        prometheus.write(samples())
        yield query


@pytest.mark.parametrize("case", CASES)
def test_the_alerts_fire_when_they_should_and_only_then(query, case):
    start, ever, at_end = STARTS[case], set(), set()
    for rule in RULES:
        wait = rule.get("for", "0m")
        # An alert fires once its expression has held at every evaluation for the length of `for`.
        firing = "1" * (int(wait[:-1]) * {"m": 1, "h": 60}[wait[-1]] + 1)
        for series in query(rule["expr"], start):
            alert = " ".join([rule["alert"], *series["metric"].values()])
            times = {at for at, _ in series["values"]}
            held = "".join(str(int(start + 60 * minute in times)) for minute in range(MINUTES + 1))
            ever |= {alert} if firing in held else set()
            at_end |= {alert} if held.endswith(firing) else set()
    assert ever == at_end == set(CASES[case]["firing"])


def test_each_alert_has_a_case_and_a_remedy():
    for text in (str(CASES), (ROOT / "docs/reference/metrics.md").read_text()):
        assert [rule["alert"] for rule in RULES if rule["alert"] not in text] == []

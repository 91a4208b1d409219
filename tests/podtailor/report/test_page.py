import pytest
import yaml
from msgspec.structs import replace

from kube.times import DAY, to_datetime
from lab.profiles import NOW, killed, measured
from lab.shop import Shop, troubled_shop
from lab.waiting import eventually
from podtailor.report.model import Flag, Prices
from podtailor.report.page import html_page
from policies.profile_actions import Hold
from policies.timeline import Limits, Period
from tests.podtailor.report.test_rows import STEADY

pytestmark = pytest.mark.integration

NAMES = ".workload button"
# The elements that reach past the window, or past the sheet that clips them.
CUT_OFF = """[...document.querySelectorAll("body *:not(svg *)")].filter((each) => each.checkVisibility() &&
    each.getBoundingClientRect().right > (each.closest(".sheet")?.getBoundingClientRect().right ?? innerWidth) + 1
).map((each) => each.outerHTML.slice(0, 80)).slice(0, 3)"""


@pytest.fixture(scope="module")
def report():
    return troubled_shop().report(Prices(0.03, 0.004, "USD"))


@pytest.fixture(scope="module")
def many(report):
    rows = [replace(report.workloads[number % 6], name=f"w-{number:04}", trouble=0) for number in range(2000)]
    return replace(report, workloads=rows)


@pytest.fixture
def show(browser, tmp_path):
    path = tmp_path / "report.html"

    def open_page(report, scheme="light", width=1280):
        path.write_text(html_page(report), encoding="utf-8")
        browser.open(path, scheme, width)

    yield open_page
    assert browser.errors == []
    assert set(browser.requests) == {path.as_uri()}


def test_it_sorts_and_filters(browser, show, report):
    show(report)
    assert browser.texts(NAMES) == [row.name for row in report.workloads]
    browser.click("th button", "Memory waste")
    assert browser.texts(NAMES)[0] == "search"
    browser.click("th button", "Memory waste")
    assert browser.texts(NAMES)[-1] == "search"
    browser.enter("only", "OOM-killed")
    browser.enter("namespace", "shop")
    assert browser.texts(NAMES) == ["checkout", "thumbnailer"]
    browser.enter("search", "App=Check")
    assert (browser.texts(NAMES), browser.texts("#totals dd")[0]) == (["checkout"], "2")


def test_a_row_opens_to_its_charts(browser, show, report):
    show(report)
    browser.click(NAMES, "thumbnailer")
    assert len(browser.texts(".chart circle.kill")) == 5
    assert len(browser.texts(".chart .request")) == len(browser.texts(".chart .mean")) == 2
    assert "It may leak" in browser.texts(".details")[0]
    browser.click(NAMES, "thumbnailer")
    assert browser.texts(".details") == []


def test_it_follows_the_systems_theme_until_switched(browser, show, report):
    def brightness():
        return int(browser.run("getComputedStyle(document.body).backgroundColor").removeprefix("rgb(").split(",")[0])

    show(report, "light")
    assert brightness() > 200
    show(report, "dark")
    assert brightness() < 50
    browser.click("#theme")
    assert brightness() > 200


def test_users_text_stays_text(browser, show):
    text = '</script><!--<script>"><img src=x onerror=alert(1)>$data\u2028'
    shop = Shop().add(text, killed((1, 512)), namespace=text, holds={"heal": Hold("Why", text)})
    show(shop.report(Prices(1, 1, text), nodes=2))
    browser.click(NAMES)
    assert browser.texts(NAMES) == [text]
    assert browser.texts(".details")[0].count(text) == 2
    assert browser.texts("img") == []


def test_two_thousand_workloads_are_shown_a_page_at_a_time(browser, show, many):
    show(many)
    browser.click("th button", "Workload")
    browser.click("#next")
    assert browser.texts(NAMES) == [f"w-{number:04}" for number in range(50, 100)]
    browser.enter("search", "w-1999")
    assert (browser.texts(NAMES), browser.texts("#count")) == (["w-1999"], ["1 of 2,000 workloads"])


def test_an_empty_report_says_so(browser, show):
    show(Shop().report())
    assert browser.run("document.getElementById('nothing').checkVisibility()")
    assert "No workload has a sizing policy" in browser.texts("#nothing")[0]
    assert "podtailor scan" in browser.texts("#nothing")[0]


def test_sizes_are_exact_and_the_resources_block_is_copied(browser, show):
    show(Shop().add("api", killed((1, 893), usage=measured(100, 200)), memory="893Mi").report())
    assert browser.texts(".workload .change")[1] == "1072Mi"
    browser.click(NAMES)
    [block] = browser.texts(".block pre")
    resources = yaml.safe_load(block)["resources"]
    assert resources["requests"]["memory"] == resources["limits"]["memory"] == "1072Mi"
    browser.run("navigator.clipboard.writeText = async (text) => { window.copied = text; }")
    browser.click(".block button")
    assert browser.run("window.copied") == block


def test_the_totals_are_those_of_the_json(browser, show):
    report = (
        Shop({"usage": {"resources": ["cpu", "memory"]}})
        .add("api", killed(usage=STEADY), unsized=1)
        .report(Prices(0.04, 0.004, "USD"))
    )
    show(report)
    cpu, memory = (browser.texts(f"#sums tr:nth-child({line}) td") for line in (1, 2))
    assert cpu == ["CPU", "1 core", "625m", "250m", "375m (38%)", "375m (60%)", "–"]  # noqa: RUF001
    assert memory == ["Memory", "1Gi", "768Mi", "512Mi", "256Mi (25%)", "256Mi (33%)", "0Mi"]
    assert browser.texts("#totals dd")[-2:] == [
        f"{amount:.2f} USD" for amount in (report.totals.realised_savings, report.totals.savings)
    ]


def test_search_finds_a_namespace_and_name_and_a_flag(browser, show, report):
    show(report)
    for words, found in (("data/kafka", ["kafka"]), ("shop/kafka", []), ("at ceiling", ["thumbnailer"])):
        browser.enter("search", words)
        assert browser.texts(NAMES) == found


@pytest.mark.parametrize("way_back", ["history.back()", "location.reload()"])
def test_filters_and_sorting_survive(browser, show, report, way_back):
    show(report)
    browser.enter("namespace", "shop")
    browser.enter("search", "er")
    browser.click("th button", "Workload")
    browser.click(NAMES, "mailer")
    before = browser.texts(NAMES)
    if "back" in way_back:
        browser.call("Page.navigate", url="about:blank")
        eventually(lambda: browser.run("location.protocol") == "about:")
    browser.run(f"window.old = true; setTimeout(() => {way_back})")
    loaded = "location.protocol + document.readyState + window.old"
    eventually(lambda: browser.run(loaded) == "file:completeundefined", ignoring=(AssertionError,))
    assert browser.texts(NAMES) == before == ["checkout", "frontend", "mailer", "search", "thumbnailer"]
    assert (
        browser.run("document.getElementById('namespace').value + document.getElementById('search').value") == "shoper"
    )
    assert len(browser.texts(".details")) == 1


@pytest.mark.parametrize("width", [1280, 1000, 768, 390])
def test_nothing_is_cut_off_at_any_width(browser, show, width):
    shop = troubled_shop().add("a" * 63, killed((1, 512), usage=STEADY), unsized=1, namespace="n" * 63)
    show(shop.report(Prices(0.03, 0.004, "USD"), nodes=9), width=width)
    browser.run("document.querySelectorAll('.workload').forEach((each) => each.click())")
    browser.run("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert browser.run(CUT_OFF) == []


def test_print_has_every_row_and_column_and_names_the_filter(browser, show, many):
    show(
        replace(many, workloads=[replace(row, realised_savings=1234.5, waste=None) for row in many.workloads]),
        width=720,
    )
    browser.enter("search", "w-01")
    on_screen = len(browser.texts(".workload:first-child td"))
    browser.run(
        "addEventListener('beforeprint', () => { window.printed = document.querySelectorAll('.workload').length; })"
    )
    browser.call("Page.printToPDF")
    assert (browser.run("window.printed"), len(browser.texts(NAMES))) == (100, 50)
    browser.call("Emulation.setEmulatedMedia", media="print")
    assert browser.run(CUT_OFF) == []
    visible = (
        "[...document.querySelectorAll('#filter, .workload:first-child td')].filter((each) => each.checkVisibility())"
    )
    assert browser.run(f"{visible}.length") == on_screen + 1
    assert browser.texts("#filter") == ["100 of 2,000 workloads: matching “w-01”, sorted by Trouble"]


def test_the_keyboard_focus_stays_in_view(browser, show, many):
    is_in_view = """((focused, box = focused.getBoundingClientRect()) =>
        document.elementFromPoint(box.left + box.width / 2, box.top + 2) === focused)(document.activeElement)"""
    show(many)
    browser.run("document.getElementById('next').focus()")
    for _ in range(25):
        browser.call("Input.dispatchKeyEvent", type="rawKeyDown", key="Tab", windowsVirtualKeyCode=9, modifiers=8)
        assert browser.run(is_in_view)
    browser.click("#next")
    assert (browser.texts(":focus"), browser.run(is_in_view)) == (["w-0050"], True)


def test_times_name_their_zone_and_each_flag_is_explained(browser, show, report):
    browser.call("Emulation.setTimezoneOverride", timezoneId="Asia/Tokyo")
    show(report)
    browser.click(NAMES, "kafka")
    assert all(
        "GMT+9" in text for text in (*browser.texts("#scope"), *browser.texts(".details details td:first-child"))
    )
    assert set(Flag) <= set(browser.texts("#terms dt"))


def test_at_1280_pixels_the_list_is_a_table(browser, show):
    shop = troubled_shop().add(
        "kube-prometheus-stack-grafana-image-renderer", killed((1, 512), usage=STEADY), unsized=1
    )
    show(shop.add("big", killed(usage=measured(4000, 30_000)), "16", "128Gi", 900, "data-platform-prod").report())
    assert (browser.texts(".cards"), browser.run(CUT_OFF)) == ([], [])


def test_the_totals_are_headed_by_the_filter(browser, show, report):
    show(report)
    assert browser.texts("#requests h2") == ["Requests: All namespaces"]
    browser.enter("namespace", "data")
    browser.enter("only", "OOM-killed")
    for heading in browser.texts("#scope, #requests h2, #bill-text"):
        assert "Namespace data, OOM-killed" in heading
    assert f"{report.namespaces['data'].savings:.2f} USD a month" in browser.texts("#headline")[0]


def test_throttling_is_a_slowdown_or_is_not_measured(browser, show, report):
    show(report)
    browser.enter("only", "Throttled")
    browser.click(NAMES, "mailer")
    assert "2.4 times slower because of its CPU limit of 600m; a limit of 1440m" in browser.texts(".details")[0]
    assert "limit, now 600m" in browser.texts(".details figcaption")[1]

    show(Shop().add("api", killed(usage=STEADY), cpu_limit="1").report())
    assert browser.texts("#totals div")[2] == "Throttled containersnot measured"
    browser.enter("only", "Throttled")
    assert browser.texts("#nothing") == ["Throttling was not measured for 1 container with a CPU limit."]


def test_a_killed_workload_requests_too_little(browser, show):
    show(Shop().add("killed", killed((1, 512))).add("idle", killed(usage=STEADY)).report())
    browser.enter("only", "Requesting too little")
    assert browser.texts(NAMES) == ["killed"]


def test_a_chart_draws_the_limit_of_each_time(browser, show):
    timeline = tuple(
        Period(to_datetime(NOW - days * DAY), {"app": Limits(None, size)}) for days, size in ((9, "1Gi"), (4, "512Mi"))
    )
    show(Shop().add("api", killed(usage=STEADY), timeline=timeline).report())
    browser.click(NAMES)
    boxes = """[...document.querySelectorAll(".chart")[0].querySelectorAll(".size")].map((line) => line.getBBox())
        .map((box) => [box.x, box.x + box.width, box.y + box.height])"""
    earlier, *_, later = browser.run(boxes)
    assert earlier[1] == pytest.approx(later[0], abs=0.1) == pytest.approx((earlier[0] + later[1]) / 2, abs=5)
    assert earlier[2] < later[2]


def test_kills_are_printed_open(browser, show, report):
    show(report)
    browser.click(NAMES, "thumbnailer")
    browser.run("onbeforeprint = () => { window.folded = document.querySelectorAll('details:not([open])').length; }")
    browser.call("Page.printToPDF")
    assert (browser.run("window.folded"), browser.texts("details[open]")) == (0, [])


def test_it_draws_the_nodes_before_and_after_and_lists_what_holds_them(browser, show):
    report = troubled_shop().report(nodes=8)
    show(report)
    outcome = report.nodes.right_sized
    assert [len(browser.texts(f".fleets figure:nth-child({at}) .node")) for at in (1, 2, 3)] == [8, 8, 8]
    assert len(browser.texts(".fleets figure:last-child .gone")) == len(outcome.removable) == 5
    assert browser.texts("#headline")[0].startswith("At the recommended sizes, 5 of 8 nodes could go: 62% of the bill")
    assert "OpenCost's defaults" in browser.texts("#prices")[0]
    report = Shop().add("db", killed(), kind="StatefulSet").report(nodes=2)
    show(report)
    assert browser.texts("#nodes td:nth-child(2)") == ["shop/db-0", "shop/db-1"]
    assert browser.texts("#nodes td b") == ["LocalStorage"] * 2


def test_it_shows_savings_over_time_and_what_more_could_be_saved(browser, show):
    timeline = (Period(to_datetime(NOW - 10 * DAY), {}, 1000, 0),)
    show(troubled_shop().add("api", killed(usage=STEADY), timeline=timeline).report(Prices(0.05, 0, "USD")))
    assert browser.texts("#over-time h2")[0].endswith(": 12.00 USD")
    assert "write --hpa absolute" in browser.texts("#gains li")[0]
    assert "shop/frontend" in browser.texts("#gains li")[0]

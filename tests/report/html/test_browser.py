"""The page in a real browser. `open_report` also fails a test on any console message, error or request."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from capsim.analysis.answer import answer
from capsim.analysis.verdict import judge
from capsim.experiment.saved_runs import read_runs
from capsim.report.figures import COLOURS
from capsim.report.tables import answer_table, verdict_table
from tests.report.html.devices import DESKTOP, PHONE, emulate
from tests.report.html.saved_runs import PREDICTIVE, REACTIVE, TIERS, copy_run

pytestmark = pytest.mark.slow

HOSTILE = (
    "</script><script>alert(1)</script><!--<script><img src=x onerror=alert(2)></title></pre></option>"
    "<b>b</b><a href='x'>a</a> %{x} $x^2$ {{7*7}} &amp; \"'\\"
)


@pytest.fixture
def open_report(tab, cli, tmp_path_factory):
    """Writes a page and opens it offline. Afterwards it must have logged, raised, opened and requested nothing."""
    path = tmp_path_factory.getbasetemp() / "page.html"

    def open_page(*arguments, device=DESKTOP, scripts=True):
        cli("report", *arguments, "-o", path)
        emulate(tab, device)
        tab.devtools.send("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        tab.events.clear()
        tab.goto(path.as_uri())
        if scripts:
            tab.wait_for_selector("#figure[aria-busy=false]")
        tab.events.remove(f"request: {path.as_uri()}")
        return tab

    yield open_page
    assert tab.events == []


def tap(page, x, y):
    page.devtools.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    page.devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def lengthened(days):
    """Repeats a table until it lasts `days`."""

    def repeat(rows):
        long = rows.iloc[[number % len(rows) for number in range(days * 17_280)]].reset_index(drop=True)
        return long.assign(elapsed_s=5.0 * (long.index + 1))

    return repeat


def time_range(page):
    return page.evaluate("state.range")


def ticks(page, axis):
    """The label and the offset in pixels of each."""
    found = page.locator(f"#charts {axis} .tick").evaluate_all(
        "ticks => ticks.map(tick => [tick.textContent, tick.getAttribute('transform')])"
    )
    return {label: sum(map(float, re.findall(r"[-\d.e]+", moved.removeprefix("translate")))) for label, moved in found}


def read_off(page, panel, pixels):
    """The times and values of points in a panel, as a reader takes them from its axes."""
    (start, end), across = time_range(page), page.get_attribute(f"[data-panel={panel}] svg", "width")
    labels, heights = zip(*ticks(page, f"[data-panel={panel}]").items(), strict=True)
    scale, unscale = (np.log, np.exp) if panel == "latency" else (np.array, np.array)
    value_at = np.polynomial.Polynomial.fit(heights, scale([float(label) for label in labels]), 1)
    x, y = np.array(pixels, dtype=float).reshape(-1, 2).T
    return start + x / float(across) * (end - start), unscale(value_at(y))


def curves(page, line):
    return page.locator(f"#charts [data-line={line}]")


def drawn(page, line):
    """The times and values of the corners of the topmost such line."""
    path = curves(page, line).last.locator("path")
    panel = path.evaluate("path => path.closest('[data-panel]').dataset.panel")
    return read_off(page, panel, re.findall(r"[ML]([-\d.]+),([-\d.]+)", path.get_attribute("d")))


def cells(page, rows):
    return page.locator(rows).evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def place_of(page, seconds):
    """The pixel of a time in the latency panel."""
    page.locator("#charts").scroll_into_view_if_needed()
    (start, end), axis = time_range(page), page.locator(".time > .axis").bounding_box()
    charts = page.locator("#charts").bounding_box()
    return axis["x"] + axis["width"] * (seconds - start) / (end - start), charts["y"] + charts["height"] / 3


def tap_button(page, selector):
    """One that moves the time axis."""
    first_tick = page.locator(".time .tick text").first
    before = first_tick.text_content()
    page.locator(selector).scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    tap(page, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    first_tick.filter(has_not_text=before).wait_for()


def drag(page, start, end):
    before, first, last = page.text_content("#decision-count"), place_of(page, start), place_of(page, end)
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=4)
    assert page.is_visible("#selection")
    page.mouse.up()
    page.locator("#decision-count").filter(has_not_text=before).wait_for()


def overflows_a_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]


def test_the_answer_and_the_frontier_fill_the_first_screen_and_need_no_script(open_report):
    page = open_report(REACTIVE, PREDICTIVE, "--price", 0.04, scripts=False)
    verdict = judge([record for _, record in read_runs([REACTIVE, PREDICTIVE], 0.04)])
    assert page.locator(".sentence").all_text_contents() == answer(verdict)
    for place, table in (("#answer", answer_table(verdict)), ("#verdict", verdict_table(verdict))):
        assert cells(page, f"{place} tr") == [[cell.strip() for cell in row] for row in (table.headers, *table.rows)]
    assert page.locator(".finding").all_text_contents() == verdict_table(verdict).sentences
    image = page.locator("#trade-off img").bounding_box()
    assert 300 < image["height"] < 650 - image["y"]
    assert page.text_content(".origin") == "live"
    assert page.is_visible("text=need JavaScript")


def test_a_bad_minute_leads_to_the_scale_down_before_it_by_keyboard_or_by_a_click(open_report):
    def scaled_down(rows):
        floors = np.where(rows.elapsed_s.between(100, 125), 3 + rows.index % 2, 2)
        return rows.assign(desired_replicas=rows.desired_replicas.mask(rows.elapsed_s < 60, 9), floor_replicas=floors)

    page, rows = open_report(copy_run(REACTIVE, "early", scaled_down), PREDICTIVE), pd.read_csv(REACTIVE)
    worst = page.locator("#worst button").first
    worst.press("Enter")
    missed = rows.slo_misses[rows.elapsed_s.between(245, 300)].sum()
    assert page.text_content("#minute-title") == f"4:00 to 5:00: {missed:,} misses (88\xa0%)"
    listed = [row[:5] for row in cells(page, "#minute-rows tr")]
    assert listed[1][:4] == ["1:00", "desired 9 → 2last scale-down", "10 req/s", "2"]
    assert listed[2] == ["4 more, none of them a scale-down"]
    assert listed[-4:-1] == [
        ["In this minute"],
        ["4:05", "no change", "120 req/s", "4", "waiting for metrics of new pods"],
        ["4:20", "desired 4 → 7", "120 req/s", "4", "scaled up: above target"],
    ]
    assert (time_range(page), page.locator("#charts .minute").count()) == ([30, 420], 1)
    page.press("#minute-before", "Enter")
    page.select_option("#minute-arm", "predictive")
    assert page.text_content("#minute-title").startswith("3:00 to 4:00")
    assert "minReplicas 2 →" in page.inner_text("#minute-rows")
    page.keyboard.press("Escape")
    assert (page.is_visible("#minute"), time_range(page)) == (False, [0, 540])
    assert worst.evaluate("button => button === document.activeElement")

    page.mouse.click(*place_of(page, 310))
    page.wait_for_selector("#minute")
    assert (page.text_content("#minute-title")[:4], page.input_value("#minute-arm")) == ("5:00", "reactive")


def test_the_charts_show_the_csv_and_a_drag_zooms_them_all_and_the_decisions(open_report):
    page, rows = open_report(PREDICTIVE, REACTIVE), pd.read_csv(PREDICTIVE)
    assert [curve.get_attribute("color") for curve in curves(page, "latency").all()] == list(COLOURS[:2])
    for line, column in (("latency", "p95_ms"), ("misses", "slo_misses")):
        assert np.array(drawn(page, line)) == pytest.approx(rows[["elapsed_s", column]].T.to_numpy(), rel=1e-3, abs=0.1)
    times, rates = drawn(page, "load")  # a rate stands over the row that it is the mean of
    assert rates[1::2] == pytest.approx(rows.offered_rps[1:], abs=0.1)
    assert times[1::2] == pytest.approx(rows.elapsed_s[1:] - 5, abs=0.1)
    times, pods = drawn(page, "ready")  # and a count from its row on
    assert times[pods.round() > 2][0] == pytest.approx(rows.elapsed_s[rows.ready_replicas > 2].iloc[0], abs=0.1)
    assert curves(page, "predicted").count() == 1  # the plain HPA's is only advice

    page.mouse.move(*place_of(page, 215))
    row = rows[rows.elapsed_s == 215].iloc[0]
    counts = row[["slo_misses", "ready_replicas", "floor_replicas", "predicted_replicas"]]
    assert cells(page, "#readout tr")[2] == ["predictive", "5,000", *map(str, counts)]

    drag(page, 187, 263)
    assert time_range(page) == pytest.approx([187, 263], abs=1)
    times = ticks(page, ".time")
    assert list(times) == ["3:10", "3:20", "3:30", "3:40", "3:50", "4:00", "4:10", "4:20"]
    grids = page.locator("[data-panel] .upright").evaluate_all("lines => lines.map(line => +line.getAttribute('x1'))")
    assert grids == 4 * list(times.values())
    page.select_option("#listed-arm", "reactive")
    assert cells(page, "#decision-rows tr") == [
        ["3:35", "reactive", "desired 2 → 4", "scaled up: above target", ""],
        ["4:20", "reactive", "desired 4 → 7", "scaled up: above target", ""],
    ]

    page.locator("#decision-rows button").last.press("Enter")
    mark = [page.get_attribute("#charts .decision", "x1"), page.get_attribute("#charts .slo", "y1")]
    assert np.ravel(read_off(page, "latency", mark)) == pytest.approx([260, 250])
    assert "desired 4 → 7" in page.inner_text("#marked")
    assert 0 < page.locator("#charts").bounding_box()["y"] < 300
    page.click("#whole-run")
    assert time_range(page) == [0, 540]


def test_a_drag_goes_either_way_and_stops_at_the_edge_and_can_be_cancelled(open_report):
    page = open_report(REACTIVE)
    drag(page, 300, -20)
    zoomed = time_range(page)
    assert zoomed == pytest.approx([0, 300], abs=1)

    page.mouse.move(*place_of(page, 100))
    page.mouse.down()
    page.mouse.move(*place_of(page, 200))
    page.keyboard.press("Escape")
    page.mouse.up()
    assert (time_range(page), page.is_visible("#selection")) == (zoomed, False)

    page.mouse.dblclick(*place_of(page, 100))
    page.wait_for_timeout(400)  # past the time at which a single click would choose a minute
    assert (time_range(page), page.is_visible("#minute")) == ([0, 540], False)


def test_printing_keeps_the_zoom_and_fits_the_paper(open_report):
    page = open_report(REACTIVE, PREDICTIVE)
    page.click("#zoom-in")
    on_screen = page.get_attribute("#charts > svg", "width")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert (page.get_attribute("#charts > svg", "width"), time_range(page)) == ("680", [135, 405])
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.get_attribute("#charts > svg", "width") == on_screen


def test_one_seed_is_drawn_at_a_time_and_unknown_values_are_gaps(open_report):
    def holed(rows):
        return rows.assign(p95_ms=rows.p95_ms.mask(rows.elapsed_s.between(100, 150) & (rows.elapsed_s != 125)))

    page = open_report(REACTIVE, PREDICTIVE, copy_run(REACTIVE, "a", holed, seed=2), copy_run(PREDICTIVE, "b", seed=2))
    lines = curves(page, "latency")
    assert (lines.count(), page.text_content("#shown")) == (2, "Live, seed 1.")
    page.select_option("#seed", "seed 2")
    page.wait_for_selector("#figure[aria-busy=false]")
    page.get_by_role("checkbox", name="predictive").uncheck()
    assert page.text_content("#shown") == "Live, seed 2."
    assert lines.locator("path").get_attribute("d").count("M") == 3  # before the gap, the lone row, and after it
    assert len(drawn(page, "latency")[0]) == 108 - 10
    dot = [lines.locator("circle").get_attribute(name) for name in ("cx", "cy")]
    assert read_off(page, "latency", dot)[0] == pytest.approx([125])

    first_page = cells(page, "#decision-rows tr")
    page.click("#next-page")
    assert page.text_content("#decision-count").startswith("21 to 25 of 25 decisions")
    assert cells(page, "#decision-rows tr")[0] not in first_page


def test_hostile_text_runs_nothing_and_shows_verbatim(open_report):
    csv = copy_run(
        PREDICTIVE,
        "<img src=x onerror=alert(3)>",
        lambda rows: rows.assign(policy_reason=HOSTILE, reason=HOSTILE),
        {"name": HOSTILE, "description": HOSTILE},
        **{key: [HOSTILE] for key in ("notes", "problems", "caveats")},
        mode=HOSTILE,
        command=HOSTILE,
        versions={HOSTILE: HOSTILE},
    )
    page = open_report(REACTIVE, csv, "--title", HOSTILE)
    page.locator("#worst button").last.click()
    page.select_option("#listed-arm", index=2)
    page.locator("#decision-rows tr").nth(3).click()
    page.mouse.move(*place_of(page, 200))
    assert page.title() == f"{HOSTILE} (live)"
    everywhere = (
        "h1, .description, #worst bdi, #minute-arm option, #minute-rows .reason, #answer thead th, "
        "#verdict thead th, #caveats p, #arms bdi, #listed-arm option, #readout bdi, #marked bdi, "
        "#decision-rows bdi, #decision-rows .reason, #runs bdi, #runs div, #assumed .text, pre.command"
    )
    for place in everywhere.split(", "):
        assert HOSTILE in page.locator(place).all_text_contents(), place
    assert csv.name in page.locator("#runs code").all_text_contents()
    assert page.locator("img:not(#trade-off img), b, a:not(nav a)").count() == 0
    assert page.locator("script").count() == 2
    assert "alert" not in page.inner_html("#charts")
    emulate(page, PHONE | {"mobile": False})
    page.locator("#charts > svg[width^='33']").wait_for()
    assert not overflows_a_phone(page)


@pytest.mark.parametrize(("days", "is_thinned"), [(1, False), (2, True)])
def test_a_long_run_keeps_its_peak_and_says_if_it_was_thinned(open_report, days, is_thinned):
    def with_a_peak(rows):
        long = lengthened(days)(rows)
        return long.assign(p95_ms=long.p95_ms.mask(long.elapsed_s == 40_005, 9000))

    csv = copy_run(PREDICTIVE, "long", with_a_peak)
    csv.with_suffix(".json").unlink()
    page = open_report(csv)
    times, latencies = drawn(page, "latency")
    assert len(times) < 3000
    assert (times[latencies.argmax()], latencies.max()) == pytest.approx((40_005, 9000), rel=1e-3)
    assert page.is_visible("#thinned") == is_thinned

    page.locator("#decision-rows tr").nth(10).click()
    start, end = time_range(page)
    assert end - start == 600
    assert (len(drawn(page, "latency")[0]) >= 120) != is_thinned
    assert page.locator("tr.marked").count() == 1
    page.mouse.move(*place_of(page, 230))
    assert cells(page, "#readout tr")[1][1] == ("≤5,000" if is_thinned else "4,828")


def test_a_lone_csv_on_a_phone_fits_and_zooms_by_button(open_report):
    lone = copy_run(PREDICTIVE, "lone", lambda rows: rows[["elapsed_s", "offered_rps", "p95_ms", "ready_replicas"]])
    Path("lone.json").unlink()
    page = open_report(lone, device=PHONE)
    assert not overflows_a_phone(page)
    assert page.text_content(".origin") == "origin unknown"
    assert "no record" in page.text_content("#arms")
    assert page.evaluate("matchMedia('(pointer: coarse)').matches")
    tap_button(page, "#zoom-in")
    tap_button(page, "#later")
    tap(page, *place_of(page, 300))
    assert time_range(page) == [270, 540]
    assert page.is_visible("#readout")
    assert page.text_content("#readout strong") == "5:00, 120 req/s"
    tap_button(page, "#readout button")
    assert page.text_content("#minute-title") == "4:00 to 5:00"
    assert not overflows_a_phone(page)


def test_evictions_and_pending_pods_are_drawn_and_can_be_hidden(open_report):
    def with_a_drain(rows):
        return rows.assign(evictions=3 * (rows.elapsed_s == 100), pending_replicas=2 * rows.elapsed_s.between(100, 150))

    page = open_report(copy_run(REACTIVE, "drained", with_a_drain), PREDICTIVE)
    assert np.ravel(drawn(page, "evicted")) == pytest.approx([100, 3], abs=0.01)
    assert (curves(page, "pending").count(), drawn(page, "pending")[1].max().round(2)) == (1, 2)
    page.mouse.move(*place_of(page, 100))
    assert [row[-2:] for row in cells(page, "#readout tr")] == [["pending", "evicted"], ["2", "3"], ["–", "–"]]
    page.uncheck("#lines input[value=evicted]")
    assert curves(page, "evicted").count() == 0


def test_a_backlog_and_a_called_service_have_panels_and_its_name_stays_text(open_report, cli):
    name = "<img src=x onerror=alert(2)> $x$"
    workload = TIERS["workload"] | {"calls": [{"service": name}]}
    scenario = TIERS | {"queue": {}, "workload": workload, "services": {name: TIERS["services"]["db"]}}
    Path("tiers.yaml").write_text(yaml.safe_dump(scenario))
    (run,) = cli("run", "tiers.yaml", "--mode", "reactive", "--repeats", 1, "--json").json["runs"]
    page = open_report(run["csv"])
    assert page.locator("#charts .title").all_text_contents()[-2:] == [
        "Backlog (messages)",
        f"Ready replicas of {name}",
    ]
    for panel, peak in (("backlog", run["peak_backlog"]), ("called-1", run["services"][name]["peak_replicas"])):
        drawn = re.findall(r"[-\d.]+", page.get_attribute(f"[data-line={panel}] path", "d"))
        assert read_off(page, panel, drawn)[1].max() == pytest.approx(peak, rel=0.01)
    page.hover("#charts")
    assert name in page.inner_text("#readout")
    assert name in page.inner_text("#verdict")


def test_nodes_are_drawn_under_the_pods(open_report, cli):
    pool = "node_pools=[{name: general, cpu: 2, price: 0.2, boot: 30s}]"
    command = ("run", "spike", "--backend", "sim", "--mode", "reactive", "--repeats", 1, "--set", pool, "--no-plot")
    (run,) = cli(*command, "--json").json["runs"]
    page, rows = open_report(run["csv"]), pd.read_csv(run["csv"])
    assert page.locator("#charts .title").all_text_contents()[-2:] == ["Replicas", "Ready nodes (shaded: booting)"]
    for line, column in (("nodes", "ready_nodes"), ("booting", "booting_nodes")):
        drawn = re.findall(r"[-\d.]+", page.get_attribute(f"[data-line={line}] path", "d"))
        assert read_off(page, "nodes", drawn)[1].max() == pytest.approx(rows[column].max(), rel=0.01)
    page.hover("#charts")
    assert "nodes" in page.inner_text("#readout")


def test_the_policy_stops_a_script_and_an_image_that_were_added_to_the_page(open_report, tmp_path_factory):
    page = open_report(REACTIVE)
    (tmp_path_factory.getbasetemp() / "dot.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'
    )
    refused = page.evaluate("""() => new Promise(resolve => {
        const refused = [];
        addEventListener("securitypolicyviolation", event => {
            if (refused.push(event.effectiveDirective) > 1) resolve(refused);
        });
        document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"}));
        document.body.append(Object.assign(new Image(), {src: "dot.svg", onload: () => resolve(["loaded"])}));
    })""")
    assert sorted(refused) == ["img-src", "script-src-elem"]
    assert page.evaluate("window.ran") is None
    page.goto("about:blank")  # so that the browser's last complaint is in before they are all dropped
    page.events.clear()

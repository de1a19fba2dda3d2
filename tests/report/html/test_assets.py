"""The page in a real browser. `open_report` also fails a test on any console message, error or request."""

import json
from pathlib import Path

import pandas as pd
import pytest

from capsim.analysis.verdict import judge
from capsim.experiment.saved_runs import read_runs
from capsim.report.figures import COLOURS
from capsim.report.tables import verdict_table
from tests.report.html.devices import PHONE, emulate, tap
from tests.report.html.saved_runs import PREDICTIVE, REACTIVE, copy_run, lengthened

HOSTILE = (
    "</script><script>alert(1)</script><!--<script><img src=x onerror=alert(2)></title></pre></option>"
    "<b>b</b><a href='x'>a</a> %{x} $x^2$ {{7*7}} &amp; \"'\\"
)


def time_range(page):
    return page.evaluate("document.getElementById('charts').layout.xaxis.range")


def drawn(page, line):
    traces = json.loads(page.evaluate("JSON.stringify(charts.data)"))  # far quicker than Playwright's own transfer
    return [trace for trace in traces if trace["meta"].get("line") == line]


def cells(page, rows):
    return page.locator(rows).evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def place_of(page, seconds):
    """The pixel of a time in the latency panel."""
    page.locator("#charts").scroll_into_view_if_needed()
    (start, end), margin = time_range(page), page.evaluate("charts.layout.margin")
    box = page.locator("#charts").bounding_box()
    across = (box["width"] - margin["l"] - margin["r"]) * (seconds - start) / (end - start)
    return box["x"] + margin["l"] + across, box["y"] + box["height"] / 3


def tap_button(page, selector):
    """One that moves the time axis."""
    first_tick = page.locator(".xtick text").first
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
    page.mouse.up()
    page.locator("#decision-count").filter(has_not_text=before).wait_for()


def overflows_a_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]


def test_the_verdict_comes_first_as_compare_gives_it_and_needs_no_script(open_report):
    page = open_report(REACTIVE, PREDICTIVE, "--price", 0.04, scripts=False)
    table = verdict_table(judge([record for _, record in read_runs([REACTIVE, PREDICTIVE])], 0.04))
    assert page.locator("h2").first.text_content() == "Verdict"
    assert cells(page, "#verdict tr") == [[cell.strip() for cell in row] for row in (table.headers, *table.rows)]
    assert page.locator(".sentence").all_text_contents() == table.sentences
    assert page.text_content(".origin") == "live"
    assert page.is_visible("text=need JavaScript")


def test_the_charts_show_the_csv_and_a_drag_zooms_them_all_and_the_decisions(open_report):
    page, rows = open_report(PREDICTIVE, REACTIVE), pd.read_csv(PREDICTIVE)
    assert [trace["line"]["color"] for trace in drawn(page, "latency")] == list(COLOURS[:2])
    for line, column in (("latency", "p95_ms"), ("misses", "slo_misses"), ("load", "offered_rps")):
        assert drawn(page, line)[-1]["y"] == rows[column].tolist()
    assert len(drawn(page, "predicted")) == 1  # the plain HPA's is only advice

    page.mouse.move(*place_of(page, 215))
    row = rows[rows.elapsed_s == 215].iloc[0]
    counts = row[["slo_misses", "ready_replicas", "floor_replicas", "predicted_replicas"]]
    assert cells(page, "#readout tr")[2] == ["predictive", "5,000", *map(str, counts)]

    drag(page, 187, 263)
    assert time_range(page) == pytest.approx([187, 263], abs=1)
    grids = {
        panel: page.locator(f".subplot.{panel} .gridlayer path.xgrid").evaluate_all(
            "lines => lines.map(line => line.getAttribute('transform'))"
        )
        for panel in ("xy", "xy2", "xy3", "xy4")
    }
    assert grids["xy"] == grids["xy2"] == grids["xy3"] == grids["xy4"] != []
    assert page.locator(".xtick text").all_text_contents() == [
        "3:10",
        "3:20",
        "3:30",
        "3:40",
        "3:50",
        "4:00",
        "4:10",
        "4:20",
    ]
    page.select_option("#listed-arm", "reactive")
    assert cells(page, "#decision-rows tr") == [
        ["3:35", "reactive", "desired 2 → 4", "", "scaled up: above target"],
        ["4:20", "reactive", "desired 4 → 7", "", "scaled up: above target"],
    ]

    page.locator("#decision-rows button").last.press("Enter")
    shapes = page.evaluate("document.getElementById('charts').layout.shapes")
    assert [shapes[0]["y0"], shapes[1]["x0"]] == [250, 260]
    assert "desired 4 → 7" in page.inner_text("#marked")
    assert 0 < page.locator("#charts").bounding_box()["y"] < 300
    page.click("#whole-run")
    assert time_range(page) == [0, 540]


def test_one_seed_is_drawn_at_a_time_and_unknown_values_are_gaps(open_report):
    def holed(rows):
        return rows.assign(p95_ms=rows.p95_ms.mask(rows.elapsed_s.between(100, 150) & (rows.elapsed_s != 125)))

    page = open_report(REACTIVE, PREDICTIVE, copy_run(REACTIVE, "a", holed, seed=2), copy_run(PREDICTIVE, "b", seed=2))
    lines = page.locator(".subplot.xy2 .scatterlayer .js-line")
    assert (lines.count(), page.text_content("#shown")) == (2, "Live, seed 1.")
    page.select_option("#seed", "seed 2")
    page.wait_for_selector("#figure[aria-busy=false]")
    page.get_by_role("checkbox", name="predictive").uncheck()
    (latency,) = drawn(page, "latency")
    assert page.text_content("#shown") == "Live, seed 2."
    assert latency["y"].count(None) == 10
    assert lines.count() >= 2
    assert [time for time, size in zip(latency["x"], latency["marker"]["size"], strict=True) if size] == [125]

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
    page.select_option("#listed-arm", index=2)
    page.locator("#decision-rows tr").nth(3).click()
    page.mouse.move(*place_of(page, 200))
    assert page.title() == f"{HOSTILE} (live)"
    everywhere = (
        "h1, header p, #verdict thead th, #caveats p, #arms bdi, #listed-arm option, #readout bdi, #marked bdi, "
        "#decision-rows bdi, #decision-rows .reason, #runs bdi, #runs div, #assumed .text, pre.command"
    )
    for place in everywhere.split(", "):
        assert HOSTILE in page.locator(place).all_text_contents(), place
    assert csv.name in page.locator("#runs code").all_text_contents()
    assert page.locator("img, b, a:not(nav a)").count() == 0
    assert page.locator("script").count() == 3
    assert "alert" not in page.evaluate("JSON.stringify([charts.data, charts.layout])")
    emulate(page, PHONE | {"mobile": False})
    page.locator("#charts .main-svg[width^='33']").first.wait_for()
    assert not overflows_a_phone(page)


@pytest.mark.parametrize(("days", "is_thinned"), [(1, False), (2, True)])
def test_a_long_run_keeps_its_peak_and_says_if_it_was_thinned(open_report, days, is_thinned):
    def with_a_peak(rows):
        long = lengthened(days)(rows)
        return long.assign(p95_ms=long.p95_ms.mask(long.elapsed_s == 40_005, 9000))

    csv = copy_run(PREDICTIVE, "long", with_a_peak)
    csv.with_suffix(".json").unlink()
    page = open_report(csv)
    (latency,) = drawn(page, "latency")
    assert len(latency["x"]) < 3000
    assert latency["x"][latency["y"].index(9000)] == 40_005
    assert page.is_visible("#thinned") == is_thinned

    page.locator("#decision-rows tr").nth(10).click()
    start, end = time_range(page)
    assert end - start == 600
    assert (len(drawn(page, "latency")[0]["x"]) >= 120) != is_thinned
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


def test_evictions_and_pending_pods_are_drawn_and_can_be_hidden(open_report):
    def with_a_drain(rows):
        return rows.assign(evictions=3 * (rows.elapsed_s == 100), pending_replicas=2 * rows.elapsed_s.between(100, 150))

    page = open_report(copy_run(REACTIVE, "drained", with_a_drain), PREDICTIVE)
    assert [(trace["x"], trace["y"]) for trace in drawn(page, "evicted")] == [([100], [3])]
    assert [max(trace["y"]) for trace in drawn(page, "pending")] == [2]
    page.mouse.move(*place_of(page, 100))
    assert [row[-2:] for row in cells(page, "#readout tr")] == [["pending", "evicted"], ["2", "3"], ["–", "–"]]
    page.uncheck("#lines input[value=evicted]")
    assert drawn(page, "evicted") == []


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

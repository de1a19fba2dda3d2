import csv
import time
from pathlib import Path

import pytest

from capsim.inputs.traces import read_trace
from capsim.report.trace_figure import trace_figure
from tests.inputs.traces.builders import START, spelled, table
from tests.prometheus_server import running_prometheus, token_gateway

HOUR, WEEK = 3600, 7 * 86400


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """Counters that gain 10 requests a second on each pod."""

    def counter(name, seconds, pod="a", restart=WEEK * 9):
        counts = [10 * (second - restart if second >= restart else second + 10**6) for second in seconds]
        server.backfill({"__name__": name, "pod": pod}, [START + second for second in seconds], counts)

    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        counter("week_total", range(-600, WEEK + 1, 60))
        counter("restarting_total", range(0, HOUR + 1, 15), "a", restart=1235)
        counter("restarting_total", range(0, HOUR + 1, 15), "b")
        counter("uneven_total", range(-33, HOUR + 10, 40), "a")
        counter("uneven_total", range(-2, HOUR + 10, 40), "b")
        counter("outage_total", [second for second in range(0, HOUR + 1, 15) if not 1200 < second < 2400])
        yield server


@pytest.fixture
def fetch(cli, prometheus, monkeypatch):
    monkeypatch.delenv("CAPSIM_PROMETHEUS_TOKEN", raising=False)

    def fetch(query, flags="-o out.csv --json", seconds=HOUR, url=prometheus.url, expect=0):
        period = ("--since", spelled(START), "--until", spelled(START + seconds))
        return cli("trace", "fetch", "--prometheus", url, "--query", query, *period, *flags.split(), expect=expect)

    return fetch


def saved_rates():
    with Path("out.csv").open() as file:
        return [float(row["rps"]) if row["rps"] else None for row in csv.DictReader(file)]


def test_show_prints_one_json_object(cli):
    Path("a.csv").write_text(table("value", [600, "", 1800]))
    shown = cli("trace", "show", "a.csv", "--unit", "count", "--json").json
    assert shown.items() >= {"duration_s": 180, "step_s": 60, "mean_rps": 20, "peak_rps": 30, "gaps": 1}.items()


def test_show_keeps_users_text_and_prints_the_command_that_replays_it(cli):
    Path("my day.csv").write_text(table("[bold]web[/x],api", ["1,9", "3,9"]))
    out, err = cli("trace", "show", "my day.csv", "--column", "[bold]web[/x]", "--unit", "rate")
    assert "'[bold]web[/x]'" in out
    assert "3 req/s at 2024-03-15T10:01:00Z" in out
    assert "capsim run 'my day.csv' --set 'load.column=[bold]web[/x]' --set load.unit=rate" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--unit rate"),
        ("--unit rates", "--unit: should be 'rate'"),
        ("--step 5", "--step: '5' is not a duration"),
        ("--date-order dm", "--date-order: should be 'dmy'"),
        ("--unit rate -o a.txt", ".png, .svg or .pdf"),
    ],
)
def test_bad_input_exits_2_with_the_flag_that_settles_it(cli, flags, message):
    Path("a.csv").write_text(table("value", [1, 2]))
    out, err = cli("trace", "show", "a.csv", "--json", *flags.split(), expect=2)
    assert out == ""
    assert message in err


@pytest.mark.slow
def test_a_figure_is_written_whatever_the_file_is_called(cli):
    Path("$x^{$.csv").write_text(table("rps", [1, 2]))
    shown = cli("trace", "show", "$x^{$.csv", "-o", "figures/a.png", "--json").json
    assert Path(shown["figure"]).read_bytes().startswith(b"\x89PNG")


def test_the_figure_of_a_long_trace_keeps_its_peak_and_shows_its_gap(tmp_path):
    rates = [5] * 7200
    rates[1234], rates[3600] = 90, ""
    (path := tmp_path / "a.csv").write_text(table("rps", rates))
    [axes] = trace_figure(read_trace(path), "a").axes
    assert max(axes.lines[0].get_ydata()) == 90
    assert [gap.vertices[:, 0].min() for gap in axes.collections[0].get_paths()] == pytest.approx([2.5])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "length"), [("week_total", WEEK), ("sum(rate(week_total[5m]))", WEEK), ("increase(week_total[5m])", HOUR)]
)
def test_fetch_saves_what_show_reads_back(fetch, cli, query, length):
    fetched = fetch(query, "--step 30s -o out.csv --json", length).json
    assert saved_rates() == pytest.approx([10] * (length // 30))
    shown = cli("trace", "show", "out.csv", "--json").json
    for key, value in {"duration_s": length, "step_s": 30, "mean_rps": 10, "peak_rps": 10, "gaps": 0}.items():
        assert fetched[key] == shown[key] == pytest.approx(value)


@pytest.mark.slow
def test_fetch_undoes_a_restart_and_sums_the_pods(fetch):
    assert "was reset" in fetch("restarting_total").stdout
    # The 50 requests between a pod's last scrape and its restart went with its old counter.
    assert saved_rates() == pytest.approx([20] * 20 + [20 - 50 / 60] + [20] * 39)


@pytest.mark.slow
def test_scrapes_out_of_step_with_the_query_and_each_other_make_no_bursts(fetch):
    fetch('uneven_total{pod=~"[ab]{1}"}')
    assert saved_rates() == pytest.approx([20] * 60)


@pytest.mark.slow
def test_an_outage_is_saved_as_unknown_and_not_as_no_traffic(fetch):
    assert fetch("outage_total").json["missing_s"] == 1200
    assert saved_rates() == [10] * 20 + [None] * 20 + [10] * 20


@pytest.mark.slow
def test_fetch_says_when_the_history_is_shorter_than_asked(fetch):
    assert "has data for only 1h of the 3h asked for" in fetch("restarting_total", seconds=3 * HOUR).stdout


@pytest.mark.slow
def test_fetch_counts_back_from_now_and_writes_to_stdout(cli, prometheus, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: START + 619)
    out, err = cli("trace", "fetch", "--prometheus", prometheus.url, "--query", "week_total", "--since", "2m")
    assert out == "time,rps\n2024-03-15T10:08:00Z,10\n2024-03-15T10:09:00Z,10\n"
    assert "10 req/s" in err


@pytest.mark.slow
def test_fetch_takes_a_token_from_a_file_or_the_environment(fetch, prometheus, monkeypatch):
    Path("token").write_text("s3cret\n")
    with token_gateway(prometheus, "s3cret") as url:
        assert "--token-file" in fetch("week_total", url=url, expect=1).stderr
        assert "10 req/s" in fetch("week_total", "--token-file token", url=url).stderr
        monkeypatch.setenv("CAPSIM_PROMETHEUS_TOKEN", "s3cret")
        assert fetch("week_total", url=url).json["mean_rps"] == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "flags", "message"),
    [
        ("absent_total", "-o out.csv", "the answer is empty"),
        ("rate(", "-o out.csv", "parse error"),
        ("rate(week_total[5m]) * 60", "-o out.csv", "--unit rate"),
        ("week_total", "-o out.csv --since yesterday", "--since: 'yesterday' is not a time"),
        ("week_total", "--json", "-o traffic.csv"),
        ("week_total", "-o out.parquet", "written as CSV"),
    ],
)
def test_a_failed_fetch_exits_2_and_leaves_the_old_file(fetch, query, flags, message):
    Path("out.csv").write_text("old")
    out, err = fetch(query, flags, expect=2)
    assert (out, Path("out.csv").read_text()) == ("", "old")
    assert message in err

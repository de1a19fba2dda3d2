import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inputs.traces.builders import START, long_table, matrix, minutes, spelled, table
from tests.scenario.seeded import SEEDED


@pytest.mark.parametrize("unknown", ["", "NaN", "null", "#N/A", "no row"])
def test_a_short_gap_is_bridged_and_reported(read, unknown):
    text = table("rps", [10, 10, unknown, unknown, 40, 40])
    trace = read("\n".join(line for line in text.split("\n") if "no row" not in line))
    assert trace.bins.rates == pytest.approx([10, 10, 25, 40, 40] if unknown == "no row" else [10, 10, 20, 30, 40, 40])
    assert trace.gaps.tolist() == [[START + 120, START + 240]]
    assert trace.mean_rps == 25
    assert "Bridged 1 gap, 2m in all" in trace.notes[-1]


def test_a_longer_step_averages_over_clock_bins(read):
    assert read(table("rps", [10, 30, 20, 60]), step="2m").bins.rates.tolist() == [20, 40]


@settings(SEEDED, max_examples=15)
@given(st.lists(st.none() | st.integers(1, 1000), max_size=30))
def test_unknown_values_never_become_zero_or_a_new_peak(read, inner):
    values = [500] * 80 + [*inner] + [500] * 80
    known = [value for value in values if value is not None]
    trace = read(table("rps", ["" if value is None else value for value in values]))
    assert (trace.bins.rates.min(), trace.peak_rps) == (min(known), max(known))
    assert (trace.mean_rps, trace.missing) == pytest.approx((np.mean(known), 60 * inner.count(None)))


TOTALS = {
    "label": (long_table("pod,rps", ["a,90", "b,10", "Total,100"]), {}),
    "one of two labels": (long_table("service,status,count", ["web,2xx,5400", "web,5xx,600", "web,total,6000"]), {}),
    "classes of status": (long_table("status,rps", ["200,90", "2xx,90", "500,10", "5xx,10"]), {}),
    "a rollup of one label": (long_table("status,rps", ["200,100", ",100"]), {"column": "*"}),
    "in a list": (table("a,b,all", ["90,10,100"] * 3), {"column": "a + b + all", "unit": "rate"}),
    "any label": (long_table("series,value", ["a,90", "b,10", "all,100"]), {"column": "*", "unit": "rate"}),
    "column": (table("2xx,5xx,Total", ["90,10,100"] * 3), {"column": "*", "unit": "rate"}),
    "prometheus": (
        matrix(*(({"__name__": "requests_total", "code": code}, [0, 6000]) for code in ("200", "total"))),
        {},
    ),
}


@pytest.mark.parametrize("name", TOTALS)
def test_a_total_is_not_added_to_its_parts(read, name):
    text, options = TOTALS[name]
    trace = read(text, **options)
    assert trace.mean_rps == 100
    assert any("left out the other series" in note for note in trace.notes)


@pytest.mark.parametrize("cells", [["10,100"] * 9, ["100,"] * 7 + ["100,100"] * 2])
def test_a_total_that_the_other_series_do_not_add_up_to_asks(refusal, cells):
    assert "--column Total" in refusal(table("web,Total", cells), column="*", unit="rate")


@pytest.mark.parametrize("rows", [["/cart/total,60", "/cart,40"], ["Aggregate,1", "Find,99"]])
def test_a_part_that_is_only_named_like_a_total_is_summed(read, rows):
    assert read(long_table("route,rps", rows), column="*").mean_rps == 100


@pytest.mark.parametrize("name", ["Gesamt", "", "合計", "shop-2"])
@pytest.mark.parametrize("options", [{}, {"column": "*"}])
def test_a_total_shows_in_its_values(read, name, options):
    rows = (
        f"{spelled(START + 60 * at)},{label},{rate}\n"
        for at in range(9)
        for label, rate in (("cart", 30 + at), ("shop", 13), (name, 43 + at))
    )
    assert read("time,service,rps\n" + "".join(rows), **options).mean_rps == 47


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("a,b,Summe", ["30,13,43"] * 3),
        ("a,b,Summe", ["30,13,44", "35,12,47", "31,14,45"]),
        ("Summe,a", ["5,5", "7,7", "6,6"]),
    ],
)
def test_a_total_that_may_be_chance_is_added_only_if_it_is_named(read, asked, header, cells):
    text = table(header, cells)
    assert list(asked(text, column="*", unit="rate")[0]) == ["--column Summe", "--column 'Summe + *'"]
    assert read(text, column="Summe + *", unit="rate").bins.rates[0] == sum(map(int, cells[0].split(",")))


def steady(widths, padded=False):
    """100 requests a second, in bins of these many minutes."""
    cells = [cell for width in widths for cell in (6000 * width, *["" if padded else "no row"] * (width - 1))]
    return "\n".join(line for line in table("count", cells).split("\n") if "no row" not in line)


@pytest.mark.parametrize("length", [15, 300])
def test_a_count_joined_to_a_finer_metric_keeps_its_own_period(read, length):
    trace = read(table("RequestCount,CPUUtilization", [",40" if row % 5 else "30000,40" for row in range(length)]))
    assert (trace.mean_rps, trace.peak_rps, trace.step, len(trace.gaps)) == (100, 100, 300, 0)


def test_counts_of_different_periods_are_summed_as_rates(read):
    wide = table("request count,hit count", ["3000," if row % 5 else "3000,15000" for row in range(30)])
    coarse = "".join(f"{spelled(time)},api,15000\n" for time in minutes(6, 300))
    for text in (wide, long_table("service,count", ["web,3000"]) + coarse):
        assert read(text, column="*").bins.rates.tolist() == [100] * 6


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(
    "widths", [[1] * 30 + [5] * 5, [5] * 8 + [1] * 60, [5] + [1] * 10, [1] * 20 + [2] * 4 + [1] * 2]
)
def test_a_few_longer_bins_make_no_peak(read, refusal, widths, padded):
    assert "unevenly spaced" in refusal(steady(widths, padded))
    assert read(steady(widths, padded), step="5m" if 5 in widths else "2m").peak_rps == 100


@pytest.mark.parametrize("unknown", ["", "no row"])
def test_random_gaps_in_noisy_counts_are_only_gaps(read, unknown):
    random = np.random.default_rng(1)
    cells = [unknown if random.random() < 0.2 else int(count) for count in random.poisson(60, 2000)]
    trace = read("\n".join(line for line in table("count", [60, *cells]).split("\n") if "no row" not in line))
    assert (trace.bins.start, trace.step) == (START, 60)
    assert trace.mean_rps == pytest.approx(1, rel=0.1)

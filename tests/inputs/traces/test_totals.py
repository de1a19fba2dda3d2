import pytest

from tests.inputs.traces.builders import long_table, matrix, table

TOTALS = {
    "label": (long_table("pod,rps", ["a,90", "b,10", "Total,100"]), {}),
    "one of two labels": (long_table("service,status,requests", ["web,2xx,5400", "web,5xx,600", "web,total,6000"]), {}),
    "locust": (long_table("Type,Name,Requests/s", ["GET,/a,60", "GET,/b,41", ",Aggregated,100"], step=1), {}),
    "any label": (long_table("series,value", ["a,90", "b,10", "all,100"]), {"column": "*", "unit": "rate"}),
    "column": (table("2xx,5xx,Total", ["90,10,100"] * 3), {"column": "*", "unit": "rate"}),
    "column with labels": (long_table("region,web rps,total rps", ["eu,50,50", "us,50,50"]), {"column": "*rps"}),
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


@pytest.mark.parametrize("rows", [["/cart/total,50", "/cart,50"], ["Aggregate,1", "Find,99"]])
def test_a_part_that_is_only_named_like_a_total_is_summed(read, rows):
    assert read(long_table("route,rps", rows)).mean_rps == 100

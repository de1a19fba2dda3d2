import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.errors import InputError
from tests.inputs.traces.builders import RATES, START, TIMES, access_line, matrix, minutes, spelled, table
from tests.scenario.seeded import SEEDED

RECORDS = [{"time": time, "rps": rate} for time, rate in zip(TIMES, RATES, strict=True)]


def rows(pattern, header=""):
    fields = ({**record, "epoch": time} for record, time in zip(RECORDS, minutes(3), strict=True))
    return header + "".join(pattern.format(**each) + "\n" for each in fields)


def parquet():
    buffer = io.BytesIO()
    pd.DataFrame({"rps": RATES}, pd.DatetimeIndex(TIMES, name="time").tz_convert("Asia/Tokyo")).to_parquet(buffer)
    return buffer.getvalue()


FILES = {
    "csv": table("rps", RATES),
    "tsv": rows("{time}\t{rps}", "time\trps\n"),
    "gzip": gzip.compress(table("rps", RATES).encode()),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json records": json.dumps({"data": RECORDS}, indent=2),
    "json columns": json.dumps({"time": TIMES, "rps": RATES}),
    "parquet": parquet(),
    "gzipped parquet": gzip.compress(parquet()),
    "pandas index": ",time,rps\n" + "".join(f"{at},{TIMES[at]},{RATES[at]}\n" for at in range(3)),
    "old grafana": rows('"sum(rate(http_requests_total[1m]))";"{time}";{rps}', "sep=;\nSeries;Time;Value\n"),
    "grafana": rows("{epoch}000,{rps}", '"Time","sum(rate(http_requests_total[$__rate_interval]))"\n'),
    "formatted grafana": rows("{time},{rps} req/s", '\ufeff"Time","checkout"\n'),
    "spaces": rows("{time}   {rps}", "time rps\n"),
    "a browser's name": rows("{time},Mozilla/5.0 (X11; Linux),{rps}", "time,agent,rps\n"),
    "bars in a cell": rows("{time},inbound|80||,{rps}", "time,cluster,rps\n"),
    "commas in the title": rows("{time};{rps},0", "Shop, EU\nMarch 20, 2024\ntime;rps\n"),
    "ragged rows": table("rps,note", ["10,deploy", 30, 20]),
    "a row of units": rows("{time};{rps}", "Time;Load\nUTC;req/s\n"),
    "code fence": f"```csv\n{table('rps', RATES)}```\n",
    "title and total": "Traffic report\nExported 2024-03-20\n\n" + table("rps", RATES) + "\nTotal,60\n",
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_trace(read, name):
    trace = read(FILES[name])
    assert trace.bins.rates.tolist() == RATES
    assert (trace.bins.start, trace.step, trace.duration) == (START, 60, 180)
    assert (trace.mean_rps, trace.peak_rps, len(trace.gaps)) == (20, 30, 0)


@pytest.mark.parametrize("text", ["10\n30\n20\n", "10, 30, 20", "[10, 30, 20]"])
def test_bare_numbers_need_a_step(read, refusal, text):
    assert "--step" in refusal(text, unit="rate")
    assert read(text, unit="count", step="10s").bins.rates.tolist() == [1, 3, 2]


@pytest.mark.parametrize("text", ["", "\n\n", "time,rps\n", "Dear reader,\nthis is prose.\n", "{}"])
def test_a_file_with_no_traffic_is_refused(refusal, text):
    assert any(cause in refusal(text) for cause in ("is empty", "holds no"))


INTACT = [
    table("count", [600, 1200, "", 900, 30]),
    "".join(access_line(START + 7 * line) for line in range(5)),
    "".join(json.dumps({"time": time, "rps": 5}) + "\n" for time in minutes(5)),
    matrix(({"__name__": "requests_total", "pod": "a"}, [0, 60, 120, 5])),
    json.dumps(
        {"Label": "RequestCount", "Datapoints": [{"Timestamp": spelled(time), "Sum": 6} for time in minutes(3)]}
    ),
]


@pytest.mark.slow
@settings(SEEDED, max_examples=120)
@given(
    st.sampled_from(INTACT), st.integers(0, 500), st.integers(0, 20), st.text('019-+.,;:"e/ \n[]{}\\\0é', max_size=6)
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, text, at, cut, inserted):
    at %= len(text)
    try:
        trace = read(text[:at] + inserted + text[at + cut :])
    except InputError:
        return
    assert np.isfinite(trace.bins.rates).all()
    assert trace.bins.rates.min() >= 0
    assert json.loads(json.dumps(trace.as_data(), allow_nan=False))["duration_s"] > 0

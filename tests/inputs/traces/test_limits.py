import gzip
import io
import json

import pandas as pd
import pytest

from capsim.errors import InputError
from capsim.inputs.traces import limits, read_trace
from tests.inputs.traces.builders import START, access_line, matrix, table


def parquet():
    buffer = io.BytesIO()
    pd.DataFrame({"time": range(START, START + 20), "rps": 1}).to_parquet(buffer)
    return buffer.getvalue()


PAST_A_LIMIT = {
    "nested json": (lambda: "[" * 200_000, "nested over 32 levels"),
    "nested json line": (lambda: '{"time": 1}\n' * 3 + '{"a":' * 50_000 + "1" + "}" * 50_000, "nested over 32 levels"),
    "long line": (lambda: table("rps", [1, 2]) + "9" * (limits.LINE_CHARACTERS + 1), "has a line of over"),
    "columns": (lambda: ("1," * limits.COLUMNS + "1\n") * 3, "10,001 columns"),
    "series": (lambda: matrix(*[({}, [1])] * (limits.SERIES + 1)), "10,001 series"),
    "gzip bomb": (lambda: gzip.compress(b"[1,\n" + b" " * (20 * limits.MEGABYTE)), "400 times its size"),
    "span": (lambda: table("rps", [1, 2]) + "2090-01-01T00:00:00Z,1\n", "the limit is 10"),
    "bins": (lambda: access_line(START) + access_line(START + 3600 * 86400), "5,000,000 bins"),
    "rate": (lambda: table("rps", [1, 1e300]), "has a rate over"),
    "cut gzip": (lambda: gzip.compress(table("rps", [1, 2]).encode())[:-10], "incomplete gzip"),
    "cut parquet": (lambda: parquet()[:-10], "incomplete Parquet"),
    "cut json": (lambda: matrix(({}, [1, 2]))[:-10], "not valid JSON at line 1"),
    "open quote": (lambda: table("rps,note", ["1,", '2,"oops', "3,", "4,"]), "a quote opens on line 3"),
    "spreadsheet": (lambda: b"PK\x03\x04" + bytes(100), "Save or unpack it as CSV"),
    "picture": (lambda: b"\x89PNG\r\n\x1a\n" + bytes(100), "is not text"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_oversized_or_damaged_input_is_refused_with_its_cause(refusal, name):
    content, message = PAST_A_LIMIT[name]
    assert message in refusal(content())


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("DOCUMENT_BYTES", json.dumps([1] * 20), "must be read whole"),
        ("TEXT_BYTES", table("rps", [1, 2]), "GB, the limit"),
        ("VALUES", table("rps", [1] * 20), "over 10 values"),
        ("PARQUET_ROWS", parquet(), "10 rows"),
    ],
    ids=["document", "text", "values", "parquet"],
)
def test_limits_too_large_to_reach_in_a_test_are_checked(refusal, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 10)
    assert message in refusal(content)


def test_brackets_in_strings_are_not_nesting(read):
    assert read(matrix(({"path": "[" * 100}, [5, 5])), unit="rate").mean_rps == 5


def test_what_is_no_file_is_named(tmp_path):
    for path, message in ((tmp_path, "is a folder"), (tmp_path / "x.csv", "no such file")):
        with pytest.raises(InputError, match=message):
            read_trace(path)

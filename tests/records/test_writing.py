import csv

import pytest

from capsim.records.reading import read_run
from capsim.records.rows import Row, RowWriter
from capsim.text import spreadsheet_text


@pytest.mark.parametrize("text", ["=SUM(A1)", "'=1", " @x", "-1", "None", "007", 'a,"b"\nc', "it's"])
def test_a_mode_and_a_reason_come_back_from_the_csv_unchanged(tmp_path, text):
    with RowWriter(path := tmp_path / "run.csv", text, "sim") as writer:
        writer.write(Row._make([5] * len(Row._fields))._replace(policy_reason=text, reason="", dependency=text))
    with path.open(newline="") as file:
        (cells,) = csv.DictReader(file)
    assert cells["mode"] == cells["policy_reason"] == spreadsheet_text(text)
    assert read_run(path).rows[["mode", "policy_reason"]].to_numpy().tolist() == [[text, text]]

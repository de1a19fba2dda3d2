import io

import pandas as pd
import pytest

from capsim.errors import InputError
from capsim.records.reading import read_run
from capsim.records.rows import Row, RowWriter

SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "UTF-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "a title and empty rows": lambda text: ("My run\n\n" + text.replace("\n", "\n\n")).encode(),
    "columns reversed": lambda text: pd.read_csv(io.StringIO(text)).iloc[:, ::-1].to_csv(index=False).encode(),
    "killed in mid-row": lambda text: (text + "65.0,23.").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_report_saved_again_reads_the_same(csvs, form):
    numbers = pd.read_csv(csvs[0], dtype={"dependency": str}).select_dtypes("number").astype(float)
    csvs[0].write_bytes(SAVED_AS[form](csvs[0].read_text()))
    pd.testing.assert_frame_equal(read_run(csvs[0]).rows[numbers.columns], numbers)


@pytest.mark.parametrize("name", ["db", "007", "=cmd()", "NA"])
def test_a_dependency_is_read_back_as_it_was_named(tmp_path, name):
    row = Row(5.0, 1.0, *[None] * 10, 9, 0, 2, 5.0, "", attempts=12, backlog=3.5, dependency=name, dependency_ms=40.0)
    with RowWriter(tmp_path / "run.csv", "reactive", "sim") as writer:
        writer.write(row)
    read = read_run(tmp_path / "run.csv").rows.iloc[0]
    assert (read.dependency, read.dependency_ms, read.attempts, read.backlog) == (name, 40, 12, 3.5)
    assert ",=" not in (tmp_path / "run.csv").read_text()


def test_a_cell_that_is_no_number_is_found_by_its_line(csvs):
    csvs[0].write_text(csvs[0].read_text().replace("\n15.0,", "\nsoon,"))
    with pytest.raises(InputError, match="line 4: elapsed_s is 'soon'"):
        read_run(csvs[0])


def test_a_csv_parted_from_its_record_still_says_it_is_simulated(csvs):
    csvs[0].with_suffix(".json").unlink()
    report = read_run(csvs[0])
    assert (report.mode, report.origin) == ("reactive", "simulated")

import pytest

from capsim.inputs.traces import formats
from tests.inputs.traces.builders import START, table


def test_a_panel_named_requests_is_asked_about_with_what_each_answer_means(asked):
    (question,) = asked(table("Requests", [106, 133, 108]))
    assert "peak 133.0 req/s" in question["--unit rate"]
    assert "peak 2.217 req/s" in question["--unit count"]


def test_elapsed_numbers_need_their_unit(read, asked):
    text = "time,rps\n" + "".join(f"{1000 * at},123\n" for at in range(60))
    (question,) = asked(text)
    assert (question["--time-unit s"][-5:], question["--time-unit ms"][-2:]) == ("16.7h", "1m")
    assert [read(text, time_unit=unit).duration for unit in ("ms", "6ms")] == pytest.approx([60, 360])


def test_a_log_in_elapsed_numbers_needs_it_too(read, asked):
    text = "timestamp,input_length\n" + "".join(f"{at * at},900\n" for at in range(245))
    assert "--time-unit ms" in asked(text)[0]
    assert read(text, time_unit="ms").duration == pytest.approx(59.536)


def test_a_clock_since_boot_is_not_taken_for_an_epoch(read, asked):
    text = "time_ns,rps\n" + "".join(f"{(1700 + at) * 10**9},5\n" for at in range(9))
    assert "--time-unit ns" in asked(text)[0]
    assert read(text, time_unit="ns").duration == 9


def test_every_open_question_is_in_one_message(read, asked):
    text = "Datum;web;api\n" + "".join(f"01.02.2024 10:0{at};1,20{at};2,400\n" for at in range(5))
    keys = [next(iter(question)).split()[0] for question in asked(text)]
    assert sorted(keys) == ["--column", "--date-order", "--decimal", "--unit"]
    assert read(text, date_order="dmy", column="api", decimal="point", unit="count").mean_rps == 40


def test_a_fault_that_no_answer_mends_is_told_first(refusal):
    assert "line 3: 'value' is -1" in refusal(table("value", [5, -1, 5]))


def test_an_answer_that_fails_is_listed_with_why(asked):
    (question,) = asked("time,rps\n" + "".join(f"{at * 10**8},5\n" for at in range(9)))
    assert "refused (spans 25 years; the limit is 10)" in question["--time-unit s"]
    assert question["--time-unit us"].endswith("15m")


def test_the_answers_are_tried_on_a_long_files_first_part_only(refusal, monkeypatch):
    monkeypatch.setattr(formats, "CHUNK_CELLS", 10)
    monkeypatch.setattr("capsim.inputs.traces.delimited.CHUNK_CELLS", 10)
    message = refusal(table("value", [5] * 20 + [900]))
    assert "first part" in message
    assert "900" not in message


def test_two_times_that_are_not_both_just_the_time_are_asked_about(read, asked):
    text = "signed_up,seen_at\n" + "".join(f"{START - 9999 * at},{START + at * at}\n" for at in range(9))
    assert list(asked(text)[0]) == ["--time-column signed_up", "--time-column seen_at"]


def test_a_comma_in_bare_numbers_may_be_a_separator(read, asked):
    text = "0,5\n1,25\n2,5\n"
    assert "--decimal comma" in asked(text, unit="rate", step="1m")[0]
    assert read(text, unit="rate", step="1m", decimal="comma").bins.rates.tolist() == [0.5, 1.25, 2.5]
    assert read(text, unit="rate", step="1m", decimal="point").bins.rates.tolist() == [5, 25, 5]
    assert read("rps\n" + text, step="1m").bins.rates.tolist() == [0.5, 1.25, 2.5]

import json
from pathlib import Path

import pytest

from tests.inputs.traces.builders import START, matrix, minutes, spelled

SAMPLES = Path(__file__).parent / "samples"


def counter(pod="a"):
    return {"__name__": "http_requests_total", "pod": pod}


def test_a_counter_that_resets_starts_again_from_zero(read):
    trace = read(matrix((counter(), [9000, 9600, 10_800, 600, 1200])))
    assert trace.bins.rates.tolist() == [10, 20, 10, 10]
    assert "was reset" in trace.notes[0]


def test_each_pods_reset_is_undone_before_the_sum(read):
    trace = read(matrix((counter("a"), [6000, 6600, 600, 1200]), (counter("b"), [0, 60, 120, 60])))
    assert trace.bins.rates.tolist() == [11, 11, 11]


def test_a_fall_in_a_sum_of_counters_is_a_gap_and_not_a_burst(read):
    trace = read(matrix(({}, [900_000, 900_600, 450_000, 450_600])), unit="counter")
    assert (trace.peak_rps, trace.gaps.tolist()) == (10, [[START + 60, START + 120]])


def test_a_pod_adds_nothing_outside_its_life(read):
    trace = read(matrix((counter("a"), [0, 600, 1200, 1800]), (counter("b"), [None, None, 0, 300])))
    assert trace.bins.rates.tolist() == [10, 10, 15]
    assert "began late, ended early" in trace.notes[-1]


def test_a_counter_keeps_its_requests_across_a_gap(read):
    trace = read(matrix((counter(), [0, 600, None, None, 6000, 6600])))
    assert (trace.mean_rps, trace.missing) == (6600 / 300, 180)


def test_a_counter_read_between_its_scrapes_asks_for_a_step(read, asked):
    text = matrix((counter(), [600 * (at // 4) for at in range(41)]), step=15)
    assert list(asked(text)[0]) == ["--step 5m", "--step 15s"]
    assert read(text, step="5m").peak_rps == pytest.approx(10)


def test_a_total_among_a_querys_series_is_not_added(read):
    parts = (({"code": "200"}, [90, 80, 95]), ({"code": "500"}, [10, 5, 1]), ({}, [100, 85, 96]))
    assert read(matrix(*parts), unit="rate").bins.rates.tolist() == [100, 85, 96]


def test_two_proxies_that_saw_the_same_requests_are_not_summed(read, asked):
    text = matrix(
        *((counter() | {"reporter": side}, [base, base + 600]) for side, base in (("source", 0), ("destination", 77)))
    )
    assert "--column '*reporter=\"destination\"*'" in asked(text)[0]
    assert read(text, column='*reporter="destination"*').mean_rps == 10


def test_an_answer_with_no_metric_name_asks_for_the_unit(read, refusal):
    text = matrix(({}, [10, "NaN", 30]))
    assert "--unit rate" in refusal(text)
    assert read(text, unit="rate").bins.rates.tolist() == [10, 20, 30]


def test_the_buckets_of_a_histogram_are_not_summed(refusal):
    buckets = (({"__name__": "latency_bucket", "le": le}, [0, 60]) for le in ("0.1", "+Inf"))
    assert "--column" in refusal(matrix(*buckets), unit="counter")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"status": "error", "error": "parse error"}, "'parse error'"),
        ({"data": {"resultType": "vector", "result": []}}, "query_range"),
        ({"data": {"resultType": "matrix", "result": []}}, "the answer is empty"),
        ({"data": {"result": [{"metric": {}, "values": [[1]]}]}}, "not in their usual form"),
        ({"Label": "RequestCount", "Datapoints": []}, "the answer is empty"),
    ],
)
def test_an_answer_with_no_series_says_why(refusal, answer, message):
    assert message in refusal(json.dumps(answer))


def test_cloudwatch_sums_are_counts_in_any_order(read):
    times, sums = [spelled(time) for time in reversed(minutes(3, 300))], [900.0, 600.0, 300.0]
    points = [{"Timestamp": time, "Sum": value, "Unit": "Count"} for time, value in zip(times, sums, strict=True)]
    result = {"Id": "m1", "Label": "RequestCount", "Timestamps": times, "Values": sums, "StatusCode": "Complete"}
    for answer in ({"Label": "RequestCount", "Datapoints": points}, {"MetricDataResults": [result]}):
        assert read(json.dumps(answer, indent=4)).bins.rates.tolist() == [1, 2, 3]


def test_cloudwatchs_documented_statistics_are_not_traffic(read, refusal):
    text = (SAMPLES / "cloudwatch_get_metric_statistics.json").read_text()
    assert "--statistics Sum" in refusal(text)
    trace = read(text, unit="rate")
    assert (trace.rows, trace.step) == (23, 3600)
    assert trace.peak_rps == max(point["Maximum"] for point in json.loads(text)["Datapoints"])


def test_cloudwatchs_documented_single_point_needs_its_period(read, refusal):
    text = (SAMPLES / "cloudwatch_get_metric_data.json").read_text()
    assert "--step" in refusal(text, unit="rate")
    assert read(text, unit="rate", step="5m").mean_rps == json.loads(text)["MetricDataResults"][0]["Values"][0]


@pytest.mark.parametrize("mark", [{"isPartial": True}, {"warnings": ["store a is unavailable"]}])
def test_a_partial_answer_is_refused(refusal, mark):
    assert "is a partial answer" in refusal(json.dumps(json.loads(matrix((counter(), [0, 60, 120]))) | mark))


def test_a_series_that_cloudwatch_did_not_finish_is_refused(refusal):
    result = {"Label": "RequestCount", "Timestamps": list(map(spelled, minutes(3))), "Values": [1, 2, 3]}
    assert "'PartialData'" in refusal(json.dumps({"MetricDataResults": [result | {"StatusCode": "PartialData"}]}))

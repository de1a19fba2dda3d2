"""A known curve, in any form and spelling, comes back as itself or as a question whose true answer is offered."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.errors import Unanswered
from tests.inputs.traces import forms
from tests.inputs.traces.builders import START
from tests.scenario.seeded import SEEDED

RATES = st.lists(st.integers(12, 12_000).map(lambda quarters: quarters / 4), min_size=3, max_size=12)
EXAMPLES = [4, pytest.param(120, marks=pytest.mark.slow)]


def answered(read, content, truth):
    options = {}
    for _ in range(4):
        try:
            return read(content, **options)
        except Unanswered as unanswered:
            offered = [answer.settings for answer in unanswered.questions[0].answers]
            true = [{key: value} for key, own in truth.items() for value in (own if type(own) is list else [own])]
            lower = [{key: value.lower() for key, value in each.items()} for each in offered]
            matches = [
                offered[lower.index(low)]
                for each in true
                if (low := {k: str(v).lower() for k, v in each.items()}) in lower
            ]
            assert matches, str(unanswered)
            options |= matches[0]
    return read(content, **options)


@pytest.mark.parametrize("examples", EXAMPLES)
def test_a_series(read, examples):
    @settings(SEEDED, max_examples=examples)
    @given(RATES, st.sampled_from([4, 60, 300, 3600]), st.integers(0, 2**32))
    def check(rates, step, seed):
        one_of = Random(seed).choice
        content, truth = one_of([forms.series] * 5 + [forms.answer])(one_of, rates, step)
        trace = answered(read, content, truth)
        assert trace.bins.rates == pytest.approx(rates)
        assert (trace.bins.start in (0, START), trace.step, len(trace.gaps)) == (True, step, 0)

    check()


@pytest.mark.parametrize("examples", [5, pytest.param(60, marks=pytest.mark.slow)])
def test_a_log(read, examples):
    @settings(SEEDED, max_examples=examples)
    @given(st.lists(st.integers(1, 3), min_size=2, max_size=4), st.integers(0, 2**32))
    def check(rates, seed):
        one_of = Random(seed).choice
        header, lines = forms.LOGS[one_of(list(forms.LOGS))]
        times = [START + second for second in range(60 * len(rates)) for _ in range(rates[second // 60])]
        content = forms.packed(one_of, header + "".join(map(lines, one_of([times, times[::-1]]))))
        trace = answered(read, content, {"unit": "request"})
        assert (trace.bins.start, trace.bins.rates.tolist()) == (START, rates)

    check()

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
EXAMPLES = [4, pytest.param(80, marks=pytest.mark.slow)]


def answered(read, content, truth):
    """The trace, once each question has had its true answer."""
    true = [(key, str(one).lower()) for key, own in truth.items() for one in (own if type(own) is list else [own])]
    options = {}
    for _ in range(6):
        try:
            return read(content, **options)
        except Unanswered as unanswered:
            message, listed = str(unanswered), unanswered.questions[0].answers
        offered = {(key, value.lower()): answer.settings for answer in listed for key, value in answer.settings.items()}
        assert offered.keys() & true, message
        options |= next(offered[each] for each in true if each in offered)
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

import pytest

from capsim.analysis.answer import answer
from capsim.analysis.verdict import judge
from capsim.report.tables import answer_table
from tests.report.records import (
    COST,
    FEW,
    LESS,
    LOSES,
    MANY,
    MORE,
    PAR,
    SAVES,
    UNSURE,
    runs,
    with_rival,
    with_service,
)

WITHIN_SLO = [0.01, 0.02, 0.03]


def mine(misses, theirs, savings, **fields):
    return with_rival(runs("mine", misses, COST, overrides=PAR, **fields), theirs, savings)


def today():
    return with_rival(runs("reactive", MANY, MORE, overrides=PAR), FEW, LOSES)


def test_a_policy_that_beats_the_rival_is_advised_with_its_saving_and_its_interval():
    assert answer(judge(today() + mine(WITHIN_SLO, [0.1, 0.12, 0.14], SAVES))) == [
        "Use mine: on this traffic it beats the best tuned HPA.",
        # 11 % of the rival's 1,100 / 0.89, and 500 of today's 1,600
        "For the same SLO misses, mine costs 11 % less (136 a month); "
        "against reactive it misses 2.0 % in place of 30 % and costs 31 % less (500 a month).",
        # 11 ± 4.30 / √3
        "This is simulated, on 3 seeds (95 % interval: 8.5 to 13 % less); the HPA was tuned knowing this traffic.",
    ]


def test_a_policy_that_beats_today_and_loses_to_the_rival_is_not_advised():
    advice, saving, _ = answer(judge(today() + mine(FEW, [0.01, 0.001, 0.1], LOSES)))
    assert "Use mine" not in advice
    assert "mine costs 11 % more" in saving
    assert "for what reactive costs, a tuned HPA misses 11 % in place of 30 %" in saving


@pytest.mark.parametrize(
    ("records", "opening"),
    [
        (mine(MANY, FEW, LOSES), "Tune your HPA, and skip prediction"),
        (mine(FEW, MANY, SAVES), "mine beats the best tuned HPA on this traffic, but it does not meet the SLO"),
        (mine(FEW, MANY, UNSURE), "Stay with a plain HPA"),
        (mine(WITHIN_SLO, MANY, SAVES, backend="cluster"), "Do not choose between mine and the best tuned HPA"),
        (mine(WITHIN_SLO, MANY, SAVES, valid=False), "Run this again"),
        (with_rival(runs("mine", [0.01], [9]), [0.3], [0.2]), "Do not choose between mine and the best tuned HPA"),
        (today(), "Tune your HPA: "),
        (today() + mine(WITHIN_SLO, MANY, SAVES, is_bound=True), "Tune your HPA: "),
        (runs("reactive", MANY, COST) + runs("mine", FEW, MORE), "Set mine against a tuned HPA before you choose it"),
        (runs("reactive", FEW, LESS) + runs("mine", MANY, COST), "Stay with reactive"),
        (runs("reactive", MANY, COST) + runs("mine", FEW, LESS, is_bound=True), "Do not choose"),
        (runs("reactive", [0, 0, 0], COST) + runs("mine", [0, 0, 0], LESS), "Choose by cost"),
        (runs("reactive", WITHIN_SLO, COST), "reactive meets the SLO"),
        (runs("reactive", MANY, COST), "reactive does not meet the SLO"),
    ],
)
def test_the_first_of_two_or_three_sentences_says_what_to_do(records, opening):
    sentences = answer(judge(records))
    assert sentences[0].startswith(opening)
    assert len(sentences) in (2, 3)
    assert len(answer_table(judge(records)).rows) <= 6


def test_a_win_over_an_hpa_that_was_not_tuned_says_so():
    advice, _, _ = answer(judge(runs("reactive", MANY, COST) + runs("mine", FEW, LESS)))
    assert advice == "mine beats reactive: it misses less, at no more cost, though a tuned HPA may do as well."


def test_a_live_mode_is_told_from_its_simulated_rival():
    *_, certainty = answer(judge(mine(WITHIN_SLO, MANY, SAVES, backend="cluster")))
    assert certainty.startswith("This is measured live, on 3 runs, and the tuned HPA is simulated")


def test_an_interval_that_spans_zero_shows_both_signs():
    *_, certainty = answer(judge(mine(FEW, MANY, UNSURE)))
    assert "17 % more to 21 % less" in certainty  # 2 ± 4.30 × 7.55 / √3


def test_cost_that_moves_to_a_called_service_is_said_under_the_short_table():
    called = {"source": "three-tiers"}
    name = next(iter(runs("x", [0], [1], **called)[0].scenario.services))
    records = with_service(runs("reactive", MANY, COST, **called), name, 500)
    records += with_service(runs("mine", FEW, LESS, **called), name, 5000)
    assert "leaves out the called services" in " ".join(answer_table(judge(records)).sentences)

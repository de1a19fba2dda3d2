import pytest

from capsim.analysis.answer import answer
from capsim.analysis.verdict import judge
from capsim.report.tables import answer_table, brief_table
from tests.analysis.test_money import BESIDE, on_nodes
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
    saving_on_own,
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
        "For the same SLO misses, mine costs 11 % less (by 136 a month); "
        "against reactive it misses 2.0 % in place of 30 % and costs 31 % less (by 500 a month).",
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
        (mine(MANY, FEW, LOSES), "Tune your HPA, and skip the policy"),
        (mine(FEW, MANY, SAVES), "mine beats the best tuned HPA on this traffic, but it does not meet the SLO"),
        (mine(WITHIN_SLO, MANY, UNSURE), "Stay with a plain HPA"),
        (today() + mine(FEW, MANY, UNSURE), "Tune your HPA: mine does not clearly beat"),
        (mine(MANY, None, SAVES), "Do not use mine: it saves by missing more"),
        (mine([0, 0, 0], [0.0008] * 3, SAVES), "Choose by cost, since both miss under 0.1 %: mine is cheaper"),
        (
            runs("reactive", [0.001, 0.01, 0.019], LESS, overrides=PAR) + mine(WITHIN_SLO, MANY, SAVES),
            "mine beats the best tuned HPA on this traffic, but reactive misses less at no more cost",
        ),
        (
            with_rival(runs("reactive", WITHIN_SLO, LESS, overrides=PAR), MANY, SAVES) + mine(MANY, FEW, LOSES),
            "Use reactive",
        ),
        (
            runs("reactive", MANY, COST) + runs("cheap", FEW, LESS) + runs("safe", WITHIN_SLO, MORE),
            "Set safe against",
        ),
        (runs("reactive", [0.01, 0.04, 0.07], COST), "reactive is too close to the SLO"),
        (mine(WITHIN_SLO, MANY, SAVES, backend="cluster"), "Do not choose between mine and the best tuned HPA"),
        (mine(WITHIN_SLO, MANY, SAVES, valid=False), "Run this again"),
        (with_rival(runs("mine", [0.01], [9]), [0.3], [0.2]), "Do not choose between mine and the best tuned HPA"),
        (today(), "Tune your HPA: "),
        (today() + mine(WITHIN_SLO, MANY, SAVES, is_bound=True), "Tune your HPA: "),
        (runs("reactive", MANY, COST) + runs("mine", FEW, MORE), "Set mine against a tuned HPA before you choose it"),
        (runs("reactive", WITHIN_SLO, LESS) + runs("mine", MANY, COST), "Stay with reactive"),
        (runs("reactive", FEW, LESS) + runs("mine", MANY, COST), "Tune reactive"),
        (runs("reactive", MANY, COST) + runs("mine", FEW, LESS, is_bound=True), "Do not choose"),
        (runs("reactive", [0, 0, 0], COST) + runs("mine", [0, 0, 0], LESS), "Choose by cost"),
        (runs("reactive", [0.01, 0.011, 0.012], COST), "reactive meets the SLO"),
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


def test_cost_that_moves_to_a_called_service_speaks_against_a_mode():
    called = {"source": "three-tiers"}
    name = next(iter(runs("x", [0], [1], **called)[0].scenario.services))
    records = with_service(runs("reactive", MANY, COST, **called), name, 500)
    records += with_service(with_rival(runs("mine", WITHIN_SLO, LESS, **called), MANY, SAVES), name, 5000)
    assert answer(judge(records))[0].endswith("but the services that it calls cost more than it saves.")
    assert "leaves out the called services" in " ".join(answer_table(judge(records)).sentences)


def test_a_mode_that_harms_a_neighbour_is_not_advised():
    records = with_service(on_nodes("reactive", MANY, COST, 3, BESIDE), "batch", misses=[0.01] * 3)
    records += with_service(with_rival(on_nodes("mine", WITHIN_SLO, COST, 3, BESIDE), MANY, SAVES), "batch", 900, MANY)
    assert answer(judge(records))[0].endswith("but it makes batch miss more.")


def test_fewer_misses_overall_do_not_win_with_a_worse_window():
    hourly = {"overrides": ["slo.window=1m"]}
    records = runs("reactive", MANY, COST, summary={"worst_window_miss_ratio": 0.5}, **hourly)
    records += runs("mine", FEW, LESS, summary={"worst_window_miss_ratio": 0.9}, **hourly)
    assert "mine misses less overall, but more in the worst 1m window" in answer(judge(records))[0]


def test_an_outage_that_the_mean_hides_is_said():
    sentences = answer_table(judge(runs("reactive", [0.01] * 9 + [0.3], [9] * 10))).sentences
    assert "reactive fails the SLO in 1 of 10 runs. On seed 10 it misses 30.0 %." in sentences


def test_the_cheapest_rival_within_the_slo_is_named_and_none_that_fails_it():
    def legend(theirs):
        return " ".join(answer_table(judge(mine(FEW, theirs, LOSES))).sentences)

    assert "that meets the SLO costs 1,100: rate 70, minReplicas 2." in legend(WITHIN_SLO)
    assert "meets the SLO" not in legend(MANY)


@pytest.mark.parametrize("backend", ["sim", "cluster"])
def test_a_saving_that_comes_of_missing_more_is_never_shown_as_one_at_the_same_misses(backend):
    verdict = judge(mine(MANY, None, SAVES, backend=backend))
    assert answer(verdict)[1].startswith("With 30 % of SLO misses, more than any tuned HPA")
    labels = [row[0] for table in (answer_table, brief_table) for row in table(verdict).rows]
    assert not {"  against a tuned HPA*", "Saving (%)"} & {*labels}


def test_another_autoscaler_is_called_tuned_only_if_it_was_searched():
    def on_keda(mode):
        return with_rival(runs(mode, WITHIN_SLO, COST, source="queue-consumer"), MANY, SAVES)

    assert answer(judge(on_keda("reactive")))[0] == "Use reactive: on this traffic it beats the best tuned HPA."
    assert answer(judge(saving_on_own(on_keda("mine"), {})))[0].endswith("it beats the best tuned autoscaler.")

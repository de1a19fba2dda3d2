"""What `capsim scan` prints, for findings that are given."""

import re

import pytest

from capsim.experiment.scan import scanning
from capsim.experiment.scan.findings import Advice, Change, Finding, Risk, ranked

CAUTION = "Keep your floor if it is there for a failover."


def finding(name, status, **more):
    return Finding(name=name, namespace="shop", kind="Deployment", autoscaler=name, status=status, **more)


def advised(name, saved):
    advice = Advice(
        changes=[Change(key="minReplicas", old=8, new=3)],
        ready_replicas=3,
        slo_miss_ratio=0,
        slo_miss_ratio_if_slower=0,
        p95_today_s=None,
        p95_s=None,
        diff="",
        commands=[f"capsim run {name}.yaml", f"patch {name}.diff"],
    )
    money = {"saving": saved / 1000, "saving_a_month": saved, "cost_a_month": 1000}
    return finding(name, "advice", advice=advice, reason=CAUTION, slo_miss_ratio_today=0, **money)


FULL = finding("full", "fine", saving=0, risks=[Risk(kind="at_maximum", evidence="Often.")])
SKIPPED = finding("old", "skipped", reason="It has no history. Wait a day.")


@pytest.fixture
def printed(cli, monkeypatch):
    def scan(findings, *flags):
        monkeypatch.setattr(scanning, "scan", lambda *_: ranked(findings))
        return cli("scan", "--example", *flags).stdout

    return scan


def rows(text):
    return re.findall(r"^ shop/(\w+) ", text, re.MULTILINE)


def test_three_sentences_and_six_rows_lead_to_the_first_advice_with_its_caution(printed):
    findings = [SKIPPED, FULL, *(advised(f"web{n}", 100 * n) for n in range(1, 7))]
    short, whole = printed(findings), printed(findings, "--details")
    saving, risk, certainty = short.partition("\n\n")[0].splitlines()
    assert saving == "6 of 8 services could save 2,100 a month, of the 6,000 that they cost; begin with shop/web6."
    assert risk == "At risk: shop/full (at its maximum)."
    assert "savings are simulated" in certainty
    assert certainty.endswith("no advice for 1 service that had to be skipped.")
    assert rows(short) == [f"web{n}" for n in range(6, 0, -1)]
    assert "--details have 2 more services." in short
    assert rows(whole) == [*rows(short), "full", "old"]
    assert re.search(r"shop/full +at risk ", whole)
    assert "more services" not in whole
    following = "To simulate that change, and to apply it:\n  capsim run web6.yaml\n  patch web6.diff\n"
    assert short.endswith(f"shop/web6: {CAUTION}\n\n{following}")


@pytest.mark.parametrize(
    ("only", "opening"), [(FULL, "No saving was found in 1 service."), (SKIPPED, "No service could be judged")]
)
def test_with_no_advice_nothing_is_offered(printed, only, opening):
    text = printed([only])
    assert text.startswith(opening)
    assert text.endswith("scan.json\n")


def test_a_service_that_misses_its_slo_is_in_the_opening_though_it_saves_nothing(printed):
    hopeless = finding("slow", "skipped", reason="No setting meets the SLO.", slo_miss_ratio_today=0.3)
    first, second, *_ = printed([advised("short", -100), hopeless, SKIPPED]).splitlines()
    assert first == "Change shop/short, though it saves nothing."
    assert second == "At risk: shop/slow (too many SLO misses), shop/short (too many SLO misses)."

"""Users' names stay text in every format."""

import html
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from capsim.analysis.verdict import judge
from capsim.report.table import Table
from capsim.report.tables import brief_table, verdict_table
from capsim.report.typesetting import latex, markdown
from capsim.scenario.remarks import Remarks
from tests.report.records import SAVES, runs, with_rival

NAMES = [r"\input{x} 5% a_b", "[1]*&#$^~", '<b>|`c`--"', "![a](b) **c**", "1. café 日本", "- &amp; :x:"]


@pytest.fixture(scope="module")
def table():
    arms = [runs(name, [0.1, 0.2], [9, 8], overrides=["name=*a*_{b}%"], caveats=[f"{name} did."]) for name in NAMES]
    return verdict_table(
        judge([record for arm in arms for record in with_rival(arm, [0.3, 0.5], [0.1, -0.2], target="<a>_{")])
    )


def test_rendered_markdown_shows_each_cell_and_sentence_as_it_is(table):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(markdown(table))
    assert set(re.findall(r"<(\w+)", page)) == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    texts = [html.unescape(text).strip() for text in re.findall(r"<(?:strong|th|td|li|p(?!><))\b[^>]*>(.*?)</", page)]

    def shown(one):
        return [one.title, *(cell.strip() for line in (one.headers, *one.rows) for cell in line)]

    pairs, rivals = table.details
    assert texts == [*shown(table), *shown(pairs), *shown(rivals), *rivals.sentences, *table.sentences]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
@pytest.mark.slow
def test_latex_compiles_with_no_package_and_prints_the_names(table, tmp_path):
    document = f"\\documentclass{{article}}\\begin{{document}}\n{latex(table)}\\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
    for text in (r"\input{x} 5%", "[1]*&#$", "<b>|", "![a](b) **c**", "[U+65E5]", "simulated"):
        assert text in printed


def test_latex_has_no_command_or_column_that_a_name_brought(table):
    source = latex(table)
    assert r"\textbackslash{}input\{x\} 5\% a\_b" in source
    assert {len(re.findall(r"(?<!\\)&", line)) for line in source.splitlines() if line.endswith(r"\\")} == {3}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.slow
def test_the_brief_table_of_two_modes_fits_one_column(tmp_path):
    arms = [runs(name, [0.52, 0.34, 0.4], [223_146, 234_743, 210_000]) for name in ("reactive", "adaptive")]
    source = latex(brief_table(judge([record for arm in arms for record in with_rival(arm, [0.3, 0.5, 0.4], SAVES)])))
    document = f"\\documentclass{{article}}\\textwidth=3.33in\\begin{{document}}\n{source}\\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, text=True)
    assert "Overfull" not in log


@pytest.mark.parametrize("misses", [0.0002, 0.002])
def test_a_caption_says_when_the_factor_rests_on_the_least_miss_ratio(misses):
    source = latex(brief_table(judge(with_rival(runs("mine", [misses] * 3, [9, 10, 11]), [0.3, 0.5, 0.4], SAVES))))
    (caption,) = (line for line in source.splitlines() if line.startswith(r"\caption"))
    assert (r"Under 0.1 \% counts as 0.1 \%." in caption) == (misses < 0.001)


def sweep_of(rows):
    headers = ["Scenario", "Mode", *(f"Measure number {at}" for at in range(8))]
    lines = [
        ["periodic", "oracle (clairvoyant)", *(f"~{row},{at}00 ± 3,283" for at in range(8))] for row in range(rows)
    ]
    setting = "18.5 req/s a pod, minReplicas 2, down window 1800 s, up 2 pods in 15 s, metric over 36s"
    rivals = Table("Rivals", ["A", "B", "C"], [["periodic, oracle (clairvoyant)", setting, setting]] * rows, [])
    return Table("Sweep", headers, lines, ["It was tuned."], 2, is_for_a_paper=True)._replace(
        legend=["~ marks a tie."],
        details=[rivals._replace(prose=(0, 1, 2))],
        caveats=["It was tuned."],
        remarks=Remarks(notes=("Assumed: much.",)),
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.slow
def test_every_table_fits_a_paper_of_two_columns(tmp_path):
    arms = [runs(name, [0.52, 0.34, 0.4], [223_146, 234_743, 210_000]) for name in ("reactive", "adaptive", "ewt:Ewt")]
    verdict = judge([record for arm in arms for record in with_rival(arm, [0.3, 0.5, 0.4], SAVES)])
    source = "\\clearpage\n".join(
        map(latex, (brief_table(verdict), verdict_table(verdict), sweep_of(21), sweep_of(90)))
    )
    page = r"\documentclass[twocolumn]{article}\textwidth=7in\columnsep=0.25in\textheight=9in\raggedright"
    (tmp_path / "paper.tex").write_text(f"{page}\\begin{{document}}\n{source}\\end{{document}}", encoding="utf-8")
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, text=True)
    assert not re.search("Overfull|Float too large", log)


def test_a_split_table_keeps_each_number_and_its_notes_and_has_a_dagger():
    source = latex(sweep_of(90))
    assert all(source.count(rf"$\dagger${row},{at}00 $\pm$") == 1 for row in range(90) for at in range(8))
    assert r"$\dagger$ marks a tie." in source
    floats = "".join(re.findall(r"\\begin\{table.*?\\end\{table", source, re.DOTALL))
    assert all(floats.count(note) == source.count(note) == 1 for note in ("It was tuned.", "Assumed: much."))


def test_the_brief_table_prints_that_the_rival_knew_the_traffic():
    verdict = judge(with_rival(runs("mine", [0.1] * 3, [9, 10, 11]), [0.3, 0.5, 0.4], SAVES))
    ((arm, contest),) = verdict.contests
    verdict.contests[0] = arm, contest._replace(is_hindsight_floor=True)
    assert "chosen knowing the traffic" in latex(brief_table(verdict)).partition(r"\end{table")[0]

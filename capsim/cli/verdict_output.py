"""What `capsim run` and `capsim compare` both end with: the verdict, and whether the runs pass."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from capsim.analysis.answer import answer
from capsim.analysis.gates import Gate, breaches
from capsim.analysis.statements import run_data, verdict_data
from capsim.analysis.verdict import Verdict, judge
from capsim.cli import output
from capsim.cli.options.common import Format
from capsim.cli.workers import watched_workers
from capsim.experiment.recording import SavedRun
from capsim.experiment.workers import Workers
from capsim.report import typesetting
from capsim.report.table import Table
from capsim.report.tables import verdict_table

NOT_PASSED = 3


def searching_workers(jobs: int | None) -> AbstractContextManager[Workers]:
    return watched_workers(jobs, None, description="Searching rivals")


def print_typeset(table: Table, style: Format) -> None:
    sys.stdout.write((typesetting.markdown if style is Format.markdown else typesetting.latex)(table))


def print_details(table: Table) -> None:
    for detail in table.details:
        output.print_paragraph(f"\n{detail.title}\n")
        output.print_prose_table(detail.headers, detail.rows, detail.prose)
        if detail.sentences:
            output.print_line("\n".join(["", *detail.sentences]))


def show(
    results: Sequence[SavedRun],
    style: Format,
    gates: Sequence[Gate],
    extra: Mapping[str, object],
    *,
    tabulate: Callable[[Verdict], Table] = verdict_table,
    were_said: bool = False,
) -> bool:
    """Whether every run is valid and meets no gate. `extra` goes into the JSON.

    `were_said` tells that the notes and warnings stand on stderr already.
    """
    verdict = judge([result.record for result in results])
    records = [verdict.as_judged(result.record) for result in results]
    failures = breaches(gates, records)
    for csv, record in results:
        for problem in record.problems:
            output.warn(f"{csv} is invalid: {problem}.")
    if style is Format.json:
        runs = [run_data(result.csv, record) for result, record in zip(results, records, strict=True)]
        about = {"scenario": verdict.scenario, "backend": verdict.backend}
        output.print_json(about | {"runs": runs, "verdict": verdict_data(verdict), "failures": failures, **extra})
    elif style is Format.table:
        output.print_answer(answer(verdict))
        _print_on_terminal(tabulate(verdict), were_said)
    else:
        print_typeset(tabulate(verdict), style)
    for failure in failures:
        output.fail(failure)
    return not failures and all(record.valid for record in records)


def _print_on_terminal(table: Table, were_said: bool) -> None:
    output.print_line(f"\n{table.title}\n")
    output.print_table(table.headers, table.rows, has_arms_across=True)
    print_details(table)
    output.print_sentences(table.sentences)
    output.print_remarks(table.remarks, were_said=were_said)

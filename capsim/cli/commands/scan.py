"""`capsim scan`."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import DEFAULT_OUT, Details, FlagGroup, Jobs, Json, Out, Price, grouped
from capsim.cli.options.login import LoginFlags
from capsim.cli.options.service import Labels, ServiceFlags
from capsim.cli.options.traffic import Since, Until
from capsim.cli.workers import journal_path
from capsim.errors import CapsimError, InputError

if TYPE_CHECKING:
    from capsim.clients.sparing import SparingPrometheus
    from capsim.experiment.scan.findings import Finding, Scan
    from capsim.experiment.scan.scanning import OnFinding, Question
    from capsim.experiment.scan.targets import Target
    from capsim.experiment.workers.journal import Journal

_WHAT, _SERVICES = "What to scan", "For every service, or for the one that you name"
_HOUR, _DAY = 3600, 86_400
_MOST_ROWS = 6
_Texts = list[str] | None


def _option(flag: str, metavar: str, what: str, panel: str, *more: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(flag, *more, metavar=metavar, help=what, rich_help_panel=panel)
    return option


@dataclass(frozen=True)
class _Where(FlagGroup):
    prometheus: Annotated[
        str | None, _option("--prometheus", "URL", "The Prometheus that has the cluster's history.", _WHAT)
    ] = None
    context: Annotated[
        str | None, _option("--context", "NAME", "Read the autoscalers from this context of your kubeconfig.", _WHAT)
    ] = None
    manifests: Annotated[
        _Texts,
        _option("--manifest", "PATH", "Read the autoscalers from YAML: a file, a folder, or - for stdin.", _WHAT),
    ] = None
    namespace: Annotated[str | None, _option("--namespace", "NAME", "Scan only this namespace.", _WHAT, "-n")] = None
    labels: Labels = None
    since: Since = "7d"
    until: Until = "now"


@dataclass(frozen=True)
class _Known(FlagGroup):
    queries: Annotated[
        _Texts,
        _option(
            "--query",
            "PROMQL",
            "PromQL for requests a second, with $namespace, $name, $pods and $window. "
            "Put NS/NAME= before it for one service.",
            _SERVICES,
        ),
    ] = None
    histograms: Annotated[
        _Texts,
        _option(
            "--histogram",
            "METRIC{...}",
            "The histogram of request latency, with $namespace, $name and $pods. "
            "Put NS/NAME= before it for one service.",
            _SERVICES,
        ),
    ] = None
    overrides: Annotated[
        _Texts,
        _option(
            "--set",
            "KEY=VALUE",
            "Change a setting, such as slo.p95=300ms. Put NS/NAME: before it for one service.",
            _SERVICES,
        ),
    ] = None


@grouped
def scan(
    *,
    where: _Where,
    known: _Known,
    price: Price = None,
    fail_if: Annotated[
        _Texts,
        typer.Option(
            "--fail-if", metavar="RULE", help="Exit 3 if this rule is met, such as 'risks>0' or 'saving>20%'."
        ),
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Scan a recording that comes with capsim.")] = False,
    rbac: Annotated[bool, typer.Option("--rbac", help="Print the RBAC role that --context needs, and stop.")] = False,
    login: LoginFlags,
    jobs: Jobs = None,
    out: Out = DEFAULT_OUT,
    details: Details = False,
    as_json: Json = False,
) -> None:
    """Rank what each HPA and ScaledObject of a cluster could save, and what is wrong with it. It only reads.

    Example: capsim scan --example

    Example: capsim scan --prometheus http://localhost:9090 --context prod -n shop
    """
    from capsim.clients.names import check_namespace

    try:
        namespace = None if where.namespace is None else check_namespace(where.namespace)
    except ValueError as error:
        raise InputError(f"--namespace: {error}.") from None
    if rbac:
        from capsim.live.inventory import role

        return output.print_line(role(namespace).rstrip())
    from capsim.cli.verdict_output import NOT_PASSED
    from capsim.experiment.scan.gates import parse_scan_gates, scan_breaches
    from capsim.experiment.scan.targets import with_options
    from capsim.inputs.history.promql import DeploymentRef
    from capsim.scenario.changes import inline_yaml

    DeploymentRef.parse("a/b", where.labels or ())
    where = _example(where, login, out) if example else where
    _check(where, example)
    overrides = [*([] if price is None else [f"prices.replica={inline_yaml(price)}"]), *(known.overrides or ())]
    targets = with_options(_targets(where), known.queries or (), known.histograms or (), overrides)
    gates = parse_scan_gates(fail_if or (), [target.label for target in targets])
    prometheus = _connected(where, login)
    journal = journal_path(out, "scan", (replace(where, prometheus=prometheus.url), known, price))
    result, folder = _scanned(prometheus, targets, where, journal, jobs)
    result.is_example = example
    _show(result, folder, failures := list(scan_breaches(gates, result.services)), as_json, details)
    if (unread := sum(not one.was_read for one in result.services)) == len(targets):
        raise CapsimError(f"No service could be read. {result.services[0].reason}")
    if unread:
        output.warn(f"{unread} of the services could not be read. The same command tries only those again.")
    else:
        journal.unlink()
    if failures:
        raise typer.Exit(NOT_PASSED)
    return None


def _example(where: _Where, login: LoginFlags, out: Path) -> _Where:
    from capsim.experiment.scan.example import MANIFESTS, SINCE, UNTIL
    from capsim.records.files import check_room, replace_file

    if replace(where, namespace=None) != _Where() or login != LoginFlags():
        raise InputError("--example has its own cluster and history. Leave out the flags that name another.")
    check_room(out, runs=1, rows=1)
    replace_file(copy := out / "scan-example.yaml", MANIFESTS.read_bytes())  # one that its diffs may change
    return replace(where, manifests=[str(copy)], since=SINCE, until=UNTIL)


def _check(where: _Where, is_example: bool) -> None:
    if not (where.prometheus or is_example) or (where.context is None) == (not where.manifests):
        raise InputError(
            "Give --prometheus URL, and either --context NAME or --manifest PATH. To see a scan first: --example"
        )
    if where.context == "":  # an unset shell variable must not come to mean the current context
        raise InputError("--context is empty. Name one; `kubectl config get-contexts` lists them.")
    _period(where)


def _connected(where: _Where, login: LoginFlags) -> "SparingPrometheus":
    from capsim.clients.sparing import SparingPrometheus
    from capsim.experiment.scan.example import Recording

    if not where.prometheus:
        return Recording()
    (prometheus := SparingPrometheus.remote(where.prometheus, login.login(where.prometheus))).value("vector(1)")
    return prometheus


def _targets(where: _Where) -> list["Target"]:
    from capsim.experiment.scan.targets import targets_in
    from capsim.inputs.manifests import read_objects

    if not where.context:
        return targets_in(read_objects(where.manifests or ()), where.namespace)
    from capsim.live.inventory import read_cluster

    objects = read_objects(read_cluster(where.context, where.namespace))
    return [replace(target, context=where.context) for target in targets_in(objects, where.namespace)]


def _period(where: _Where) -> tuple[float, float, float]:
    """Days end on the hour, so that the next scan finds them in the cache."""
    start, end, step = ServiceFlags(since=where.since, until=where.until).period()
    if where.until == "now" and end - start >= 2 * _DAY and where.since[-1:].isalpha() and ":" not in where.since:
        return start - end % _HOUR, end - end % _HOUR, step
    return start, end, step


def _scanned(
    prometheus: "SparingPrometheus", targets: list["Target"], where: _Where, path: Path, jobs: int | None
) -> tuple["Scan", Path]:
    from capsim.clients.sparing import forget_old_answers
    from capsim.experiment.scan import scanning
    from capsim.experiment.scan.findings import Scan
    from capsim.experiment.scan.sentences import cost_basis
    from capsim.experiment.workers.journal import Journal
    from capsim.records.files import check_room

    check_room(out := path.parent, runs=len(targets), rows=2500)
    with closing(Journal(path)) as journal:
        question = _question(journal, where, out)
        try:
            with _watching(len(targets)) as on_finding:
                findings = scanning.scan(prometheus, targets, question, journal, jobs, on_finding)
        except BaseException:
            output.say(f"The finished services are kept in {path}. Run the same command again to resume.")
            raise
    forget_old_answers()
    start, end, _ = question.period
    return Scan(start=start, end=end, cost_basis=cost_basis(targets), services=findings), question.folder


def _question(journal: "Journal", where: _Where, out: Path) -> "Question":
    """That of an unfinished attempt of the last day, since `now` has moved on."""
    from capsim.experiment.scan.scanning import Question

    begun, period, folder = journal.earlier.get("question", (0, (), ""))
    if time.time() > begun + _DAY or not (out / folder).is_dir():
        period, folder = _period(where), f"scan-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        try:
            (out / folder).mkdir()
        except FileExistsError:
            folder = Path(mkdtemp(prefix=f"{folder}-", dir=out)).name
        journal.earlier.clear()
        journal.append("question", (time.time(), period, folder))
    return Question(where.labels or (), tuple(period), out / folder)


@contextmanager
def _watching(total: int) -> "Iterator[OnFinding]":
    from capsim.cli.progress import count_steps
    from capsim.text import one_line

    done = 0
    with count_steps("Scanning", total) as advance:

        def show(finding: "Finding", is_resumed: bool) -> None:
            nonlocal done
            done += 1
            line = f"{done} of {total}: {finding.label}: {finding.status}{', as before' * is_resumed}"
            if not output.err.is_terminal:  # which has the bar
                output.say(one_line(line))
            advance()

        output.say(f"Scanning {total} service{'s' * (total > 1)}.")
        yield show


def _show(result: "Scan", folder: Path, failures: list[str], as_json: bool, details: bool) -> None:
    from capsim.records.files import replace_file
    from capsim.report.html.scan_page import render_scan
    from capsim.report.scan import answer, scan_data, scan_json, scan_table

    page, data = folder / "index.html", scan_data(result) | {"failures": failures}
    replace_file(page, render_scan(result, folder).encode(errors="replace"))
    replace_file(saved := folder / "scan.json", scan_json(data))
    if as_json:
        output.print_json(data | {"html": page})
    else:
        table = scan_table(result, None if details else _MOST_ROWS)
        output.print_answer(answer(result))
        output.print_line("")
        output.print_prose_table(table.headers, table.rows, table.prose)
        output.print_sentences(table.sentences)
        output.print_written(page, saved)
        _offer_next(result)
    for failure in failures:
        output.fail(failure)


def _offer_next(result: "Scan") -> None:
    """The first advice, after its reason, which has what to know before applying it."""
    from capsim.text import one_line

    for one in result.services:
        if one.advice:
            simulate, *apply = one.advice.commands
            output.print_sentences([one_line(f"{one.label}: {one.reason}")])
            output.print_next(f"To simulate that change{', and to apply it' * bool(apply)}", simulate, *apply)
            return

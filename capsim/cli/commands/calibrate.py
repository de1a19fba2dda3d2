"""`capsim calibrate`."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.analysis.statistics import interval_data
from capsim.cli import output
from capsim.cli.options.common import DEFAULT_OUT, Json, output_file
from capsim.cli.options.scenario import Manifests, Overrides
from capsim.cli.options.traffic import Since, TokenFile, Until, open_history, time_range
from capsim.cli.options.values import duration
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.experiment.production.calibration import Calibration


_USAGE = "Give a live run's CSV, or all of --prometheus URL --deployment NAMESPACE/NAME --query PROMQL."
_STEPS = (5, 15, 30, 60, 300)
_MOST_POINTS = 11_000


def calibrate(
    csv: Annotated[Path | None, typer.Argument(metavar="[RUN.csv]", help="A live run on this machine.")] = None,
    prometheus: Annotated[str | None, typer.Option(metavar="URL", help="Or the Prometheus of your service.")] = None,
    deployment: Annotated[str | None, typer.Option(metavar="NS/NAME", help="The service's Deployment.")] = None,
    query: Annotated[str | None, typer.Option(metavar="PROMQL", help="PromQL for its requests a second.")] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME=VALUE", help="Picks one cluster from a shared store, in every query."),
    ] = None,
    since: Since = "1d",
    until: Until = "now",
    step: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Between samples; by default 5s to 5m, by the period.")
    ] = None,
    cpu_query: Annotated[
        str | None, typer.Option(metavar="PROMQL", help="PromQL for the cores that all its pods use.")
    ] = None,
    replicas_query: Annotated[str | None, typer.Option(metavar="PROMQL", help="PromQL for its ready replicas.")] = None,
    token_file: TokenFile = None,
    manifests: Manifests = None,
    overrides: Overrides = None,
    path: Annotated[Path | None, output_file("A new .yaml file; by default in reports.")] = None,
    as_json: Json = False,
) -> None:
    """Measure this machine from a live run, or your service from its history.

    Example: capsim calibrate reports/ramp-reactive-20261225T100000Z.csv -o machine.yaml

    Example: capsim calibrate --prometheus http://localhost:9090 --deployment shop/web --query 'sum(rate(hits[1m]))'
    """
    if csv is not None:
        queries = (query, cpu_query, replicas_query)
        if any((prometheus, deployment, *queries, labels, step, token_file, manifests, overrides)):
            raise InputError(f"A run's CSV takes only --output and --json. {_USAGE}")
        _calibrate_machine(csv, path, as_json)
        return
    if not (prometheus and deployment and query):
        raise InputError(f"There is nothing to calibrate from. {_USAGE}")

    from capsim.experiment.production.calibration import calibrate_service
    from capsim.experiment.production.deployment import Deployment
    from capsim.experiment.production.recording import read_recording
    from capsim.experiment.production.scenario_files import history_path, save_calibration
    from capsim.experiment.production.usage import UserQueries

    service = Deployment.parse(deployment, labels or ())
    path = _new_yaml(path, service.name, "calibrated")
    _refuse_existing(history_path(path))
    seconds = duration("--step", step) if step else _step_for(*time_range(since, until))
    if seconds < 1:
        raise InputError("--step is under 1s, finer than any scrape. Use the scrape interval, or more.")
    start, end = time_range(since, until, seconds)
    history = open_history(prometheus, token_file)
    asked = UserQueries(query, cpu_query, replicas_query)
    recording = read_recording(history, service, asked, start, end, seconds, output.say)
    calibration = calibrate_service(recording, history_path(path).name, manifests or (), overrides or (), output.say)
    _report_service(calibration, path, save_calibration(calibration, recording.usage, path), as_json)


def _calibrate_machine(csv: Path, path: Path | None, as_json: bool) -> None:
    from capsim.experiment.fidelity.live_runs import trusted_record
    from capsim.experiment.fidelity.machine import measure_machine, save_settings
    from capsim.inputs.settings_file import overlapping_choices, read_settings
    from capsim.records.reading import read_run

    path = _new_yaml(path, "machine", "settings")
    report = read_run(csv)
    measured = measure_machine(report)
    save_settings(measured, csv, path)
    for choice in overlapping_choices(trusted_record(report).scenario.workload, read_settings(path)):
        output.warn(f"The run had {choice}, which the measurement includes. Use it only on scenarios with the same.")
    if as_json:
        output.print_json({"settings_yaml": path, "settings": [setting._asdict() for setting in measured]})
        return
    output.print_line(f"Measured from the live run {csv}\n")
    output.print_table(("Setting", "Value", "Basis"), measured)
    output.print_line(f"\nWrote {path}. Give it to `capsim validate` or `capsim run --dry-run` as --settings.")


def _report_service(calibration: "Calibration", path: Path, history: Path, as_json: bool) -> None:
    fit, doubts = calibration.fit, list(calibration.fit.doubts())
    if calibration.assumed:
        doubts.append(f"Nothing gave {', '.join(calibration.assumed)}; these are guesses. Use --manifest or --set.")
    for remark in calibration.remarks:
        output.say(remark)
    for doubt in doubts:
        output.warn(doubt)
    if as_json:
        estimates = interval_data("cpu_per_request_s", fit.per_request) | interval_data("idle_cpu", fit.idle)
        quality = {name: getattr(fit, name) for name in ("r_squared", "relative_error", "samples", "saturated_samples")}
        files = {"scenario_yaml": path, "csv": history}
        said = {"assumed": calibration.assumed, "notes": calibration.remarks, "warnings": doubts}
        output.print_json(files | estimates | quality | said)
        return
    output.print_table(("", "Fitted", "95 % interval"), _estimate_lines(calibration))
    saturated = f", and {fit.saturated_samples:,} left out near the CPU limit" if fit.saturated_samples else ""
    output.print_line(
        f"\nR² {fit.r_squared:.3f}, typical error {fit.relative_error:.1%} of the CPU used; "
        f"{fit.samples:,} samples{saturated}.\n\nWrote {path}\nWrote {history}\n"
        f"To see whether the simulator follows the real replicas: capsim validate {shlex.quote(str(path))}"
    )


def _estimate_lines(calibration: "Calibration") -> Sequence[tuple[str, str, str]]:
    estimates = {"CPU a request (ms)": calibration.fit.per_request, "Idle CPU a pod (m)": calibration.fit.idle}
    return [
        (label, f"{value * 1000:.4g}", f"{low * 1000:.4g} to {high * 1000:.4g}")
        for label, (value, low, high) in estimates.items()
    ]


def _step_for(start: float, end: float) -> float:
    return next((step for step in _STEPS if (end - start) / step <= _MOST_POINTS), _STEPS[-1])


def _new_yaml(chosen: Path | None, name: str, kind: str) -> Path:
    from capsim.records.files import file_stem

    path = chosen or DEFAULT_OUT / f"{file_stem(name, kind, datetime.now(UTC))}.yaml"
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--output {path} would be read as a trace. End the name in .yaml.")
    _refuse_existing(path)
    return path


def _refuse_existing(path: Path) -> None:
    """People edit these files, and Prometheus forgets the history that is in them."""
    if path.exists():
        raise InputError(f"{path} exists, and calibrating never overwrites. Remove it, or choose another --output.")

"""`capsim calibrate`."""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import DEFAULT_OUT, Json, grouped, output_file
from capsim.cli.options.login import LoginFlags
from capsim.cli.options.service import ServiceFlags
from capsim.errors import InputError
from capsim.scenario.remarks import Remarks, announce

if TYPE_CHECKING:
    from capsim.experiment.fidelity.service import ServiceCalibration


_USAGE = "Give a live run's CSV, or both --prometheus URL and --deployment NAMESPACE/NAME."


@grouped
def calibrate(
    csv: Annotated[Path | None, typer.Argument(metavar="[RUN.csv]", help="A live run on this machine.")] = None,
    *,
    service: ServiceFlags,
    login: LoginFlags,
    path: Annotated[Path | None, output_file("The new .yaml file to write. By default it goes in reports.")] = None,
    as_json: Json = False,
) -> None:
    """Measure this machine from a live run, or your service from its history.

    Example: capsim calibrate reports/ramp-reactive-20261225T100000Z.csv -o machine.yaml

    Example: capsim calibrate --prometheus http://localhost:9090 --deployment shop/web
    """
    if csv is None:
        _calibrate_service(service, login, path, as_json)
    elif service.are_given or login != LoginFlags():
        raise InputError(f"A run's CSV takes only --output and --json. {_USAGE}")
    else:
        _calibrate_machine(csv, _new_yaml(path, "machine", "settings"), as_json)


def _calibrate_machine(csv: Path, path: Path, as_json: bool) -> None:
    from capsim.experiment.fidelity.machine import calibrate_machine

    measured, warnings = calibrate_machine(csv, path)
    announce(Remarks(warnings=warnings))
    if as_json:
        output.print_json({"settings_yaml": path, "settings": [setting._asdict() for setting in measured]})
        return
    output.print_line(f"Measured from the live run {csv}\n")
    output.print_table(("Setting", "Value", "Basis"), measured)
    output.print_line(f"\nWrote {path}. Give it to `capsim validate` or `capsim run --dry-run` as --settings.")


def _calibrate_service(flags: ServiceFlags, login: LoginFlags, path: Path | None, as_json: bool) -> None:
    if not (flags.prometheus and flags.deployment):
        raise InputError(f"There is nothing to calibrate from. {_USAGE}")
    from capsim.experiment.fidelity.service import calibrate_service, history_path
    from capsim.inputs.history.promql import DeploymentRef

    deployment = DeploymentRef.parse(flags.deployment, flags.labels or ())
    path = _new_yaml(path, deployment.name, "calibrated")
    _refuse_existing(history_path(path))
    history = flags.history(login.open(flags.prometheus))
    announce(Remarks(history.notes))  # they may explain a refusal to fit
    calibration = calibrate_service(history, path, flags.manifests or (), flags.overrides or ())
    announce(Remarks([*calibration.notes, *calibration.remarks], calibration.warnings))
    _print_service(calibration, path, history_path(path), as_json)


def _print_service(calibration: "ServiceCalibration", path: Path, history: Path, as_json: bool) -> None:
    from capsim.analysis.statistics import interval_data
    from capsim.scenario.changes import inline_yaml

    fit, more = calibration.fit, calibration.measured
    if as_json:
        estimates = interval_data("cpu_per_request_s", fit.per_request) | interval_data("idle_cpu", fit.idle)
        quality = {name: getattr(fit, name) for name in ("r_squared", "relative_error", "samples", "saturated_samples")}
        said = {"assumed": calibration.assumed, "notes": calibration.remarks, "warnings": calibration.warnings}
        output.print_json({"scenario_yaml": path, "csv": history, **estimates, **quality, "measured": more, **said})
        return
    fitted = {"CPU a request (ms)": fit.per_request, "Idle CPU a pod (m)": fit.idle}
    lines = [
        (label, f"{value * 1000:.4g}", f"{low * 1000:.4g} to {high * 1000:.4g}")
        for label, (value, low, high) in fitted.items()
    ]
    lines += [(key, inline_yaml(value), "") for key, value in more.items()]
    output.print_table(("", "Fitted", "95 % interval"), lines)
    saturated = f", and {fit.saturated_samples:,} left out near the CPU limit" if fit.saturated_samples else ""
    output.print_line(
        f"\nR² {fit.r_squared:.3f}, typical error {fit.relative_error:.1%} of the CPU used; "
        f"{fit.samples:,} samples{saturated}.\n\nWrote {path}\nWrote {history}\n"
        f"To see whether the simulator follows the real replicas: capsim validate {shlex.quote(str(path))}"
    )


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

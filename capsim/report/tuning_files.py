"""Writes what a tuning found."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from capsim.experiment.tuning.findings import findings, on_hpa_alone
from capsim.experiment.tuning.handover import TuneRequest, beyond_scaling, settings_data
from capsim.experiment.tuning.hpa_file import hpa_object
from capsim.experiment.tuning.identity import Identity
from capsim.experiment.tuning.points_file import write_points
from capsim.experiment.tuning.tuner import Tuning
from capsim.experiment.tuning.wording import slo_text
from capsim.experiment.tuning.yaml_text import commented_yaml
from capsim.records.files import claim_path, file_stem


class Files(NamedTuple):
    """With no choice there is nothing to apply."""

    hpa_yaml: Path | None
    settings_yaml: Path | None
    csv: Path
    figure: Path | None


def cautions(identity: Identity) -> Iterator[str]:
    """Why the HPA's file cannot be applied as it is."""
    if identity.is_guessed:
        yield "The HPA's name and scaleTargetRef are made from the scenario's name. Edit them, or give --manifest."
    if identity.owner:
        yield f"{identity.owner} makes this HPA, and would undo a change. Carry these values over to it."


def write_files(
    tuning: Tuning, request: TuneRequest, identities: dict[str, Identity], out: Path, plot_format: str | None
) -> Files:
    """`identities` are by mode."""
    stem = file_stem(tuning.scenario.name, "tune", datetime.now(UTC))
    hpa = settings = figure = None
    if choice := tuning.choice:
        mode, identity = choice.mode, identities[choice.mode.name]
        title = f"Tuned by capsim in simulation, for {tuning.scenario.name} and {slo_text(tuning)}."
        results = list(dict.fromkeys([title, *on_hpa_alone(tuning), *findings(tuning)]))
        grounds = list(_grounds(tuning))
        data = settings_data(request, tuning.scenario, mode, choice.scenario)
        rest = ", ".join(beyond_scaling(data))
        carried = [f"This file also lays these over any scenario, as in the tuning: {rest}."] if rest else []
        settings = _write(out, f"{stem}-settings", commented_yaml([*results, *carried, *grounds], data))
        manifest = hpa_object(choice.scenario.hpa, identity)
        hpa = _write(out, f"{stem}-hpa", commented_yaml([*results, *cautions(identity), *grounds], manifest))
    write_points(tuning, points := claim_path(out, stem, ".csv"))
    if plot_format:
        from capsim.report.tuning_figure import plot_frontier  # here, because it loads matplotlib

        plot_frontier(tuning, figure := claim_path(out, stem, f".{plot_format}"))
    return Files(hpa, settings, points, figure)


def _grounds(tuning: Tuning) -> Iterator[str]:
    for heading, sentences in tuning.remarks.sections.items():
        yield f"{heading}, before tuning:"
        yield from (f"- {sentence}" for sentence in sentences)


def _write(out: Path, stem: str, text: str) -> Path:
    path = claim_path(out, stem, ".yaml")
    path.write_text(text, encoding="utf-8")
    return path

"""What a tuning hands over: the HPA, a file for `--settings`, every point as a CSV, and the results as JSON."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from capsim.analysis.frontier import frontier
from capsim.analysis.statistics import interval_data
from capsim.autoscalers.hpa.spec import hpa_object
from capsim.control.registry import Mode, policy_settings
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.findings import findings, on_hpa_alone, outcome, slo_text
from capsim.experiment.tuning.planning import Stretch
from capsim.experiment.tuning.tuner import HeldOut, TunedArm, Tuning, standing
from capsim.inputs.layers import Layers, parse_override
from capsim.records.cost import Cost
from capsim.records.files import claim_path, file_stem, write_table
from capsim.scenario.changes import dotted_settings
from capsim.scenario.model import AUTOSCALER, POLICY, Scenario
from capsim.text import one_line

_OF_THE_SCALING = Scenario.sections_with(AUTOSCALER, POLICY)
_RESULTS = ("replica_seconds", "slo_miss_ratio", "slo_miss_ratio_high")
_COLUMNS = ("mode", "backend", "is_bound", "stage", "seeds", *_RESULTS, "on_frontier", "best_of_mode", "chosen")
_WORD = re.compile(r"[A-Za-z][\w./-]*|\d+(ms|[smhd]|[KMG]i)", re.ASCII)
_GLUE = "\N{NO-BREAK SPACE}"
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


class TunedFiles(NamedTuple):
    """With no choice there is nothing to apply, and only an HPA has a manifest."""

    hpa_yaml: Path | None
    settings_yaml: Path | None
    csv: Path
    figure: Path | None = None


def write_files(tuning: Tuning, out: Path) -> TunedFiles:
    request = tuning.request
    stem = file_stem(request.scenario.name, "tune", datetime.now(UTC))
    hpa = settings = None
    if choice := tuning.choice:
        title = f"Tuned by capsim in simulation, for {request.scenario.name} and {slo_text(tuning)}."
        results = list(dict.fromkeys([title, *on_hpa_alone(tuning), *findings(tuning), *tuning.failures]))
        grounds = list(_grounds(tuning))
        data = settings_data(request.loaded.layers, request.scenario, choice.mode, choice.scenario)
        rest = ", ".join(as_overrides({section: data[section] for section in data if section not in _OF_THE_SCALING}))
        carried = [f"This file also lays these over any scenario, as in the tuning: {rest}."] if rest else []
        settings = _write(out, f"{stem}-settings", commented_yaml([*results, *carried, *grounds], data))
        if choice.is_on_hpa:
            manifest = hpa_object(choice.scenario.hpa, request.identities[choice.mode.name])
            hpa = _write(out, f"{stem}-hpa", commented_yaml([*results, *cautions(tuning), *grounds], manifest))
    _write_points(tuning, points := claim_path(out, stem, ".csv"))
    return TunedFiles(hpa, settings, points)


def cautions(tuning: Tuning) -> Iterator[str]:
    """Why the HPA's file cannot be applied as it is."""
    if not (tuning.choice and tuning.choice.is_on_hpa):
        return
    identity = tuning.request.identities[tuning.choice.mode.name]
    if identity.is_guessed:
        yield "The HPA's name and scaleTargetRef are made from the scenario's name. Edit them, or give --manifest."
    if identity.owner:
        yield f"{identity.owner} makes this HPA, and would undo a change. Carry these values over to it."


def _grounds(tuning: Tuning) -> Iterator[str]:
    for heading, sentences in tuning.remarks.sections.items():
        yield f"{heading}, before tuning:"
        yield from (f"- {sentence}" for sentence in sentences)


def _write(out: Path, stem: str, text: str) -> Path:
    path = claim_path(out, stem, ".yaml")
    path.write_text(text, encoding="utf-8")
    return path


def settings_data(layers: Layers, loaded: Scenario, mode: Mode, tuned: Scenario) -> dict[str, Any]:
    """All that turns the scenario into `tuned`, with what `--set`, `--settings` and an arm changed but the traffic.

    Left on the command line, those would be laid over the tuned values.
    """
    # Settings merge, so only a null removes a rule that the scenario has and the tuned HPA lacks.
    data: dict[str, Any] = {"hpa": tuned.hpa.as_manifest() | {"behavior": tuned.hpa.as_data()["behavior"]}}
    if not tuned.is_on_hpa:
        data = {tuned.autoscaler_section: tuned.autoscaler.as_data()}
    elif not loaded.is_on_hpa:
        data[loaded.autoscaler_section] = None
    before, after = loaded.as_data(), tuned.as_data()
    policies = after["policies"]
    if mode.acts:
        policies[mode.policy] = policy_settings(mode.policy, policies.get(mode.policy, {})).as_data()
    data |= {"policies": policies} if policies else {}
    changes = [*dotted_settings(layers.settings_data), *map(parse_override, layers.overrides)]
    given = {tuple(key.split(".")[:2]) for key, _ in changes}
    if tuned.workload.cpu_limit is None:  # `run` would let the pod count on more
        given.add(("workload", "cpu_available"))
    for section in ("workload", "scaler", "cluster"):
        if changed := {
            name: value
            for name, value in after[section].items()
            if value != before[section][name] or given & {(section,), (section, name)}
        }:
            data[section] = changed
    if ("custom_autoscaler",) in given:
        data.setdefault("custom_autoscaler", None)
    for section in ("signals", "slo", "nodes", "scheduler", "maintenance"):
        if after[section] != before[section] or any(key[0] == section for key in given):
            data[section] = after[section]
    return data


def as_overrides(settings: dict[str, Any]) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str | date) else json.dumps(value)}"
        for key, value in dotted_settings(settings)
    ]


def commented_yaml(remarks: Iterable[str], data: dict[str, Any]) -> str:
    glued = (one_line(remark).replace(" %", _GLUE + "%") for remark in remarks)
    lines = [
        line.replace(_GLUE, " ") for remark in glued for line in textwrap.wrap(remark, 116, break_on_hyphens=False)
    ]
    return "".join(f"# {line}\n" for line in lines) + yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=120)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """PyYAML leaves `n` and `1e3` bare, which kubectl reads as false and 1000."""
        is_plain = _WORD.fullmatch(text) and text.lower() not in _NOT_TEXT
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _write_points(tuning: Tuning, path: Path) -> None:
    """A row for each point at each stage that it reached."""
    keys = list(dict.fromkeys(axis.key for arm in tuning.arms for axis in arm.space.axes))
    columns, rows = [*_COLUMNS, *keys], (row for arm in tuning.arms for row in _rows(tuning, arm))
    write_table(path, [columns, *([_rounded(row.get(column)) for column in columns] for row in rows)])


def _rows(tuning: Tuning, arm: TunedArm) -> Iterator[dict[str, Any]]:
    seeds, check, edge = tuning.request.seeds, tuning.checks[arm], set(frontier(arm.found))
    measured = [("choice", point, result) for point, result in arm.confirmed.items()]
    measured += [("fresh_seeds", arm.best, check.searched)]
    measured += [("later_stretch", arm.best, check.later)] if check.later else []
    if alone := tuning.alone.get(arm):
        measured += [("hpa_alone_fresh_seeds", arm.best, alone.searched)]
        measured += [("hpa_alone_later_stretch", arm.best, alone.later)] if alone.later else []
    stages = [
        *(("search", point, len(seeds.search), (*score, None)) for point, score in arm.found.items()),
        *((stage, point, len(one.scores), (*one.mean, one.bound(1))) for stage, point, one in measured),
    ]
    for stage, point, count, results in stages:
        is_best = point == arm.best
        labels = (arm.mode.name, "sim", arm.mode.is_bound, stage, count)
        marks = (point in edge, is_best, is_best and arm is tuning.choice)
        yield dict(zip(_COLUMNS, (*labels, *results, *marks), strict=True)) | arm.space.values(point)


def _rounded(value: object) -> object:
    return float(f"{value:.9g}") if isinstance(value, float) else value


def tuning_data(tuning: Tuning) -> dict[str, Any]:
    """docs/tune.md lists the keys."""
    request, choice, (searched, later, _) = tuning.request, tuning.choice, tuning.request.stretches
    is_plain_hpa = bool(choice and choice.is_on_hpa and not choice.mode.acts)
    return {
        "scenario": request.scenario.name,
        "backend": "sim",
        "allowed_miss_ratio": tuning.allowed,
        "price": request.price,
        "outcome": outcome(tuning),
        "choice": choice and choice.mode.name,
        "plain_hpa_is_enough": is_plain_hpa and outcome(tuning) == "holds",
        "sentences": findings(tuning),
        "failures": list(tuning.failures),
        "warnings": list(tuning.remarks.warnings),
        "notes": [*cautions(tuning), *tuning.remarks.notes],
        **{f"{stage}_seeds": list(seeds) for stage, seeds in request.seeds._asdict().items()},
        "stretches": {"searched": _stretch_data(searched), "later": later and _stretch_data(later)},
        "as_it_is": _held_out_data(tuning, tuning.as_it_is),
        "modes": list(_arms_data(tuning)),
    }


def _arms_data(tuning: Tuning) -> Iterator[dict[str, Any]]:
    for arm, check in tuning.checks.items():
        yield {
            "mode": arm.mode.name,
            "policy": arm.mode.policy if arm.mode.acts else None,
            "is_bound": arm.mode.is_bound,
            "tried": len(arm.found),
            "confirmed": arm.passed,
            "changes": arm.space.changes(arm.best),
            "when_chosen": _result_data(tuning, arm.result),
            **_held_out_data(tuning, check),
            "hpa_alone": _held_out_data(tuning, tuning.alone[arm]) if arm in tuning.alone else None,
            "frontier_points": [
                arm.found[point]._asdict() | {"changes": arm.space.changes(point)} for point in frontier(arm.found)
            ],
        }


def _stretch_data(stretch: Stretch) -> dict[str, Any]:
    return {"duration_s": stretch.curve.duration, "peak_rps": stretch.peak_rps, "settings": stretch.settings}


def _held_out_data(tuning: Tuning, check: HeldOut) -> dict[str, Any]:
    later = check.later and _result_data(tuning, check.later)
    return {"fresh_seeds": _result_data(tuning, check.searched), "later_stretch": later}


def _result_data(tuning: Tuning, result: Measurement) -> dict[str, Any]:
    mean, low, high = result.misses
    misses = interval_data("slo_miss_ratio", (mean, max(0, low or 0), min(1, high or 0)))
    money = None if (price := tuning.request.price) is None else Cost(result.cost).money(price)
    return {"replica_seconds": result.cost, "cost": money, **misses, "slo": standing(result, tuning.allowed)}

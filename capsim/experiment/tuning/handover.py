"""What a tuning hands over: for each answer a manifest and a file for `--settings`, and every point as a CSV."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from capsim.analysis.frontier import Point, frontier
from capsim.control.registry import Mode, policy_settings
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.checks import on_hpa_alone
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import DAY_NAMES
from capsim.experiment.tuning.findings import findings, on_answer, on_cost, on_step
from capsim.experiment.tuning.objects import PATCHABLE, headroom_objects, resources_patch
from capsim.experiment.tuning.results import Tuning
from capsim.experiment.tuning.wording import autoscaler_noun, slo_text
from capsim.inputs.layers import Layers, parse_override
from capsim.live.chart_values import users_scrape, values_of
from capsim.records.cost import a_month
from capsim.records.files import claim_path, file_stem, write_table
from capsim.scenario.changes import dotted_settings
from capsim.scenario.model import AUTOSCALER, LABEL, POLICY, Scenario
from capsim.text import one_line
from capsim.units import format_duration

_OF_THE_SCALING = Scenario.sections_with(AUTOSCALER, POLICY)
_IN_PART = ("workload", "client", "scaler", "cluster")
_WHOLE = [
    name for name in Scenario.sections_without(LABEL, AUTOSCALER, POLICY) if name not in (*_IN_PART, "load", "live")
]
"""The sections of which a settings file has what changed, and those that it has whole if anything did."""
_RESULTS = ("replica_seconds", "slo_miss_ratio", "slo_miss_ratio_high")
_COLUMNS = (
    *("mode", "backend", "is_bound", "stage", "seeds", *_RESULTS, "on_frontier", "best_of_mode", "chosen"),
    *("step", "screened", "pod_starts", "worst_window_miss_ratio", "cost", "cost_a_month"),
)
_REPORTED = ("fresh_seeds", "later_stretch", "hpa_alone_fresh_seeds", "hpa_alone_later_stretch", *DAY_NAMES.values())
_WORD = re.compile(r"[A-Za-z][\w./-]*|\d+(ms|[smhd]|[KMG]i)", re.ASCII)
_GLUE = "\N{NO-BREAK SPACE}"
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


class AnswerFiles(NamedTuple):
    manifest: Path | None
    """Only an HPA and a ScaledObject have one. What follows a metric is rendered from the settings."""
    settings: Path
    headroom: Path | None = None
    resources: Path | None = None
    values: Path | None = None
    """For the Helm chart, if the answer has a policy that it can run."""


class TunedFiles(NamedTuple):
    answers: dict[TunedArm, AnswerFiles]
    csv: Path
    figure: Path | None = None


def write_files(tuning: Tuning, out: Path) -> TunedFiles:
    """The choice's names end as `-hpa.yaml` does, and the other answers' have their step after that."""
    request, answers = tuning.request, {}
    stem = file_stem(request.scenario.name, "tune", datetime.now(UTC))
    title = f"Tuned by capsim in simulation, for {request.scenario.name} and {slo_text(request.scenario.slo)}."
    for arm in dict.fromkeys([*filter(None, [tuning.choice]), *tuning.answers]):
        if arm is tuning.choice:
            step, sentences = "", [*findings(tuning), *tuning.failures]
        else:
            step = f"-{arm.candidate.step.replace('_', '-')}"
            sentences = [on_cost(tuning), on_step(tuning, arm), *on_answer(tuning, arm)]
        results, grounds = list(dict.fromkeys([title, *on_hpa_alone(tuning, arm), *sentences])), list(_grounds(tuning))
        data = settings_data(request.loaded.layers, request.scenario, arm.mode, arm.scenario)
        rest = ", ".join(as_overrides({section: data[section] for section in data if section not in _OF_THE_SCALING}))
        carried = (
            [f"This file also overrides these settings of any scenario, as in the tuning: {rest}."] if rest else []
        )
        carried += _on_rendering(arm)
        settings = _write(out, f"{stem}-settings{step}", commented_yaml([*results, *carried, *grounds], data))
        identity, header = arm.candidate.identity, [*results, *cautions(arm), *grounds]
        written = headroom = resources = None
        if arm.scenario.headroom:
            objects = headroom_objects(arm.scenario, identity)
            headroom = _write(out, f"{stem}-pause-pods{step}", commented_yaml(header, *objects))
        if arm.candidate.step is Step.POD_SIZE:
            patch = resources_patch(arm.scenario.workload, identity)
            resources = _write(out, f"{stem}-resources{step}", commented_yaml(header, patch))
        if not arm.candidate.arm.is_followed and (manifest := arm.scenario.service.new_autoscaler().manifest(identity)):
            name = f"{stem}-{'hpa' if arm.scenario.is_on_hpa else 'scaledobject'}{step}"
            written = _write(out, name, commented_yaml(header, manifest))
        values = None
        if target := _chart_target(arm):
            for_chart = commented_yaml(
                [*results, *_on_values(arm, target)], values_of(arm.scenario, arm.mode.policy, target)
            )
            values = _write(out, f"{stem}-values{step}", for_chart)
        answers[arm] = AnswerFiles(written, settings, headroom, resources, values)
    _write_points(tuning, points := claim_path(out, stem, ".csv"))
    return TunedFiles(answers, points)


def _chart_target(arm: TunedArm) -> str | None:
    """NAMESPACE/DEPLOYMENT, with those very words for what nobody stated."""
    identity, live = arm.candidate.identity, arm.scenario.live
    has_delivery = arm.candidate.arm.is_followed or (arm.scenario.is_on_hpa and not identity.owner)
    if not (arm.mode.acts and has_delivery) or arm.mode.is_bound or identity.scale_target["kind"] != "Deployment":
        return None
    name = live.deployment if live else "DEPLOYMENT" if identity.is_guessed else identity.scale_target["name"]
    return f"{(live and live.namespace) or identity.metadata.get('namespace', 'NAMESPACE')}/{name}"


def _on_values(arm: TunedArm, target: str) -> Iterator[str]:
    yield "These are values of capsim's Helm chart: add this file to `helm upgrade` with -f. It starts in observe mode."
    if not target.islower():
        yield "Write your own names for the words in capitals."
    if arm.scenario.live is None:
        yield "Write your PromQL in `queries`: requests a second, and CPU seconds a request, each over [$window]."
    if (scrape := users_scrape(arm.scenario)) != (tuned := arm.scenario.cluster.scrape_interval):
        yield (
            f"It was tuned for a Prometheus that scrapes every {format_duration(tuned)}, and is written for the usual "
            f"{format_duration(scrape)}. Tune again with your own as --set cluster.scrape_interval."
        )
    if arm.candidate.arm.is_followed:
        yield (
            "`capsim deploy --scaled-object` prints the ScaledObject that follows it, from the settings file and a "
            "scenario of your own Deployment, with a `live` section."
        )
    else:
        yield "It was tuned along with the HPA in the file beside it, so apply that too."


def cautions(arm: TunedArm | None) -> Iterator[str]:
    """Why its manifests cannot be applied as they are."""
    if arm and arm.candidate.step is Step.POD_SIZE:
        yield from on_patch(arm)
    if arm is None or not arm.scenario.service.new_autoscaler().manifest(identity := arm.candidate.identity):
        return
    noun = autoscaler_noun(arm)
    yield from _on_rendering(arm)
    if identity.is_guessed and not arm.candidate.arm.is_followed:
        yield f"The {noun}'s name and scaleTargetRef are made from the scenario's name. Edit them, or give --manifest."
    for index, trigger in enumerate(arm.scenario.keda.triggers if arm.scenario.keda else ()):
        if keys := trigger.lacking():
            yield f"KEDA needs {' and '.join(keys)} in the metadata of {trigger.name_at(index)}. Add that first."
    if identity.owner:
        yield f"{identity.owner} makes this {noun}, and would undo a change. Carry these values over to it."
    elif identity.is_from_helm:
        yield (
            f"Helm manages this {noun}, so put the changes in your chart, and do not apply the file. One from "
            "`helm create` has minReplicas, maxReplicas and targetCPUUtilizationPercentage under `autoscaling`. "
            "Put a `behavior` in templates/hpa.yaml."
        )


def _on_rendering(arm: TunedArm) -> Iterator[str]:
    if arm.candidate.arm.is_followed:
        yield (
            f"No {autoscaler_noun(arm)} is written for a policy as a metric. `capsim deploy --render --settings` makes "
            "its predictor and a ScaledObject for KEDA, from the settings file and a scenario of your own Deployment."
        )


def on_patch(arm: TunedArm) -> Iterator[str]:
    workload, kind = arm.scenario.workload, arm.candidate.identity.scale_target["kind"]
    if "container" not in workload.model_fields_set:
        yield f"The patch's container name, {workload.container}, is a guess. Edit it, or give --manifest."
    if kind not in PATCHABLE:
        yield f"Do not patch a {kind} with the resources file: copy its values into the container."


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
    for section in _IN_PART:
        if changed := {
            name: value
            for name, value in after[section].items()
            if value != before[section][name] or given & {(section,), (section, name)}
        }:
            data[section] = changed
    if ("custom_autoscaler",) in given:
        data.setdefault("custom_autoscaler", None)
    for name, service in tuned.services.items():
        if service.load:  # a neighbour's may not state a warm-up
            after["services"][name]["load"] = service.load.model_dump(mode="json", exclude_unset=True)
        if (old := loaded.services.get(name)) and old.load == service.load:
            before["services"][name]["load"] = after["services"][name]["load"]
    for section in _WHOLE:
        if after[section] != before[section] or any(key[0] == section for key in given):
            data[section] = after[section]
    return data


def as_overrides(settings: dict[str, Any]) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str | date) else json.dumps(value)}"
        for key, value in dotted_settings(settings)
    ]


def commented_yaml(remarks: Iterable[str], *documents: dict[str, Any]) -> str:
    glued = (one_line(remark).replace(" %", _GLUE + "%") for remark in remarks)
    lines = [
        line.replace(_GLUE, " ") for remark in glued for line in textwrap.wrap(remark, 116, break_on_hyphens=False)
    ]
    body = yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=120)
    return "".join(f"# {line}\n" for line in lines) + body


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
    stages: list[tuple[str, Point, Measurement | None]] = [("search", *pair) for pair in sorted(arm.searched.items())]
    stages += [("choice", *pair) for pair in sorted(arm.confirmed.items())]
    if report := tuning.reports.get(arm):
        results = [*report.held_out, *(report.alone or (None, None)), *report.days.values()]
        stages += [(stage, arm.best, result) for stage, result in zip(_REPORTED, results, strict=True)]
    edge, candidate, (searched, later, _) = set(frontier(arm.found)), arm.candidate, tuning.request.stretches
    for stage, point, one in stages:
        if one:
            is_best, high = point == arm.best, None if stage == "search" else one.misses.high
            labels = (candidate.name, "sim", arm.mode.is_bound, stage, len(one.scores))
            marks = (point in edge, is_best, is_best and arm is tuning.choice)
            more = (candidate.step, one.is_screened, one.pod_starts, one.worst_misses.mean)
            stretch = later if later and stage.endswith("later_stretch") else searched
            measures = [one.replica_seconds, one.mean.slo_miss_ratio, high]
            money = (one.cost, a_month(one.cost, stretch.curve.duration))
            cells = (*labels, *measures, *marks, *more, *money)
            yield dict(zip(_COLUMNS, cells, strict=True)) | arm.space.values(point)


def _rounded(value: object) -> object:
    return float(f"{value:.9g}") if isinstance(value, float) else value

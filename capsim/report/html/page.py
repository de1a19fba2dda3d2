"""Fills the template with the verdict, the runs and where they came from, and writes the page."""

import base64
import hashlib
import io
import shlex
import warnings
from collections.abc import Callable, Sequence
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import yaml
from jinja2 import Environment, StrictUndefined

from capsim import __version__
from capsim.analysis.answer import answer
from capsim.analysis.comparable import in_worst_window, is_followed
from capsim.analysis.money import money_digits
from capsim.analysis.timelines import NamedRun, name_arms
from capsim.analysis.verdict import Verdict
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.records.files import replace_file
from capsim.records.reading import RunFiles
from capsim.records.record import Record
from capsim.report.figures import paper_style
from capsim.report.html.chart_data import chart_data
from capsim.report.rival_frontiers import rival_frontiers
from capsim.report.tables import answer_table, verdict_table
from capsim.report.trade_off import draw_trade_off, trade_off_notes
from capsim.text import one_line

_SCRIPTS = ("time.js", "points.js", "elements.js", "charts.js", "pointer.js", "decisions.js", "minute.js", "main.js")
MEANINGS = {
    REACTIVE.name: "Kubernetes' Horizontal Pod Autoscaler (HPA) alone, which adds pods after it has measured the load.",
    "adaptive": "The HPA, with its minReplicas raised for the load that is forecast for when new pods would be ready.",
    "predictive": "The HPA, with its minReplicas raised to what a queueing formula needs for a forecast of the load.",
    "rate": "The HPA, with its minReplicas raised to what a queueing formula needs for the present load.",
    "static": "The HPA, with its minReplicas held at a fixed number.",
    "scheduled": "The HPA, with its minReplicas set by the calendar.",
    "autopilot": "The HPA, with its minReplicas raised for the peak of the last days, as in Google's Autopilot.",
    "phpa": "The HPA, with its minReplicas raised to a forecast of its own formula, as in the Predictive HPA.",
    "crane": "The HPA, with its minReplicas raised for what a daily or weekly cycle predicts, as in Crane.",
    "oracle": "Knows the load in advance (clairvoyant), so it cannot be deployed and never wins.",
}
"""What the built-in modes do, for a reader who has never run capsim."""


class _Shared(NamedTuple):
    """A text that several runs have in common, shown once."""

    text: str
    runs: str
    """Which runs, in words."""


class _Recipe(NamedTuple):
    """A resolved scenario, and commands that run it for the records that hold none."""

    scenario: _Shared
    file_name: str
    commands: list[str]


def render_page(saved_runs: Sequence[RunFiles], verdict: Verdict | None, title: str | None = None) -> str:
    """`verdict` is that of the runs which have a summary, and None if none has."""
    runs = name_arms(saved_runs)
    scenarios = [run.record.scenario for run in runs if run.record]
    script = "\n".join(['"use strict";', *map(asset, _SCRIPTS)])
    data = chart_data(runs)
    return render(
        "page.html",
        title=title or ", ".join(dict.fromkeys(scenario.name for scenario in scenarios)) or runs[0].path.stem,
        descriptions=dict.fromkeys(scenario.description for scenario in scenarios if scenario.description),
        origins=sorted({run.origin for run in runs}),
        glossary=_glossary(runs),
        answer=answer(verdict) if verdict else [],
        answer_table=verdict and answer_table(verdict),
        trade_off=verdict and _trade_off_image(verdict),
        trade_off_notes=list(map(one_line, trade_off_notes(verdict))) if verdict else [],
        frontiers=rival_frontiers(verdict) if verdict else [],
        money_digits=money_digits,
        in_worst_window=verdict and in_worst_window(verdict.slo),
        table=verdict and verdict_table(verdict),
        caveats=[one_line(caveat) for caveat in verdict.caveats] if verdict else [],
        runs=runs,
        lacks_reasons=any(run.has_policy and "policy_reason" not in run.rows for run in runs),
        warnings=_shared(runs, lambda record: record.warnings),
        notes=_shared(runs, lambda record: record.notes),
        versions=_shared(runs, _versions),
        commands=_shared(runs, lambda record: [record.command] if record.command else []),
        recipes=_recipes(runs),
        data=data,
        stretch=round(max(run["stretch"] for view in data["views"] for run in view["runs"])),
        style=asset("page.css"),
        script=script,
        policy=_content_security_policy(script),
        version=__version__,
    )


def check_page_path(path: Path, csvs: Sequence[Path]) -> None:
    inputs = [file for csv in csvs if csv.is_file() for file in (csv, csv.with_suffix(".json")) if file.exists()]
    if path.exists() and (same := next((file for file in inputs if path.samefile(file)), None)):
        raise InputError(f"Writing {path} would overwrite the input {same}. Name another file, such as report.html.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the page, such as {path / 'report.html'}.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} would not open as a web page. End the name in .html; `capsim plot` draws figures.")


def write_page(page: str, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, page.encode(errors="replace"))  # a file's name need not be UTF-8
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place for the page.") from error


def _trade_off_image(verdict: Verdict) -> str:
    """An SVG in base 64. As an image it can neither run nor style anything, and the same runs give the same bytes."""
    image = io.BytesIO()
    with paper_style(), mpl.rc_context({"svg.hashsalt": "capsim", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        draw_trade_off(verdict, title=None).savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return base64.b64encode(image.getvalue()).decode()


def _content_security_policy(script: str) -> str:
    """Nothing is fetched, and only this very script runs."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _glossary(runs: Sequence[NamedRun]) -> dict[str, list[str]]:
    """Each meaning, with the arms that have it. An arm may have any name, so its policy decides."""
    arms: dict[str, dict[str, None]] = {}
    for run in runs:
        policy = (run.record.policy or REACTIVE.name) if run.record else run.mode
        if run.record and is_followed(run.record) and not run.record.is_bound:
            meaning = f"KEDA, following the count of the policy {policy} as a metric. Your own rule is the fallback."
            arms.setdefault(meaning, {})[run.arm] = None
        elif run.record and (custom := run.record.scenario.custom_autoscaler):
            floor = f", with its minReplicas raised by the policy {policy}" if run.record.policy else " alone"
            arms.setdefault(f"The autoscaler {custom.kind}{floor}, in place of the HPA.", {})[run.arm] = None
        elif run.record and not (scenario := run.record.scenario).is_on_hpa:
            floor = f", with its minimum raised by the policy {policy}" if run.record.policy else " alone"
            name = "KEDA's ScaledObject" if scenario.keda else "Knative's autoscaler"
            arms.setdefault(f"{name}{floor}.", {})[run.arm] = None
        elif policy in MEANINGS:
            arms.setdefault(MEANINGS[policy], {})[run.arm] = None
    return {meaning: list(names) for meaning, names in arms.items()}


def _shared(runs: Sequence[NamedRun], texts: Callable[[Record], Sequence[str]]) -> list[_Shared]:
    return [_Shared(text, _name_runs(holders, runs)) for text, holders in _holders(runs, texts).items()]


def _recipes(runs: Sequence[NamedRun]) -> list[_Recipe]:
    scenarios = _holders(runs, lambda record: [_scenario_yaml(record)])
    found = []
    for number, (text, holders) in enumerate(scenarios.items(), start=1):
        name = f"scenario-{number}.yaml" if len(scenarios) > 1 else "scenario.yaml"
        commands = _commands([run.record for run in holders if run.record and not run.record.command], name)
        found.append(_Recipe(_Shared(text, _name_runs(holders, runs)), name, commands))
    return found


def _holders(runs: Sequence[NamedRun], texts: Callable[[Record], Sequence[str]]) -> dict[str, list[NamedRun]]:
    holders: dict[str, list[NamedRun]] = {}
    for run in runs:
        for text in dict.fromkeys(texts(run.record) if run.record else ()):
            holders.setdefault(text, []).append(run)
    return holders


def _name_runs(some: Sequence[NamedRun], runs: Sequence[NamedRun]) -> str:
    if len(some) == len(runs):
        return "all runs"
    names = []
    for arm in dict.fromkeys(run.arm for run in some):
        seeds = [str(run.record.seed) for run in some if run.record and run.arm == arm]
        is_whole_arm = len(seeds) == sum(run.arm == arm for run in runs)
        names.append(arm if is_whole_arm else f"{arm} (seed {', '.join(seeds)})")
    return ", ".join(names)


def _scenario_yaml(record: Record) -> str:
    return yaml.safe_dump(record.scenario.as_written(), sort_keys=False, allow_unicode=True)


def _commands(records: Sequence[Record], scenario_file: str) -> list[str]:
    """As few as run each record's mode on its seed, and nothing else."""
    seeds: dict[str, set[int]] = {}
    for record in records:
        # An arm's own settings are already in its resolved scenario, which leaves its policy to name.
        seeds.setdefault(record.policy or REACTIVE.name, set()).add(record.seed)
    modes: dict[tuple[int, int], list[str]] = {}
    for mode, own in seeds.items():
        for first in sorted(seed for seed in own if seed - 1 not in own):
            modes.setdefault((first, next(n for n in count(1) if first + n not in own)), []).append(mode)
    return [
        f"capsim run {scenario_file} --mode {shlex.quote(','.join(names))} --backend {records[0].backend} "
        f"--seed {first} --repeats {repeats}"
        for (first, repeats), names in modes.items()
    ]


def _versions(record: Record) -> list[str]:
    versions = [f"{tool} {version}" for tool, version in record.versions.items()]
    return [", ".join([*versions, *(f"code of {module} {digest}" for module, digest in record.code.items())])]


def render(template: str, **values: object) -> str:
    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return templates.from_string(asset(template)).render(values)


def asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")

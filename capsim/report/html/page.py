"""Fills the template, and writes the page."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from capsim import __version__
from capsim.analysis.verdict import Verdict
from capsim.errors import InputError
from capsim.records.files import replace_file
from capsim.records.reading import RunFiles
from capsim.records.record import Record
from capsim.report.html.chart_data import chart_data
from capsim.report.html.glossary import glossary
from capsim.report.html.provenance import recipes, shared
from capsim.report.html.runs import name_arms
from capsim.report.tables import verdict_table
from capsim.text import one_line

_SCRIPTS = ("time.js", "points.js", "elements.js", "charts.js", "readout.js", "decisions.js", "main.js")


def render_page(reports: Sequence[RunFiles], verdict: Verdict | None, title: str | None = None) -> str:
    """`verdict` is that of the runs which have a summary, and None if none has."""
    runs = name_arms(reports)
    scenarios = [run.record.scenario for run in runs if run.record]
    scripts = [get_plotlyjs(), '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))]
    data = chart_data(runs)
    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return templates.from_string(_asset("page.html")).render(
        title=title or ", ".join(dict.fromkeys(scenario.name for scenario in scenarios)) or runs[0].path.stem,
        descriptions=dict.fromkeys(scenario.description for scenario in scenarios if scenario.description),
        origins=sorted({run.origin for run in runs}),
        glossary=glossary(runs),
        table=verdict and verdict_table(verdict),
        caveats=[one_line(caveat) for caveat in verdict.caveats] if verdict else [],
        runs=runs,
        lacks_reasons=any(run.has_policy and "policy_reason" not in run.rows for run in runs),
        warnings=shared(runs, lambda record: record.warnings),
        notes=shared(runs, lambda record: record.notes),
        versions=shared(runs, _versions),
        commands=shared(runs, lambda record: [record.command] if record.command else []),
        recipes=recipes(runs),
        data=data,
        stretch=round(max(run["stretch"] for view in data["views"] for run in view["runs"])),
        style=_asset("page.css"),
        scripts=scripts,
        policy=_content_security_policy(scripts),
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


def _content_security_policy(scripts: Sequence[str]) -> str:
    """Nothing is fetched, and only these very scripts run. Plotly sets styles inline."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _versions(record: Record) -> list[str]:
    return [", ".join(f"{tool} {version}" for tool, version in record.versions.items())]


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")

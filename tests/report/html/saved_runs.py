"""The recorded live pair, edited copies of it, runs made of a few columns, and their page."""

import json
from pathlib import Path

import pandas as pd

from capsim.report.html.runs import NamedRun

EXAMPLES = Path(__file__).parents[3] / "reports/examples"
REACTIVE, PREDICTIVE = (next(EXAMPLES.glob(f"spike-{mode}-*.csv")) for mode in ("reactive", "predictive"))


def copy_run(source, name, rows=lambda rows: rows, scenario=None, **record):
    """A copy in the working folder, with `rows` applied to its table and keys of its record replaced."""
    path = Path(f"{name}.csv")
    rows(pd.read_csv(source)).to_csv(path, index=False)
    data = json.loads(source.with_suffix(".json").read_text()) | record
    data["scenario"] |= scenario or {}
    path.with_suffix(".json").write_text(json.dumps(data))
    return path


def lengthened(days):
    """Repeats a table until it lasts `days`."""

    def repeat(rows):
        long = rows.iloc[[number % len(rows) for number in range(days * 17_280)]].reset_index(drop=True)
        return long.assign(elapsed_s=5.0 * (long.index + 1))

    return repeat


def run_of(mode="mine", **columns):
    rows = pd.DataFrame(columns).assign(mode=mode)
    if "elapsed_s" not in rows:
        rows["elapsed_s"] = 5.0 * (rows.index + 1)
    return NamedRun(Path("run.csv"), rows, None, mode)


def written(cli, *arguments):
    """The page without its scripts."""
    cli("report", *arguments, "-o", "page.html")
    return Path("page.html").read_text(encoding="utf-8").partition("<script")[0]

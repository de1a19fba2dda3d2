"""The recorded live pair, and edited copies of it."""

import json
from pathlib import Path

import pandas as pd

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

"""The recorded live pair, and edited copies of it."""

import json
from pathlib import Path

import pandas as pd

EXAMPLES = Path(__file__).parents[3] / "reports/examples"
REACTIVE, PREDICTIVE = (next(EXAMPLES.glob(f"spike-{mode}-*.csv")) for mode in ("reactive", "predictive"))
TIERS = {
    "name": "tiers",
    "load": {
        "start_rps": 10,
        "stages": [{"duration": "30s", "rps": 10}, {"duration": "0s", "rps": 120}, {"duration": "5m", "rps": 120}],
    },
    "workload": {"service_time": "20ms", "concurrency": 50, "calls": [{"service": "=cache"}, {"service": "db"}]},
    "hpa": {"minReplicas": 2, "maxReplicas": 4},
    "services": {
        "=cache": {"workload": {"service_time": "1ms"}, "hpa": {"minReplicas": 1, "maxReplicas": 1}},
        "db": {"workload": {"service_time": "40ms", "startup": "30s"}, "hpa": {"minReplicas": 1, "maxReplicas": 10}},
    },
}
"""A step in load, which the database is the last to meet."""


def copy_run(source, name, rows=lambda rows: rows, scenario=None, **record):
    """A copy in the working folder, with `rows` applied to its table and keys of its record replaced."""
    path = Path(f"{name}.csv")
    rows(pd.read_csv(source)).to_csv(path, index=False)
    data = json.loads(source.with_suffix(".json").read_text()) | record
    data["scenario"] |= scenario or {}
    path.with_suffix(".json").write_text(json.dumps(data))
    return path

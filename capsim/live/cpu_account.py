"""Where the CPU of echo's pods went, from their scrapes."""

from collections.abc import Sequence

import numpy as np

from capsim.scenario.curve import Floats

_ENOUGH_UNSERVED = 0.1
"""With a smaller share of the arrivals left unserved, taking a request in cannot be told from answering it."""


def account_for_cpu(scrapes: Sequence[Floats], zero: float) -> dict[str, float]:
    """Seconds, but cores for `idle_cpu` and a share for `intake_share`.

    Each pod has a row for each scrape: the time, and its counters of CPU, CPU of work, arrivals and completions.
    Totals begin at `zero`; earlier samples help tell idle CPU from overhead.
    """
    if not scrapes:
        return {}
    steps = np.concatenate([np.diff(pod, axis=0) for pod in scrapes])
    is_whole = (steps >= 0).all(axis=1)  # across a restart the counters fall
    seconds, cpu, work, arrived, completed = steps[is_whole].T
    in_run = np.concatenate([pod[1:, 0] for pod in scrapes])[is_whole] > zero
    if not (requests := completed[in_run].sum()):
        return {}
    untouched = [first_cpu for _, first_cpu, _, first_arrived, _ in (pod[0] for pod in scrapes) if not first_arrived]
    account = {
        "cpu_per_request": cpu[in_run].sum() / requests,
        "service_time": work[in_run].sum() / requests,
        **_overheads(cpu - work, seconds, completed, arrived - completed),
        **({"startup_cpu": np.median(untouched)} if untouched else {}),
    }
    return {name: round(float(value), 7) for name, value in account.items()}


def _overheads(cpu: Floats, seconds: Floats, served: Floats, unserved: Floats) -> dict[str, float]:
    """An unserved request costs less. One price for both would be too low, and the rest would pass for idle CPU."""
    is_telling = unserved.sum() >= _ENOUGH_UNSERVED * (served + unserved).sum()
    causes = [seconds, served, unserved] if is_telling else [seconds, served]
    idle, overhead, *intake = np.linalg.lstsq(np.column_stack(causes), cpu)[0].clip(min=0).tolist()
    share = {"intake_share": min(1, intake[0] / overhead)} if intake and overhead else {}
    return {"overhead": overhead, "idle_cpu": idle, **share}

"""How a tuning's numbers are written, in its sentences, tables and figure alike."""

from collections.abc import Iterable

from capsim.analysis.money import money_digits
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.choosing import TunedArm
from capsim.records.cost import a_month
from capsim.scenario.service import Slo
from capsim.units import format_duration


def month_text(cost: float, duration: float, beside: Iterable[float] = ()) -> str:
    """With the decimals of the costs that stand `beside` it."""
    return f"{a_month(cost, duration):,.{money_digits(a_month(one, duration) for one in (cost, *beside))}f}"


def pause_pods_text(count: int) -> str:
    return f"{count:,} pause pod" + "s" * (count != 1) if count else "no pause pods"


def rate_text(rps: float) -> str:
    return f"{rps:,.0f}" if rps >= 1000 else f"{rps:.4g}"


def is_same(one: Measurement, other: Measurement) -> bool:
    return abs(one.cost - other.cost) <= 0.0005 * other.cost


def compared(one: Measurement, other: Measurement) -> str:
    return change_text(one.cost / other.cost - 1) if other.cost else "more" if one.cost else "the same"


def change_text(change: float) -> str:
    if abs(change) < 0.0005:
        return "the same"
    return f"{abs(change) * 100:.1f} % {'less' if change < 0 else 'more'}"


def autoscaler_noun(arm: TunedArm) -> str:
    return arm.scenario.service.new_autoscaler().noun


def when_choosing(arm: TunedArm) -> str:
    return "in the search" + " on the screening model" * arm.result.is_screened


def slo_text(slo: Slo) -> str:
    every = f" in every {format_duration(slo.window)}" if slo.window else ""
    return f"{slo.label} within {format_duration(slo.latency)}{every}"


def window_text(slo: Slo) -> str:
    return f" in the worst {format_duration(slo.window)}" if slo.window else ""


def misses_text(result: Measurement) -> str:
    mean = result.worst_misses.mean
    digits = 2 if mean >= 0.001 or mean == 0 else 3
    return f"{mean * 100:.{digits}f} ± {(result.bound(1) - mean) * 100:.{digits}f} %"


def duration_text(seconds: float) -> str:
    size, unit = next(pair for pair in ((86400, "days"), (3600, "h"), (60, "min"), (0, "s")) if seconds >= 2 * pair[0])
    return f"{seconds / (size or 1):.3g} {unit}"


def percent_text(ratio: float) -> str:
    return f"{float(f'{ratio * 100:.3g}'):g} %" if ratio == 0 or ratio >= 1e-5 else "under 0.001 %"

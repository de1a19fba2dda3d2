"""What comes before an experiment's first run: its arms, the remarks on them, and its seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from capsim.inputs.layers import Layers, Loaded
from capsim.progress import log
from capsim.scenario.arms import Arm
from capsim.scenario.curve import LoadCurve
from capsim.scenario.defaults import assumed
from capsim.scenario.remarks import Remarks, announce, merged
from capsim.scenario.review import review
from capsim.units import format_duration

_CHEAP_REPEATS, _CHEAP_DURATION, _CHEAP_REQUESTS = 5, 3 * 3600, 3_000_000


def load_arms(layers: Layers, source: str, modes: str) -> Loaded:
    """Says what was taken from the files, since that may explain a refusal that follows."""
    loaded = layers.load(source, modes)
    announce(taken(loaded.arms))
    return loaded


def taken(arms: Sequence[Arm]) -> Remarks:
    """From the scenario's layers."""
    return merged({arm.mode.name: Remarks(arm.scenario.origin.notes) for arm in arms})


def reviewed(arms: Sequence[Arm]) -> list[Arm]:
    """Each with what was taken, what was assumed, and what may mislead."""
    of_all = list(_on_unlike_scrapes(arms))

    def remarks(arm: Arm) -> Remarks:
        warnings = review(arm.scenario, arm.curve, arm.mode.policy, acts=arm.mode.acts)
        return Remarks([*arm.scenario.origin.notes, *arm.curve.notes, *assumed(arm.scenario)], [*warnings, *of_all])

    return [replace(arm, remarks=remarks(arm)) for arm in arms]


def remarks_on(arms: Sequence[Arm]) -> Remarks:
    return merged({arm.mode.name: arm.remarks for arm in arms})


def default_repeats(backend: str, curve: LoadCurve) -> int:
    """Several where they take seconds. It goes by the size of the run, so that every machine runs the same seeds."""
    is_cheap = curve.duration <= _CHEAP_DURATION and curve.total_requests <= _CHEAP_REQUESTS
    return _CHEAP_REPEATS if backend == "sim" and is_cheap else 1


def choose_seeds(first: int, repeats: int | None, backend: str, curve: LoadCurve) -> range:
    count = repeats or default_repeats(backend, curve)
    if repeats is None and count > 1:
        log.info(f"This simulation is short, so each mode runs on {count} seeds. --repeats changes that.")
    return range(first, first + count)


def _on_unlike_scrapes(arms: Sequence[Arm]) -> Iterator[str]:
    scrapes = {arm.mode.name: arm.scenario.cluster.scrape_interval for arm in arms}
    if len(set(scrapes.values())) > 1:
        listed = ", ".join(f"{name} every {format_duration(scrape)}" for name, scrape in scrapes.items())
        yield (
            f"Prometheus does not scrape the modes alike ({listed}), and a faster scrape alone can win. "
            "--set cluster.scrape_interval gives all the same."
        )

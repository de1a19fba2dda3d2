"""Brings a stored record up to the format of today. docs/reference/output.md says what each version of capsim wrote."""

import re
from typing import Any

from capsim.scenario.retired import RETIRED_DEFAULTS, note_on_a_run, split_retired

FORMAT_VERSION = 1
"""It rises when a key goes or changes its meaning. A new key does not raise it."""

_OF_ECHO: dict[str, dict[str, Any]] = {"workload": {"intake_share": 0.33}, "cluster": {"opens_with_new_pods": True}}
_MODES_AND_SEEDS = re.compile(r" --mode (?:'(.*?)'|(\S+)) --backend (?:\w+ --seed (\d{1,10}) --repeats (\d{1,4}))?")


def upgraded(data: dict[str, Any]) -> dict[str, Any]:
    """`data` is as it was read, so any value may be of the wrong type. That is for the record's model to refuse."""
    return _with_its_experiment(_as_echo_ran(_without_retired_settings(data)))


def _without_retired_settings(data: dict[str, Any]) -> dict[str, Any]:
    """They move out of the scenario, which can then run again, and still tell one arm's runs from another's."""
    if not isinstance(data.get("scenario"), dict):
        return data
    scenario, dropped = split_retired(data["scenario"])
    if data.get("policy") != "adaptive":
        return data | {"scenario": scenario}
    if "warnings" not in data:  # which came when the backstop went
        dropped = RETIRED_DEFAULTS | dropped
    if dropped and isinstance(notes := data.get("notes"), list):
        data = data | {"retired_settings": dropped, "notes": [*notes, note_on_a_run(dropped)]}
    return data | {"scenario": scenario}


def _as_echo_ran(data: dict[str, Any]) -> dict[str, Any]:
    """The defaults of these later keys are not what a live run of echo did."""
    scenario = data.get("scenario")
    if data.get("backend") != "cluster" or not isinstance(scenario, dict) or scenario.get("live"):
        return data
    filled = {name: own | scenario[name] for name, own in _OF_ECHO.items() if isinstance(scenario.get(name), dict)}
    return data | {"scenario": scenario | filled}


def _with_its_experiment(data: dict[str, Any]) -> dict[str, Any]:
    """A record without `arms` and `seeds` has them in its command."""
    if "arms" in data or not (found := _MODES_AND_SEEDS.search(str(data.get("command")))):
        return data
    modes, first, repeats = found[1] or found[2] or "", int(found[3] or 0), int(found[4] or 0)
    arms = ["reactive", "predictive"] if modes == "both" else [name.strip() for name in modes.split(",")]
    return data | {"arms": arms, "seeds": list(range(first, first + repeats))}

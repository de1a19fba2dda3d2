"""The way in: a built-in, a scenario file or a trace, with manifests, settings and overrides laid over it."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from capsim.control.registry import POLICIES, REACTIVE, Mode, mode_named
from capsim.errors import InputError, OpenQuestion, Unanswered, suggest
from capsim.inputs.loads import load_curve
from capsim.inputs.manifests import KubeObject, Source, apply_manifests, chosen_in, read_objects
from capsim.inputs.manifests.knative import LIMIT, limit_pods
from capsim.inputs.pipes import STDIN, is_pipe
from capsim.inputs.settings_file import changes_shown, read_settings
from capsim.inputs.yaml_files import MAX_DEPTH, parse_yaml, read_yaml
from capsim.scenario.arms import Arm, sharing_warmup
from capsim.scenario.autoscaler_choice import only_one, put_in_force, without_rivals
from capsim.scenario.changes import dotted_settings, get_value, is_within, parse_scenario, set_value
from capsim.scenario.curve import LoadCurve
from capsim.scenario.load import BUILTIN_PREFIX, Load, builtin_scenarios
from capsim.scenario.model import LABEL, SHARED, Change, Origin, Scenario
from capsim.scenario.retired import refuse_retired, without_retired
from capsim.units import format_duration

TEXT_KEYS = (
    *("name", "description", "load.trace", "load.column", "load.time_column", "load.start", "workload.container"),
    *("live.url", "live.body", "live.queries.rate", "live.queries.service_time"),
)
"""Their values are text even when they look like a number, a list or a comment."""
_YAML = (".yaml", ".yml")


class Loaded(NamedTuple):
    """A scenario with its arms, and what they were made from."""

    scenario: Scenario
    arms: list[Arm]
    source: str
    modes: str
    layers: "Layers"

    def replacing_manifests(self, manifests: Sequence[Source]) -> "Loaded":
        """In place of its own, such as the objects that stand in a cluster."""
        layers = replace(self.layers, manifests=manifests, settings=self.layers.settings_data)
        layers._files.update(self.layers._files)
        layers._curves.update(self.layers._curves)
        return layers.load(self.source, self.modes)


@dataclass(frozen=True)
class Layers:
    """What a user lays over a scenario, lowest first. Each file is read once, however many scenarios are made."""

    manifests: Sequence[Source] = ()
    """Files, folders, `-` for standard input, or objects."""
    target: str | None = None
    """The workload to take, if the manifests hold several."""
    settings: Path | Mapping[str, Any] | None = None
    overrides: Sequence[str] = ()
    """Each `KEY=VALUE`."""
    _files: dict[str, tuple[dict[str, Any], list[str]]] = field(default_factory=dict, init=False, repr=False)
    _curves: dict[Load, LoadCurve] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def objects(self) -> list[KubeObject]:
        return read_objects(self.manifests)

    @cached_property
    def settings_data(self) -> Mapping[str, Any]:
        return read_settings(self.settings) if isinstance(self.settings, Path) else self.settings or {}

    def scenario(self, source: str | Path) -> Scenario:
        return self._layered(str(source), ())[0]

    def load(self, source: str | Path, modes: str, varied: Sequence[str] = ()) -> Loaded:
        """With an arm for each of `modes`, a list such as `reactive,predictive`, for which `both` is short.

        `varied` goes with the overrides, and the narrower key wins.
        """
        scenario, chosen = self.by_mode(source, modes, varied)
        arms = sharing_warmup(
            [Arm(mode, own, load_curve(own.changed(load=scenario.load), self._curves)) for mode, own in chosen]
        )
        return Loaded(scenario, arms, str(source), modes, self)

    def by_mode(
        self, source: str | Path, modes: str, varied: Sequence[str] = ()
    ) -> tuple[Scenario, list[tuple[Mode, Scenario]]]:
        """All of `load` but the traffic, so that a policy refuses its settings before a long trace is read."""
        scenario, stated, without_pod = self._layered(str(source), varied)
        chosen = [_arm(scenario, stated, without_pod, name) for name in _mode_names(scenario, modes)]
        for mode, own in chosen:
            own.policy(mode.policy)
        _check_one_timeout(chosen)
        _check_same_neighbours(scenario, chosen)
        return scenario, chosen

    def _layered(self, source: str, varied: Sequence[str]) -> tuple[Scenario, dict[str, Any], dict[str, Any]]:
        """The scenario, what was stated of it, and the same but for what the manifests say of the pod."""
        settings = self.settings_data
        if source == STDIN and STDIN in self.manifests:
            raise InputError("The trace and a manifest cannot both be standard input. Save one to a file.")
        overrides, more = list(map(parse_override, self.overrides)), list(map(parse_override, varied))
        if self.target is not None and not self.manifests:
            raise InputError("--target chooses among the workloads of --manifest. Give a manifest, or leave it out.")
        narrower = [change for change in overrides if any(is_within(change[0], key) for key, _ in more)]
        origin = Origin(has_manifest=bool(self.manifests), overrides=(*overrides, *more, *narrower))
        if source not in self._files:
            self._files[source] = _scenario_data(source)
        data, notes = deepcopy(self._files[source])
        settings, dropped = without_retired(settings, "the settings")
        notes += dropped
        in_settings, limit = list(dotted_settings(settings)), get_value(data, LIMIT)
        from_file = _under_one_autoscaler(data, source, in_settings, origin.overrides, notes)
        unmanifested = deepcopy(data)
        if self.manifests:
            # The manifests' own times are wanted even where the settings replace them, to show the change.
            settled = [change for change in from_file if change[0] not in ("workload.startup", "workload.shutdown")]
            notes += apply_manifests(data, self.objects, self.target, overrides=dict([*settled, *origin.overrides]))
        notes += limit_pods(data, [*in_settings, *origin.overrides], limit)
        before = deepcopy(data) if from_file else {}
        name = _naming(f"Scenario {source}", self.manifests)
        scenario = parse_scenario(data, name, origin, [*from_file, *origin.overrides])
        if "hpa" in data and not scenario.is_on_hpa and (self.manifests or not scenario.custom_autoscaler):
            notes.append(f"{scenario.autoscaler_section} takes the place of the HPA, except in an arm with its own.")
        standing = [key for key, _ in from_file if not any(is_within(key, other) for other, _ in origin.overrides)]
        without_pod = _without_pod(data, unmanifested, from_file) if self.manifests and scenario.arms else data
        return scenario.with_notes(*notes, *changes_shown(before, scenario, standing)), data, without_pod


def load_scenario(
    source: str | Path,
    overrides: Sequence[str] = (),
    manifests: Sequence[Source] = (),
    *,
    target: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Scenario:
    return Layers(manifests, target, settings, overrides).scenario(source)


def with_manifests(scenario: Scenario, manifests: Sequence[Source]) -> Scenario:
    """A scenario that has been made already, with the HPA and the pod of `manifests`."""
    data, origin = scenario.model_dump(mode="json", exclude_unset=True), scenario.origin
    hpa = data.get("hpa")
    apply_manifests(data, read_objects(manifests), None, overrides=dict(origin.overrides), inherits_hpa=True)
    if data.get("hpa") is not hpa:
        origin = replace(origin, default_bounds=frozenset())
    return parse_scenario(data, "The scenario with its manifests", replace(origin, has_manifest=True))


def parse_override(override: str) -> Change:
    key, equals, text = override.partition("=")
    key = key.strip()
    if not equals or not all(key.split(".")):
        raise InputError(f"--set {override} is not KEY=VALUE. Write it like --set workload.service_time=20ms.")
    if key.count(".") >= MAX_DEPTH:
        raise InputError(f"--set {key:.40}... is nested past the limit of {MAX_DEPTH} levels. Check the key.")
    is_text = re.sub(r"^services\..+\.(?=load\.)", "", key) in TEXT_KEYS
    value = text if is_text else parse_yaml(text, f"The value of --set {key}")
    if key.endswith("client.retry_on") and isinstance(value, str):
        value = [word.strip() for word in value.split(",")]
    refuse_retired(key, value)
    return key, value


def _mode_names(scenario: Scenario, modes: str) -> list[str]:
    names = [name.strip() for name in ("reactive,predictive" if modes == "both" else modes).split(",")]
    for name in names:
        if name not in (REACTIVE.name, *scenario.arms) and name not in POLICIES:
            known = [*scenario.arms, REACTIVE.name, *POLICIES.names(), *(["both"] if len(names) == 1 else [])]
            raise InputError(f"Unknown mode '{name}'. {suggest(name, known)} A policy of your own is module:Class.")
        if names.count(name) > 1:
            raise InputError(f"Mode '{name}' is listed twice. List it once; --repeats runs it again.")
    return names


def _under_one_autoscaler(
    data: dict[str, Any], source: str, settings: list[Change], overrides: Sequence[Change], notes: list[str]
) -> list[Change]:
    """Leaves `data` and the `settings`, which it returns, with the autoscaler of the highest layer that states one."""
    only_one(data.items(), f"Scenario {source}")
    in_settings, in_overrides = only_one(settings, "--settings"), only_one(overrides, "--set")
    section = in_overrides or in_settings
    has_custom = data.get("custom_autoscaler") or in_settings == "custom_autoscaler"
    if section is None or (section == "hpa" and has_custom):  # that `hpa` is for the arms that run on one
        return settings
    notes += put_in_force(section, data, "--set" if in_overrides else "--settings")
    if in_settings in (None, section) or (in_settings, section) == ("hpa", "custom_autoscaler"):
        return settings
    notes.append(f"The `{section}` of --set takes the place of the `{in_settings}` of --settings.")
    return without_rivals(section, settings)


def _without_pod(stated: dict[str, Any], unmanifested: dict[str, Any], settings: Sequence[Change]) -> dict[str, Any]:
    """With the sections that a workload's manifest writes to as the scenario and the settings alone have them."""
    sections = ("workload", "client", "cluster")
    for key, value in settings:
        if key.partition(".")[0] in sections and not is_within(key, "workload.sidecars"):  # a manifest replaces those
            set_value(unmanifested, key, value)
    kept = {name: value for name, value in stated.items() if name not in sections}
    return kept | {name: unmanifested[name] for name in sections if name in unmanifested}


def _arm(
    scenario: Scenario, stated: Mapping[str, Any], without_pod: Mapping[str, Any], name: str
) -> tuple[Mode, Scenario]:
    """One of the scenario's own lays its manifests and settings over what was stated, under the overrides."""
    if (arm := scenario.arms.get(name)) is None:
        return mode_named(name), scenario.changed(arms={})
    objects, notes = read_objects(arm.manifest), []
    autoscaler, workload = chosen_in(objects, arm.target) if objects else (None, None)
    if workload and without_pod is not stated:
        routes = " and of the routes to it" * (stated.get("client") != without_pod.get("client"))
        stated = without_pod
        notes.append(f"The arm's own workload takes the place of all that --manifest says of the pod{routes}.")
    data, origin = deepcopy({**stated, "arms": {}}), scenario.origin
    sections = Scenario.sections_without(LABEL, SHARED)
    overrides = [change for change in origin.overrides if change[0].partition(".")[0] in sections]
    shared = list(origin.overrides)
    if section := only_one(dotted_settings(arm.set), f"Arm '{name}'") or (autoscaler and autoscaler.section):
        put_in_force(section, data, "the arm")  # an arm with an autoscaler of its own runs on that
        overrides, shared = without_rivals(section, overrides), without_rivals(section, shared)
    changes, hpa = [*dotted_settings(arm.set), *overrides], data.get("hpa")
    if arm.manifest:
        settled = dict([*shared, *changes])
        try:
            notes += apply_manifests(data, objects, arm.target, overrides=settled, inherits_hpa=True)
        except Unanswered as asked:
            raise _left_to_the_arm(name, asked.questions) from None
    notes += limit_pods(data, [*shared, *changes])
    if data.get("hpa") is not hpa:
        origin = replace(origin, default_bounds=frozenset())
    if lost := [key for key, _ in dotted_settings(arm.set) if any(is_within(key, other) for other, _ in overrides)]:
        notes.append(f"The arm's own {', '.join(lost)} gives way to --set or --vary.")
    own = parse_scenario(data, _naming(f"Arm '{name}'", arm.manifest), origin, changes)
    # The simulator would ask these later, for every arm. A live run of the user's own workload needs none.
    if arm.manifest and not (own.custom_autoscaler or own.live) and (questions := own.autoscaler_questions()):
        raise _left_to_the_arm(name, questions)
    return mode_named(arm.policy)._replace(name=name), own.with_notes(*notes)


def _check_one_timeout(chosen: Sequence[tuple[Mode, Scenario]]) -> None:
    """An arm's `set` cannot change it, but the VirtualService of its manifests may."""
    by_timeout = {own.workload.timeout: mode.name for mode, own in reversed(chosen) if own.queue is None}
    if len(by_timeout) > 1:
        each = " and ".join(f"{format_duration(seconds)} for '{name}'" for seconds, name in sorted(by_timeout.items()))
        raise InputError(
            f"The modes' manifests leave workload.timeout at {each}, and arms get the same requests. Give each a "
            "VirtualService with the same timeouts, or one timeout to all with --set workload.timeout; "
            "`capsim sweep --vary workload.timeout=...` compares several."
        )


def _check_same_neighbours(scenario: Scenario, chosen: Sequence[tuple[Mode, Scenario]]) -> None:
    first = {name: one for name, one in scenario.services.items() if one.load}
    for mode, own in chosen:
        for name, one in ((name, one) for name, one in own.services.items() if one.load):
            shared = first.setdefault(name, one)
            if key := "load" if one.load != shared.load else "slo" if one.slo != shared.slo else None:
                raise InputError(
                    f"Arm '{mode.name}' changes services.{name}.{key}, and arms share their loads and SLOs. Remove "
                    f"that from its set; `capsim sweep --vary services.{name}.{key}.KEY=...` compares several."
                )


def _left_to_the_arm(name: str, questions: Sequence[OpenQuestion]) -> InputError:
    """A terminal must not ask them, since it answers with `--set`, which goes for every arm."""
    lines = [f"Arm '{name}': its manifests leave this open. Put each answer in that arm's `set: {{...}}`."]
    for question in {question.text: question for question in questions}.values():
        lines.append(question.text)
        for answer in question.answers:
            entries = ", ".join(f"{key}: {value}" for key, value in answer.settings.items())
            lines.append(f"  {entries}  {answer.meaning}".rstrip())
    return InputError("\n".join(lines))


def _naming(source: str, manifests: Sequence[Source]) -> str:
    return f"{source} with its manifests" if manifests else source


def _without_defaults(builtin: dict[str, Any]) -> dict[str, Any]:
    """A built-in spells out defaults for its reader. Beside a user's manifest or trace, they are still guesses."""
    scenario = Scenario.model_validate(builtin)
    own = scenario.model_dump(exclude_defaults=True)
    data = {key: value for key, value in builtin.items() if key in own}
    if "workload" in data:
        data["workload"] = {key: value for key, value in data["workload"].items() if key in own["workload"]}
    return data


def _scenario_data(source: str) -> tuple[dict[str, Any], list[str]]:
    """What the file states, and notes on it."""
    builtins = builtin_scenarios()
    path = builtins.get(source, Path(source))
    if is_pipe(source) and path.suffix.lower() not in _YAML:
        return {"name": "stdin" if source == STDIN else "pipe", "load": {"trace": source}}, []
    if not (path.is_file() or is_pipe(path)):
        if path.is_dir():
            raise InputError(f"{source} is a folder. Name a scenario file, a trace or a built-in scenario.")
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no file {source}. Check the path; `capsim scenarios` lists the built-ins.")
        raise InputError(f"'{source}' is neither a built-in scenario nor a file. {suggest(source, builtins)}")
    if path.suffix.lower() not in _YAML:
        return {"name": Path(path.name.removesuffix(".gz")).stem, "load": {"trace": str(path)}}, []

    data = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{source} holds no scenario. `capsim scenarios spike` prints one to start from.")
    if "apiVersion" in data and "kind" in data:
        raise InputError(
            f"{source} is a Kubernetes manifest. Name the traffic too: capsim run spike --manifest {source}"
        )
    data, notes = (_without_defaults(data), []) if source in builtins else without_retired(data, source)
    data.setdefault("name", path.stem)
    for key in TEXT_KEYS:
        if type(number := get_value(data, key)) in (int, float):
            set_value(data, key, str(number))
    services = data["services"].values() if isinstance(data.get("services"), dict) else ()
    for load in (owner.get("load") for owner in (data, *services) if isinstance(owner, dict)):
        if isinstance(load, dict) and isinstance(name := load.get("trace"), str):
            trace = path.parent / name
            load["trace"] = trace.name if trace.name.startswith(BUILTIN_PREFIX) or name == STDIN else str(trace)
    for arm in arms.values() if isinstance(arms := data.get("arms"), dict) else ():
        if isinstance(arm, dict) and isinstance(files := arm.get("manifest"), str | list):
            files = [files] if isinstance(files, str) else files
            arm["manifest"] = [str(path.parent / file) if isinstance(file, str) else file for file in files]
    return data, notes

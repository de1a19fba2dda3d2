"""The JSON beside each CSV: all that is needed to judge a run or simulate it again.

docs/reference/output.md lists the keys.
"""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError

from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.records.cost import NodeTiming, PodTiming, price_of_replicas
from capsim.records.files import replace_file
from capsim.records.migrations import FORMAT_VERSION, upgraded
from capsim.records.rows import BackendName
from capsim.records.stored import StoredCurve, StoredHistogram, StoredScenario
from capsim.records.summary import CalledRun, Summary
from capsim.scenario.model import Scenario
from capsim.scenario.prices import Prices, check_price_applies

ORIGIN: dict[str, str] = {"sim": "simulated", "cluster": "live"}
"""What tables and figures call each backend's results."""
FrontierPlace = Literal["within", "below", "above"]
Family = Literal["cpu", "rate", "in_flight", "backlog", "own"]
"""What a plain HPA scales on; or the autoscaler that a policy ran beside, where that is none of those."""
_Costed = TypeVar("_Costed", bound=BaseModel)


class PlainHpa(BaseModel, frozen=True):
    """A plain HPA's settings, and what the simulator gives for them."""

    target: int
    """The CPU target, in percent of the request."""
    min_replicas: int
    cost: float = 0
    replica_seconds: float
    node_seconds: float | None = None
    slo_miss_ratio: float


class EqualCostHpa(PlainHpa):
    """The best plain HPA at a policy's cost: interpolated between two, and named after the nearer."""

    between: tuple[PlainHpa, PlainHpa]
    backend: Literal["sim"] = "sim"


class RivalPoint(BaseModel, frozen=True):
    """One setting of a plain autoscaler, and what the simulator gives for it on a run's seed."""

    family: Family
    settings: dict[str, Any]
    """For `--set`, by their dotted keys: all that turns the run's scenario into this one."""
    description: str
    """Such as `CPU 55 %, minReplicas 2, down window 30 s`."""
    cost: float = 0
    replica_seconds: float
    node_seconds: float | None = None
    slo_miss_ratio: float
    worst_window_miss_ratio: float | None = None
    pod_starts: int


class FrontierPoint(BaseModel, frozen=True):
    """A setting that no other in a search beat on both mean cost and mean misses, and its results on a run's seed."""

    description: str
    cost: float
    replica_seconds: float
    slo_miss_ratio: float
    worst_window_miss_ratio: float | None = None


class BestRival(BaseModel, frozen=True):
    """The best plain autoscaler at a run's cost, and at its misses. Each lies on the line between two settings."""

    family: Family
    settings: dict[str, Any]
    description: str
    """These three are of the setting that is nearest to the run's cost."""
    cost: float | None = None
    replica_seconds: float | None
    node_seconds: float | None = None
    slo_miss_ratio: float | None
    """These four are at the run's cost, and None if no setting is that cheap, or that dear."""
    between: tuple[RivalPoint, ...]
    """The cheaper and the dearer setting, which may be the same; or none."""
    saving: float | None
    """The share of the rival's cost that the run saves, at the run's misses, which are the worst window's if the SLO
    has one. None if no setting misses so little."""
    saving_between: tuple[RivalPoint, ...]
    """Likewise, around the run's misses, the nearer first. They may be of another family than those at its cost."""
    backend: Literal["sim"] = "sim"


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    status: Literal["running", "partial", "complete"] = "running"
    valid: bool = False
    problems: list[str] = []
    mode: str
    policy: str | None = Field(default_factory=lambda data: None if data["mode"] == REACTIVE.name else data["mode"])
    """The policy that acted. None for the HPA alone."""
    is_bound: bool = False
    """Whether the policy knew the future."""
    caveats: list[str] = []
    """What must be said wherever the results are shown."""
    command: str | None = None
    arms: list[str] = []
    """The modes of its experiment, in the order given."""
    seeds: list[int] = []
    backend: BackendName
    seed: int
    started: datetime
    notes: list[str]
    """What was taken from the inputs, assumed and left out."""
    warnings: list[str] = []
    versions: dict[str, str]
    code: dict[str, str] = {}
    """A hash of the source of capsim, and of each module of the user's that the run named."""
    summary: Summary | None = None
    equal_cost_hpa: EqualCostHpa | None = None
    """On CPU, with the run's own `behavior`."""
    best_rival: BestRival | None = None
    rivals: dict[Family, BestRival] = {}
    """The best of each family."""
    rival_frontier: list[FrontierPoint] = []
    """Of all families, cheapest first. The misses that chose them are the worst window's, if the SLO has one."""
    frontier: FrontierPlace | None = None
    """Where this mode's cost lies among the plain HPAs'. None if they were not searched."""
    cpu_per_request_s: float | None = None
    measurements: dict[str, float] = {}
    scenario: StoredScenario
    retired_settings: dict[str, Any] = {}
    """Those that the run had and capsim does not, by their dotted keys."""
    load_curve: StoredCurve
    latency_histogram: StoredHistogram | None = None
    pods: list[PodTiming] = []
    pod_nodes: dict[str, str] = {}
    nodes: list[NodeTiming] = []
    services: dict[str, CalledRun] = {}

    @property
    def label(self) -> str:
        """The mode, as tables and figures name it."""
        return f"{self.mode} (clairvoyant)" if self.is_bound else self.mode

    def is_neighbour(self, service: str) -> bool:
        return service in self.scenario.services and self.scenario.services[service].load is not None

    def at_price(self, price: float | None) -> Self:
        """As if it had been run with `--price`. None leaves it as it is."""
        if price is None:
            return self
        check_price_applies(self.scenario.node_pools)
        return self._priced(self.scenario.changed(prices=Prices(replica=price)))

    def _priced(self, scenario: Scenario) -> Self:
        """Without pools. A rival has the run's own pods, so one price for all moves no saving and no winner."""
        parts = {name: getattr(self, name) for name in ("summary", "equal_cost_hpa", "best_rival")}
        priced = {name: part and _with_cost(part, scenario) for name, part in parts.items()}
        rivals = {family: _with_cost(rival, scenario) for family, rival in self.rivals.items()}
        points = [_with_cost(point, scenario) for point in self.rival_frontier]
        return self.model_copy(update=priced | {"rivals": rivals, "rival_frontier": points, "scenario": scenario})

    def write(self, path: Path) -> None:
        data: dict[str, Any] = self.model_dump(mode="json") | {"pods": [pod._asdict() for pod in self.pods]}
        data["nodes"] = [node._asdict() for node in self.nodes]
        for name, called in self.services.items():
            data["services"][name]["pods"] = [pod._asdict() for pod in called.pods]
        bulky = ("rival_frontier", "load_curve", "latency_histogram", "pods", "pod_nodes", "nodes", "services")
        entries = (
            f'  "{key}": ' + json.dumps(value, indent=None if key in bulky else 2).replace("\n", "\n  ")
            for key, value in data.items()
        )
        replace_file(path, ("{\n" + ",\n".join(entries) + "\n}\n").encode())

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            data = json.loads(path.read_bytes())
            version = data.get("format_version") if isinstance(data, dict) else None
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise InputError(f"{path} is in report format {version}, newer than this capsim. Upgrade capsim.")
            record = cls.model_validate(upgraded(data) if isinstance(data, dict) else data)
            lacks_cost = record.summary and "cost" not in record.summary.model_fields_set
            return record._priced(record.scenario) if lacks_cost else record
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        except (ValueError, RecursionError) as error:
            cause = str(error)
        raise InputError(f"{path} is not the record of a capsim run ({cause}). Restore the file that capsim wrote.")


def _with_cost(part: _Costed, scenario: Scenario) -> _Costed:
    """A summary or a rival, and the settings that it lies between."""
    fields = dict(part)
    between = {
        key: tuple(_with_cost(one, scenario) for one in fields[key]) for key in fields if key.endswith("between")
    }
    seconds = fields["replica_seconds"]
    return part.model_copy(update=between | {"cost": seconds and price_of_replicas(scenario, seconds)})

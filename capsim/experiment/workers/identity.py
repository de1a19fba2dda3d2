"""Names a result after all that it depends on, so that a remembered one is never stale."""

from weakref import WeakKeyDictionary

from capsim.experiment.provenance import digest, installation, named_classes, users_modules
from capsim.experiment.workers.tasks import Task
from capsim.plugins import Sources, read_sources
from capsim.scenario.arms import Run
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import LABEL, Scenario

_curve_digests: WeakKeyDictionary[LoadCurve, str] = WeakKeyDictionary()


class Identities:
    """Reads a user's code once, since that is how often Python imports it."""

    def __init__(self) -> None:
        self._modules: dict[str, list[str]] = {}
        self._sources: dict[str, Sources] = {}

    def key(self, task: Task, run: Run) -> str:
        arm, mode = run.arm, run.arm.mode
        # Not as the scenario is written to a file, which rounds durations.
        settings = [getattr(arm.scenario, section) for section in Scenario.sections_without(LABEL)]
        facts = (installation(), task.__module__, task.__qualname__, mode.policy, mode.acts, run.seed, settings)
        return digest([repr((*facts, _curve_digest(arm.curve), self.users_code(run))).encode()])

    def users_code(self, run: Run) -> dict[str, Sources]:
        if (named := named_classes(run.arm)) not in self._modules:
            self._modules[named] = users_modules(run.arm)
        for module in set(self._modules[named]) - self._sources.keys():
            self._sources[module] = read_sources(module)
        return {module: self._sources[module] for module in self._modules[named]}


def _curve_digest(curve: LoadCurve | None) -> str:
    if curve is None:
        return ""
    if curve not in _curve_digests:
        rest = repr((float(curve.epoch), _curve_digest(curve.history), curve.log and curve.log.identity)).encode()
        _curve_digests[curve] = digest([curve.times.tobytes(), curve.rates.tobytes(), rest])
    return _curve_digests[curve]

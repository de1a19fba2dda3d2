"""Policies by name, and the modes of an experiment that use them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from capsim import plugins
from capsim.control.adaptive import Adaptive
from capsim.control.baselines import Oracle, Static
from capsim.control.policy import Briefing, Policy, Service, check_only_adds_pods, check_timing
from capsim.control.predictive import Predictive, Rate
from capsim.control.published.autopilot import Autopilot
from capsim.control.published.crane import Crane
from capsim.control.published.method import Method
from capsim.control.published.phpa import Phpa
from capsim.control.scheduled import Scheduled
from capsim.errors import InputError, blaming, suggest
from capsim.plugins import Catalogue
from capsim.settings import Settings

PUBLISHED: dict[str, type[Method]] = {"autopilot": Autopilot, "phpa": Phpa, "crane": Crane}
"""Scenarios had arms of these names before capsim had the policies, so an arm may take one, and then wins."""
POLICIES: Catalogue[Policy] = Catalogue(
    "policy",
    "capsim.policies",
    Policy,
    {
        "predictive": Predictive,
        "adaptive": Adaptive,
        "static": Static,
        "rate": Rate,
        "scheduled": Scheduled,
        "oracle": Oracle,
        **PUBLISHED,
    },
)


class Mode(NamedTuple):
    """How one arm of an experiment is scaled."""

    name: str
    policy: str
    acts: bool
    """False if the policy only watches: its predictions are recorded while the floor stays at base."""

    @property
    def is_bound(self) -> bool:
        """Whether it knows the future, so that no real policy can be held to its results."""
        return self.acts and self.policy == "oracle"

    def caveats(self, *, is_led: bool = False) -> list[str]:
        """What goes with the results of a published method. `is_led` if the autoscaler follows it down too."""
        if not (self.acts and (method := PUBLISHED.get(self.policy))):
            return []
        floor = "" if is_led else "only raises the floor of your autoscaler, and it "
        return [
            f"{self.name} is our implementation of the published method, {method.source}. Unlike the original, it "
            f"{floor}{method.differs}."
        ]


REACTIVE = Mode("reactive", policy="predictive", acts=False)


def mode_named(name: str) -> Mode:
    """`reactive`, or the mode in which the named policy acts."""
    if name == REACTIVE.name:
        return REACTIVE
    POLICIES.find(name)
    return Mode(name, name, acts=True)


def policy_settings(name: str, settings: Mapping[str, Any], source: str = "The scenario") -> Settings:
    if name not in POLICIES:
        raise InputError(
            f"{source} has settings for an unknown policy, '{name}'. {suggest(name, POLICIES.names())} "
            "Those of your own go under policies.module:Class."
        )
    model: object = POLICIES.find(name).settings_model
    if not (isinstance(model, type) and issubclass(model, Settings)):
        raise InputError(f"The settings_model of {name} is not a capsim.settings.Settings. Derive it from that.")
    return model.parse(dict(settings), source, ("policies", name))


def create_policy(name: str, service: Service, settings: Mapping[str, Any], briefing: Briefing | None = None) -> Policy:
    parsed = policy_settings(name, settings)
    if briefing:
        service = service._replace(seed=briefing.seed, epoch=briefing.epoch, speedup=briefing.speedup)
        if plugins.loaded:
            plugins.seed_shared_generators(briefing.seed)
    with blaming(f"The policy {name}"):
        policy = POLICIES.find(name)(service, parsed)
        check_timing(name, policy.interval, policy.rate_windows)
        check_only_adds_pods(name, getattr(policy, "sets_cpu_target", False))
        if briefing and briefing.history:
            policy.learn(briefing.history)
    if briefing and briefing.foresight and isinstance(policy, Oracle):
        policy.foresee(briefing.foresight)
    return policy

"""What a reviewer would say of a scenario before it runs."""

from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario


def review(scenario: Scenario, curve: LoadCurve) -> list[str]:
    return []

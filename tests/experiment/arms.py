from dataclasses import replace

from capsim.control.registry import REACTIVE
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm, Run
from capsim.sim.backend import prepare_arm


def arm_of(source="spike", *overrides):
    scenario = load_scenario(source, overrides)
    return prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))


def run_of(arm, mode, seed):
    return Run(replace(arm, mode=mode), seed)

"""The simulator against the live recordings of each effect, none of which it was calibrated on."""

from functools import cache
from pathlib import Path
from statistics import fmean

import pytest

from benchmarks.fidelity import MISSES_WITHIN, RECORDINGS, WITHOUT, compare_effect

pytestmark = pytest.mark.slow

recorded = cache(compare_effect)


@pytest.mark.parametrize("name", WITHOUT)
def test_cost_and_misses_are_near_the_live_mean_or_within_its_spread(name):
    effect = recorded(name)
    assert len(effect.runs) >= 3
    assert (effect.meets_cost_target, effect.meets_miss_target) == (True, True)


@pytest.mark.parametrize("name", WITHOUT)
def test_with_the_live_pods_the_misses_are_near_the_live_ones(name):
    mean = recorded(name).mean
    assert mean.forced_misses == pytest.approx(mean.live_misses, abs=MISSES_WITHIN)


@pytest.mark.parametrize("name", [name for name, off in WITHOUT.items() if off])
def test_a_simulator_without_the_effect_would_miss_every_run(name):
    assert all(run.live_misses - run.misses_without > MISSES_WITHIN for run in recorded(name).runs)


def test_the_errors_do_not_lean_to_one_side():
    errors = [run.forced_misses - run.live_misses for name in WITHOUT for run in recorded(name).runs]
    assert fmean(errors) == pytest.approx(0, abs=1)


def test_the_settings_come_from_a_run_of_their_own(cli):
    (csv,) = RECORDINGS.glob("calibration/*.csv")
    cli("calibrate", csv, "-o", "machine.yaml")
    assert Path("machine.yaml").read_text() == (RECORDINGS / "machine.yaml").read_text()
    assert not (RECORDINGS / csv.name).exists()

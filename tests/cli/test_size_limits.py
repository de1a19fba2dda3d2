"""Input past a limit is refused before anything of its size is allocated, whichever way it comes in."""

import tracemalloc
from pathlib import Path

import pytest

import capsim
from capsim.errors import InputError
from tests.scenario.test_log_replay import BURSTS

MOST_BYTES = 25_000_000
"""Reading any scenario file takes about half of this."""
FOREVER = "100000000d"
DAYS, REQUESTS = "at most 400", "requests, and"
LOADS = [
    ("spike", {"load.stages.0.duration": "30000d"}, DAYS),
    ("spike", {"load.stages.0.duration": FOREVER}, DAYS),
    ("spike", {"load.warmup": FOREVER}, DAYS),
    ("spike", {"load.speedup": 1e-300}, DAYS),
    (BURSTS, {"load.speedup": 1e-9}, DAYS),
    ("spike", {"load.stages.0.duration": "399d", "load.peak_rps": 1e9}, REQUESTS),
    (BURSTS, {"load.speedup": 1e-5, "load.peak_rps": 1e9}, REQUESTS),
]
SETTINGS = [
    *(({f"workload.{key}": FOREVER}, "over a day") for key in ("service_time", "overhead", "wait_time", "startup")),
    ({"workload.startup_cpu": FOREVER}, "over a day"),
    ({"cluster.endpoint_delay": FOREVER}, "over a day"),
    ({"workload.service_time": "0.001us"}, "under 1us"),
    ({"policies.predictive.rate_window": FOREVER}, "Prometheus samples"),
    *(({key: 10**12}, key) for key in ("hpa.maxReplicas", "cluster.initial_replicas", "workload.connections")),
]
COMMANDS = [
    (f"run spike --set workload.startup={FOREVER}", "over a day"),
    *((f"{command} spike --repeats {10**12}", "to 1,000") for command in ("run", "sweep", "tune")),
    (f"tune spike --budget {10**12}", "to 5,000"),
    ("sweep spike" + "".join(f" --vary key{n}=1,2,3,4,5,6,7,8,9,10" for n in range(12)), "at most 10,000"),
    ("trace show years.csv --step 1ms", "5,000,000 bins"),
    ("backtest years.csv --step 1s", "5,000,000 bins"),
]


def allocated_by(refusal):
    refusal()  # loads modules
    tracemalloc.start()
    try:
        refusal()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("source", "settings", "message"), [LOADS[1], LOADS[-1]])
@pytest.mark.parametrize("command", ["run", "sweep", "tune", "run --backend=cluster"])
@pytest.mark.slow
def test_a_load_is_refused_by_each_command(cli, monkeypatch, command, source, settings, message):
    monkeypatch.setenv("PATH", "")  # so that no cluster can be made if the refusal fails
    flags = [f"--set={key}={value}" for key, value in {"workload.service_time": "50ms", **settings}.items()]

    def refusal():
        assert message in cli(*command.split(), source, *flags, expect=2).stderr

    assert allocated_by(refusal) < MOST_BYTES


def refusing(message, call, source, **arguments):
    def refusal():
        with pytest.raises(InputError, match=message):
            call(source, **arguments)

    return refusal


def gym_environment(source, set):
    return pytest.importorskip("capsim.gym.autoscale").AutoscaleEnv(source, settings=set)


@pytest.mark.parametrize(("source", "settings", "message"), LOADS)
@pytest.mark.parametrize("call", [capsim.run, capsim.sweep, gym_environment])
@pytest.mark.filterwarnings("ignore")
def test_a_load_is_refused_from_python(call, source, settings, message):
    assert allocated_by(refusing(message, call, source, set=settings)) < MOST_BYTES


@pytest.mark.parametrize(("settings", "message"), SETTINGS)
@pytest.mark.filterwarnings("ignore")
def test_a_setting_is_refused(settings, message):
    assert allocated_by(refusing(message, capsim.run, "spike", set=settings)) < MOST_BYTES


@pytest.mark.parametrize(("command", "message"), COMMANDS)
@pytest.mark.slow
def test_a_flag_is_refused(cli, command, message):
    Path("years.csv").write_text("time\n2015-01-01T00:00:00.5Z\n2024-01-01T00:00:01Z\n2024-01-01T00:00:03Z\n")

    def refusal():
        assert message in cli(*command.split(), expect=2).stderr

    assert allocated_by(refusal) < MOST_BYTES


def test_values_to_vary_are_counted_before_they_are_listed():
    vary = {"hpa.maxReplicas": range(2, 1_000_000)}
    assert allocated_by(refusing("10,000", capsim.sweep, "spike", vary=vary)) < MOST_BYTES

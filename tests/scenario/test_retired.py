import pytest
import yaml

from capsim.errors import InputError
from capsim.inputs.layers import Layers, load_scenario

SPELLINGS = [
    {"policies": {"adaptive": {"backstop": None, "stand_back": "2m"}}},
    {"policies.adaptive.backstop": 0.8, "policies.adaptive.stand_back": "2m"},
    {"policies": {"adaptive.backstop": 0.8}, "policies.adaptive": {"stand_back": "2m"}},
]


def write(folder, **sections):
    path = folder / "old.yaml"
    path.write_text(yaml.safe_dump({"load": {"stages": [{"duration": "1m", "rps": 10}]}} | sections))
    return path


@pytest.mark.parametrize("retired", SPELLINGS)
def test_settings_lose_them_and_leave_the_scenarios_own_alone(tmp_path, retired):
    scenario = load_scenario(write(tmp_path, policies={"adaptive": {"hold": "1m"}}), settings=retired)
    assert scenario.policies == {"adaptive": {"hold": "1m"}}
    (note,) = scenario.origin.notes
    assert note.startswith("Dropped policies.adaptive.backstop, policies.adaptive.stand_back from the settings")


@pytest.mark.parametrize("retired", SPELLINGS)
def test_a_scenario_and_its_arms_open_without_them(tmp_path, retired):
    arms = {"old": {"policy": "adaptive", "set": retired}, "backstop": {"policy": "adaptive"}}
    path = write(tmp_path, policies={"adaptive": {"backstop": 0.7, "hold": "1m"}}, arms=arms)
    for _, own in Layers().by_mode(path, "old,backstop")[1]:
        assert own.policies == {"adaptive": {"hold": "1m"}}
        assert "arms.old.set.policies.adaptive.stand_back, policies.adaptive.backstop from" in own.origin.notes[0]


@pytest.mark.parametrize(
    "override",
    [
        "policies.adaptive.backstop=null",
        "policies.adaptive={stand_back: 1m}",
        "arms.a={policy: adaptive, set: {policies.adaptive.backstop: 1}}",
    ],
)
def test_set_refuses_them_with_what_to_do(override):
    with pytest.raises(InputError, match=r"(backstop|stand_back) is gone.*capsim tune"):
        load_scenario("spike", [override])

import pytest
import yaml

from capsim.inputs.layers import load_scenario


@pytest.fixture
def load(tmp_path):
    """Loads `spike` with the given objects as its manifest, and returns the scenario and the notes as one text.

    An `hpa` is stated for objects that hold none, unless `as_is`.
    """

    def load(*objects, overrides=(), target=None, source="spike", as_is=False):
        if not as_is and (target or "HorizontalPodAutoscaler" not in str(objects)):
            overrides = ["hpa.minReplicas=1", *overrides]
        path = tmp_path / "app.yaml"
        path.write_text(yaml.dump_all(objects, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)))
        scenario = load_scenario(source, overrides, [str(path)], target=target)
        return scenario, "\n".join(scenario.origin.notes)

    return load

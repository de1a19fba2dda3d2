import io
import json

import pytest
import yaml

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from tests.inputs.manifests.builders import deployment, figures, hpa


def test_lists_json_folders_and_standard_input_read_alike(tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text(json.dumps({"kind": "List", "items": [deployment()]}, indent="\t"))
    item = {key: hpa()[key] for key in ("metadata", "spec")}
    api_list = {"kind": "HorizontalPodAutoscalerList", "apiVersion": "autoscaling/v2", "items": [item]}
    (tmp_path / "b.yml").write_text(yaml.safe_dump(api_list))
    piped = "---\n# Source: empty.yaml\n---\n" + yaml.safe_dump_all([hpa(), deployment()])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode("utf-16"))))

    for manifests in ([tmp_path], [tmp_path / "b.yml", tmp_path / "a.json"], ["-"], [tmp_path, tmp_path / "a.json"]):
        assert figures(load_scenario("spike", manifests=list(map(str, manifests)))) == (0.5, 20)
    with pytest.raises(InputError, match="Standard input holds no"):
        load_scenario("spike", manifests=["-"])
    with pytest.raises(InputError, match=r"Cannot read absent\.yaml"):
        load_scenario("spike", manifests=["absent.yaml"])

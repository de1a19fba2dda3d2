import json

import pytest

from capsim.errors import InputError
from capsim.records.reading import read_run
from capsim.records.record import Record
from tests.experiment.fidelity.recorded import calibration_record

OWN_WORKLOAD = {"deployment": "web", "queries": {"rate": "rate(requests[$window])", "service_time": "vector(0.01)"}}


@pytest.mark.parametrize(
    ("record", "said"),
    [(json.dumps({"format_version": 99}), "Upgrade capsim"), ("{", "not the record"), ("[]", "not the record")],
)
def test_a_record_that_cannot_be_read_is_explained(csvs, record, said):
    csvs[0].with_suffix(".json").write_text(record)
    with pytest.raises(InputError, match=said):
        read_run(csvs[0])


@pytest.mark.parametrize(
    ("backend", "sections", "stated", "share"),
    [
        ("cluster", {}, {}, 0.33),
        ("cluster", {}, {"intake_share": 1}, 1),
        ("cluster", {"live": OWN_WORKLOAD}, {}, 1),
        ("sim", {}, {}, 1),
    ],
    ids=["echo", "stated", "own workload", "simulated"],
)
def test_only_a_live_run_of_echo_gets_echos_values_for_the_keys_that_it_lacks(
    tmp_path, backend, sections, stated, share
):
    data = calibration_record() | {"backend": backend}
    assert "intake_share" not in data["scenario"]["workload"]
    data["scenario"] |= sections
    data["scenario"]["workload"] |= stated
    (path := tmp_path / "run.json").write_text(json.dumps(data))
    scenario = Record.read(path).scenario
    assert scenario.workload.intake_share == share
    assert scenario.cluster.opens_with_new_pods == (backend == "cluster" and not sections)

import pytest

from capsim.cli.commands.tune_output import print_tuning
from capsim.experiment.tuning import as_json


@pytest.fixture
def without_json(cli, monkeypatch, capsys, tmp_path):
    """What a `tune --json` of this test, by default the last, would have printed. It saves tuning again."""
    tunings, as_data = [], as_json.tuning_data
    monkeypatch.setattr(as_json, "tuning_data", lambda *tuned: tunings.append(tuned) or as_data(*tuned))

    def printed(which=-1, *, details=False):
        capsys.readouterr()
        print_tuning(*tunings[which], tmp_path / "report.txt", details)
        return capsys.readouterr().out

    return printed

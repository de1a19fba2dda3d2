import shlex

import pytest

from capsim.cli.command_line import run_command


@pytest.mark.parametrize(
    "setting",
    [
        "keda.triggers.0.metadata.serverAddress=%s",
        "keda.triggers.0.metadata={threshold: 5, customHeaders: %s}",
        "keda.triggers=[{type: postgresql, metadata: {query: %s}}]",
        "keda={triggers: [{type: prometheus, metadata: {query: sum(x), serverAddress: %s}}]}",
        "arms.so.set={keda.triggers.0.metadata.customHeaders: %s}",
        "arms.so.set.keda.triggers.1.metadata.password=%s",
        "arms={so: {set: {keda: {triggers: [{type: kafka, metadata: {sasl: %s}}]}}}}",
    ],
)
def test_how_a_trigger_connects_is_hidden_and_the_rest_is_kept(setting):
    command = run_command("spike", {"--set": [setting % "http://a:SECRET@x"]})
    assert shlex.split(command)[-1] == setting % "(hidden)"


def test_a_setting_with_nothing_to_hide_stays_as_typed():
    settings = ['keda.triggers.0.metadata.query=sum(x{a="b"})', "keda={minReplicaCount:  1}", "keda=null"]
    assert shlex.split(run_command("spike", {"--set": settings}))[4::2] == settings

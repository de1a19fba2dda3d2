import re
import runpy

from tests.scheduling.stories import EXAMPLES


def test_the_example_s_submitter_plugin_and_extender_each_have_their_effect(capsys):
    runpy.run_path(str(EXAMPLES / "spot_nodes.py"), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "batch-1: submitted at 0 s, on own-a from 0 s",
        "batch-2: submitted at 10 s, on own-b from 10 s",
        "batch-3: submitted at 20 s, on spot from 20 s",  # only now that the own nodes are full
        "migration: submitted at 30 s, on own-a from 100 s",  # though the spot node has room
        "finished after 160 s",
    ]


def test_the_manual_s_snippet_prints_what_it_says(capsys):
    page = (EXAMPLES.parents[1] / "docs/reference/scheduling.md").read_text()
    (snippet,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(snippet, {})
    assert capsys.readouterr().out == snippet.rpartition("# ")[2]

import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from capsim.experiment.tuning.yaml_text import commented_yaml
from capsim.inputs.yaml_files import parse_yaml

# Not st.text(), which first spends seconds on a table of Unicode.
ANY_TEXT = st.lists(st.integers(0, 0xFF) | st.integers(0, 0xD7FF) | st.integers(0xE000, sys.maxunicode)).map(
    lambda codes: "".join(map(chr, codes))
)
HAZARDS = "a: #-\n\r\x85\u2028\u2029\ufeff\x00\x1b"


@given(ANY_TEXT | st.lists(st.sampled_from(HAZARDS)).map("".join))
def test_no_text_leaves_a_comment_or_changes_as_a_value(text):
    document = commented_yaml([f"for {text}\nkind: Secret"], {"value": text})
    assert yaml.safe_load(document) == parse_yaml(document, "the file") == {"value": text}


@pytest.mark.parametrize("text", ["n", "Y", "1e3", "0o17", "089", "null"])
def test_text_that_kubectl_would_read_as_something_else_is_quoted(text):
    assert commented_yaml([], {"name": text}) == f'name: "{text}"\n'

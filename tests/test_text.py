from hypothesis import given
from hypothesis import strategies as st

from capsim.text import original_text, spreadsheet_text


@given(st.text(alphabet="'=+-@ \t\na1"))
def test_a_cell_never_begins_like_a_formula_and_can_be_read_back(text):
    assert not spreadsheet_text(text).startswith(tuple("=+-@ \t\n"))
    assert original_text(spreadsheet_text(text)) == text

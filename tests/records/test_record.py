import json

import pytest

from capsim.errors import InputError
from capsim.records.reading import read_run


@pytest.mark.parametrize(
    ("record", "said"),
    [(json.dumps({"format_version": 99}), "Upgrade capsim"), ("{", "not the record"), ("[]", "not the record")],
)
def test_a_record_that_cannot_be_read_is_explained(csvs, record, said):
    csvs[0].with_suffix(".json").write_text(record)
    with pytest.raises(InputError, match=said):
        read_run(csvs[0])

import pytest

from capsim.errors import InputError
from capsim.experiment.sweep.grid import parse_varied


@pytest.mark.parametrize(
    "values",
    [
        ("10s", "1m"),
        ("{p95: 250ms}", "{a: [1, 2], b: {c: 3, d: 4}}"),
        ("[{duration: 1m, rps: 5}, {duration: 2m, rps: 9}]", "null"),
        ('"0 9 * * 1,3"', "{cron: '0 9,17 * * ]'}"),
        ("Tuesday's.csv", "a=b"),
    ],
)
def test_values_part_at_the_commas_outside_brackets_and_quotes(values):
    assert parse_varied([f"some.key={', '.join(values)}"]) == [("some.key", values)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["startup"], "is not KEY=a,b,c"),
        (["a..b=1"], "is not KEY=a,b,c"),
        (["a="], "empty value"),
        (["a=1,,2"], "empty value"),
        (["a=1,2,1"], "lists 1 twice"),
        (["a=[1,2"], "without its partner"),
        (["a=1", "a=2"], "names a twice"),
        (["fixed=1,2"], "--set fixes fixed"),
    ],
)
def test_a_malformed_flag_is_refused(flags, cause):
    with pytest.raises(InputError, match=cause):
        parse_varied(flags, ["fixed=3"])

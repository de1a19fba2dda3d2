from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity as reference_quantity

from capsim.units import format_duration, millicores, parse_duration, parse_quantity

SEEDED = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h30m", 5400), ("1.5 s", 1.5), ("250us", 0.00025), ("2min", 120), ("1w", 604800), ("0", 0)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("value", [50, "50", "-1s", "1M", "s", "", "1,5s", "nan", None, True, ["1s"], "1" * 99 + "s"])
def test_what_is_no_duration_is_refused(value):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(value)


@SEEDED
@given(st.floats(1e-9, 1e9))
def test_a_formatted_duration_reads_back_exactly(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@SEEDED
@given(
    st.decimals(0, 10**6, places=3),
    st.sampled_from(["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ei", "e3", "E-2"]),
)
def test_quantities_agree_with_the_kubernetes_client(number, suffix):
    text = f"{number}{suffix}"
    assert parse_quantity(text) == pytest.approx(float(reference_quantity(text)), rel=1e-12)


@pytest.mark.parametrize("value", ["", "m", "1K", "1mi", "1 m", "0,5", "1e", "1e999", float("inf"), None, True])
def test_what_is_no_quantity_is_refused(value):
    with pytest.raises(ValueError, match="not a Kubernetes quantity"):
        parse_quantity(value)


@SEEDED
@given(st.integers(0, 1_024_000))
def test_whole_millicores_stay_whole_and_a_nanocore_more_rounds_up(milli):
    assert millicores(parse_quantity(f"{milli}m")) == milli
    assert millicores(float(Decimal(milli) / 1000 + Decimal("1e-9"))) == milli + 1

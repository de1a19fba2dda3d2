import pandas as pd


def test_a_quoted_empty_cell_in_one_column_is_a_gap(read):
    trace = read(pd.Series([10, None, None, 40], name="rps").to_csv(index=False), step="1m")
    assert trace.bins.rates.tolist() == [10, 20, 30, 40]
    assert trace.gaps.tolist() == [[60, 180]]

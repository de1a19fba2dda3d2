import gc
import pickle
import tempfile

import numpy as np
import pytest

from capsim.scenario import stamps
from capsim.scenario.stamps import StampSorter

TIMES = np.sort(np.random.default_rng(1).integers(0, 900, 2000)).astype(float)
ORDERS = {
    "in order": TIMES,
    "newest first": TIMES[::-1],
    "shuffled": np.random.default_rng(2).permutation(TIMES),
    "two servers": np.r_[TIMES[::2], TIMES[1::2]],
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    stamps.in_use.clear()
    monkeypatch.setattr(stamps, "BLOCK", 64)
    monkeypatch.setattr(stamps, "_RUN", 250)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def sort(times):
    sorter = StampSorter()
    for part in np.array_split(times, 40):
        sorter.add(part)
    return sorter.finish(resolution=1)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.slow
def test_times_in_any_order_come_back_sorted_with_one_checksum(order):
    found = sort(ORDERS[order])
    assert np.concatenate(list(found.between(100, 700))).tolist() == TIMES[(TIMES >= 100) & (TIMES < 700)].tolist()
    assert found is sort(TIMES)
    assert found.sha256 != sort(TIMES[1:]).sha256


def test_a_workers_copy_shares_the_file_which_goes_with_its_maker(tmp_path):
    found = sort(TIMES)
    assert len(sent := pickle.dumps(found)) < 1000
    assert sum(map(len, pickle.loads(sent).between(0, 900))) == len(TIMES)
    gc.collect()
    assert len(list(tmp_path.iterdir())) == 1
    del found
    assert not list(tmp_path.iterdir())

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from capsim.report.figures import log_scale, looks_of, thin


@pytest.mark.parametrize(("name", "mark"), [("a.png", b"\x89PNG"), ("a.svg", b"<svg"), ("new/a.pdf", b"/FontFile2")])
@pytest.mark.slow
def test_plot_writes_each_format_with_fonts_embedded(cli, csvs, name, mark):
    cli("plot", *csvs, "-o", name)
    assert mark in Path(name).read_bytes()


def test_plot_refuses_what_it_cannot_draw(cli, csvs):
    assert "End the name in .png" in cli("plot", *csvs, "-o", "figure.doc", expect=2).stderr
    Path("traffic.csv").write_text("time,rps\n0,1\n")
    assert "capsim trace show" in cli("plot", "traffic.csv", "-o", "a.png", expect=2).stderr


def test_reactive_has_one_look_which_no_other_mode_takes():
    (alone,) = looks_of(["reactive"])
    assert looks_of(["rate", "reactive"])[1] == alone
    assert alone not in looks_of(f"mode {number}" for number in range(20))


def test_thinning_keeps_a_lone_peak_and_a_lone_dip():
    values = np.ones(500_000)
    values[[123_457, 400_001]] = 90, 0
    times, kept = thin(np.arange(len(values)), values)
    assert len(kept) <= 2002
    assert (times[kept.argmax()], times[kept.argmin()]) == (123_457, 400_001)


@pytest.mark.parametrize("values", [(50, 50), (60, 150), (20, 500), (5, 5000)])
def test_a_log_axis_has_two_labels_to_read_its_scale_from(values):
    axes = Figure().subplots()
    axes.plot(values)
    log_scale(axes)
    low, high = axes.get_ylim()
    assert sum(low <= tick <= high for tick in axes.get_yticks()) >= 2

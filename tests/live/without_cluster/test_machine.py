from capsim.live import machine


def test_a_short_theft_of_cpu_shows_in_the_peak_though_not_in_the_mean(monkeypatch, tmp_path):
    stat = tmp_path / "stat"
    monkeypatch.setattr(machine, "_STAT", stat)
    stat.write_text("cpu 0 0 0 0 0 0 0 0 0 0")
    cpu = machine.HostCpu()
    for row in range(1, 11):
        steal = 600 if row >= 4 else 0
        stat.write_text(f"cpu {300 * row} 0 0 {700 * row - steal} 0 0 0 {steal} 0 0")
        assert cpu.close_row() == (row == 4)
    assert cpu.shares() == {"host_busy": 0.36, "host_steal": 0.06, "host_steal_peak": 0.6}

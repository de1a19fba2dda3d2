"""The compile cache, tried on one small function in an install of its own."""

from unittest import mock

import numba
import pytest

from capsim.sim.kernel import jit


@pytest.fixture
def install(tmp_path, monkeypatch):
    (folder := tmp_path / "kernel").mkdir()
    (folder / "source.py").write_text("first = 1")
    monkeypatch.setattr(jit, "_KERNEL", folder)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    return folder


def block(folder):
    """A file in its place, since permissions do not stop root."""
    folder.touch()


def doubled(number):
    return 2 * number


def announcements():
    with mock.patch.object(jit, "log") as log:
        assert jit.Compiler().entry_point(doubled, 0.0)(1.5) == 3
    return [call.args[0] for call in log.info.call_args_list]


def test_compiling_is_announced_and_paid_once_for_each_version_of_the_sources(install):
    assert ["happens once" in message for message in announcements()] == [True]
    assert announcements() == []
    (install / "source.py").write_text("second = 2")
    assert len(announcements()) == 1
    assert len(list(install.glob("__pycache__/kernel-*"))) == 1


def test_a_read_only_install_keeps_the_cache_in_the_users_folder(install, tmp_path):
    block(install / "__pycache__")
    assert len(announcements()) == 1
    assert announcements() == []
    assert list(tmp_path.glob("user/capsim/**/*.nbc"))


def test_with_nowhere_to_write_it_still_runs_and_names_a_fix_that_works(install, tmp_path, monkeypatch):
    block(install / "__pycache__")
    block(tmp_path / "user")
    assert ["NUMBA_CACHE_DIR" in message for message in announcements()] == [True]
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    assert len(announcements()) == 1
    assert announcements() == []

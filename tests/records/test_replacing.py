import pytest

from capsim.records.files import replace_file


def test_nothing_is_left_beside_a_file_whether_it_was_replaced_or_not(tmp_path):
    (file := tmp_path / "file").write_bytes(b"old")
    (folder := tmp_path / "folder").mkdir()
    replace_file(file, b"new")
    with pytest.raises(IsADirectoryError):
        replace_file(folder, b"new")
    assert (file.read_bytes(), sorted(tmp_path.iterdir())) == (b"new", [file, folder])

import os

import pytest

from actors import BadInput
from scenarios.outputs import OutputFolder


@pytest.mark.parametrize("given", ["nodes.csv", "."])
def test_an_input_is_never_overwritten(tmp_path, given):
    (tmp_path / "nodes.csv").write_text("mine")
    with pytest.raises(BadInput, match="among the inputs"):
        OutputFolder(tmp_path, [tmp_path / given]).write("nodes.csv", "theirs")
    assert (tmp_path / "nodes.csv").read_text() == "mine"


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    folder = OutputFolder(tmp_path)
    folder.write("result.json", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BadInput, match="No space left"):
        folder.write("result.json", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

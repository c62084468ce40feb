import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from netsim import BadInput
from scenarios import files
from scenarios.files import plain_suffix, read_bytes, read_text


def test_the_suffix_names_the_format_under_any_compression():
    assert plain_suffix(Path("Rows.CSV.gz")) == ".csv"


def test_text_loses_its_mark_and_has_one_kind_of_line_end(tmp_path):
    path = tmp_path / "a.txt.gz"
    path.write_bytes(gzip.compress("\ufeffé\r\nb\rc\n".encode()))
    assert read_text(path) == "é\nb\nc\n"


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_refused(tmp_path, encoding, line):
    path = tmp_path / "a.txt"
    path.write_bytes(("a\né" if encoding == "cp1252" else "a\nb").encode(encoding))
    with pytest.raises(BadInput, match=f"a.txt, line {line}: .*save it as UTF-8"):
        read_text(path)


@pytest.mark.parametrize("content", [None, b"plain", gzip.compress(b"cut short")[:-6]])
def test_a_missing_or_broken_file_is_named(tmp_path, content):
    path = tmp_path / "a.gz"
    if content:
        path.write_bytes(content)
    with pytest.raises(BadInput, match=r"a\.gz: "):
        read_bytes(path)


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_a_file_is_read_whole_up_to_the_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "_UNMEASURED_BYTES", 10)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    pack, path = gzip.compress if name == "a.gz" else bytes, tmp_path / name
    path.write_bytes(pack(bytes(range(100))))
    assert read_bytes(path) == bytes(range(100))
    path.write_bytes(pack(bytes(101)))
    with pytest.raises(BadInput, match="over the limit"):
        read_bytes(path)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_a_gzip_bomb_is_refused_in_less_memory_than_the_limit(tmp_path):
    bomb = tmp_path / "bomb.csv.gz"
    bomb.write_bytes(gzip.compress(b"0,0\n" * 2**20) * 2**11)
    program = f"""
import pathlib, resource
from scenarios.files import read_text
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
read_text(pathlib.Path({str(bomb)!r}))
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "BadInput" in finished.stderr
    assert "over the limit of 2 GiB" in finished.stderr

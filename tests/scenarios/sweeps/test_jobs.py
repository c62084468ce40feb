import numpy as np

from netsim import Network
from scenarios.sweeps import jobs
from scenarios.sweeps.inputs import files_named, modules_of
from scenarios.sweeps.jobs import Job, Variant


def test_a_key_changes_with_all_that_a_run_depends_on(tmp_path, monkeypatch):
    def key(network="lan", compute="none", seed=None, repeat=0, **options):
        variant = Variant.checked("gcn", {"data": tmp_path} | options)
        return Job(variant, Network.load(network), compute, seed, repeat).key

    long, other = np.zeros(10_000), np.zeros(10_000)
    other[5000] = 1
    assert key(epochs="3") == key(epochs=3)
    keys = [key(), key("wan"), key(compute="measured"), key(seed=1), key(repeat=1), key(epochs=3)]
    keys += [key(data=long), key(data=other)]
    for text in ("a,b", "a,c"):
        (tmp_path / "edges.csv").write_text(text)
        keys.append(key())
    monkeypatch.setattr(jobs, "code_digest", lambda: "another")
    keys.append(key())
    assert len(set(keys)) == len(keys)


def test_a_script_takes_what_it_imports_and_names_and_no_more(tmp_path, monkeypatch):
    files = {
        "main.py": "import os, near\nfrom pack.inner import x\nopen('a.csv'); '/'; '.'; 'x' * 9",
        "near.py": f"import far; __import__('lazy'); {'long' * 999!r}",
        "far.py": "import near",
        "lazy.py": "",
        "pack/inner.py": "from . import other",
        "pack/other.py": "syntax error",
        "a.csv": "",
        "set.csv": "",
    }
    for name, text in (files | {"unused.py": "", "secrets.csv": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    found = modules_of(tmp_path / "main.py") | files_named(tmp_path / "main.py", ["set.csv"])
    assert found == {tmp_path / name for name in files}

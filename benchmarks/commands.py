"""Whole commands as a user runs them, start-up, files and check included: wall time and memory.

Each scenario runs on generated files of a usual size and of ten times that, by each route.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skops.io
from sklearn.ensemble import RandomForestClassifier

rng = np.random.default_rng(0)
Options = dict[str, object]


def table(path: Path, header: str, *columns: object) -> Path:
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))  # type: ignore[call-overload]
    path.write_text("\n".join([header, *rows]))
    return path


def tree(folder: Path, scale: int) -> Options:
    rows = rng.normal(size=(1000 * scale, 20))
    model = RandomForestClassifier(10, max_depth=6, random_state=0)
    skops.io.dump(model.fit(rows[:1000], rows[:1000, :3].sum(1) > 0), folder / "model.skops")
    np.savetxt(folder / "rows.csv", rows, delimiter=",")
    return {"model": folder / "model.skops", "data": folder / "rows.csv"}


def gcn(folder: Path, scale: int) -> Options:
    nodes = np.arange(2000 * scale)
    sources = np.repeat(nodes, 4)
    targets = (sources + 4 * rng.integers(1, 50, len(sources))) % len(nodes)
    splits = np.where(nodes < 200, "train", "test")
    table(folder / "nodes.csv", "node,label,split", nodes, nodes % 4, splits)
    table(folder / "edges.csv", "source,target", sources, targets)
    np.save(folder / "features.npy", rng.normal(size=(len(nodes), 32)) + np.eye(32)[nodes % 4])
    return {"data": folder, "epochs": 10}


def goram(folder: Path, scale: int) -> Options:
    graph = table(
        folder / "g.csv", "source,target", *rng.integers(10_000 * scale, size=(2, 10**5 * scale))
    )
    queries = (f"edge {v} 7\ncount {v}\nneighbors {v}\n" for v in range(10))
    (folder / "queries.txt").write_text("".join(queries))
    return {"graph": graph, "queries": folder / "queries.txt"}


def polynomial(folder: Path, scale: int) -> Options:
    names = [f"x{i}" for i in range(5 * scale)]
    values = rng.uniform(size=len(names))
    inputs = table(folder / "in.csv", "name,value,low,high", names, values, values * 0, values**0)
    return {"inputs": inputs, "function": f"sqrt(1 + {' + '.join(f'{x}^2' for x in names)})"}


def recommend(folder: Path, scale: int) -> Options:
    sessions = np.repeat(np.arange(10_000 * scale), 4)
    items = (sessions * 7 + rng.integers(5, size=len(sessions))) % (100 * scale)
    clicks = table(folder / "clicks.csv", "session_id,item_id", sessions, items)
    return {"train": clicks, "items": 100 * scale, "steps": 2}


def primitive(folder: Path, scale: int) -> Options:
    return {"op": "relu", "size": 10**5 * scale}


JOBS: dict[Callable[[Path, int], Options], str] = {
    tree: "10 trees, 1,000 rows",
    gcn: "2,000 nodes, 10 epochs",
    goram: "10⁵ edges, 30 queries",
    polynomial: "5 participants",
    recommend: "40,000 clicks on 100 items, 2 steps",
    primitive: "`relu` on 10⁵",
}


def timed(*arguments: object, **environment: str) -> tuple[float, float]:
    """Seconds, and peak gigabytes: the largest process's, or this one's if that is more."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=os.environ | environment)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    assert not status, command
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def routes(name: str, options: Options, out: Path) -> list[tuple[float, float]]:
    flags = [text for option, value in options.items() for text in (f"--{option}", value)]
    run = ["-m", "scenarios", "run", name, *flags]
    plain = {k: str(v) if isinstance(v, Path) else v for k, v in options.items()}
    return [
        timed(*run),
        timed("-c", f"import scenarios; assert scenarios.run({name!r}, **{plain!r}).passed"),
        timed(*run, "--transport", "tcp"),
        timed(*run, "--out", out / "run"),
        timed("-m", "scenarios", "report", out / "run"),
        timed("-m", "scenarios", "sweep", name, *flags, "--net", "lan,wan", "--out", out / "sweep"),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        first, again = (timed("-m", "scenarios", "run", "all", NUMBA_CACHE_DIR=cache) for _ in "12")
    print(f"run all: {first[0]:.0f} s with nothing compiled, and then {again[0]:.1f} s\n")
    print(
        "| Scenario | Usual size | `run` | Python | tcp | `--out` | `report` | `sweep` | Peak GB |"
    )
    print("|---|---|" + "---:|" * 7)
    for make, size in JOBS.items():
        both = []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as inputs, tempfile.TemporaryDirectory() as out:
                both.append(routes(make.__name__, make(Path(inputs), scale), Path(out)))
        seconds = [f"{usual[0]:.1f} / {large[0]:.1f}" for usual, large in zip(*both, strict=True)]
        memory = f"{both[1][0][1]:.1f}"
        print(f"| `{make.__name__}` | {size} | {' | '.join(seconds)} | {memory} |", flush=True)

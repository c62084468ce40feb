"""Input past a limit is refused before its memory is taken; and any input gets our own error."""

import contextlib
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scenarios
from actors import BadInput, Hosts, PartyError
from netsim import Network

CAPPED = """
import resource

import numpy as np
import polars, scipy.linalg, scipy.sparse

import actors
import protocols.kernels
import scenarios

with open("/proc/self/status") as status:
    used = next(int(line.split()[1]) for line in status if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (used * 1024 + 2**30,) * 2)

ring = np.arange(5000)
graph = {
    "nodes": {"node": ring, "label": ring % 2},
    "edges": {"source": ring, "target": ring * 0},
    "features": np.ones((5000, 2)),
}
names = [f"x{i}" for i in range(40)]
numbers = {"name": names, "value": [0.5] * 40}
huge = np.broadcast_to(0, 2**33)
jobs = [
    lambda: scenarios.run("primitive", op="matmul", size=10**5),
    lambda: scenarios.run("gcn", data=graph, method="padded"),
    lambda: scenarios.run("goram", graph=[graph["edges"]], queries=["count 1"], blocks=60_000),
    lambda: scenarios.run("polynomial", inputs=numbers, function="(" * 10**5 + "x0" + ")" * 10**5),
    lambda: scenarios.run("polynomial", inputs=numbers, function="x0 * 9**9**9"),
    lambda: scenarios.run("polynomial", inputs=numbers, function="x0", degree=10**9),
    lambda: actors.run({str(i): print for i in range(200_000)}),
    lambda: actors.run({"a": lambda me: me.send("b", huge), "b": lambda me: me.recv("a")}),
]
for job in jobs:
    try:
        job()
    except (actors.BadInput, actors.PartyError) as error:
        print(type(error.__cause__ or error).__name__, str(error)[-300:].replace("\\n", " "))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_what_would_explode_is_refused_under_a_cap_on_memory():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["BadInput"] * 8, done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


def lines_of(*choices):
    return st.lists(st.sampled_from(choices) | st.text(max_size=8), max_size=8).map("\n".join)


@given(
    lines_of(
        *("rtt = '1ms'", "latency = 3", "bandwidth = '1e99Gbit/s'", "wire = 'x'", "window = '1B'"),
        *("[hosts.a]", "up = '0bps'", "[[links]]", "between = ['a', 'a']", "from = 'a'", "to = 1"),
        *("[[faults]]", "crash = 'a'", "at = '1s'", "region = 'mars'", "regions = 'gone.csv'"),
    )
)
def test_any_network_file_gives_a_network_or_bad_input(folder, text):
    (path := folder / "net.toml").write_text(text)
    with contextlib.suppress(BadInput):
        assert "round trip" in str(Network.load(path))


@given(
    lines_of(
        *("ca = 'ca.pem'", "ca = 1", "[roles.a]", "[roles.b]", "roles = 3", "cert = 'a.pem'"),
        *("address = '127.0.0.1:1'", "address = ':'", "address = '[::1]:99999'", "key = ''"),
    )
)
def test_any_hosts_file_gives_hosts_or_bad_input(folder, text):
    (path := folder / "hosts.toml").write_text(text)
    with contextlib.suppress(BadInput):
        assert Hosts.load(path).roles


STUMP = {
    "features": 1,
    "feature": [0, -1, -1],
    "threshold": [0.5, 0, 0],
    "left": [1, -1, -1],
    "right": [2, -1, -1],
    "value": [0, 7, 9],
}
cells = st.integers(-2, 3) | st.sampled_from([None, "x", 1.5, 2**70, 1e308, [], True])


@given(st.sampled_from(list(STUMP)), cells | st.lists(cells, min_size=2, max_size=4))
def test_any_plain_tree_gives_checked_predictions_or_bad_input(folder, field, value):
    (path := folder / "tree.json").write_text(json.dumps(STUMP | {field: value}))
    with contextlib.suppress(BadInput):
        try:
            assert scenarios.run("tree", model=path, data=[[0.0], [1.0]], compute="none").passed
        except PartyError as error:  # the client finds that its rows do not fit the model
            raise error.__cause__ from None

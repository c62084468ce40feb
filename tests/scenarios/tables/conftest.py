import pytest

from scenarios.tables import read_table

EDGES = {"source": ["from", "FromNodeId"], "target": ["to", "ToNodeId"], "weight": [], "time": []}


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes from a file, by default as an edge list."""
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def call(content, names=EDGES, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, names, **options)

    return call

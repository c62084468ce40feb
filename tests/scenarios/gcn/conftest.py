import pytest

FILES = {
    "nodes.csv": (
        "node,label,split\nana,red,train\n007,blue,train\n7,red,val\nzoë,blue,test\n"
        "=sum,green,test\nalone,,\n"
    ),
    "edges.csv": "source,target,weight\nana,7,2\n007,zoë,4\nzoë,=sum,0.5\n",
    "features.csv": "height,age\n1.5,900\n9,100\n2,800\n8,150\n5,500\n1,950\n",
}


@pytest.fixture
def folder(tmp_path):
    """Writes a small graph. `edges_csv=...` replaces a file, and None leaves it out."""

    def write(**changes):
        (path := tmp_path / "graph").mkdir(exist_ok=True)
        changed = {name.replace("_", "."): content for name, content in changes.items()}
        for name, content in (FILES | changed).items():
            (path / name).unlink(missing_ok=True)
            if content is not None:
                (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

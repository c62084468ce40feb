import contextlib
import csv
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from netsim import BadInput

PIECES = [
    *',,;\t| "\n\n\r#%01\ufeff\xa0\x1c',
    *["source", "to", "time", "a", "é", "x^", "1.5", "2,5", "1e99", "NA", "2024-01-31", '""'],
]
near_tables = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@given(near_tables | st.binary(), st.booleans())
def test_any_bytes_give_a_table_or_our_own_error(read, content, numeric):
    try:
        table = read(content, numeric=numeric)
    except BadInput:
        return
    for column in range(table.width):
        for view in (table.text, table.numbers, table.times):
            with contextlib.suppress(BadInput):
                assert len(view(column)) == len(table)


ids = st.text('ab07é,;" \t\n^', min_size=1, max_size=5).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(ids, ids, st.floats(allow_nan=False)), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(read, rows, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("source", "target", "weight"), *rows])
    table = read(text.getvalue())
    columns = table.text("source"), table.text("target"), table.numbers("weight")
    assert list(zip(*columns, strict=True)) == rows


def test_floats_are_rounded_as_python_rounds_them(read):
    random = np.random.default_rng(1)
    digits, powers = random.integers(2**62, size=(5000, 2)), random.integers(-340, 300, 5000)
    cells = [f"{a}.{b}e{power}" for (a, b), power in zip(digits, powers, strict=True)]
    assert read("\n".join(cells)).numbers(0).tolist() == [float(cell) for cell in cells]

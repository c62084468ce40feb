"""Tables in text files.

polars reads the cells. It pads short rows and counts no lines, so each line is first checked
and numbered here.
"""

import re
from pathlib import Path

import polars as pl

from netsim import BadInput
from scenarios.files import read_text
from scenarios.tables.layout import COMMENT, Layout, Unclear, find_layout
from scenarios.tables.names import Names
from scenarios.tables.table import Table
from scenarios.tables.values import to_floats

MAX_LINES = 100_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 200_000
_QUOTED = r'"(?:[^"]|"")*"'
_TEXT = pl.col("text")


def read_delimited(path: Path, names: Names, numeric: bool) -> Table:
    try:
        lines = _join_quoted(_read_lines(path))
        layout = find_layout(_sample(lines), names, numeric)
        if layout.width > MAX_COLUMNS:
            raise BadInput(f"{path}: {layout.width:,} columns, over the limit of {MAX_COLUMNS:,}")
        if (cells := len(lines) * layout.width) > MAX_CELLS:
            raise BadInput(f"{path}: about {cells:,} cells, over the limit of {MAX_CELLS:,}")
        lines = _drop_comments(lines.filter(pl.col("line") > layout.header_line), layout)
        lines = _drop_empty(lines, layout, numeric)
        columns = _read_cells(lines, layout)
    except Unclear as error:
        raise BadInput("{}, line {}: {}".format(path, *error.args)) from None
    kept = _real_columns(columns, layout, numeric)
    header = [layout.header[i] for i in kept] if layout.header and layout.named else None
    return Table(str(path), header, [columns[i] for i in kept], names, lines["line"])


def _read_lines(path: Path) -> pl.DataFrame:
    text = read_text(path)
    if (count := text.count("\n")) > MAX_LINES:
        raise BadInput(f"{path}: {count:,} lines, over the limit of {MAX_LINES:,}")
    lines = pl.Series("text", [text]).str.split("\n").explode()
    return lines.to_frame().with_row_index("line", offset=1)


def _join_quoted(lines: pl.DataFrame) -> pl.DataFrame:
    """A quoted cell may hold line ends. Its row takes the number of its first line."""
    odd = lines["text"].str.count_matches('"', literal=True) % 2 == 1
    if not odd.any():
        return lines
    odd &= ~lines["text"].str.contains(COMMENT)
    starts = odd.cum_sum().shift(fill_value=0) % 2 == 0
    rows = lines.group_by(starts.cum_sum().alias("row"), maintain_order=True)
    return rows.agg(pl.col("line").first(), _TEXT.str.join("\n")).drop("row")


def _sample(lines: pl.DataFrame) -> dict[int, str]:
    """The first lines that are not comments, and the comments next above the first of them."""
    filled = lines.lazy().filter(_TEXT.str.contains(r"\S"))
    plain = filled.filter(~_TEXT.str.contains(COMMENT)).head(_SAMPLE_LINES)
    before = _TEXT.str.len_bytes().cum_sum().shift(8, fill_value=0)
    rows = dict(plain.filter(before < _SAMPLE_CHARACTERS).collect(engine="streaming").rows())
    above = lines.head(min(rows, default=len(lines) + 1) - 1).tail(_SAMPLE_LINES)
    return dict(above.filter(_TEXT.str.contains(COMMENT)).rows()) | rows


def _drop_comments(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    marked = lines["text"].str.contains(COMMENT)
    if not marked.any():
        return lines
    rest = lines.filter(~marked)
    like_rows = lines.filter(marked).filter(_TEXT.str.contains(r"^\s*[#%][^\s#%]"))
    if layout.width:
        like_rows = like_rows.filter(
            _widths(_tidy(like_rows["text"], layout), layout) == layout.width
        )
    # Among numbers "#7" is a row that was commented out, but among words it may be an id.
    starts = rest["text"].head(_SAMPLE_LINES).str.extract(r'^[\s"]*([^\s",;|]+)').drop_nulls()
    if len(like_rows) and (starts.is_empty() or to_floats(starts).has_nulls()):
        raise Unclear(
            like_rows["line"][0],
            "this may be a comment or a row; put a space after its first sign, or quote the cell",
        )
    return rest


def _drop_empty(lines: pl.DataFrame, layout: Layout, numeric: bool) -> pl.DataFrame:
    """Among rows that are known by their place, dropping one would shift all that follow."""
    text, mark = lines["text"], re.escape(layout.separator)
    empty = ~text.str.contains(rf'[^\s"{mark}]') & ~text.str.contains('"""', literal=True)
    if not numeric:
        return lines.filter(~empty)
    if layout.width <= 1:
        blank = ~text.str.contains(r"\S")
        doubtful = blank & ((~blank).cum_sum() > 0) & ((~blank).cum_sum(reverse=True) > 0)
    else:
        blank = empty & ((text.str.count_matches(mark) == 0) | (layout.separator == " "))
        blank &= ~text.str.contains('"', literal=True)
        doubtful = empty & ~blank
        gap = rf'(^|{mark}) *("")? *({mark}|$)'
        if doubtful.any() and text.filter(~empty).str.contains(gap).any():
            return lines.filter(~blank)  # This file does spell missing values as empty cells.
    _refuse(
        lines,
        doubtful,
        "this may be an empty row or a row of missing values; delete it, or write nan in it",
    )
    return lines.filter(~blank)


def _tidy(text: pl.Series, layout: Layout) -> pl.Series:
    """One separator between cells, and no spaces round quoted ones: what polars expects."""
    quotes = text.str.contains('"', literal=True).any()
    if layout.separator != " ":
        padded = quotes and text.str.contains(r' "|" ').any()
        return text.str.replace_all(rf" *({_QUOTED}) *", "$1") if padded else text
    if not text.str.contains(r"^ | $|  |\t").any():
        return text
    text = text.str.strip_chars(" \t")
    if quotes:
        return text.str.replace_all(rf'({_QUOTED}|[^ \t"]+)[ \t]+', "$1 ")
    return text.str.replace_all(r"[ \t]+", " ")


def _widths(text: pl.Series, layout: Layout) -> pl.Series:
    if text.str.contains('"', literal=True).any():
        text = text.str.replace_all(_QUOTED, "")
    return text.str.count_matches(layout.separator, literal=True) + 1


def _read_cells(lines: pl.DataFrame, layout: Layout) -> list[pl.Series]:
    if lines.is_empty():
        return [pl.Series(dtype=pl.String)] * layout.width
    text, mark = _tidy(lines["text"], layout), re.escape(layout.separator)
    if text.str.contains('"', literal=True).any():
        cell = rf'(?:{_QUOTED}|[^"{mark}]*)'
        stray = ~text.str.contains(rf"^{cell}(?:{mark}{cell})*$")
        _refuse(lines, stray, 'a stray quote; put the cell in quotes, and write " in it as ""')
    widths = _widths(text, layout)
    width = layout.width or widths[0]
    if (ragged := widths != width).any():
        model = f"the header on line {layout.header_line}" if layout.header else "the first row"
        _refuse(lines, ragged, f"{widths.filter(ragged)[0]} cells, but {model} has {width}")
    # A blank first line keeps polars from taking the first row for a mark of compression.
    frame = pl.read_csv(
        ("\n" + text.str.join("\n")[0] + "\n").encode(),
        skip_lines=1,
        has_header=False,
        separator=layout.separator,
        schema={str(i): pl.String for i in range(width)},
    )
    return frame.get_columns()


def _real_columns(columns: list[pl.Series], layout: Layout, numeric: bool) -> range:
    """All but pandas' index at the left, and what separators at the ends of lines leave."""
    start, stop, header = 0, len(columns), layout.header
    while header and start < stop - 1 and re.fullmatch(r"|Unnamed: 0(\.\d+)?", header[start]):
        start += 1
    while stop > start + 1 and (not header[stop - 1] if header else not numeric):
        if columns[stop - 1].str.contains(r"\S").any():
            break
        stop -= 1
    return range(start, stop)


def _refuse(lines: pl.DataFrame, wrong: pl.Series, problem: str) -> None:
    if wrong.any():
        raise Unclear(lines["line"].filter(wrong)[0], problem)

"""Tables in text files.

polars reads the cells. It pads short rows and counts no lines, so each line is first checked
and numbered here.
"""

import re
from pathlib import Path

import polars as pl

from netsim import BadInput
from scenarios.files import read_text
from scenarios.tables.layout import BadLine, Layout, find_layout
from scenarios.tables.names import Names
from scenarios.tables.table import Table
from scenarios.tables.values import to_floats

MAX_LINES = 100_000_000
MAX_LINE_BYTES = 2**23
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000

_SAMPLE_LINES = 200
_SAMPLE_BYTES = 200_000
_BLOCK_BYTES = 2**24
_QUOTED = r'"(?:[^"]|"")*"'
_TEXT = pl.col("text")


def read_delimited(path: Path, names: Names, numeric: bool) -> Table:
    try:
        lines = _join_quoted(_read_lines(path))
        layout = find_layout(*_sample(lines), names, numeric)
        if (cells := len(lines) * layout.width) > MAX_CELLS:
            raise BadInput(f"{path}: about {cells:,} cells, over the limit of {MAX_CELLS:,}")
        lines = _drop_empty(_drop_comments(_drop_header(lines, layout), layout), layout, numeric)
        columns = _read_columns(lines, layout)
    except BadLine as error:
        raise BadInput("{}, line {}: {}".format(path, *error.args)) from None
    kept = _real_columns(columns, layout, numeric)
    header = [layout.header[i] for i in kept] if layout.header and layout.named else None
    return Table(str(path), header, [columns[i] for i in kept], names, lines["line"])


def _read_lines(path: Path) -> pl.DataFrame:
    text = read_text(path).removesuffix("\n")
    if (count := text.count("\n")) > MAX_LINES:
        raise BadInput(f"{path}: {count:,} lines, over the limit of {MAX_LINES:,}")
    lines = pl.Series("text", [text]).str.split("\n").explode().to_frame()
    lines = lines.with_row_index("line", offset=1)
    long = lines.filter(_TEXT.str.len_bytes() > MAX_COLUMNS)
    too_long = long["text"].str.len_bytes() > MAX_LINE_BYTES
    _refuse(long, too_long, f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    too_wide = long["text"].str.count_matches(r"[,;|\t] *| +") >= MAX_COLUMNS
    _refuse(long, too_wide, f"it has more columns than the limit of {MAX_COLUMNS:,}")
    return lines


def _is_comment(text: pl.Series) -> pl.Series:
    """Also Excel's "sep=;" and a code fence, but not a cell such as #N/A or #DIV/0!."""
    marked = text.str.contains(r"^\s*([#%]|sep=.$|```)")
    return marked & ~text.str.contains(r"^\s*#(N/A|[A-Z/0]+[!?])") if marked.any() else marked


def _join_quoted(lines: pl.DataFrame) -> pl.DataFrame:
    """A quoted cell may hold line ends. Its row takes the number of its first line."""
    odd = lines["text"].str.count_matches('"', literal=True) % 2 == 1
    if not odd.any():
        return lines
    odd &= ~_is_comment(lines["text"])
    starts = odd.cum_sum().shift(fill_value=0) % 2 == 0
    rows = lines.group_by(starts.cum_sum().alias("row"), maintain_order=True)
    return rows.agg(pl.col("line").first(), _TEXT.str.join("\n")).drop("row")


def _sample(lines: pl.DataFrame) -> tuple[dict[int, str], dict[int, str]]:
    """The first lines that hold something, and the comments next above the first few of them."""
    comment = _is_comment(lines["text"])
    filled = ~comment & lines["text"].str.contains(r'[^\s,;"]')
    rows = lines[filled.arg_true().head(_SAMPLE_LINES)]
    before = _TEXT.str.len_bytes().cum_sum().shift(8, fill_value=0)
    rows = rows.filter(before < _SAMPLE_BYTES).with_columns(_TEXT.str.head(MAX_LINE_BYTES))
    comments = lines[comment.arg_true()]
    if len(rows):
        comments = comments.filter(pl.col("line") < rows["line"].head(4)[-1])
    return dict(rows.rows()), dict(comments.tail(_SAMPLE_LINES).rows())


def _drop_header(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """With the titles above it, and its repeats in a file that was joined from several."""
    if not layout.header_line:
        return lines
    count = lines["line"].search_sorted(layout.header_line, side="right")
    top, rest = lines.head(count), lines.slice(count)
    joined = top.filter(_TEXT.str.contains("\n", literal=True))
    _check_quotes(joined, _tidy(joined["text"], layout), layout)
    return _without(rest, rest["text"] == top["text"][-1]) if layout.named else rest


def _drop_comments(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    marked = _is_comment(lines["text"])
    rest = _without(lines, marked)
    like_rows = lines.filter(marked).filter(_TEXT.str.contains(r"^\s*[#%][^\s#%]"))
    if layout.width:
        widths = _widths(_tidy(like_rows["text"], layout), layout)
        like_rows = like_rows.filter(widths == layout.width)
    # Among numbers "#7" is a row that was commented out, but among words it may be an id.
    starts = rest["text"].head(_SAMPLE_LINES).str.extract(r'^[\s"]*([^\s",;|]+)').drop_nulls()
    if len(like_rows) and (starts.is_empty() or to_floats(starts).has_nulls()):
        raise BadLine(
            like_rows["line"][0],
            "this may be a comment or a row; put a space after its first sign, or quote the cell",
        )
    return rest


def _drop_empty(lines: pl.DataFrame, layout: Layout, numeric: bool) -> pl.DataFrame:
    """Among rows that are known by their place, dropping one would shift all that follow."""
    text, mark = lines["text"], re.escape(layout.separator)
    empty = ~text.str.contains(rf'[^\s"{mark}]') & ~text.str.contains('"""', literal=True)
    if not numeric:
        return _without(lines, empty)
    if layout.width <= 1:
        blank = ~text.str.contains(r"\S")
        doubtful = blank & ((~blank).cum_sum() > 0) & ((~blank).cum_sum(reverse=True) > 0)
    else:
        blank = empty & ((text.str.count_matches(mark) == 0) | (layout.separator == " "))
        blank &= ~text.str.contains('"', literal=True)
        doubtful = empty & ~blank
        gap = rf'(^|{mark}) *("")? *({mark}|$)'
        if doubtful.any() and text.filter(~empty).str.contains(gap).any():
            return _without(lines, blank)  # This file does spell missing values as empty cells.
    _refuse(
        lines,
        doubtful,
        "this may be an empty row or a row of missing values; delete it, or write nan in it",
    )
    return _without(lines, blank)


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


def _check_quotes(lines: pl.DataFrame, tidy: pl.Series, layout: Layout) -> None:
    if tidy.str.contains('"', literal=True).any():
        mark = re.escape(layout.separator)
        cell = rf'(?:{_QUOTED}|[^"{mark}]*)'
        stray = ~tidy.str.contains(rf"^{cell}(?:{mark}{cell})*$")
        _refuse(lines, stray, 'a stray quote; put the cell in quotes, and write " in it as ""')


def _read_columns(lines: pl.DataFrame, layout: Layout) -> list[pl.Series]:
    """A block of lines at a time, to keep the copies small."""
    if lines.is_empty():
        return [pl.Series(dtype=pl.String)] * layout.width
    step = max(1, _BLOCK_BYTES * len(lines) // (int(lines["text"].str.len_bytes().sum()) + 1))
    blocks = [_read_block(block, layout) for block in lines.iter_slices(step)]
    return pl.concat(blocks, rechunk=False).get_columns()


def _read_block(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    text = _tidy(lines["text"], layout)
    _check_quotes(lines, text, layout)
    widths = _widths(text, layout)
    if (ragged := widths != layout.width).any():
        model = f"the header on line {layout.header_line}" if layout.header else "the first row"
        found = widths.filter(ragged)[0]
        _refuse(lines, ragged, f"{model} has {layout.width} columns, but this row has {found}")
    # The blank line keeps polars from taking a row that starts "x^" for compressed data.
    return pl.read_csv(
        ("\n" + text.str.join("\n")[0] + "\n").encode(),
        skip_lines=1,
        has_header=False,
        separator=layout.separator,
        schema={str(i): pl.String for i in range(layout.width)},
    )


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
        raise BadLine(lines["line"].filter(wrong)[0], problem)


def _without(lines: pl.DataFrame, unwanted: pl.Series) -> pl.DataFrame:
    return lines.filter(~unwanted) if unwanted.any() else lines

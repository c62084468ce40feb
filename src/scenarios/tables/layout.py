"""What a file's first lines say of its separator, its header and where its rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from scenarios.tables.names import Names
from scenarios.tables.values import MISSING

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][+-]?\d+)?")
_VALUE = re.compile(rf"{_NUMBER.pattern}|[+-]?(nan|inf|infinity)|true|false|\d{{4}}-\d\d-.*", re.I)
_MOST_TITLES = 20
_SURE_COUNT = 10

Rows = dict[int, list[str]]
"""Cells by line number."""


class BadLine(Exception):
    """Its arguments are the line's number and the problem."""


@dataclass
class Layout:
    separator: str
    """A space stands for any run of spaces and tabs."""
    width: int
    header: list[str] | None = None
    header_line: int = 0
    """Rows begin after it."""
    named: bool = True
    """False where the header only numbers the columns."""


def find_layout(
    lines: dict[int, str], comments: dict[int, str], names: Names, numeric: bool
) -> Layout:
    """From the first lines that hold something and the comments among them, by line number."""
    separator = _separator(list(lines.values()), names, numeric)
    rows = {line: _split(text, separator) for line, text in lines.items()}
    width = _usual_width(list(rows.values()))[0]
    if line := _named_header(rows, width, names) or _words_over_values(rows, width, numeric):
        return Layout(separator, len(rows[line]), rows[line], line)
    if rows and _is_numbered_header(rows, separator, names, numeric):
        return Layout(separator, len(rows[min(rows)]), rows[min(rows)], min(rows), named=False)
    first_row = next((line for line in rows if not _is_title(rows[line], width)), None)
    if not any(map(all_values, rows.values())):
        first_row = min(rows, default=None)  # Among words, nothing marks a line as a title.
    for line in sorted(comments, reverse=True):
        if first_row is None or line < first_row:
            cells = _commented_names(comments[line], separator, names)
            if width in (0, len(cells)) and names.fill(cells):
                return Layout(separator, len(cells), cells, line)
    return Layout(separator, len(rows[min(rows)]) if rows else 0)


def _split(text: str, separator: str) -> list[str]:
    text = text.replace("\t", " ").strip() if separator == " " else text
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A huge cell or a stray quote. Reading the rows will tell which.
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest width and its count. Ties go to later rows, since titles come first."""
    return (Counter(len(row) for row in reversed(rows)).most_common(1) or [(0, 0)])[0]


def _separator(lines: list[str], names: Names, numeric: bool) -> str:
    """The mark that splits a line into the expected names, or else splits most lines alike."""
    if not lines:
        return ","
    if numeric and names.count(lines[:1]) and all(map(_NUMBER.fullmatch, lines[1:])):
        return ";"  # One named column, so its commas are decimal.
    scores = {}
    for mark in "\t;,| ":
        rows = [_split(line, mark) for line in lines]
        width, count = _usual_width(rows)
        named = max(names.count(row) for row in rows[:_MOST_TITLES])
        padding = mark.isspace() and "".join(rows[-1][:1]).endswith((",", ";"))
        if width > 1 or (named > 1 and mark != " "):
            scores[mark] = (named if named > 1 else 0, not padding, count)
    # Ids and titles hold spaces too, so spaces separate only where nothing else does, or where
    # they leave nothing but numbers: "1,5 2,5".
    last = _split(lines[-1], " ")
    numbers = len(last) > 1 and all(_NUMBER.fullmatch(cell) and cell[0] != "," for cell in last)
    if " " in scores and numbers and not scores.get(",", [0])[0]:
        scores.pop(",", None)
    elif set(scores) - {" ", "\t"} or (len(names) == 1 and not all_values(last[:1])):
        scores.pop(" ", None)
    return max(scores, key=scores.__getitem__, default=",")


def _named_header(rows: Rows, width: int, names: Names) -> int | None:
    """The line with the most of the expected names, above the first row of values."""
    best, most, like_rows = None, 0, 0
    for line, cells in list(rows.items())[:_MOST_TITLES]:
        count = names.count(cells)
        # One name alone may be an id, in a row of other ids or numbers.
        late = like_rows > (width == 1)
        an_id = count == 1 and (late or any(map(is_value, cells)) or _recurs(rows, line))
        in_a_title = count == 1 and not _spans(rows, line, width)
        if count > most and not an_id and not in_a_title:
            # A title may split into as many cells as a row, but a single word may be an id.
            words = not all_values([row[0] for at, row in rows.items() if at > line])
            if like_rows > (0 if width == 1 and words else 2):
                raise BadLine(line, "this looks like a header, but there are rows above it")
            best, most = line, count
        if all_values(cells) or (best and len(rows[best]) == width and names.fill(rows[best])):
            break
        like_rows += not _is_title(cells, width)
    return best


def _words_over_values(rows: Rows, width: int, numeric: bool) -> int | None:
    """The line of words that stands above a column of numbers or dates."""
    for line, cells in list(rows.items())[:_MOST_TITLES]:
        if _spans(rows, line, width) and not any(map(is_value, cells)) and not _recurs(rows, line):
            below = [row for other, row in rows.items() if other > line and len(row) == width]
            for name, *column in zip(cells, *below, strict=True):
                if is_word(name) and (numeric or all_values(column)):
                    return line
            if not cells[0] and not numeric and _is_index([row[0] for row in below]):
                return line
        if not _is_title(cells, width):
            break
    return None


def _is_numbered_header(rows: Rows, separator: str, names: Names, numeric: bool) -> bool:
    """Whether the first line is pandas' "0,1,2" or ",0,1,2" for columns without names."""
    first, *below = rows.values()
    numbers = first if first[0] else first[1:]
    counts_up = numbers == [str(i) for i in range(len(numbers))]
    if not counts_up or not below or (len(first) == 1 and not numeric):
        return False
    if not first[0]:
        return _is_index([row[0] for row in below])
    # pandas writes every float with a point, so a row of bare integers is not one of them.
    unlike = not any(cell.lstrip("-").isdigit() for row in below for cell in row)
    if unlike and (len(first) > 2 or not numeric):
        return True
    # No real row counts this far by chance, unless the next goes on counting.
    if len(first) >= _SURE_COUNT and below[0][0] != str(len(first)):
        return True
    # A count often starts at 0, and an edge list at "0,1" or "0 1 2". Those are rows, with a note.
    # So is the line where the caller knows no columns by their place, and must count the rows.
    usual = len(first) == 1 if numeric else len(first) == 2 or separator.isspace() or len(names) < 2
    if usual and not unlike:
        return False
    fix = "write its 0 as 0.0" if numeric else "put a line of column names above it"
    raise BadLine(
        min(rows),
        "this may be a row, or pandas' numbers for the columns; delete it if it is a header, "
        f"or else {fix}",
    )


def _commented_names(text: str, separator: str, names: Names) -> list[str]:
    """A sign at the start may comment the header out, or belong to a name: "% fat"."""
    readings = [
        _split(spelling, mark)
        for mark in (separator, ",", "\t", " ")
        for spelling in (text.lstrip("#% \t"), text)
    ]
    return max(readings, key=names.count)


def is_value(cell: str) -> bool:
    """A number or a date: what a column's name is not."""
    return bool(_VALUE.fullmatch(cell))


def is_word(cell: str) -> bool:
    """What a column's name may be. "1.5x" and "#REF!" are bad numbers, not names."""
    return not (cell.lower() in MISSING or re.match(r"[-+.#\d]", cell) or is_value(cell))


def all_values(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return bool(filled) and all(map(is_value, filled))


def _is_index(cells: list[str]) -> bool:
    return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)


def _is_title(cells: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    return not all_values(cells) and (len(filled) != width or any(" " in cell for cell in cells))


def _spans(rows: Rows, line: int, width: int) -> bool:
    """Whether this line has a cell over each column in use, as a padded title has not."""
    full = [row for row in rows.values() if len(row) == width]
    gaps = [i for i, cell in enumerate(rows[line]) if i and not cell]
    return len(rows[line]) == width and not any(row[i] for row in full for i in gaps)


def _recurs(rows: Rows, line: int) -> bool:
    """Whether a word of this line is found in a different row below it, as ids are."""
    words = set(rows[line]) - {""}
    return any(words & set(row) for at, row in rows.items() if at > line and row != rows[line])

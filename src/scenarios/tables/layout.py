"""What a file's first lines say of its separator, its header and where its rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from scenarios.tables.names import Names
from scenarios.tables.values import MISSING

COMMENT = r"^\s*(#($|[^N]|N($|[^/]))|%|sep=.$)"
"""Excel writes #N/A for a missing value, and may name its separator in a first line."""

_NUMBER = r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][+-]?\d+)?"
_VALUE = re.compile(rf"{_NUMBER}|[+-]?(nan|inf|infinity)|true|false|\d{{4}}-\d\d-\d\d.*", re.I)
_MOST_TITLES = 20


class Unclear(Exception):
    """Its arguments are a line's number and the problem."""


@dataclass
class Layout:
    separator: str = ","
    """A space stands for any run of spaces and tabs."""
    width: int = 0
    header: list[str] | None = None
    header_line: int = 0
    """Rows begin after it."""
    named: bool = True
    """False where the header only numbers the columns."""


def find_layout(lines: dict[int, str], names: Names, numeric: bool) -> Layout:
    """`lines` are the first that are not blank, by their numbers."""
    comments = {n: text for n, text in lines.items() if re.match(COMMENT, text)}
    plain = {n: text for n, text in lines.items() if n not in comments and text.strip(',;" \t')}
    separator = _separator(list(plain.values()), names)
    rows = {number: _split(text, separator) for number, text in plain.items()}
    width = _usual_width(list(rows.values()))[0]
    if line := _named_header(rows, names) or _text_over_values(rows, width):
        return Layout(separator, len(rows[line]), rows[line], line)
    if line := _numbered_header(rows, numeric):
        return Layout(separator, len(rows[line]), rows[line], line, named=False)
    for line in sorted(comments, reverse=True):
        text = comments[line].lstrip("#% \t")
        for cells in (_split(text, mark) for mark in (separator, ",", " ")):
            if (
                line < min(rows, default=line + 1)
                and width in (0, len(cells))
                and names.fill(cells)
            ):
                return Layout(separator, len(cells), cells, line)
    return Layout(separator, len(next(iter(rows.values()), [])))


def is_value(cell: str) -> bool:
    """A number or a date: what a column's name is not."""
    return bool(_VALUE.fullmatch(cell))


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


def _separator(lines: list[str], names: Names) -> str:
    """The mark that splits a line into the expected names, or else most lines alike."""
    splits = {mark: [_split(line, mark) for line in lines] for mark in "\t;,| "}
    scores = {}
    for mark, rows in splits.items():
        width, count = _usual_width(rows)
        named = max((names.count(row) for row in rows[:_MOST_TITLES]), default=0)
        padding = mark.isspace() and width > 1 and rows[-1][0].endswith((",", ";"))
        if (width > 1 or named > 1) and not padding:
            scores[mark] = (named if named > 1 else 0, count)
    # Ids and titles hold spaces too, so spaces separate only where nothing else does, or where
    # all that they leave is numbers: "1,5 2,5".
    if " " in scores and not scores[" "][0] > max(scores.get(m, (0, 0))[0] for m in "\t;,|"):
        last = splits[" "][-1]
        if (
            set(scores) - {" ", "\t"} and not all(re.fullmatch(_NUMBER, cell) for cell in last)
        ) or (len(names) == 1 and not is_value(last[0])):
            del scores[" "]
        else:
            scores.pop(",", None)
    return max(scores, key=scores.__getitem__, default=",")


def _named_header(rows: dict[int, list[str]], names: Names) -> int | None:
    """The line with the most of the expected names, among those above the first row of values."""
    best, most, only_titles = None, 0, True
    for line, cells in list(rows.items())[:_MOST_TITLES]:
        count = names.count(cells)
        # One name alone may be an id, in a row of other ids or numbers.
        alone = count == 1 and (not only_titles or any(map(is_value, cells)))
        if count > most and not alone:
            best, most = line, count
        if _all_values(cells) or (best and names.fill(rows[best])):
            break
        only_titles &= _is_title(cells, _usual_width(list(rows.values()))[0])
    return best


def _text_over_values(rows: dict[int, list[str]], width: int) -> int | None:
    """The line of words that stands right above a column of numbers or dates."""
    lines, cells = list(rows), list(rows.values())
    for at, row in enumerate(cells[:_MOST_TITLES]):
        if len(row) == width and not any(map(is_value, row)):
            below = [other for other in cells[at + 1 :] if len(other) == width]
            for name, *column in zip(row, *below, strict=True):
                if name.lower() not in MISSING and _all_values(column):
                    return lines[at]
        if not _is_title(row, width):
            break
    return None


def _numbered_header(rows: dict[int, list[str]], numeric: bool) -> int | None:
    """The line "0,1,2" or ",0,1,2", which pandas writes for columns without names."""
    if not rows:
        return None
    line, (first, *below) = min(rows), rows.values()
    numbers = first[1:] if not first[0] else first
    if numbers != [str(i) for i in range(len(numbers))] or len(first) < 2 or not below:
        return None
    if not first[0]:
        index = [row[0] for row in below]
        return line if all(map(str.isdigit, index)) and len(set(index)) == len(index) else None
    # pandas writes every float with a point, so a row of bare integers is not one of them.
    unlike = not any(cell.lstrip("-").isdigit() for row in below for cell in row)
    if numeric and unlike != (len(first) > 2):
        raise Unclear(
            line,
            "this may be a row or pandas' numbers for the columns; delete it if it is a header, "
            "or else write its 0 as 0.0",
        )
    return line if unlike else None


def _all_values(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return bool(filled) and all(map(is_value, filled))


def _is_title(cells: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    return not _all_values(cells) and (len(filled) != width or any(" " in cell for cell in cells))

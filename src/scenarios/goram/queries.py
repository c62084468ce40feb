"""The client's queries, one a line."""

import csv
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actors import BadInput
from protocols.goram.queries import Time
from scenarios.files import read_text
from scenarios.tables import parse_time

MAX_CYCLE = 1_000

_FORMS = {
    "edge": "A B",
    "neighbors": "A",
    "count": "A",
    "degree": "A",
    "cycle": "A B C …",
    "range": "A FROM TO",
}


@dataclass(frozen=True)
class Question:
    """A query as it was written."""

    place: str
    text: str
    kind: str
    ids: list[str]
    period: tuple[Time, Time] | None


def read_questions(source: Any) -> list[Question]:
    """A path, or strings. Empty lines and those that start with # are skipped."""
    if isinstance(source, os.PathLike):
        origin, lines = f"{source}, line", read_text(Path(source)).split("\n")
    elif isinstance(source, Iterable):
        origin, lines = "queries, item", list(source)
    else:
        raise BadInput(f"queries: expected a path or a list of strings, not {source!r:.60}")
    questions = []
    for number, line in enumerate(lines, 1):
        place = f"{origin} {number}"
        try:
            if words := _split(line):
                questions.append(_parse(place, line.strip(), words))
        except (BadInput, csv.Error) as error:
            raise BadInput(f"{place}: {error}") from None
    return questions


def _split(line: Any) -> list[str]:
    """Spaces separate words, unless a comma, a semicolon or a tab follows the first."""
    if not isinstance(line, str):
        raise BadInput(f"a query is a string such as 'edge 1 2', not {line!r:.60}")
    line = line.strip()
    if line.startswith("#"):
        return []
    marked = re.match(r'"?\w*"? *([,;\t])', line)
    line, mark = (line, marked[1]) if marked else (re.sub(r"[\t\xa0]", " ", line), " ")
    reader = csv.reader([line.rstrip(mark)], delimiter=mark, skipinitialspace=True, strict=True)
    return [word.strip() for word in next(reader)]


def _parse(place: str, text: str, words: list[str]) -> Question:
    kind, *terms = words
    kind = kind.lower().replace("neighbours", "neighbors")
    if kind not in _FORMS:
        raise BadInput(f"{words[0]!r:.60} is not a query; give one of {', '.join(_FORMS)}")
    expected = max(len(terms), 1) if kind == "cycle" else len(_FORMS[kind].split())
    if len(terms) != expected or not all(terms):
        raise BadInput(f"expected '{kind} {_FORMS[kind]}', not {text!r:.80}")
    if len(terms) > MAX_CYCLE:
        raise BadInput(f"a cycle of {len(terms):,} vertices is over the limit of {MAX_CYCLE:,}")
    if kind == "range":
        return Question(place, text, kind, terms[:1], (parse_time(terms[1]), parse_time(terms[2])))
    return Question(place, text, kind, terms, None)

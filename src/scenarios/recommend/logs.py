"""Users' click logs, and the generated one of the built-in example."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from actors import BadInput
from protocols.recommender.clicks import Clicks
from scenarios.tables import Table, compare_spellings, read_table

# Best first. A user stands for a session, and a date for a time, only where there is no better.
COLUMNS = {
    "session": [
        *("session_id", "session_key", "user_session", "sid", "sequence", "sequence_id", "visit"),
        *("visit_id", "visitor", "visitor_id", "user", "user_id"),
    ],
    "item": ["item_id", "item_key", "product", "product_id", "sku", "article_id", "aid"],
    "time": [
        *("timestamp", "timeframe", "ts", "datetime", "event_time", "event_timestamp"),
        *("click_time", "clicked_at", "created_at", "unix_time", "date", "event_date"),
    ],
}
# Failing those, a name for a moment with a prefix or a unit. "dwell_time" is not one.
_LIKE_A_TIME = re.compile(
    r"((event|click|view|visit|action|log|server|client|unix|utc)[\W_]*)?"
    r"(time[\W_]*stamp|date[\W_]*time|time|date|ts|epoch)"
    r"[\W_]*(utc|gmt|unix|epoch|iso|[mun]?s|sec|seconds|millis)?\W*|[a-z]+ed[ _]at",
    re.I,
)


@dataclass(frozen=True)
class Log:
    """Clicks in order. Sessions are numbered by id, so the order of the rows does not matter."""

    origin: str
    notes: list[str]
    """How it was read: first, which columns were taken for what."""
    sessions: dict[str, int]
    """Each id's number, in the order of the file."""
    sequences: np.ndarray
    item_ids: pl.Series

    def clicks(self, known: pl.Series) -> Clicks:
        """Those on the `known` items, which are numbered in that order."""
        numbers = self.item_ids.cast(pl.Enum(known), strict=False).to_physical()
        items = numbers.cast(pl.Int64).fill_null(-1).to_numpy()
        return Clicks(self.sequences, items, len(self.sessions)).where(items >= 0)


def read_log(source: Any, label: str) -> Log:
    table = read_table(source, COLUMNS, label=label)
    if table.header is None and table.width > len(COLUMNS):
        raise BadInput(
            f"{table.origin} has {table.width} columns and no header; add one that names "
            "session_id, item_id and, if there is one, time"
        )
    sessions, items = table.text("session"), table.text("item")
    sequences = sessions.rank("dense").cast(pl.Int64).to_numpy() - 1
    firsts = sessions.arg_unique()
    time = _time_column(table)
    times = [] if time is None else list(table.times(time).T[::-1])
    order = np.lexsort([*times, sequences])  # stable, so equal times keep the rows' order
    columns = {"session": table.find("session"), "item": table.find("item"), "time": time}
    taken = [f"{name} is {table.title(at)}" for name, at in columns.items() if at is not None]
    reading = f"--{label}: {', '.join(taken)}{'' if times else ', and the rows give the order'}."
    return Log(
        origin=table.origin,
        notes=[reading, *table.notes, *compare_spellings({table.origin: sessions.gather(firsts)})],
        sessions=dict(zip(sessions.gather(firsts), sequences[firsts].tolist(), strict=True)),
        sequences=sequences[order],
        item_ids=items.gather(order),
    )


def _time_column(table: Table) -> int | None:
    if (found := table.find("time")) is not None:
        return found
    alike = [at for at, name in enumerate(table.header or []) if _LIKE_A_TIME.fullmatch(name)]
    if len(alike) > 1:
        both = " and ".join(map(table.title, alike[:2]))
        raise BadInput(f"{table.origin}: {both} could both be the time; name one of them time")
    return alike[0] if alike else None


def generated_log(sessions: int, seed: int) -> Log:
    """Each visitor browses one of 12 shelves of 5 items, and now and then strays."""
    random = np.random.default_rng(seed)
    session = np.repeat(np.arange(sessions), random.integers(2, 7, sessions))
    shelf = random.integers(12, size=sessions)[session]
    shelf = np.where(random.random(len(shelf)) < 0.1, random.integers(12, size=len(shelf)), shelf)
    columns = {
        "session": [f"visit-{each + 1}" for each in session],
        "item": [f"{'ABCDEFGHIJKL'[each]}{random.integers(1, 6)}" for each in shelf],
    }
    return read_log(columns, "the generated clicks")

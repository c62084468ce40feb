"""The templates. Everything put in one is escaped, so names from users' files stay text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from actors.analysis.critical import PARTS
from netsim.units import format_bytes, format_rate, format_seconds

LINE_COLOURS = (
    *("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777"),
    *("#0891b2", "#a16207", "#475569", "#65a30d", "#dc2626"),
)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"PARTS": PARTS, "LINE_COLOURS": LINE_COLOURS}
    environment.filters |= {
        "seconds": format_seconds,
        "bytes": format_bytes,
        "rate": format_rate,
        "commas": "{:,}".format,
        "percent": lambda part, whole: f"{100 * part / whole if whole else 0:.2f}%",
    }
    return environment

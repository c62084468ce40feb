"""Structured logs on the standard logger "roundwise", which is quiet until it is turned on."""

import logging
from collections.abc import Callable, MutableMapping
from typing import Any

LOGGER = logging.getLogger("roundwise")
_SHOWN = (str, bool, int, float, type(None))


def log_to_stderr(level: int = logging.DEBUG) -> None:
    """Show parties' events; at DEBUG, every send and receipt as well."""
    LOGGER.handlers = [logging.StreamHandler()]
    LOGGER.setLevel(level)


def bind_logger(party: str, lane: str, now: Callable[[], float]) -> Any:
    """A structlog logger whose events carry the party, the lane and the party's time."""
    import structlog

    def stamp(_logger: Any, _level: str, event: MutableMapping[str, Any]) -> dict[str, Any]:
        """Arrays, bytes and other objects may be secret, so only their types are shown."""
        shown = {k: v if type(v) in _SHOWN else f"<{type(v).__name__}>" for k, v in event.items()}
        return shown | {"party": party, "lane": lane, "time": now()}

    render = structlog.processors.KeyValueRenderer(key_order=["time", "party", "lane", "event"])
    return structlog.wrap_logger(
        LOGGER, [structlog.stdlib.filter_by_level, stamp, render], structlog.stdlib.BoundLogger
    ).bind()

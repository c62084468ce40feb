"""The wrapper round every engine method that communicates."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, cast

from actors import LaneConflict, Party

Operation = TypeVar("Operation", bound=Callable[..., Coroutine[Any, Any, Any]])

# By lane and not by engine: two engines on one lane would mix their messages just the same.
_in_flight: dict[Party, asyncio.Task[Any] | None] = {}


def operation(function: Operation) -> Operation:
    """Keep a lane to one operation at a time, and run the outermost in the engine's `scope`."""

    @functools.wraps(function)
    async def guarded(mpc: Any, *args: Any, **kwargs: Any) -> Any:
        lane, task = mpc.me, asyncio.current_task()
        if lane in _in_flight:
            if _in_flight[lane] is not task:
                raise LaneConflict(
                    f"{function.__name__} began while another operation was in flight on the "
                    "same lane; give each its own with me.parallel and mpc.on(lane)"
                )
            return await function(mpc, *args, **kwargs)
        _in_flight[lane] = task
        try:
            with mpc.scope(function.__name__):
                return await function(mpc, *args, **kwargs)
        finally:
            del _in_flight[lane]

    return cast(Operation, guarded)

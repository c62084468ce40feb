"""Measures a thread's compute, less the work that a deployed party would not repeat."""

import builtins
import functools
import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter_ns, thread_time_ns
from typing import Any

from threadpoolctl import ThreadpoolController

_SYNC_NS = 50_000


class Stopwatch:
    """CPU time of the thread that made it."""

    __slots__ = ("_excluded", "_next_sync", "_offset", "_paused_at", "_pauses")

    def __init__(self) -> None:
        self._excluded = self._next_sync = self._offset = self._paused_at = self._pauses = 0

    def read(self) -> int:
        """Nanoseconds from an arbitrary origin.

        The thread's CPU clock is a system call, ten times dearer than the wall clock. Between
        readings of it the wall clock stands in, which is off by at most `_SYNC_NS`.
        """
        wall = perf_counter_ns()
        if wall >= self._next_sync:
            self._next_sync = wall + _SYNC_NS
            self._offset = thread_time_ns() - self._excluded - wall
        return wall + self._offset

    def pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = thread_time_ns()

    def resume(self) -> None:
        if self._pauses == 1:
            self._excluded += thread_time_ns() - self._paused_at
            self._next_sync = 0
        self._pauses -= 1


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.stopwatch = Stopwatch()


_thread = _PerThread()


@contextmanager
def measuring() -> Iterator[Stopwatch]:
    """This thread's stopwatch. Meanwhile native libraries are held to one thread, and imports,
    numba's compiler and full garbage collections stop the watch."""
    _hooks.acquire()
    try:
        yield _thread.stopwatch
    finally:
        _hooks.release()


class _Hooks:
    """The process-wide hooks, installed for as long as any thread measures."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._users = 0
        self._undo = ExitStack()
        self._import = builtins.__import__
        self._modules = 0

    def acquire(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._import = builtins.__import__
                builtins.__import__ = self._import_unmeasured
                self._undo.callback(setattr, builtins, "__import__", self._import)
                gc.callbacks.append(_skip_full_collection)
                self._undo.callback(gc.callbacks.remove, _skip_full_collection)
                self._adopt_libraries()

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()

    def _import_unmeasured(self, *args: Any, **kwargs: Any) -> Any:
        stopwatch = _thread.stopwatch
        stopwatch.pause()
        try:
            module = self._import(*args, **kwargs)
            if stopwatch._pauses == 1 and len(sys.modules) != self._modules:
                self._adopt_libraries()
            return module
        finally:
            stopwatch.resume()

    def _adopt_libraries(self) -> None:
        self._modules = len(sys.modules)
        self._undo.enter_context(_thread_pools(self._modules).limit(limits=1))
        if hasattr(sys.modules.get("numba"), "njit"):
            _skip_compiling()


_hooks = _Hooks()


@functools.lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import brings new ones."""
    return ThreadpoolController()


@functools.cache
def _skip_compiling() -> None:
    from numba.core import event

    class Compiling(event.Listener):
        def on_start(self, _event: event.Event) -> None:
            _thread.stopwatch.pause()

        def on_end(self, _event: event.Event) -> None:
            _thread.stopwatch.resume()

    # numba holds this lock both to compile and to load from its cache.
    event.register("numba:compiler_lock", Compiling())


def _skip_full_collection(stage: str, info: dict[str, int]) -> None:
    """A full collection walks every party's objects and the caller's, so it is no one party's."""
    if info["generation"] == 2:
        (_thread.stopwatch.pause if stage == "start" else _thread.stopwatch.resume)()

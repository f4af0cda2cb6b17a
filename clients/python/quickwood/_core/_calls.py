"""Calls into the C library: errors become exceptions, and Ctrl-C gets through.

Python runs signal handlers only between bytecodes, so during a long call they run on entry to the
progress callback, before any ``try`` in it could start. ctypes hands an exception from there to
``sys.unraisablehook``. For the length of a call we take that hook, keep the exception, cancel the
work, and raise it once the library has returned.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from ctypes import byref
from typing import Any, Protocol

from . import _log, _progress
from ._errors import CancelledError, LightGBMError
from ._native import ERROR_CANCELLED, Error, LogFunction, ProgressFunction, lib


class Signal(Protocol):
    """What ``threading.Event`` has for a listener."""

    def is_set(self) -> bool:
        """Say whether to stop."""


class _Thread(threading.local):
    pending: BaseException | None = None
    stop: Signal | None = None


_thread = _Thread()


def _on_log(_context: int | None, level: int, message: bytes) -> None:
    try:
        _log.from_library(level, message.decode(errors="replace"))
    except BaseException as error:  # a user's logger may raise anything
        _thread.pending = error


def _on_progress(_context: int | None, stage: bytes, done: int, total: int) -> bool:
    if _thread.pending is not None or (_thread.stop is not None and _thread.stop.is_set()):
        return False
    _progress.show_stage(stage.decode(errors="replace"), done, total)
    return True


@contextlib.contextmanager
def stopping_on(event: Signal) -> Iterator[None]:
    """Cancel this thread's calls once another sets `event`, as Ctrl-C does the main thread's."""
    _thread.stop = event
    try:
        yield
    finally:
        _thread.stop = None


def check_stop() -> None:
    """Raise if this thread is to stop, between calls too short to hear of it."""
    if _thread.stop is not None and _thread.stop.is_set():
        raise CancelledError("Cancelled during training")


class _Hook:
    """Stands in for ``sys.unraisablehook``, and passes on what is not from our callbacks."""

    __slots__ = ("previous",)

    def __init__(self) -> None:
        self.previous = sys.unraisablehook

    def __call__(self, event: sys.UnraisableHookArgs) -> None:
        traceback = event.exc_traceback
        if traceback is not None and traceback.tb_frame.f_globals is globals():
            _thread.pending = event.exc_value
        else:
            self.previous(event)


_LOG_CALLBACK = LogFunction(_on_log)
_PROGRESS_CALLBACK = ProgressFunction(_on_progress)
lib.qw_set_log_callback(_LOG_CALLBACK, None)


def call(function: Any, *arguments: Any) -> None:
    """Run a function of the library that returns a status, and raise if it fails."""
    error = Error()
    # Signal handlers run on the main thread alone, so no other thread touches the hook.
    hook = _Hook() if threading.get_ident() == threading.main_thread().ident else None
    try:
        if hook is not None:
            sys.unraisablehook = hook
        lib.qw_set_progress_callback(_PROGRESS_CALLBACK, None)
        status = function(*arguments, byref(error))
    finally:
        if hook is not None:
            sys.unraisablehook = hook.previous
        pending, _thread.pending = _thread.pending, None
        lib.qw_set_progress_callback(None, None)
        _progress.end_stages()
    if pending is not None:
        try:
            raise pending
        finally:
            del pending  # or the traceback would keep this frame's arguments in a cycle
    if status:
        kind = CancelledError if status == ERROR_CANCELLED else LightGBMError
        raise kind(error.message.decode(errors="replace"))

"""A one-line progress bar for terminals and notebooks. Logs and pipes never see it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from time import monotonic

DELAY_S = 0.5  # work that ends sooner draws nothing
PERIOD_S = 0.1
_CELLS = 16


class _Thread(threading.local):
    bar: Bar | None = None


_thread = _Thread()


def _is_watched() -> bool:
    choice = os.environ.get("QUICKWOOD_PROGRESS")
    if choice:
        return choice != "0"
    if threading.current_thread() is not threading.main_thread():
        return False
    workers = sys.modules.get("multiprocessing")
    if workers is not None and workers.parent_process() is not None:
        return False
    stream = sys.stderr
    if stream is None or stream.closed:
        return False
    return type(stream).__module__.startswith("ipykernel") or stream.isatty()


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (AttributeError, OSError, ValueError):
        return 100


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"


def _describe(label: str, done: int, total: int, elapsed_s: float) -> str:
    if total <= 0:
        return f"{label} {done:,} {_clock(elapsed_s)}"
    filled = _CELLS * min(done, total) // total
    left = _clock(elapsed_s * max(total - done, 0) / done) if done else "?"
    cells = "=" * filled + " " * (_CELLS - filled)
    return f"{label} [{cells}] {done:,}/{total:,} {_clock(elapsed_s)}, {left} left"


class Bar:
    """Shows how far some work is. Only a thread's outermost bar draws, and it leaves no trace."""

    __slots__ = ("_is_quiet", "_next_s", "_start_s", "_width")

    def __init__(self, *, quiet: bool = False) -> None:
        self._is_quiet = quiet
        self._start_s = monotonic()
        self._next_s = self._start_s + DELAY_S
        self._width = 0

    def __enter__(self) -> Bar:
        if _thread.bar is None:
            _thread.bar = self
        return self

    def __exit__(self, *exception: object) -> None:
        if _thread.bar is self:
            _thread.bar = None
            self.clear()

    def is_due(self) -> bool:
        """Say whether it is time for the next drawing."""
        return not self._is_quiet and monotonic() >= self._next_s

    def show(self, label: str, done: int, total: int, note: str = "") -> None:
        """Draw the bar if that is due. A `total` of 0 means that it is unknown."""
        if not self.is_due():
            return
        if _thread.bar is not self or not _is_watched():
            self._is_quiet = True
            return
        now_s = monotonic()
        self._next_s = now_s + PERIOD_S
        line, room = _describe(label, done, total, now_s - self._start_s), _columns() - 1
        if note and len(line) + 2 + len(note) <= room:  # a number cut short would mislead
            line += f"  {note}"
        line = line[:room].ljust(self._width)
        self._width = len(line)
        print("\r" + line, end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Rub the bar out until it is next shown."""
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
            self._width = 0


def hush(quiet: bool) -> contextlib.AbstractContextManager[object]:
    """Return a context in which no bar is drawn, or if `quiet` is false, one that does nothing."""
    return Bar(quiet=True) if quiet else contextlib.nullcontext()


def clear() -> None:
    """Make room for a line of text."""
    if _thread.bar is not None:
        _thread.bar.clear()


class _Stages(threading.local):
    bar: Bar | None = None


_stages = _Stages()


def show_stage(stage: str, done: int, total: int) -> None:
    """Show the progress of the C call that is running, unless larger work has a bar already."""
    if _thread.bar is None:
        _stages.bar = Bar().__enter__()
    if _stages.bar is not None:
        _stages.bar.show(stage, done, total)


def end_stages() -> None:
    """Remove the bar that ``show_stage`` has drawn, if any."""
    if _stages.bar is not None:
        _stages.bar.__exit__()
        _stages.bar = None

"""Locks that a forked child finds open.

A child has only the thread that forked, so a lock that another thread held would stay shut for
ever, over work that is half done. A fork therefore waits until the other threads have left their
locks. The wait is bounded, since they may be waiting for the thread that forks.
"""

from __future__ import annotations

import os
import threading
import time
import weakref

FORK_WAIT_S = 1.0


class Lock:
    """A reentrant lock.

    Attributes:
        is_torn: Whether this process was forked while another thread held it, so that what it
            guards may be in the middle of a change.
    """

    def __init__(self) -> None:
        self._inner = threading.RLock()
        self.is_torn = False
        _locks.add(weakref.ref(self, _locks.discard))

    def __enter__(self) -> None:
        self._inner.acquire()

    def __exit__(self, *_: object) -> None:
        self._inner.release()


class _Fork(threading.local):
    def __init__(self) -> None:
        self.taken: list[Lock] = []


_locks: set[weakref.ref[Lock]] = set()  # unlike a WeakSet, copied in one step
_fork = _Fork()


def _alive() -> list[Lock]:
    return [lock for reference in _locks.copy() if (lock := reference()) is not None]


def _take_all() -> None:
    until = time.monotonic() + FORK_WAIT_S
    for lock in _alive():
        if lock._inner.acquire(timeout=max(until - time.monotonic(), 0)):
            _fork.taken.append(lock)


def _release_all() -> None:
    while _fork.taken:
        _fork.taken.pop()._inner.release()


def _open_all() -> None:
    _release_all()
    for lock in _alive():
        if lock._inner.acquire(blocking=False):
            lock._inner.release()
        else:
            lock._inner, lock.is_torn = threading.RLock(), True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_open_all)

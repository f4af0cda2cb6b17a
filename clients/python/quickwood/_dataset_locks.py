"""Lets threads share Datasets: one at a time builds them, and starts its run on them."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

from ._core._locks import Lock

# Not in the Datasets, so that they can be pickled.
_locks: weakref.WeakKeyDictionary[Any, Lock] = weakref.WeakKeyDictionary()


def lock_of(dataset: Any) -> Lock:
    """Return one Dataset's lock. Whoever takes only this must not wait for another's."""
    return _locks.get(dataset) or _locks.setdefault(dataset, Lock())


def _with_references(datasets: tuple[Any, ...]) -> set[Any]:
    found, waiting = set(), list(datasets)
    while waiting:
        if (dataset := waiting.pop()) is not None and dataset not in found:
            found.add(dataset)
            waiting += [dataset.reference, dataset._own_reference]
    return found


@contextlib.contextmanager
def locked(*datasets: Any) -> Iterator[None]:
    """Hold these Datasets and their references, in an order that all threads keep to."""
    while True:
        held = _with_references(datasets)
        with contextlib.ExitStack() as stack:
            for dataset in sorted(held, key=id):
                stack.enter_context(lock_of(dataset))
            if _with_references(datasets) <= held:  # none got another reference while we waited
                yield
                return

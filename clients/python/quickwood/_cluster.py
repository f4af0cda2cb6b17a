"""This process's link to the others that it trains with."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Mapping
from ctypes import byref
from typing import Any

from . import _params
from ._calls import call
from ._native import ClusterHandle, encode, lib

Runs = list[tuple[int, int]]


class Cluster:
    """Connects to the ranks that `params` name. The link closes with the last reference to it."""

    def __init__(self, params: Mapping[str, Any], token: str | None = None) -> None:
        self.handle = ClusterHandle()
        secret = None if token is None else encode(token)
        call(lib.qw_cluster_join, _params.to_text(params), secret, byref(self.handle))
        self.rank: int = lib.qw_cluster_rank(self.handle)
        self.size: int = lib.qw_cluster_size(self.handle)


class _Thread(threading.local):
    cluster: Cluster | None = None
    runs: Runs | None = None


_thread = _Thread()


def join(params: Mapping[str, Any]) -> None:
    """Make the Datasets that this thread builds from now on span the ranks in `params`."""
    leave()
    _thread.cluster = Cluster(params)


def leave() -> None:
    """Undo ``join``."""
    _thread.cluster = _thread.runs = None


@contextlib.contextmanager
def using(cluster: Cluster, runs: Runs | None = None) -> Iterator[None]:
    """Build this thread's Datasets with `cluster`. `runs` place the training rows."""
    before = _thread.cluster, _thread.runs
    _thread.cluster, _thread.runs = cluster, runs
    try:
        yield
    finally:
        _thread.cluster, _thread.runs = before


def current_runs() -> Runs | None:
    """Return the runs that ``using`` has set."""
    return _thread.runs


def cluster_for(params: Mapping[str, Any]) -> Cluster | None:
    """Return the cluster that a training Dataset with these parameters belongs to, if any."""
    if _thread.cluster is not None:
        return _thread.cluster
    if _params.get(params, "machines") or int(_params.get(params, "num_machines", 1)) > 1:
        return Cluster(params)
    return None

"""This process's link to the others that it trains with."""

from __future__ import annotations

import contextlib
import io
import threading
from collections.abc import Iterator, Mapping
from ctypes import byref, c_size_t
from typing import Any

import numpy as np

from . import _params
from ._calls import call
from ._dtypes import HostArray
from ._native import ClusterHandle, Memory, encode, lib, view

Runs = list[tuple[int, int]]  # (first row among all ranks' rows, number of rows)
NETWORK = ("machines", "machine_list_filename", "num_machines", "local_listen_port")


class Cluster:
    """Connects to the ranks that `params` name. The link closes with the last reference to it.

    All ranks call each method together, except ``abort``.
    """

    def __init__(self, params: Mapping[str, Any], token: str | None = None) -> None:
        self.handle = ClusterHandle()
        secret = None if token is None else encode(token)
        wanted = _params.only(params, *NETWORK, "time_out", "verbosity")
        call(lib.qw_cluster_join, _params.to_text(wanted), secret, byref(self.handle))
        self.rank: int = lib.qw_cluster_rank(self.handle)
        self.size: int = lib.qw_cluster_size(self.handle)

    def abort(self, error: BaseException) -> None:
        """Make the other ranks raise an error that quotes this one."""
        reason = f"{type(error).__name__}: {error}".replace("\0", "")
        lib.qw_cluster_abort(self.handle, reason.encode(errors="replace"))

    def gather(self, values: Any) -> list[HostArray]:
        """Return every rank's array, in rank order. Nothing is pickled."""
        file, memory, sizes = io.BytesIO(), Memory(), (c_size_t * self.size)()
        np.save(file, np.asarray(values), allow_pickle=False)
        own = file.getvalue()
        call(lib.qw_cluster_share, self.handle, own, len(own), byref(memory), sizes)
        file = io.BytesIO(view(memory.value, sum(sizes)))
        return [np.load(file, allow_pickle=False) for _ in sizes]

    def joined(self, values: Any) -> HostArray:
        """Return all ranks' arrays end to end. An empty one may have any type and shape."""
        parts = self.gather(values)
        return np.concatenate([part for part in parts if part.size] or parts[:1])

    def union(self, values: HostArray) -> HostArray:
        """Return the sorted values that any rank has."""
        if values.dtype != object:
            return np.unique(self.joined(values))
        return np.unique(self.joined(values.tolist())).astype(object)

    def mean(self, value: float, n_rows: int) -> float:
        """Return the ranks' values averaged by their rows, or the one that they all have."""
        values, counts = np.array([part for part in self.gather([value, n_rows]) if part[1]]).T
        return float(values[0] if np.all(values == values[0]) else np.average(values, 0, counts))


class Whole:
    """Collects what is held for each row or query of a Dataset, in the order of all the rows."""

    def __init__(self, cluster: Cluster, runs: Runs | None, n_rows: int) -> None:
        self._cluster = cluster
        if runs is None:
            runs = [(sum(cluster.joined([n_rows]).tolist()[: cluster.rank]), n_rows)]
        own = self._own = np.array([run for run in runs if run[1]], np.int64).reshape(-1, 2)
        self._own_ends = own[:, 1].cumsum()
        firsts, self._lengths = cluster.joined(own).T
        self._order = firsts.argsort()
        self.n_rows = int(self._lengths.sum())

    def own(self, rows: HostArray) -> HostArray:
        """Return this rank's numbers for those of some rows of the whole that it holds."""
        is_chosen = np.zeros(self.n_rows, bool)
        is_chosen[rows] = True
        return np.flatnonzero(np.concatenate([[], *(is_chosen[a : a + n] for a, n in self._own)]))

    def _arranged(self, values: Any, lengths: HostArray) -> HostArray | None:
        everything = self._cluster.joined([] if values is None else values)
        pieces = np.split(everything, lengths.cumsum()[:-1])
        return np.concatenate([pieces[run] for run in self._order]) if everything.size else None

    def rows(self, values: HostArray | None) -> HostArray | None:
        """Return the values of all rows, or None if no rank has any."""
        return self._arranged(values, self._lengths)

    def queries(self, sizes: HostArray | None) -> HostArray | None:
        """Return the sizes of all queries, or None if no rank has any."""
        if sizes is None or not self._own_ends.size:
            sizes = np.empty(0, np.int32)
        ends = np.searchsorted(sizes.cumsum(), self._own_ends, "right")
        return self._arranged(sizes, self._cluster.joined(np.diff(ends, prepend=0)))


class _Thread(threading.local):
    cluster: Cluster | None = None


_thread = _Thread()


def join(params: Mapping[str, Any]) -> None:
    """Make the Datasets that this thread builds from now on span the ranks in `params`."""
    leave()
    _thread.cluster = Cluster(params)


def leave() -> None:
    """Undo ``join``."""
    _thread.cluster = None


def current() -> Cluster | None:
    """Return the cluster that ``join`` or ``using`` has given this thread."""
    return _thread.cluster


@contextlib.contextmanager
def telling(cluster: Cluster | None) -> Iterator[None]:
    """Pass an exception on to the other ranks, which would otherwise wait for this one."""
    try:
        yield
    except BaseException as error:
        if cluster is not None:
            cluster.abort(error)
        raise


@contextlib.contextmanager
def using(cluster: Cluster | None) -> Iterator[None]:
    """Build this thread's Datasets with `cluster`, and tell it of an exception."""
    before, _thread.cluster = _thread.cluster, cluster
    try:
        with telling(cluster):
            yield
    finally:
        _thread.cluster = before


def _is_listed(params: Mapping[str, Any]) -> bool:
    return bool(_params.get(params, "machines") or _params.get(params, "machine_list_filename"))


def names_others(params: Mapping[str, Any]) -> bool:
    """Say whether the parameters ask for training with other processes."""
    count = _params.number(params, "num_machines")
    return _is_listed(params) if count is None else int(count) > 1


def cluster_for(params: Mapping[str, Any]) -> Cluster | None:
    """Return the cluster that a training Dataset with these parameters belongs to, if any.

    Running under torchrun is not enough: one rank of such a job may train a model of its own.
    """
    if _thread.cluster is not None:
        return _thread.cluster
    return Cluster(params) if names_others(params) else None

"""What a Dask worker does for one ``fit``: it becomes a rank, and trains on the parts it holds."""

from __future__ import annotations

import dataclasses
import pickle
import socket
import threading
from typing import Any

import numpy as np

from .._core import _calls, _cluster, _params
from .._input import _device, _tables
from ..sklearn._inputs import Sample
from ._collections import need

FIELDS = ("y", "weight", "init_score", "group")

# One set's parts on one worker: "X" and each field map to a list, and "numbers" lists the parts'
# places in the set. A worker with no part gets an empty one. Dask finds futures in such a dict.
Share = dict[str, list[Any]]


class _Run:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self.reservation: socket.socket | None = None

    def free_port(self) -> None:
        if self.reservation is not None:
            self.reservation.close()


_runs: dict[str, _Run] = {}


def reserve_port(run_id: str, host: str) -> int:
    """Find a free port at `host`, and keep it from others until the run starts."""
    found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    family, kind, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    reservation = _runs[run_id].reservation = socket.socket(family, kind)
    reservation.bind(address)
    return int(reservation.getsockname()[1])


def open_run(run_id: str) -> None:
    """Make room for a run, before anything that ``close_run`` has to undo."""
    _runs.setdefault(run_id, _Run())


def close_run(run_id: str) -> None:
    """Stop the run's ranks in this process, if they are still at work."""
    if (run := _runs.pop(run_id, None)) is not None:
        run.stop.set()
        run.free_port()


def emptied(part: Any) -> Any:
    """Return a part's columns and types without its rows."""
    rows = part.tocsr() if _tables.is_sparse(part) else getattr(part, "iloc", part)
    return rows[:0].copy()


def _joined(parts: list[Any]) -> Any:
    arrays = [getattr(part, "values", part) for part in parts]
    return np.concatenate([a if _device.is_on_gpu(a) else np.asarray(a) for a in arrays])


def _check_lengths(share: Share) -> None:
    for name in share.keys() & set(FIELDS):
        for number, table, part in zip(share["numbers"], share["X"], share[name], strict=False):
            n_rows = int(part.sum()) if name == "group" else len(part)
            if n_rows != table.shape[0]:
                raise ValueError(
                    f"Partition {number} of X has {table.shape[0]} rows, but that of {name} "
                    f"accounts for {n_rows}; they must be partitioned alike"
                )


def _runs_of(share: Share, cluster: _cluster.Cluster) -> _cluster.Runs:
    own = [
        (number, table.shape[0])
        for number, table in zip(share["numbers"], share["X"], strict=False)
    ]
    numbers, lengths = cluster.joined(np.array(own, np.int64).reshape(-1, 2)).T
    lengths = lengths[numbers.argsort()]
    firsts = lengths.cumsum() - lengths
    return [(int(firsts[number]), n_rows) for number, n_rows in own if n_rows]


def _sample(outline: Sample, share: Share, cluster: _cluster.Cluster) -> Sample:
    _check_lengths(share)
    fields = {name: _joined(share[name]) for name in FIELDS if name in share}
    return dataclasses.replace(outline, X=share["X"], runs=_runs_of(share, cluster), **fields)


def _fit(job: bytes, shares: list[Share | None], cluster: _cluster.Cluster) -> Any:
    estimator, fitting = pickle.loads(job)
    samples: list[Sample] = []
    for outline, share in zip([fitting.training, *fitting.validation], shares, strict=True):
        samples.append(samples[0] if share is None else _sample(outline, share, cluster))
    fitting.training, *fitting.validation = samples
    if _params.get(estimator.get_params(), "num_threads") is None:
        estimator.set_params(n_jobs=need("distributed").get_worker().state.nthreads)
    return estimator._fit(fitting)


def train(run_id: str, network: dict[str, Any], job: bytes, shares: list[Share | None]) -> Any:
    """Train as one rank. Rank 0 returns the fitted estimator, and the others None.

    Args:
        run_id: As given to ``open_run``.
        network: The parameters for joining the other ranks, and their ``token``.
        job: A local estimator and its ``Fitting`` without data, pickled, so that ranks in one
            process do not share the state of callbacks.
        shares: The training set's and each validation set's; None stands for the training set.
    """
    run = _runs[run_id]
    # Runs that each held one worker's only thread and waited for another's would never end.
    need("distributed").secede()
    if network["machines"][0] == "rank=0":
        run.free_port()
    with _calls.stopping_on(run.stop):
        cluster = _cluster.Cluster(network, network["token"])
        with _cluster.using(cluster):
            fitted = _fit(job, shares, cluster)
    return fitted if cluster.rank == 0 else None

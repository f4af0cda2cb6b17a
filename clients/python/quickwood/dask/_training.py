"""The client's side of ``fit``: starts a rank on each worker that holds some of the parts."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import secrets
import uuid
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .._core import _log, _params
from .._core._errors import LightGBMError
from ..sklearn._inputs import Sample
from ..sklearn._model import Fitting
from . import _collections, _worker
from ._collections import need

_POLL_S = 0.5
_GRACE_S = 3.0  # for the rank that caused a failure to report it too

Parts = dict[str, list[Any]]  # "X" and each field that a set has, as futures


def _start_computing(client: Any, sample: Sample, prefix: str) -> Parts:
    features = _collections.by_rows(sample.X, prefix + "X")
    collections = {"X": features}
    for name in _worker.FIELDS:
        if name == "y" or getattr(sample, name) is not None:
            field, per_row = getattr(sample, name), name != "group"
            argument = prefix + ("sample_weight" if name == "weight" else name)
            collections[name] = _collections.alongside(features, field, argument, per_row=per_row)
    return {name: _collections.futures(client, data) for name, data in collections.items()}


def _holders(client: Any, sets: list[Parts | None]) -> list[list[str]]:
    """Wait for the parts. Return, for each set, the worker that holds each part of its features."""
    futures = [future for parts in sets if parts for field in parts.values() for future in field]
    need("distributed").wait(futures)
    for future in futures:
        if future.status != "finished":
            future.result()  # which raises what went wrong
    where = client.who_has(futures)
    load: Counter[str] = Counter()

    def choose(future: Any) -> str:
        if not where.get(future.key):
            raise LightGBMError("A partition was lost with its worker. Call fit again")
        worker = str(min(sorted(where[future.key]), key=load.__getitem__))
        load[worker] += 1
        return worker

    return [[choose(future) for future in parts["X"]] if parts else [] for parts in sets]


def _share(client: Any, parts: Parts, holders: list[str], worker: str) -> _worker.Share:
    numbers = [number for number, holder in enumerate(holders) if holder == worker]
    share = {
        name: [futures[number] for number in numbers]
        or [client.submit(_worker.emptied, futures[0])]
        for name, futures in parts.items()
    }
    return {**share, "numbers": numbers}


def _host(worker: str) -> str:
    if worker.startswith("inproc:"):
        return "127.0.0.1"
    return str(need("distributed.comm").get_address_host(worker))


def _listed_ports(machines: Any, hosts: list[str]) -> list[int]:
    entries = machines.split(",") if isinstance(machines, str) else sorted(machines)
    if len(set(entries)) < len(entries):
        raise ValueError(f"Found duplicates in 'machines' ({machines})")
    ports: dict[str, list[int]] = {}
    for host, _, port in (entry.strip().rpartition(":") for entry in entries):
        if not port.isdigit():
            raise ValueError(f"A machine is written address:port; got {machines!r}")
        ports.setdefault(host.strip("[]"), []).append(int(port))
    for host, n_workers in Counter(hosts).items():
        if len(ports.get(host, ())) < n_workers:
            raise ValueError(
                f"'machines' must list a port for each of the {n_workers} workers at {host}"
            )
    return [ports[host].pop(0) for host in hosts]


def _machines(client: Any, run_id: str, workers: list[str], params: Mapping[str, Any]) -> list[str]:
    hosts = [_host(worker) for worker in workers]
    if (machines := _params.get(params, "machines")) is not None:
        ports = _listed_ports(machines, hosts)
    elif (port := _params.number(params, "local_listen_port")) is not None:
        if len(set(hosts)) < len(hosts):
            raise LightGBMError(
                "'local_listen_port' was provided, but a machine has multiple Dask worker "
                "processes running on it. Leave it out, or list a port for each in 'machines'"
            )
        ports = [port] * len(hosts)
    else:  # the other ranks take any free port, and tell the first
        reserved = client.run(_worker.reserve_port, run_id, hosts[0], workers=workers[:1])
        ports = [reserved[workers[0]]] + [0] * (len(hosts) - 1)
    return [f"[{h}]:{p}" if ":" in h else f"{h}:{p}" for h, p in zip(hosts, ports, strict=True)]


def _wait(futures: list[Any], seconds: float, until: str) -> None:
    distributed = need("distributed")
    with contextlib.suppress(distributed.TimeoutError, distributed.CancelledError):
        distributed.wait(futures, seconds, until)


def _outcome(client: Any, tasks: list[Any], workers: list[str]) -> Any:
    """Return rank 0's result, or raise the failure that caused the others."""
    lost: list[str] = []
    while not lost and all(task.status in ("pending", "finished") for task in tasks):
        pending = [task for task in tasks if task.status == "pending"]
        if not pending:
            return tasks[0].result()
        _wait(pending, _POLL_S, "FIRST_COMPLETED")
        lost = sorted(set(workers) - set(client.nthreads()))
    if not lost:
        _wait(tasks, _GRACE_S, "ALL_COMPLETED")
        lost = sorted(set(workers) - set(client.nthreads()))
    if lost:
        raise LightGBMError(
            f"Rank {workers.index(lost[0])} is gone: the Dask worker {lost[0]} was killed or left "
            "during training"
        )
    errors = [task.exception() for task in tasks if task.status == "error"]
    if not errors:
        raise LightGBMError("Training was cancelled on the Dask cluster, or its data was lost")
    raise min(errors, key=lambda error: bool(re.match(r"Rank \d+ ", str(error))))


def _outline(sample: Sample) -> Sample:
    return Sample(None, None, class_weight=sample.class_weight)


def train(client: Any, estimator: Any, fitting: Fitting, params: Mapping[str, Any]) -> Any:
    """Fit a copy of a local `estimator` on the workers. `params` may say which ports to use."""
    for name in _params.only(params, "num_machines", "machine_list_filename"):
        _log.warning(
            f"Parameter {name} will be ignored: the Dask workers with data are the machines."
        )
    fitting.training.class_weight = estimator.class_weight
    sets: list[Parts | None] = [_start_computing(client, fitting.training, "")]
    for sample in fitting.validation:
        is_training = sample.is_same_as(fitting.training)
        sets.append(None if is_training else _start_computing(client, sample, "eval_"))
    holders = _holders(client, sets)
    workers = list(dict.fromkeys(worker for holder in holders for worker in holder))

    outlines = [_outline(sample) for sample in fitting.validation]
    fitting = dataclasses.replace(fitting, training=_outline(fitting.training), validation=outlines)
    job = need("cloudpickle").dumps((estimator, fitting))
    run_id = uuid.uuid4().hex
    network = {**_params.only(params, "time_out", "verbosity"), "token": secrets.token_hex(32)}
    tasks: list[Any] = []
    try:
        client.run(_worker.open_run, run_id, workers=workers)
        machines = _machines(client, run_id, workers, params)
        for rank, worker in enumerate(workers):
            own = {**network, "machines": [f"rank={rank}", *machines]}
            options = {"key": f"quickwood-fit-{run_id}-{rank}", "workers": [worker], "retries": 0}
            shares = [
                p and _share(client, p, h, worker) for p, h in zip(sets, holders, strict=True)
            ]
            tasks.append(client.submit(_worker.train, run_id, own, job, shares, **options))
            del shares
        return _outcome(client, tasks, workers)
    finally:
        client.cancel(tasks)
        # Released before the wait below, or the caller's next graph could reach the scheduler first
        # and name the same parts, optimised otherwise, which Dask does not survive.
        sets.clear()
        # A worker that has stalled must not hold up the error that says so.
        with contextlib.suppress(need("distributed").TimeoutError):
            client.sync(
                client.run, _worker.close_run, run_id, on_error="ignore", callback_timeout=_GRACE_S
            )

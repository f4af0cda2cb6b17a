"""Random jobs give the same trees however their rows are dealt to ranks, here threads on loopback."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_jobs import draw_job
from ranks import free_ports, trees

import quickwood as qw
from quickwood import _cluster


def together(size, work):
    """Returns what `work(cluster)` gives on each rank."""

    def rank_main(rank):
        machines = [f"rank={rank}", f"127.0.0.1:{port}", *["127.0.0.1:0"] * (size - 1)]
        cluster = _cluster.Cluster({"machines": machines, "time_out": 2, "verbosity": -1}, "secret")
        with _cluster.using(cluster):
            return work(cluster)

    with free_ports(1) as (port,), ThreadPoolExecutor(size) as pool:
        return list(pool.map(rank_main, range(size)))


def train_share(job, cluster, pieces):
    """`pieces` are this rank's stretches of queries, or of rows if there are no queries."""
    sizes = job.dataset.get("group", np.ones(len(job.y), int))
    starts = np.append(0, np.cumsum(sizes))
    queries = np.concatenate([np.arange(0), *(np.arange(*piece) for piece in pieces)])
    runs = [(starts[first], starts[end] - starts[first]) for first, end in pieces]
    rows = np.concatenate([np.arange(0), *(first + np.arange(n) for first, n in runs)])
    fields = dict(job.dataset)
    for name in fields.keys() & {"weight", "position"}:
        fields[name] = fields[name][rows]
    if "init_score" in fields:
        fields["init_score"] = fields["init_score"].reshape(-1, len(job.y))[:, rows].ravel()
    if "group" in fields:
        fields["group"] = sizes[queries]
    dataset = qw.Dataset(job.x[rows], job.y[rows], **fields)
    dataset._distribute(cluster, runs)
    return trees(
        qw.train(job.params | {"device_type": "cpu", "num_threads": 1}, dataset, job.rounds)
    )


def check_job(seed, folder, monkeypatch):
    job, rng = draw_job(seed, folder), np.random.default_rng(seed)
    if "group" in job.dataset:  # an empty query between two ranks' rows has no one place
        job.dataset["group"] = job.dataset["group"][job.dataset["group"] > 0]
    n_items = len(job.dataset.get("group", job.y))
    cuts = [0, *np.sort(rng.integers(0, n_items + 1, 5)), n_items]
    size = int(rng.integers(2, 5))
    owners = rng.integers(0, size, 6)
    monkeypatch.setenv("QUICKWOOD_DIVIDE_BYTES", str(seed % 2 << 30))

    def work(cluster):
        own = np.flatnonzero(owners == cluster.rank)
        return train_share(job, cluster, [(cuts[i], cuts[i + 1]) for i in own])

    expected = trees(job.train(device_type="cpu")).splitlines()
    for found in together(size, work):
        assert found.splitlines() == expected


@pytest.mark.parametrize("seed", range(24))
def test_interleaved_shares(seed, tmp_path, monkeypatch):
    check_job(seed, tmp_path, monkeypatch)


@pytest.mark.large
@pytest.mark.parametrize("seed", range(24, 600))
def test_many_more_interleaved_shares(seed, tmp_path, monkeypatch):
    check_job(seed, tmp_path, monkeypatch)

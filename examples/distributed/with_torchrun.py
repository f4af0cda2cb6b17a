"""One process for each GPU, or for each machine's CPUs, each with only its own rows.

    export QUICKWOOD_CLUSTER_TOKEN=$(openssl rand -hex 32)
    torchrun --nproc-per-node 2 with_torchrun.py

Any launcher will do that sets MASTER_ADDR, MASTER_PORT, WORLD_SIZE and RANK.
"""

import os

import numpy as np

import quickwood as lgb

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def own_rows(n_rows: int, seed: int) -> lgb.Dataset:
    """Stands for reading this rank's files."""
    X = np.array_split(np.random.default_rng(seed).standard_normal((n_rows, 5)), size)[rank]
    return lgb.Dataset(X, X[:, 0] + X[:, 1] * X[:, 2] > 0)


model = lgb.train(
    {"objective": "binary", "metric": "auc", "num_machines": size, "verbosity": 0},
    own_rows(8000, seed=0),
    num_boost_round=30,
    valid_sets=[own_rows(2000, seed=1)],
    callbacks=[lgb.early_stopping(5, verbose=False)],
)

if rank == 0:  # every rank has the whole model, and the metric over all rows
    print(f"AUC: {model.best_score['valid_0']['auc']:.6f}")

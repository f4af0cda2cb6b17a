"""Training runs that must come out the same however their rows are divided among ranks.

Run as a program, this is one rank: `ranks.py PLAN`, with the JSON that `launch` makes.
"""

import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np
from own_labels import labels_for

import quickwood as qw

N_ROWS, N_VALID = 2400, 480  # bagging draws in blocks of 1,024 rows, so shares cut through them
QUERIES = [1, 5, 12, 22]  # and again; every 40th row starts a query
BASE = {"num_leaves": 8, "max_bin": 31, "min_data_in_leaf": 5, "seed": 7, "verbosity": -1}
BASE |= {"num_threads": 1, "num_iterations": 3, "bin_construct_sample_cnt": 1000}
BAGGING = {"bagging_fraction": 0.6, "bagging_freq": 1}

CASES = {
    "bagging": {"objective": "binary", "metric": ["auc", "binary_logloss"], **BAGGING},
    "goss": {"data_sample_strategy": "goss", "learning_rate": 0.7, "feature_fraction": 0.7},
    "categories": {"objective": "multiclass", "num_class": 3, "categorical_feature": [4, 5]}
    | {"metric": ["auc_mu", "multi_error"], "min_data_per_group": 10},
    "ranking": {"objective": "lambdarank", "metric": ["ndcg", "map"], "eval_at": [3], **BAGGING},
    "renewal": {"objective": "quantile", "alpha": 0.7, "weighted": True, **BAGGING},
    "median": {"objective": "l1", "unit_weights": True},
    "balanced": {"objective": "binary", "is_unbalance": True, "metric": "average_precision"}
    | {"pos_bagging_fraction": 0.5, "neg_bagging_fraction": 0.8, "bagging_freq": 2},
    "by_query": {"objective": "rank_xendcg", "bagging_by_query": True, **BAGGING},
    "positions": {"objective": "lambdarank", "positioned": True},
    "linear": {"linear_tree": True, "linear_lambda": 0.1},
    "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0, "num_iterations": 4},
    "forest": {"boosting": "rf", "extra_trees": True, "feature_fraction_bynode": 0.6, **BAGGING},
    "quantized": {"use_quantized_grad": True, "quant_train_renew_leaf": True},
    "constraints": {"monotone_constraints": [1, 0, -1, 0, 0, 0, 0], "exact_leaf_counts": True}
    | {
        "monotone_constraints_method": "advanced",
        "interaction_constraints": [[0, 1, 2], [2, 3, 6]],
    },
    "costs": {"cegb_penalty_feature_lazy": [0.01] * 7, "cegb_penalty_feature_coupled": [5] * 7},
    "counts": {"objective": "binary", "weighted": True, "min_data_in_leaf": 60}
    | {"monotone_constraints": [1] + [0] * 6, "monotone_constraints_method": "intermediate"},
    "sparse": {"objective": "poisson", "as_sparse": True},
    "levels": {"as_frame": True, "min_data_per_group": 10},
    "encoded": {"as_frame": True, "category_encoders": "target,count", "weighted": True}
    | {"continued": True},
    "encoded_queries": {"objective": "lambdarank", "category_encoders": "target"}
    | {"categorical_feature": [4, 5]},
    "custom": {"custom": True, "metric": "l2"},
    "continued": {"continued": True, **BAGGING},
    "refit": {"refitted": True},
    "targets": {
        "objective": "l1",
        "targets": True,
        "timed": True,
        "metric": ["l1", "r2"],
        **BAGGING,
    },
    "labels": {"objective": "binary", "targets": True, "metric": ["auc", "binary_logloss"]}
    | {"multi_strategy": "multi_output_tree", "weighted": True, "continued": True},
    "timestamps": {"timed": True, "metric": ["l2", "r2"]},
    "expectiles": {"objective": "expectile", "alpha": [0.2, 0.9], "weighted": True}
    | {"metric": ["expectile", "quantile"], "num_iterations": 2},
    "normal": {"objective": "normal", "weighted": True, "num_iterations": 2, **BAGGING},
    "cox": {"objective": "survival_cox", "metric": ["cox", "c_index"], "weighted": True}
    | {"num_iterations": 2},
    "aft": {"objective": "survival_aft", "metric": ["aft", "c_index", "interval_accuracy"]}
    | {"num_iterations": 1},
}
SWITCHES = ("weighted", "unit_weights", "positioned", "as_sparse", "as_frame")
SWITCHES += ("custom", "continued", "refitted", "timed", "targets", "n_columns")


def table(n_rows, seed):
    """Rows whose columns drift with the row number, so that no share is like the whole."""
    rng = np.random.default_rng(seed)
    drift = np.linspace(0, 1, n_rows)
    X = rng.standard_normal((n_rows, 7)) + drift[:, None]
    X[:, 4] = rng.integers(0, 4 + 16 * drift)
    X[:, 5] = rng.integers(0, 3, n_rows)
    X[rng.random(n_rows) < 0.2 * drift, 3] = np.nan
    X[rng.random(n_rows) < 0.9, 6] = 0
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 4]) + X[:, 6] + np.isnan(X[:, 3])
    return X, signal + 0.3 * rng.standard_normal(n_rows), rng


def arguments(case, n_rows, seed, cut):
    """The arguments of a Dataset with the rows between two fractions."""
    X, signal, rng = table(n_rows, seed)
    rows = slice(*(round(fraction * n_rows / 40) * 40 for fraction in cut))
    objective = case.get("objective", "l2")
    edges = {"binary": [2], "multiclass": [0, 2], "poisson": range(5)}.get(objective)
    edges = [0, 1, 3] if "rank" in objective else edges
    fields = {"label": signal if edges is None else np.digitize(signal, edges)}
    if objective.startswith("survival"):
        fields["label"] = labels_for(objective, signal, rng)
    if case.get("timed"):  # float32 holds the labels of the first half exactly
        fields["label"] = 1.7e9 + np.where(np.arange(n_rows) < n_rows / 2, 0, signal)
    if case.get("targets"):  # the last column is unknown in the first half
        late = np.where(np.arange(n_rows) < n_rows / 2, np.nan, X[:, 2] > 1)
        fields["label"] = np.column_stack([fields["label"], X[:, 1] > X[:, 0], late])
    if case.get("weighted") or case.get("unit_weights"):
        fields["weight"] = rng.uniform(0.1, 3, n_rows) if "weighted" in case else np.ones(n_rows)
    if case.get("positioned"):
        fields["position"] = (rng.integers(0, 3, n_rows) + np.arange(n_rows) // 500).astype("i4")
    fields = {name: values[rows] for name, values in fields.items()}
    X = X[rows, : case.get("n_columns")]
    if "rank" in objective:
        fields["group"] = np.tile(QUERIES, len(X) // 40)
    if case.get("as_sparse"):
        import scipy.sparse

        X = scipy.sparse.csr_matrix(X * (np.abs(X) > 1))
    if case.get("as_frame"):
        import pandas

        X = pandas.DataFrame(X, columns=list("abcdefg"))
        X["e"] = pandas.Categorical([f"level {code:.0f}" for code in X["e"]])
    return {"data": X, **fields}


def squared_error(scores, dataset):
    return scores - (dataset.get_label() if len(scores) else 0), np.ones(len(scores))


def outcome(name, extra, cut=(0, 1), valid_cut=None, callbacks=()):
    """Trains one case on a share of its rows. Returns the trees, the metrics and the device."""
    case = CASES[name] | extra
    params = {key: value for key, value in (BASE | case).items() if key not in SWITCHES}
    if case.get("custom"):
        params["objective"] = squared_error
    rows = qw.Dataset(**arguments(case, N_ROWS, 1, cut), free_raw_data=False)
    valid = arguments(case, N_VALID, 2, valid_cut or cut)
    sets = [rows, qw.Dataset(**valid, reference=rows, free_raw_data=False)]
    history = {}
    options = {"valid_sets": sets, "callbacks": [qw.record_evaluation(history), *callbacks]}
    model = qw.train(params, rows, **options)
    device = model.device
    if case.get("continued"):
        model = qw.train(params, rows, init_model=model, **options)
    if case.get("refitted"):
        model = model.refit(valid["data"], valid["label"], dataset_params=extra)
    return {"trees": trees(model), "metrics": json.loads(json.dumps(history)), "device": device}


def trees(model):
    """A model's text without the parameters, which say where it was trained."""
    return model.model_to_string().partition("\nparameters:")[0]


def assert_same(found, expected):
    assert "error" not in found, found["error"]
    assert "split_feature" in expected["trees"]
    assert found["trees"].splitlines() == expected["trees"].splitlines()
    assert found["metrics"] == expected["metrics"]


# ---- Processes -----------------------------------------------------------------------------------


@contextlib.contextmanager
def free_ports(count, host="127.0.0.1"):
    """Ports that ranks may listen on, and that nothing else is given in the meantime."""
    with contextlib.ExitStack() as stack:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        holders = [stack.enter_context(socket.socket(family)) for _ in range(count)]
        for holder in holders:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind((host, 0))
        ports = [holder.getsockname()[1] for holder in holders]
        if sys.platform != "linux":  # no other system lets a rank listen on a port that is held
            stack.close()
        yield ports


def step(name, cuts, valid_cuts=None, params=None, on=None):
    """One run of `len(cuts) - 1` ranks. `on` gives single ranks other parameters or a `fault`."""
    return {"name": name, "cuts": cuts, "valid_cuts": valid_cuts or cuts} | {
        "params": params or {},
        "on": on or {},
    }


def launch(size, steps, *, environment=lambda rank: {}, torchrun=False, abandoned=()):
    """Starts `size` processes that take the steps in turn. Returns each one's list of outcomes."""
    with free_ports(size) as ports, contextlib.ExitStack() as stack:
        outputs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(size)]
        processes = []
        for rank in range(size):
            variables = {"QUICKWOOD_CLUSTER_TOKEN": "secret"}
            variables |= {"OPENBLAS_NUM_THREADS": "1", **environment(rank)}
            if torchrun:
                variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": ports[0] - 1}
                variables |= {"WORLD_SIZE": size, "RANK": rank, "LOCAL_RANK": rank}
            plan = {"rank": rank, "ports": None if torchrun else ports, "steps": steps}
            process = subprocess.Popen(
                [sys.executable, __file__, json.dumps(plan)],
                env=os.environ | {name: str(value) for name, value in variables.items()},
                stdout=outputs[rank],
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
        results = [None] * size
        for rank in set(range(size)) - set(abandoned):
            assert processes[rank].wait(timeout=600) == 0
            outputs[rank].seek(0)
            results[rank] = [json.loads(line) for line in outputs[rank] if line[0] == "{"]
        return results


def strike(fault):
    """A callback that ends the second round with `fault`, or has it come "in NCCL" soon after."""
    kind, _, place = fault.partition(" in ")

    def callback(env):
        if env.iteration != 1:
            return
        if kind == "raise":
            raise ZeroDivisionError("in a callback")
        target = os.getpid(), {"kill": signal.SIGKILL, "stop": signal.SIGSTOP}[kind]
        if not place:
            os.kill(*target)
        elif os.environ["QUICKWOOD_NCCL"] == "libemulated_nccl.so":
            os.environ["EMULATED_NCCL_FAULT"] = kind
        else:  # ranks that share a real card spend nearly all their time in NCCL
            threading.Timer(0.05, os.kill, target).start()

    return callback


def emulator():
    return ctypes.CDLL("libcuda.so.1")


class Log(list):
    info = warning = list.append


def take_step(rank, ports, name, cuts, valid_cuts, params, on):
    size = len(cuts) - 1
    params = params | {"num_machines": size} | on.get(str(rank), {})
    if ports:
        params["machines"] = [f"127.0.0.1:{port}" for port in ports[:size]]
        params["local_listen_port"] = ports[rank]
    os.environ["QUICKWOOD_TIME_OUT_S"] = str(params.pop("time_out_s", 120))
    fault = params.pop("fault", None)
    if "gpu_memory_mb" in params:
        emulator().emulator_set(b"memory_mb", ctypes.c_int64(params.pop("gpu_memory_mb")))
    log, start = Log(), time.monotonic()
    qw.register_logger(log)
    try:
        shares = cuts[rank : rank + 2], valid_cuts[rank : rank + 2]
        result = outcome(name, params, *shares, [strike(fault)] if fault else ())
    except Exception as error:
        result = {"error": f"{type(error).__name__}: {error}"}
    if os.environ.get("QUICKWOOD_NCCL") == "libemulated_nccl.so":
        result["gpus_used"] = [gpu for gpu in range(4) if emulator().emulator_get(b"contexts", gpu)]
    return result | {"log": "\n".join(log), "seconds": time.monotonic() - start}


def main(rank, ports, steps):
    for one in steps:
        if rank < len(one["cuts"]) - 1:
            print(json.dumps(take_step(rank, ports, **one)), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))

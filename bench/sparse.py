"""Time and memory on a wide sparse matrix, which must never be made dense.

    python bench/sparse.py quickwood lightgbm --device cpu

Each library runs in a process of its own and prints one line of JSON. `bin_mb` and `peak_mb` are
the most host memory held beyond the data, while binning and over the whole run.
"""

from __future__ import annotations

import argparse
import importlib
import json
import subprocess
import sys
import time

import results
from sklearn import metrics
from workloads import SPARSE_ROWS, generate_sparse

TEST_ROWS = 50_000


def measure(name: str, args: argparse.Namespace) -> dict[str, float]:
    library = importlib.import_module(name)
    x, y = generate_sparse(int(SPARSE_ROWS * args.scale), seed=1)
    params = {"objective": "binary", "num_leaves": args.leaves, "verbose": -1}
    params |= {"device_type": args.device, "num_threads": args.threads, "histogram_pool_size": 2048}
    memory = results.HostMemory()

    start, cpu_start = time.perf_counter(), time.process_time()
    dataset = library.Dataset(x, y, params=params).construct()
    binned = time.perf_counter()
    result = {"bin_s": binned - start, "bin_cpu_s": time.process_time() - cpu_start}
    result["bin_mb"] = round(memory.peak_mb())
    if args.rounds:
        model = library.train(params, dataset, args.rounds)
        result["train_s"] = time.perf_counter() - binned
        result["cpu_s"] = time.process_time() - cpu_start
        result["peak_mb"] = round(memory.peak_mb())
        x_test, y_test = generate_sparse(TEST_ROWS, seed=2)
        result["auc"] = metrics.roc_auc_score(y_test, model.predict(x_test))
    return {key: round(value, 4) for key, value in result.items()}


def main() -> None:
    parser = results.new_parser(__doc__)
    parser.add_argument("libraries", nargs="+")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--rounds", type=int, default=100, help="0 only builds the Dataset")
    parser.add_argument("--leaves", type=int, default=31)
    parser.add_argument("--threads", type=int, default=results.n_cores())
    parser.add_argument("--scale", type=float, default=1, help="share of the rows")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        result = {"library": args.only, **measure(args.only, args)}
        print(json.dumps(result), flush=True)
        if args.rounds:
            setting = {key: getattr(args, key) for key in ("device", "rounds", "leaves", "scale")}
            setting |= {"bench": "sparse", "hardware": results.hardware(args.device)}
            results.record(args.results, {**setting, "threads": args.threads, **result})
        return
    for name in args.libraries:
        subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)


if __name__ == "__main__":
    main()

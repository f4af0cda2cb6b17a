"""What ten times the rows, columns, trees or file size costs, in CPU time and memory.

    python bench/tenfold.py [--scale 10] [NAME...]

Each size runs on one thread in a process of its own. Memory is the most held beyond the input.
"""

from __future__ import annotations

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse
from results import HostMemory

import quickwood

PARAMS = {"device_type": "cpu", "num_threads": 1, "verbose": -1}
Work = Callable[[], object]


def training(n_rows: int, n_columns: int, n_rounds: int) -> Callable[[], quickwood.Booster]:
    x = np.random.default_rng(0).standard_normal((n_rows, n_columns), np.float32)
    y = x[:, 0] + x[:, 1] * x[:, 2] + np.random.default_rng(1).standard_normal(n_rows)
    return lambda: quickwood.train(PARAMS, quickwood.Dataset(x, y), n_rounds)


def empty_columns(count: int, _: Path) -> Work:
    return quickwood.Dataset(scipy.sparse.csr_matrix((100, count)), params=PARAMS).construct


def levels(count: int, _: Path) -> Work:
    codes = np.arange(10 * count)[:, None] % count
    params = {**PARAMS, "bin_construct_sample_cnt": len(codes)}
    data = quickwood.Dataset(codes, np.sin(codes[:, 0]), categorical_feature=[0])
    return lambda: quickwood.train(params, data, 3)


def csv_file(n_rows: int, n_columns: int, path: Path) -> Work:
    np.savetxt(path, np.random.default_rng(0).random((100, n_columns)), "%.6f", ",")
    path.write_bytes(path.read_bytes() * (n_rows // 100))
    return quickwood.Dataset(path, params=PARAMS).construct


def model_file(n_trees: int, path: Path) -> Work:
    text = training(1000, 3, 1)().model_to_string()
    head, tree = text[: text.index("end of trees")].split("Tree=0")
    trees = "".join(f"Tree={number}{tree}" for number in range(n_trees))
    path.write_text(f"{head[: head.index('tree_sizes')]}\n{trees}end of trees\n")
    return lambda: quickwood.Booster(model_file=path).model_to_string()


CASES: dict[str, tuple[int, Callable[[int, Path], Work]]] = {
    "rows": (100_000, lambda count, _: training(count, 10, 10)),
    "columns": (100, lambda count, _: training(5000, count, 5)),
    "empty-columns": (100_000, empty_columns),
    "levels": (10_000, levels),
    "trees": (300, lambda count, _: training(1000, 5, count)),
    "csv-rows": (50_000, lambda count, path: csv_file(count, 10, path)),
    "csv-columns": (2000, lambda count, path: csv_file(200, count, path)),
    "model-file": (4000, model_file),
}


def measure(name: str, count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        work = CASES[name][1](count, Path(folder) / "file")
        training(100, 3, 1)()  # so that the library's code is in memory
        memory, start = HostMemory(), time.process_time()
        work()
        return time.process_time() - start, memory.peak_mb()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    args = parser.parse_args()
    print("| case | size | CPU seconds | ratio | MB | ratio |\n|---|---|---|---|---|---|")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in args.names or CASES:
            count = int(CASES[name][0] * args.scale)
            small, large = (pool.apply(measure, (name, size)) for size in (count, 10 * count))
            seconds = f"{small[0]:.3f} to {large[0]:.3f} | {large[0] / small[0]:.1f}"
            memory = f"{small[1]:.1f} to {large[1]:.1f} | {large[1] / small[1]:.1f}"
            print(f"| {name} | {count:,} to {10 * count:,} | {seconds} | {memory} |", flush=True)


if __name__ == "__main__":
    main()

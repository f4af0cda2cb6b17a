"""GPU memory, and training on more rows than the host holds.

    python bench/memory.py

Prints the most GPU memory that `higgs` takes beyond the CUDA context; its time a round when only
the binned data, 40 bytes a row and a small pool fit; and the time a row on 500 million rows, which
are `higgs` again and again, fed in batches. Last, the most that the sparse workload takes while it
is binned and trained. Needs CuPy, and the card to itself.
"""

from __future__ import annotations

import importlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import results
from workloads import SPARSE_ROWS, WORKLOADS, generate, generate_sparse

import quickwood

PARAMS = {
    "objective": "binary",
    "device_type": "cuda",
    "num_leaves": 255,
    "min_data_in_leaf": 1,
    "min_sum_hessian_in_leaf": 1,
    "lambda_l2": 1,
    "verbose": -1,
}
ROUNDS = 20
MANY_ROWS = 500_000_000
SMALL_POOL_BYTES = 32 << 20


def main() -> None:
    path = results.new_parser(__doc__).parse_args().results
    os.environ["QUICKWOOD_GPU_CACHE_MB"] = "0"  # so that what is held is what is in use
    cuda = importlib.import_module("cupy").cuda
    x, y = generate(WORKLOADS["higgs"], WORKLOADS["higgs"].rows, 1)
    quickwood.train(PARAMS, quickwood.Dataset(x[:2000], y[:2000]), 1)

    def free_bytes() -> int:
        return int(cuda.runtime.memGetInfo()[0])

    def run(name: str, data: quickwood.Dataset, start_bytes: int, **params: int) -> None:
        """Another thread watches, since the most is not always held between two rounds."""
        ends: list[float] = []
        look = [lambda _: ends.append(time.perf_counter())]
        least_bytes = start_bytes
        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(quickwood.train, PARAMS | params, data, ROUNDS + 1, callbacks=look)
            while not job.done():
                least_bytes = min(least_bytes, free_bytes())
                time.sleep(2e-3)
            job.result()
        round_s = (ends[-1] - ends[0]) / ROUNDS
        gb, ms = (start_bytes - least_bytes) / 1e9, 1e3 * round_s
        ns = 1e9 * round_s / data.num_data()
        print(f"{name}: {gb:.2f} GB, {ms:.2f} ms a round, {ns:.3f} ns a row", flush=True)
        figures = {"data": name, "gb": gb, "round_ms": ms, "row_ns": ns}
        results.record(path, {"bench": "memory", "hardware": results.hardware("cuda"), **figures})

    start_bytes = free_bytes()
    data = quickwood.Dataset(x, y, params=PARAMS)
    run("higgs", data, start_bytes)
    taken = cuda.Memory(free_bytes() - 40 * len(y) - SMALL_POOL_BYTES)
    run(
        "higgs, with room only for its bins, 40 bytes a row and 32 MB",
        data,
        start_bytes - taken.size,
    )
    del taken, data

    batches = [x[: MANY_ROWS - first] for first in range(0, MANY_ROWS, len(x))]
    data = quickwood.Dataset(batches, np.resize(y, MANY_ROWS), params=PARAMS)
    run("500 million x 28, built from batches", data, start_bytes)
    del data

    data = quickwood.Dataset(*generate_sparse(SPARSE_ROWS, seed=1))
    run("sparse, with histogram_pool_size=2048", data, start_bytes, histogram_pool_size=2048)


if __name__ == "__main__":
    main()

"""Time building a Dataset from a CSV file, in Quickwood and in LightGBM.

python bench/reading.py [--megabytes 1000] [--columns 28] [--threads N] [--device auto]

Each run is a process of its own, so that its CPU time and its peak memory are its own too. The
file is in the page cache for all of them.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

BLOCK_VALUES = 1_000_000
BYTES_PER_VALUE = 9.5


def spell_block(seed: int, n_columns: int) -> bytes:
    """Labels and normal numbers with six decimals, spelt by array operations for speed."""
    shape = (BLOCK_VALUES // n_columns, n_columns)
    values = np.random.default_rng(seed).standard_normal(shape, np.float32)
    digits = (np.abs(values) * 1e6).astype(np.uint32)
    cells = np.empty((*shape, 10), np.uint8)
    cells[..., 0], cells[..., 1], cells[..., 3] = ord(","), (values < 0) * ord("-"), ord(".")
    for place in (9, 8, 7, 6, 5, 4, 2):
        cells[..., place] = digits % 10 + ord("0")
        digits //= 10
    labels = (values[:, :1] > 0).astype(np.uint8) + ord("0")
    text = np.hstack([labels, cells.reshape(shape[0], -1), np.full_like(labels, ord("\n"))])
    return bytes(text[text > 0])


def write_file(path: Path, megabytes: int, n_columns: int) -> None:
    n_blocks = math.ceil(megabytes * 1e6 / (BLOCK_VALUES * BYTES_PER_VALUE))
    with path.open("wb") as file, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        file.writelines(pool.map(lambda seed: spell_block(seed, n_columns), range(n_blocks)))


def measure(library: str, path: str, params: dict[str, object]) -> None:
    module = importlib.import_module(library)
    before, start = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    n_rows = module.Dataset(path, params=params).construct().num_data()
    wall_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(f"{n_rows:>10} rows {wall_s:7.2f} s {cpu_s:7.2f} CPU s {peak_kb / 1000:7.0f} MB at most")


def main() -> None:
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], sys.argv[3], json.loads(sys.argv[4]))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=28)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--device", nargs="+", default=["auto"], help="Quickwood's device_type")
    args = parser.parse_args()
    runs = [("quickwood", device) for device in args.device] + [("lightgbm", "cpu")]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        write_file(path, args.megabytes, args.columns)
        print(f"{path.stat().st_size / 1e6:.0f} MB, {args.columns} columns")
        for library, device in runs:
            params = {"verbosity": -1, "num_threads": args.threads, "device_type": device}
            print(f"{library:<10}{device:<5}", end="", flush=True)
            command = [
                sys.executable,
                __file__,
                "--measure",
                library,
                str(path),
                json.dumps(params),
            ]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    main()

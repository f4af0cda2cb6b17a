"""Time `device_type=auto` against both devices, and the set-up of a training in a loop.

    python bench/auto.py

Each time is binning plus training. A warm process has used the GPU before; a cold one is
started for the run, and pays for starting CUDA if it does so. `auto` is `ok` when it is
within 20% or 50 ms of the better device.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from workloads import WORKLOADS, generate

import quickwood

HOPELESS = 8  # the CPU is not timed on more rows once it is this many times slower


def timed(x: np.ndarray, y: np.ndarray, params: dict[str, Any], rounds: int) -> tuple[float, str]:
    start = time.perf_counter()
    model = quickwood.train(params, quickwood.Dataset(x, y), rounds)
    return time.perf_counter() - start, model.device


def timed_cold(*job: Any) -> tuple[float, str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(timed, *job).result()


def compare(x: np.ndarray, y: np.ndarray, leaves: int, is_cold: bool, args: Any) -> None:
    devices = ["cuda", "cpu", "auto"]
    for rows in args.cold_rows if is_cold else args.rows:
        seconds, places = {}, {}
        for device in devices:
            params = {"objective": "binary", "num_leaves": leaves, "verbosity": -1}
            params |= {"device_type": device, "num_threads": args.threads}
            run = timed_cold if is_cold else timed
            seconds[device], places[device] = run(x[:rows], y[:rows], params, args.rounds)
        best = min(value for device, value in seconds.items() if device != "auto")
        line = {"process": "cold" if is_cold else "warm", "rows": rows, "leaves": leaves}
        line |= {f"{device}_s": round(value, 3) for device, value in seconds.items()}
        line |= {"chose": places["auto"], "ok": seconds["auto"] <= max(1.2 * best, best + 0.05)}
        print(json.dumps(line), flush=True)
        if seconds.get("cpu", 0) > HOPELESS * seconds["cuda"]:
            devices.remove("cpu")


def set_up_ms(x: np.ndarray, y: np.ndarray, device: str) -> float:
    """A whole training of one stump on a Dataset that is built, so an upper bound."""
    params = {"objective": "binary", "num_leaves": 2, "device_type": device, "verbosity": -1}
    data = quickwood.Dataset(x, y, params=params).construct()
    times = []
    for _ in range(21):
        start = time.perf_counter()
        quickwood.train(params, data, 1)
        times.append(time.perf_counter() - start)
    return round(1e3 * statistics.median(times), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10**n for n in range(3, 8)])
    parser.add_argument("--cold-rows", type=int, nargs="*", default=[3000, 30_000, 300_000])
    parser.add_argument("--leaves", type=int, nargs="*", default=[31, 255])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    x, y = generate(WORKLOADS["higgs"], max(args.rows + args.cold_rows), 1)

    for device in ("cuda", "cpu"):
        milliseconds = set_up_ms(x[:100_000], y[:100_000], device)
        print(json.dumps({"device": device, "set_up_ms": milliseconds}), flush=True)
    for is_cold in (False, True):
        for leaves in args.leaves:
            compare(x, y, leaves, is_cold, args)


if __name__ == "__main__":
    main()

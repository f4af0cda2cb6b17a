"""How training time falls with the number of GPUs.

    python scaling.py measure --gpus 1,2,4,8       on a machine that has them
    python scaling.py project                      on a machine that has one

`measure` trains the same trees on each number of cards. `project` measures what one card can show:
the time for a tree on 1/N of the rows, and, with that card listed twice, what two ranks exchange.
From those and the assumed links below it computes a projection, which is not a measurement.

Beyond --distinct-rows the rows repeat, so that making and holding them takes little time.
"""

from __future__ import annotations

import argparse
import hashlib
import math
import re
import statistics
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from workloads import WORKLOADS, generate, query_sizes

import quickwood

WARM_UP_ROUNDS = 2
FEW_ROWS = 100_000  # so few that what is left of a tree's time does not depend on them
HUGE_ROWS = 10_000_000_000


@dataclass(frozen=True)
class Link:
    """Assumed, not measured."""

    bytes_per_s: float  # into and out of each rank, as collectives achieve it
    hop_s: float  # a call takes 2 log2(N) of these


LINKS = {
    "NVLink": Link(200e9, 5e-6),
    "PCIe": Link(12e9, 8e-6),
    "100 Gbit": Link(10e9, 25e-6),
}
# How often the bytes of a call pass through each rank's link, as a multiple of (N - 1) / N.
PASSES = {"all-reduce": 2, "reduce-scatter": 1, "broadcast": 1}


class Traffic:
    """A logger that adds up the library's reports of what the ranks have exchanged."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()

    def info(self, line: str) -> None:
        if found := re.search(r"Exchanged (\d+) bytes in (\d+) (\S+) calls", line):
            self.bytes[found[3]] += int(found[1])
            self.calls[found[3]] += int(found[2])

    warning = staticmethod(print)


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.workload = WORKLOADS[options.workload]
        self.n_rows: int = options.rows
        self.n_rounds: int = options.rounds
        self.x, self.y = generate(self.workload, min(options.rows, options.distinct_rows), seed=0)
        self.params = {
            "objective": "lambdarank" if self.workload.task == "ranking" else self.workload.task,
            "num_class": self.workload.classes,
            "categorical_feature": list(self.workload.categorical) or None,
            "num_leaves": options.leaves,
            "min_data_in_leaf": 1,
            "min_sum_hessian_in_leaf": 1,
            "lambda_l2": 1,
            "device_type": "cuda",
            "verbosity": -1,
            **self.workload.params,
        }

    def start(self, n_rows: int, **params: Any) -> quickwood.Booster:
        lengths = [min(len(self.y), n_rows - first) for first in range(0, n_rows, len(self.y))]
        data = quickwood.Dataset([self.x[:n] for n in lengths], np.resize(self.y, n_rows))
        if self.workload.task == "ranking":
            data.set_group(np.concatenate([query_sizes(n) for n in lengths]))
        booster = quickwood.Booster(self.params | params, data)
        for _ in range(WARM_UP_ROUNDS):
            booster.update()
        return booster

    def tree_s(self, booster: quickwood.Booster) -> float:
        """Train the timed rounds, and return the median time for a tree."""
        times = []
        for _ in range(self.n_rounds):
            start = time.perf_counter()
            booster.update()
            times.append(time.perf_counter() - start)
        return statistics.median(times) / self.workload.classes


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(title: str, *names: str) -> None:
    print(f"\n{title}\n")
    row(*names)
    row(*["--:"] * len(names))


def measure(bench: Bench, counts: list[int]) -> None:
    title = f"Measured, {bench.n_rows:,} rows"
    head(title, "GPUs", "ms a tree", f"speed-up over {counts[0]}", "same trees", "device")
    first = None
    for count in counts:
        booster = bench.start(bench.n_rows, num_gpu=count)
        seconds = bench.tree_s(booster)
        trees = hashlib.sha256(booster.model_to_string().partition("\nparameters:")[0].encode())
        first = first or (seconds, trees.digest())
        is_same = trees.digest() == first[1]
        row(count, f"{1e3 * seconds:.2f}", f"{first[0] / seconds:.2f}", is_same, booster.device)
        del booster  # before the next takes the cards' memory
        if not is_same:
            raise SystemExit("The trees differ")


def measure_traffic(bench: Bench, n_rows: int) -> tuple[dict[str, float], dict[str, float]]:
    """Return the calls and the bytes for a tree, as two ranks have them."""
    traffic = Traffic()
    quickwood.register_logger(Traffic())  # takes what starting up exchanges
    booster = bench.start(n_rows, gpu_device_id_list="0,0", verbosity=2)
    quickwood.register_logger(traffic)
    bench.tree_s(booster)
    n_trees = bench.n_rounds * bench.workload.classes
    calls = {kind: count / n_trees for kind, count in traffic.calls.items()}
    sizes = {kind: count / n_trees for kind, count in traffic.bytes.items()}
    head("Measured: exchanges for a tree", "kind", "calls", "kB")
    for kind in calls:
        row(kind, f"{calls[kind]:.1f}", f"{sizes[kind] / 1e3:,.1f}")
    return calls, sizes


def project(bench: Bench, counts: list[int]) -> None:
    head("Measured: one GPU on a share of the rows", "share", "rows", "ms a tree")
    shares: dict[int, float] = {}
    for count in sorted({1, *counts}, reverse=True):
        n_rows = bench.n_rows // count
        shares[n_rows] = bench.tree_s(bench.start(n_rows))
        row(f"1/{count}", f"{n_rows:,}", f"{1e3 * shares[n_rows]:.2f}")
    calls, sizes = measure_traffic(bench, min(shares))
    few = min(FEW_ROWS, bench.n_rows)
    one, two = (bench.tree_s(bench.start(few, gpu_device_id_list=ids)) for ids in ("0", "0,0"))
    fixed_s = max(two - one, 0)
    print(
        f"\nMeasured: packing and waiting add {1e3 * fixed_s:.2f} ms a tree (0,0 on {few:,} rows)"
    )

    def projected_s(n_rows: int, count: int, link: Link) -> float:
        own = n_rows / count
        own_s = np.interp(own, list(shares), list(shares.values())) * max(own / bench.n_rows, 1)
        passes = {**PASSES, "host": count / 2}  # each rank gets every other's part
        moved = sum(passes[kind] * size for kind, size in sizes.items()) * (count - 1) / count
        latency_s = sum(calls.values()) * 2 * math.log2(count) * link.hop_s
        return float(own_s + fixed_s + latency_s + moved / link.bytes_per_s)

    head(f"PROJECTED: speed-up on {bench.n_rows:,} rows", "GPUs", *LINKS)
    for count in sorted(set(counts) - {1}):
        times = (projected_s(bench.n_rows, count, link) for link in LINKS.values())
        row(count, *(f"{shares[bench.n_rows] / seconds:.1f}" for seconds in times))
    head(f"PROJECTED: ms a tree on {HUGE_ROWS:,} rows", "GPUs", *LINKS)
    for count in (32, 64):
        row(count, *(f"{1e3 * projected_s(HUGE_ROWS, count, link):.0f}" for link in LINKS.values()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=["measure", "project"])
    parser.add_argument("--gpus", help="numbers of GPUs; by default 1,2 or, to project, 2 to 64")
    parser.add_argument("--workload", choices=WORKLOADS, default="higgs")
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=400_000_000)
    parser.add_argument("--distinct-rows", type=lambda text: int(float(text)), default=6_250_000)
    parser.add_argument("--leaves", type=int, default=255)
    parser.add_argument("--rounds", type=int, default=10, help="timed, after two that are not")
    options = parser.parse_args()
    is_measuring = options.mode == "measure"
    counts = (options.gpus or ("1,2" if is_measuring else "2,4,8,16,32,64")).split(",")
    (measure if is_measuring else project)(Bench(options), [int(count) for count in counts])


if __name__ == "__main__":
    main()

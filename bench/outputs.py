"""How long shared trees take to reach a held-out loss, with several classes or outputs.

    python bench/outputs.py --device cuda

Each job has a rival, whose best held-out loss in its rounds is the goal. Both sides are then timed
without validation for as many rounds as they need to reach it, with binning left out.

- classes: Fashion-MNIST, against a tree for each class. accuracy.py credits the data.
- pixels: the 100 pixels in the middle of those pictures from the other 684, against XGBoost's
  multi_output_tree.
- factors: 100 noisy mixtures of 10 functions of 50 random columns, against the same.
"""

from __future__ import annotations

import argparse
import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import accuracy
import numpy as np
import results

import quickwood

SHARED, OWN = "multi_output_tree", "one_output_per_tree"
MOST_ROUNDS = 2000


@dataclass(frozen=True)
class Job:
    x: np.ndarray
    y: np.ndarray
    held_out: np.ndarray


Run = Callable[[int, float | None], list[float]]
"""Trains for so many rounds. Given a goal, it stops there, and returns each round's loss."""


def classes(args: argparse.Namespace) -> Job:
    data = accuracy.fashion(args.pictures)
    return Job(data.x, data.y, data.held_out[0])


def pixels(args: argparse.Namespace) -> Job:
    pictures = classes(args)
    is_middle = np.pad(np.ones((10, 10), bool), 9).ravel()
    return Job(pictures.x[:, ~is_middle], pictures.x[:, is_middle] / 255, pictures.held_out)


def factors(args: argparse.Namespace) -> Job:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((args.rows + args.rows // 10, 50), np.float32)
    causes = np.sin(2 * x[:, :10]) + np.abs(x[:, 10:20]) * (x[:, 20:30] > 0)
    y = causes @ rng.standard_normal((10, 100), np.float32) / 10**0.5
    y += 0.5 * rng.standard_normal(y.shape, np.float32)
    return Job(x, y, np.arange(len(x)) >= args.rows)


def ours(job: Job, args: argparse.Namespace, strategy: str) -> Run:
    params = {"multi_strategy": strategy, "max_bin": 63, "lambda_l2": 1, "verbose": -1}
    params |= {"device_type": args.device, "num_threads": args.threads}
    if job.y.ndim == 1:
        params |= {"objective": "multiclass", "num_class": int(job.y.max()) + 1}
    rows = quickwood.Dataset(job.x[~job.held_out], job.y[~job.held_out], params=params).construct()
    valid = rows.create_valid(job.x[job.held_out], job.y[job.held_out])

    def run(rounds: int, goal: float | None) -> list[float]:
        losses: list[float] = []
        if goal is None:
            quickwood.train(params, rows, rounds)
            return losses
        booster = quickwood.Booster(params, rows).add_valid(valid, "valid")
        while len(losses) < rounds and not (losses and losses[-1] <= goal):
            booster.update()
            losses.append(booster.eval_valid()[0][2])
        return losses

    return run


def xgboosts(job: Job, args: argparse.Namespace) -> Run:
    xgboost = importlib.import_module("xgboost")
    params: dict[str, Any] = {"multi_strategy": SHARED, "max_bin": 63, "eta": 0.1}
    params |= {"max_depth": 5, "min_child_weight": 20, "device": args.device}
    params |= {"nthread": args.threads}
    rows = xgboost.QuantileDMatrix(job.x[~job.held_out], job.y[~job.held_out], max_bin=63)
    valid = xgboost.DMatrix(job.x[job.held_out], job.y[job.held_out])

    def run(rounds: int, goal: float | None) -> list[float]:
        history: dict[str, Any] = {}
        evals = [] if goal is None else [(valid, "valid")]
        xgboost.train(params, rows, rounds, evals=evals, evals_result=history, verbose_eval=False)
        return [rmse**2 for rmse in history["valid"]["rmse"]] if evals else []

    return run


def race(name: str, args: argparse.Namespace) -> None:
    job = JOBS[name](args)
    rival = ("quickwood", OWN) if job.y.ndim == 1 else ("xgboost", SHARED)
    clock = time.process_time if (args.device, args.threads) == ("cpu", 1) else time.perf_counter
    goal = None
    for library, strategy in rival, ("quickwood", SHARED):
        run = xgboosts(job, args) if library == "xgboost" else ours(job, args, strategy)
        losses = run(args.rounds, 0) if goal is None else run(MOST_ROUNDS, goal)
        goal, rounds = goal or min(losses), int(np.argmin(losses)) + 1
        start = clock()
        run(rounds, None)
        seconds = clock() - start
        result = {"job": name, "rows": int(np.sum(~job.held_out)), "device": args.device}
        result |= {"library": library, "strategy": strategy, "rounds": rounds}
        result |= {"loss": round(min(losses), 5), "reached": min(losses) <= goal}
        result |= {"seconds": round(seconds, 3)}
        print(*(f"{key}={value}" for key, value in result.items()), flush=True)
        results.record(args.results, {"bench": "outputs", **result})


JOBS = {"classes": classes, "pixels": pixels, "factors": factors}


def main() -> None:
    parser = results.new_parser(__doc__)
    parser.add_argument("--jobs", default=",".join(JOBS))
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--threads", type=int, default=results.n_cores())
    parser.add_argument("--rounds", type=int, default=100, help="the rival's")
    parser.add_argument("--rows", type=int, default=200_000, help="of factors")
    parser.add_argument("--pictures", type=Path, default=accuracy.FASHION, help="their folder")
    args = parser.parse_args()
    for name in args.jobs.split(","):
        race(name, args)


if __name__ == "__main__":
    main()

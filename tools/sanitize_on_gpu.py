"""Run the whole learner under compute-sanitizer on a real card.

    python tools/sanitize_on_gpu.py memcheck racecheck

Each tool watches small random jobs, chosen so that between them they use every option, as they bin,
train, evaluate, predict and explain. Fails if a tool finds an error.
"""

from __future__ import annotations

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python"))


def run_jobs(share: int, n_shares: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        jobs = importlib.import_module("random_jobs").covering_jobs(Path(folder))
        for number in range(share, len(jobs), n_shares):
            jobs[number].exercise("cuda")
            print(f"job {number + 1} of {len(jobs)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tools", nargs="*", default=["memcheck", "racecheck"])
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--share", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.share is not None:
        run_jobs(args.share, args.processes)
        return
    # Without the cache every block of GPU memory has its exact size.
    environment = {"QUICKWOOD_GPU_CACHE_MB": "0", **os.environ}
    for tool in args.tools:
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", sys.executable]
        command += [__file__, "--processes", str(args.processes), "--share"]
        runs = [
            subprocess.Popen([*command, str(i)], env=environment) for i in range(args.processes)
        ]
        if max(abs(run.wait()) for run in runs):
            sys.exit(f"{tool} failed")


if __name__ == "__main__":
    main()

"""Run the whole learner under compute-sanitizer on a real card.

    python tools/sanitize_on_gpu.py memcheck racecheck

Each tool watches seeded random jobs, which between them use every option, as they bin, train,
evaluate, predict and explain. Prints each process's summary, and fails if any found an error.
"""

from __future__ import annotations

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python"))


def run_jobs(seeds: range) -> None:
    jobs = importlib.import_module("random_jobs")
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            jobs.draw_job(seed, Path(folder)).exercise("cuda")


def watch(tool: str, seeds: range) -> bool:
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", sys.executable]
    command += [__file__, "--seeds", str(seeds.start), str(seeds.stop), str(seeds.step)]
    # Without the cache every block of GPU memory has its exact size.
    environment = {**os.environ, "QUICKWOOD_GPU_CACHE_MB": "0"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    report = done.stdout[:4000] + done.stderr[-2000:] if done.returncode else done.stdout
    print(f"{tool}, {len(seeds)} jobs: {report.strip().splitlines()[-1]}", flush=True)
    if done.returncode:
        print(report, flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tools", nargs="*", default=["memcheck", "racecheck"])
    parser.add_argument("--jobs", type=int, default=120, help="for each tool")
    parser.add_argument("--processes", type=int, default=6, help="for each tool")
    parser.add_argument("--seeds", type=int, nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.seeds:
        run_jobs(range(*args.seeds))
        return
    shares = [range(first, args.jobs, args.processes) for first in range(args.processes)]
    with ThreadPoolExecutor(len(args.tools) * len(shares)) as pool:
        runs = [pool.submit(watch, tool, seeds) for tool in args.tools for seeds in shares]
    sys.exit(not all(run.result() for run in runs))


if __name__ == "__main__":
    main()

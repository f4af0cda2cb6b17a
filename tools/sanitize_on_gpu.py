"""Run the whole learner under compute-sanitizer on a real card.

    python tools/sanitize_on_gpu.py memcheck racecheck

Each tool watches the small jobs of kernel_jobs.py (a test helper) as they bin, train, evaluate,
predict and explain. Fails if it finds an error, or if the jobs leave out a kernel of the library's.
That is counted in a first run without a tool, which is all that "none" asks for: kernels are
reported as a Booster is freed, and under the sanitizer those reports do not come.
"""

from __future__ import annotations

import argparse
import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python" / "support"))
kernel_jobs = importlib.import_module("kernel_jobs")


def work(jobs_path: Path, folder: Path) -> None:
    """Run the jobs that no other process has claimed, and leave the kernels' names in `folder`."""
    for number, job in enumerate(pickle.loads(jobs_path.read_bytes())):
        try:
            (folder / f"{number}.claim").touch(exist_ok=False)
        except FileExistsError:
            continue
        start = time.monotonic()
        counts = folder.name == "none"
        with kernel_jobs.watching_launches() if counts else nullcontext([]) as launched:
            job()
            gc.collect()
        (folder / f"{number}.kernels").write_text(" ".join(launched))
        print(f"{folder.name}: job {number} took {time.monotonic() - start:.1f} s", flush=True)


def run_all(command: list[str], n_processes: int, seconds: float) -> bool:
    """Say whether that many copies of `command` all succeed in time."""
    # Without the cache every block of GPU memory has its exact size.
    environment = {"QUICKWOOD_GPU_CACHE_MB": "0", "OPENBLAS_NUM_THREADS": "1", **os.environ}
    deadline = time.monotonic() + seconds
    runs = [
        subprocess.Popen(command, env=environment, start_new_session=True)
        for _ in range(n_processes)
    ]
    try:
        return {run.wait(deadline - time.monotonic()) for run in runs} == {0}
    except subprocess.TimeoutExpired:
        print(f"Stopped after {seconds:g} s", flush=True)
        return False
    finally:
        for run in runs:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)  # the sanitizer's child too
                run.wait()


def check(tool: str, jobs_path: Path, args: argparse.Namespace) -> bool:
    """Run the jobs under one tool, and report."""
    folder = jobs_path.with_name(tool)
    folder.mkdir()
    command = [sys.executable, __file__, "--work", str(jobs_path), str(folder)]
    if tool != "none":
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *command]
    start = time.monotonic()
    is_clean = run_all(command, args.processes, args.seconds)
    reports = [path.read_text().split() for path in folder.glob("*.kernels")]
    verdict = "clean" if is_clean else "FAILED"
    print(f"{tool}: {verdict} in {time.monotonic() - start:.0f} s, {len(reports)} jobs", flush=True)
    if tool != "none":
        return is_clean
    kernels = kernel_jobs.all_kernels()
    missed = kernels.difference(*reports)
    print(
        f"The jobs launch {len(kernels) - len(missed)} of {len(kernels)} kernels",
        *(f"\n  not launched: {name}" for name in sorted(missed)),
        flush=True,
    )
    return is_clean and not missed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tools", nargs="*", default=["memcheck", "racecheck"])
    parser.add_argument("--processes", type=int, default=min(len(os.sched_getaffinity(0)), 12))
    parser.add_argument("--seconds", type=float, default=900, help="the most for each tool")
    parser.add_argument("--work", type=Path, nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        work(*args.work)
        return
    with tempfile.TemporaryDirectory() as folder:
        jobs_path = Path(folder) / "jobs.pickle"
        jobs_path.write_bytes(pickle.dumps(kernel_jobs.all_jobs(Path(folder))))
        tools = dict.fromkeys(["none", *args.tools])
        failed = [tool for tool in tools if not check(tool, jobs_path, args)]
    if failed:
        sys.exit(f"Failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()

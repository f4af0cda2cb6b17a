"""The benchmarks' results: one JSON object a line, so that several commands fill one file."""

from __future__ import annotations

import argparse
import ctypes
import functools
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

Result = dict[str, Any]


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--results", type=Path, help="a file to add the lines to, for report.py")
    return parser


def record(path: Path | None, result: Result) -> None:
    if path:
        with path.open("a") as file:
            print(json.dumps(result), file=file)


def load(paths: list[Path]) -> list[Result]:
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def n_cores() -> int:
    return len(os.sched_getaffinity(0))


@functools.cache
def hardware(device: str) -> str:
    """Names the card or the processor, without starting CUDA in this process."""
    if device == "cuda":
        if not shutil.which("nvidia-smi"):
            return "an unnamed GPU"
        query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        name, _, version = subprocess.check_output(query, text=True).rpartition(", ")
        return f"{name}, driver {version.partition('.')[0]}"
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


class HostMemory:
    """The most memory that this process has held beyond what it held when this was made."""

    def __init__(self) -> None:
        ctypes.CDLL(None).malloc_trim(0)  # or what was freed earlier would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")
        self.start_kb = self.status_kb("VmRSS")

    @staticmethod
    def status_kb(key: str) -> int:
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(key))

    def peak_mb(self) -> float:
        return (self.status_kb("VmHWM") - self.start_kb) / 1024

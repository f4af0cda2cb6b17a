"""Profile one round of training with Nsight Compute: each kernel's time, traffic and doubles.

    python bench/kernels.py --workloads higgs,year

Needs `ncu` and the right to read the card's counters. It also works out what the doubles would cost
on a T4, which stands for the cards that run them slowly:

- A T4 does 0.25 TFLOP/s in doubles, counting two for a fused multiply-add. An instruction takes
  its time for all 32 threads of a warp, however few of them are active.
- Conversions to and from any 64-bit number are as slow there, so they count as doubles. The first
  guess of a reciprocal comes from the special-function unit, and does not.
- Such a card runs slightly different kernels, so the count is a second profile, of the portable
  PTX, which has those. The library must have been built with it, as the wheels are.
- A round on a T4 is taken as this card's kernel time, stretched by the ratio of their memory
  bandwidths. `of its traffic` divides instead by the time that the round's bytes alone would take,
  which is less than any T4 could reach, the more so where the data fits in this card's cache.
"""

from __future__ import annotations

import argparse
import csv
import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import results
from contenders import Contender, lightgbm_dataset, lightgbm_params
from results import Result
from workloads import SHAPES, WORKLOADS, generate

Launch = dict[str, str]
Totals = dict[str, float]
T4_BYTES_PER_S = 320e9
T4_WARP_DOUBLES_PER_S = 0.25e12 / 2 / 32
# Few enough for one pass, so that no kernel is replayed. Those of one name are added up.
METRICS = {
    "gpu__time_duration.sum": "ns",
    "dram__bytes_read.sum": "bytes",
    "dram__bytes_write.sum": "bytes",
    "dram__bytes_read.sum.pct_of_peak_sustained_elapsed": "percent",
    "dram__bytes_write.sum.pct_of_peak_sustained_elapsed": "percent",
}
OPCODES = "sass__inst_executed_per_opcode_with_modifier_all"  # "1,003 (DADD: 1,000; EXIT: 3)"
DOUBLE = re.compile(r"D(ADD|MUL|FMA|SET|MNMX)|(F2F|F2I|I2F|FRND).*\.[FSU]64")


def train_under_profiler(name: str, args: argparse.Namespace) -> None:
    import quickwood

    workload, contender = (WORKLOADS | SHAPES)[name], Contender("quickwood", "cuda")
    rows = int(workload.rows * args.scale)
    data = lightgbm_dataset(contender, workload, *generate(workload, rows, 1))
    model = quickwood.Booster(lightgbm_params(contender, workload, args.growth), data)
    for _ in range(args.skip):
        model.update()

    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    if (
        cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or cuda.cuCtxPushCurrent_v2(context)
        or cuda.cuProfilerStart()
    ):
        sys.exit("The driver would not start the profiler.")
    model.update()
    cuda.cuProfilerStop()


def profile(
    name: str, metrics: Iterable[str], log: Path, limit_s: float, **switches: str
) -> list[Launch]:
    command = ["ncu", "--profile-from-start=off", "--clock-control=none", "--cache-control=none"]
    command += ["--metrics", ",".join(metrics), "--print-metric-instances=details"]
    command += ["--csv", "--page=raw", "--print-units=base", f"--log-file={log}"]
    command += [sys.executable, *sys.argv, "--only", name]
    with subprocess.Popen(command, env=os.environ | switches, start_new_session=True) as ncu:
        try:
            ncu.wait(limit_s)
        finally:
            if ncu.poll() is None:
                os.killpg(ncu.pid, signal.SIGKILL)
    return read_launches(log.read_text())


def read_launches(text: str) -> list[Launch]:
    """Under the header come a row of units and a row for each launch."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    launches = list(csv.DictReader(line for line in text.splitlines() if line.startswith('"')))[1:]
    if not launches:
        raise ValueError(f"ncu profiled no kernel: {text[-600:]}")
    return launches


def count_doubles(launch: Launch) -> int:
    counts = re.findall(r"([A-Z][\w.]*): (\d+)", launch[OPCODES].replace(",", ""))
    if not counts:
        raise ValueError(f"ncu counted no instructions: {launch[OPCODES][:100]}")
    return sum(int(count) for opcode, count in counts if DOUBLE.match(opcode))


def added(*parts: Totals) -> Totals:
    return {key: sum(part.get(key, 0) for part in parts) for key in parts[-1]}


def add_up(timed: list[Launch], counted: list[Launch]) -> dict[str, Totals]:
    """Totals for each kernel."""
    kernels: dict[str, Totals] = defaultdict(dict)
    for launch in timed:
        values: Totals = defaultdict(float, launches=1, doubles=0)
        for metric, key in METRICS.items():
            values[key] += float(launch[metric].replace(",", ""))
        values["ns_at_peak"] = values["ns"] * values.pop("percent") / 100
        kernels[launch["Kernel Name"]] = added(kernels[launch["Kernel Name"]], values)
    for launch in counted:
        kernels[launch["Kernel Name"]]["doubles"] += count_doubles(launch)
    return dict(sorted(kernels.items(), key=lambda item: -item[1]["ns"]))


def figures(totals: Totals) -> Result:
    return {
        "launches": totals["launches"],
        "ms": round(totals["ns"] / 1e6, 4),
        "mb": round(totals["bytes"] / 1e6, 2),
        "bandwidth_share": round(totals["ns_at_peak"] / totals["ns"], 4),
        "warp_doubles": round(totals["doubles"]),
        "t4_doubles_ms": round(1e3 * totals["doubles"] / T4_WARP_DOUBLES_PER_S, 4),
    }


def summarise(kernels: dict[str, Totals]) -> Result:
    whole = added(*kernels.values())
    peak_bytes_per_s = 1e9 * whole["bytes"] / whole["ns_at_peak"]
    round_s = whole["ns"] / 1e9 * peak_bytes_per_s / T4_BYTES_PER_S
    doubles_s = whole["doubles"] / T4_WARP_DOUBLES_PER_S
    return {
        "kernels": {name: figures(totals) for name, totals in kernels.items()},
        "round": figures(whole),
        "peak_gb_per_s": round(peak_bytes_per_s / 1e9),
        "t4_round_ms": round(1e3 * round_s, 3),
        "t4_share": round(doubles_s / round_s, 4),
        "t4_share_of_traffic": round(doubles_s / (whole["bytes"] / T4_BYTES_PER_S), 4),
    }


def show(name: str, summary: Result) -> None:
    print(f"{name:28} launches      ms      MB of peak    doubles   T4 ms")
    for kernel, each in (*summary["kernels"].items(), ("all", summary["round"])):
        print(
            f"  {kernel[:30]:30}{each['launches']:5}{each['ms']:8.3f}{each['mb']:8.1f}"
            f"{each['bandwidth_share']:8.0%}{each['warp_doubles']:11,}"
            f"{each['t4_doubles_ms']:8.2f}"
        )
    print(
        f"  On a T4, doubles take {summary['t4_share']:.1%} of a round of "
        f"{summary['t4_round_ms']:.1f} ms, and {summary['t4_share_of_traffic']:.0%} of its "
        "traffic. The aim is under 25% of a round.",
        flush=True,
    )


def main() -> None:
    parser = results.new_parser(__doc__)
    parser.add_argument("--workloads", default="higgs,epsilon,year,msltr,covtype")
    parser.add_argument("--growth", default="leaves")
    parser.add_argument("--skip", type=int, default=20, help="rounds before the one profiled")
    parser.add_argument("--scale", type=float, default=1, help="share of each workload's rows")
    parser.add_argument("--limit", type=float, default=120, help="seconds for one profile")
    parser.add_argument("--logs", type=Path, help="a folder to keep ncu's tables in")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        train_under_profiler(args.only, args)
        return
    if not shutil.which("ncu"):
        sys.exit("Nsight Compute's ncu is not on the PATH.")

    setting = {"bench": "kernels", "hardware": results.hardware("cuda"), "skip": args.skip}
    failed = []
    for name in args.workloads.split(","):
        try:
            with tempfile.TemporaryDirectory() as folder:
                logs = Path(args.logs or folder)
                timed = profile(name, METRICS, logs / f"{name}.csv", args.limit)
                opcodes_log = logs / f"{name}-opcodes.csv"
                counted = profile(name, [OPCODES], opcodes_log, args.limit, QUICKWOOD_PTX="1")
            summary = summarise(add_up(timed, counted))
        except (subprocess.TimeoutExpired, ValueError) as error:
            print(f"{name}: {str(error)[-700:]}", flush=True)
            failed.append(name)
            continue
        results.record(args.results, {**setting, "workload": name, **summary})
        show(name, summary)
    if failed:
        sys.exit(f"Not profiled: {', '.join(failed)}")


if __name__ == "__main__":
    main()

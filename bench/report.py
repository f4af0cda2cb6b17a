"""Put the benchmarks' results into the tables and the chart of the manual.

    python bench/report.py RESULTS...              rewrites the pages where there are results
    python bench/report.py RESULTS... --into DIR   writes copies that hold only these results

A table stands between the comments `<!-- NAME -->` and `<!-- end -->`. Of two results for one
figure, the later counts. The text around the tables is written by hand: read it again afterwards.
"""

from __future__ import annotations

import argparse
import re
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import race_tables
import results
from markdown_parts import NAMES, names_with_versions, number, one_value, table
from results import Result

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGES = ("performance.md", "kernels.md")
CHART_NAME = "performance.svg"
BLOCK = re.compile(r"(?<=\n)<!-- ([a-z ]+) -->\n.*?<!-- end -->", re.DOTALL)
MAIN_KERNEL_SHARE = 0.1  # of some workload's round
PREDICTION_FIGURES = {
    "rows_per_s_on_gpu": "Rows a second, already on the GPU",
    "rows_per_s_on_gpu_float64": "The same in float64",
    "rows_per_s": "Rows a second, from host memory",
    "shap_rows_per_s": "SHAP contributions, rows a second",
    "one_row_us": "One row, µs",
}


def latest(lines: list[Result], bench: str, *keys: str) -> dict[Any, Result]:
    own = (line for line in lines if line["bench"] == bench)
    return {tuple(line[key] for key in keys): line for line in own}


def processor(line: Result) -> str:
    if line["device"] != "cpu":
        return str(line["hardware"])
    return f"{line['hardware']}, {line['threads']} thread{'s' if line['threads'] > 1 else ''}"


def whole_jobs(lines: list[Result]) -> str | None:
    def cell(line: Result | None) -> str:
        return "" if not line else number(line["seconds"]) if "seconds" in line else "fails"

    if not (found := latest(lines, "jobs", "job", "library")):
        return None
    runs = list(found.values())
    libraries = names_with_versions(runs)
    rows = (
        [job, *(cell(found.get((job, library))) for library in libraries)]
        for job in dict.fromkeys(job for job, _ in found)
    )
    return f"{one_value(runs, 'hardware')}.\n\n{table(['Seconds', *libraries.values()], rows)}"


def accuracy(lines: list[Result]) -> str | None:
    if not (found := latest(lines, "accuracy", "set", "library")):
        return None
    libraries = names_with_versions(list(found.values()))
    rows = []
    for name, first in {name: line for (name, _), line in found.items()}.items():
        digits = 1 if first["metric"] == "RMSE" else 4
        means = (
            f"{statistics.mean(line['scores']):.{digits}f}" if line else ""
            for line in (found.get((name, library)) for library in libraries)
        )
        size = "{:,} x {:,}".format(*first["shape"])
        rows.append([name, size, str(first["rounds"]), first["metric"], *means])
    return table(["Data", "Size", "Rounds", "Metric", *libraries.values()], rows)


def bandwidth(lines: list[Result]) -> str | None:
    def cell(kernel: Result | None) -> str:
        return f"{kernel['ms']:.2f} ms, {kernel['bandwidth_share']:.0%}" if kernel else ""

    if not (found := list(latest(lines, "kernels", "workload").values())):
        return None
    main_kernels = dict.fromkeys(
        name
        for line in found
        for name, kernel in line["kernels"].items()
        if kernel["ms"] >= MAIN_KERNEL_SHARE * line["round"]["ms"]
    )
    rows = [[f"`{k}`", *(cell(line["kernels"].get(k)) for line in found)] for k in main_kernels]
    rows.append(["All kernels", *(cell(line["round"]) for line in found)])
    peak = statistics.median(line["peak_gb_per_s"] for line in found)
    caption = f"{one_value(found, 'hardware')}, whose peak is {peak / 1000:.2f} TB/s."
    return f"{caption}\n\n{table(['Kernel', *(line['workload'] for line in found)], rows)}"


def doubles(lines: list[Result]) -> str | None:
    if not (found := list(latest(lines, "kernels", "workload").values())):
        return None
    shares = {"A round": "t4_share", "Its traffic": "t4_share_of_traffic"}
    rows = ([title, *(f"{line[key]:.1%}" for line in found)] for title, key in shares.items())
    return table(["Share of", *(line["workload"] for line in found)], rows)


def rate(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded / 1e6:g} million" if rounded >= 1e6 else f"{rounded:,g}"


def prediction(lines: list[Result]) -> str | None:
    tables = []
    for device in ("cuda", "cpu"):
        own = [line for line in lines if line.get("device") == device]
        if not (found := latest(own, "predict", "library")):
            continue
        runs = list(found.values())
        libraries = names_with_versions(runs)
        rows = (
            [title, *(rate(found[library,][key]) for library in libraries)]
            for key, title in PREDICTION_FIGURES.items()
            if key in runs[0]
        )
        corner = one_value([{"processor": processor(run)} for run in runs], "processor")
        tables.append(table([corner, *libraries.values()], rows))
    return "\n\n".join(tables) or None


def explanations(lines: list[Result]) -> str | None:
    tables = []
    for device in ("cuda", "cpu"):
        own = [line for line in lines if line.get("device") == device]
        if not (found := latest(own, "explain", "model", "library")):
            continue
        runs = list(found.values())
        libraries = names_with_versions(runs)
        rows = []
        for kind in ("interactions", "interventional"):
            for model in dict.fromkeys(model for model, _ in found):
                rates = (found.get((model, library), {}).get(kind) for library in libraries)
                rows.append([f"{kind}, {model}", *(rate(each) if each else "" for each in rates)])
        corner = one_value([{"processor": processor(run)} for run in runs], "processor")
        tables.append(table([corner, *libraries.values()], rows))
    return "\n\n".join(tables) or None


def sparse(lines: list[Result]) -> str | None:
    rows = [
        [
            f"{NAMES[line['library']]}, {processor(line)}",
            str(line["rounds"]),
            f"{number(line['bin_s'])} + {number(line['train_s'])}",
            f"{line['peak_mb']:,}",
            f"{line['auc']:.4f}",
        ]
        for line in latest(lines, "sparse", "library", "device").values()
    ]
    return (
        table(["", "Rounds", "Seconds to bin + to train", "Host MB", "AUC"], rows) if rows else None
    )


def gpu_memory(lines: list[Result]) -> str | None:
    rows = [
        [line["data"], f"{line['gb']:.2f}", f"{line['round_ms']:.2f}", f"{line['row_ns']:.2f}"]
        for line in latest(lines, "memory", "data").values()
    ]
    return table(["Data", "GB", "ms a round", "ns a row"], rows) if rows else None


def chart_link(lines: list[Result]) -> str | None:
    link = f"![The times of the table below, as bars]({CHART_NAME})"
    return link if race_tables.on_gpu(lines) else None


BLOCKS: dict[str, Callable[[list[Result]], str | None]] = {
    "whole jobs": whole_jobs,
    "chart": chart_link,
    "gpu times": race_tables.gpu_times,
    "gpu growths": race_tables.gpu_growths,
    "cpu times": race_tables.cpu_times,
    "accuracy": accuracy,
    "bandwidth": bandwidth,
    "doubles": doubles,
    "prediction": prediction,
    "explanations": explanations,
    "sparse": sparse,
    "gpu memory": gpu_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--into", type=Path)
    args = parser.parse_args()
    lines = results.load(args.files)

    def fill(block: re.Match[str]) -> str:
        content = BLOCKS[block[1]](lines)
        if content is None and not args.into:
            print(f"No results for the block '{block[1]}', which stays as it was.")
            return block[0]
        return f"<!-- {block[1]} -->\n{content or 'Not measured in this run.'}\n<!-- end -->"

    pages = {name: BLOCK.sub(fill, (DOCS / name).read_text()) for name in PAGES}
    folder = args.into or DOCS
    folder.mkdir(parents=True, exist_ok=True)
    if chart := race_tables.gpu_chart(lines):
        (folder / CHART_NAME).write_text(chart)
    for name, page in pages.items():
        (folder / name).write_text(page)
        print(f"Wrote {folder / name}")


if __name__ == "__main__":
    main()

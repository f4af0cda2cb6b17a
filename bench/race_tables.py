"""race.py's results as Markdown tables and a chart."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable

import chart
from markdown_parts import NAMES, names_with_versions, number, one_value, table
from results import Result
from workloads import WORKLOADS

Heat = dict[str, Result]  # the libraries' results on one workload
Lead = tuple[float, bool]  # a ratio of speeds, and whether it is only a lower bound
SUMMARY = ("Times as fast", "At least", "Without binning")
GROWTHS = {"depth": "depth 8", "31": "31 leaves", "1023": "1,023 leaves"}


def heats(lines: list[Result], **wanted: object) -> dict[str, Heat]:
    """The last result of each library, for each workload that Quickwood finished."""
    last = {
        (line["workload"], line["library"]): line
        for line in lines
        if line["bench"] == "race" and wanted.items() <= line.items()
    }
    return {
        name: {library: last[name, library] for library in NAMES if (name, library) in last}
        for name in WORKLOADS
        if "train_s" in last.get((name, "quickwood"), {})
    }


def on_gpu(lines: list[Result], growth: str = "leaves") -> dict[str, Heat]:
    return heats(lines, device="cuda", growth=growth, scale=1, rounds=100)


def every(all_heats: dict[str, Heat]) -> list[Result]:
    return [result for heat in all_heats.values() for result in heat.values()]


def least_s(result: Result) -> float:
    """The time to bin and train, or the limit that it ran past, or 0 after any other failure."""
    if "error" not in result:
        return float(result["bin_s"] + result["train_s"])
    return float(result["error"].split()[1]) if result["error"].startswith("over") else 0


def training_s(result: Result) -> float:
    return 0 if "error" in result else float(result["train_s"])


def lead(heat: Heat, seconds: Callable[[Result], float] = least_s) -> Lead | None:
    """Quickwood's speed over the fastest peer's."""
    peers = [result for name, result in heat.items() if name != "quickwood" and seconds(result)]
    if not peers:
        return None
    fastest = min(peers, key=seconds)
    return seconds(fastest) / seconds(heat["quickwood"]), "error" in fastest


def lead_text(ratio: Lead | None) -> str:
    """Rounded down, so that a near miss never reads as a pass."""
    return f"{'over ' * ratio[1]}{int(10 * ratio[0]) / 10}" if ratio else ""


def leads(all_heats: dict[str, Heat], seconds: Callable[[Result], float] = least_s) -> list[Lead]:
    return [ratio for heat in all_heats.values() if (ratio := lead(heat, seconds))]


def mean_text(some: list[Lead]) -> str:
    if not some:
        return ""
    ratios, are_bounds = zip(*some, strict=True)
    return lead_text((statistics.geometric_mean(ratios), any(are_bounds)))


def summary(all_heats: dict[str, Heat]) -> list[str]:
    """The cells under SUMMARY."""
    totals = leads(all_heats)
    least = lead_text(min(totals, default=None))
    return [mean_text(totals), least, mean_text(leads(all_heats, training_s))]


def peers_of(all_heats: dict[str, Heat]) -> str:
    return ", ".join(list(names_with_versions(every(all_heats)).values())[1:])


def times(result: Result) -> str:
    return result.get("error") or f"{number(result['bin_s'])} + {number(result['train_s'])}"


def gpu_times(lines: list[Result]) -> str | None:
    if not (all_heats := on_gpu(lines)):
        return None
    hardware, threads = (one_value(every(all_heats), key) for key in ("hardware", "threads"))
    libraries = names_with_versions(every(all_heats))
    measures = least_s, training_s
    rows = [
        [
            name,
            *(times(heat[library]) if library in heat else "" for library in libraries),
            *(lead_text(lead(heat, seconds)) for seconds in measures),
        ]
        for name, heat in all_heats.items()
    ]
    means = (mean_text(leads(all_heats, seconds)) for seconds in measures)
    rows.append(["Geometric mean", *[""] * len(libraries), *means])
    head = ["255 leaves", *libraries.values(), "Times as fast", "Without binning"]
    return f"{hardware}, with {threads} host cores.\n\n{table(head, rows)}"


def gpu_growths(lines: list[Result]) -> str | None:
    rows = [
        [title, str(len(found)), peers_of(found), *summary(found)]
        for growth, title in GROWTHS.items()
        if (found := on_gpu(lines, growth))
    ]
    return table(["Trees", "Workloads", "Against", *SUMMARY], rows) if rows else None


def greatest_memory_share(all_heats: dict[str, Heat]) -> str:
    """Of the leanest peer's peak, rounded up."""
    shares = []
    for heat in all_heats.values():
        peaks = {name: result["peak_mb"] for name, result in heat.items() if "peak_mb" in result}
        if (own := peaks.pop("quickwood", None)) and (least := min(peaks.values(), default=0)):
            shares.append(own / least)
    return f"{math.ceil(100 * max(shares))}%" if shares else ""


def cpu_row(all_heats: dict[str, Heat]) -> list[str]:
    hardware, threads, rounds, scale = (
        one_value(every(all_heats), key) for key in ("hardware", "threads", "rounds", "scale")
    )
    run = f"{hardware}, {threads} threads; {rounds} rounds on {scale:.0%} of the rows"
    return [run, peers_of(all_heats), *summary(all_heats), greatest_memory_share(all_heats)]


def cpu_times(lines: list[Result]) -> str | None:
    """A row for each number of threads, at the size that was last run with it."""
    runs = [line for line in lines if line["bench"] == "race" and line["device"] == "cpu"]
    last = {run["threads"]: run for run in runs if run["growth"] == "leaves"}
    keys = ("threads", "growth", "scale", "rounds")
    found = (heats(runs, **{k: last[n][k] for k in keys}) for n in sorted(last, reverse=True))
    rows = [cpu_row(each) for each in found if each]
    return table(["Run", "Against", *SUMMARY, "Memory, at most"], rows) if rows else None


def gpu_chart(lines: list[Result]) -> str | None:
    def bar(result: Result) -> chart.Bar:
        label = result.get("error") or f"{least_s(result):.2f} s"
        return chart.Bar(NAMES[result["library"]], least_s(result), label, "error" in result)

    if not (all_heats := on_gpu(lines)):
        return None
    panels = {
        f"{name}: {WORKLOADS[name].rows:,} x {WORKLOADS[name].columns:,}": [
            bar(result) for result in heat.values()
        ]
        for name, heat in all_heats.items()
    }
    card = one_value(every(all_heats), "hardware").partition(",")[0]
    subtitle = f"Synthetic data, on an {card}. Shorter is faster. Each panel has its own scale."
    return chart.draw("Seconds to bin and train 100 rounds of 255 leaves", subtitle, panels)

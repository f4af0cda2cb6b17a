"""race.py's results as Markdown tables and a chart."""

from __future__ import annotations

import statistics
from collections.abc import Callable

import chart
from markdown_parts import NAMES, names_with_versions, number, one_value, table
from results import Result
from workloads import WORKLOADS

Heat = dict[str, Result]  # the libraries' results on one workload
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


def lead(heat: Heat) -> tuple[float, bool] | None:
    """Quickwood's speed over the fastest peer's, and whether that is only a lower bound."""
    peers = [result for name, result in heat.items() if name != "quickwood" and least_s(result)]
    if not peers:
        return None
    fastest = min(peers, key=least_s)
    return least_s(fastest) / least_s(heat["quickwood"]), "error" in fastest


def lead_text(ratio: tuple[float, bool] | None) -> str:
    """Rounded down, so that a near miss never reads as a pass."""
    return f"{'over ' * ratio[1]}{int(10 * ratio[0]) / 10}" if ratio else ""


def mean_lead(all_heats: dict[str, Heat]) -> str:
    leads = [ratio for heat in all_heats.values() if (ratio := lead(heat))]
    if not leads:
        return ""
    ratios, are_bounds = zip(*leads, strict=True)
    return lead_text((statistics.geometric_mean(ratios), any(are_bounds)))


def times(result: Result) -> str:
    return result.get("error") or f"{number(result['bin_s'])} + {number(result['train_s'])}"


def cells(heat: Heat, libraries: dict[str, str], show: Callable[[Result], str]) -> list[str]:
    return [show(heat[library]) if library in heat else "" for library in libraries]


def time_table(corner: str, all_heats: dict[str, Heat]) -> str:
    libraries = names_with_versions(every(all_heats))
    rows = [
        [name, *cells(heat, libraries, times), lead_text(lead(heat))]
        for name, heat in all_heats.items()
    ]
    rows.append(["Geometric mean", *[""] * len(libraries), mean_lead(all_heats)])
    return table([corner, *libraries.values(), "Times as fast"], rows)


def gpu_times(lines: list[Result]) -> str | None:
    if not (all_heats := on_gpu(lines)):
        return None
    hardware, threads = (one_value(every(all_heats), key) for key in ("hardware", "threads"))
    return f"{hardware}, with {threads} host cores.\n\n{time_table('255 leaves', all_heats)}"


def gpu_growths(lines: list[Result]) -> str | None:
    found = {title: on_gpu(lines, growth) for growth, title in GROWTHS.items()}
    return "\n\n".join(time_table(title, each) for title, each in found.items() if each) or None


def gpu_scores(lines: list[Result]) -> str | None:
    def score(result: Result) -> str:
        return f"{result['score']:.4f}" if "score" in result else ""

    if not (all_heats := on_gpu(lines)):
        return None
    libraries = names_with_versions(every(all_heats))
    rows = [
        [f"{name}, {heat['quickwood']['metric']}", *cells(heat, libraries, score)]
        for name, heat in all_heats.items()
    ]
    return table(["255 leaves", *(NAMES[library] for library in libraries)], rows)


def cpu_table(all_heats: dict[str, Heat]) -> str:
    def peak(result: Result) -> str:
        return f"{result['peak_mb']:,.0f}" if "peak_mb" in result else ""

    found = every(all_heats)
    hardware, threads, rounds, scale = (
        one_value(found, key) for key in ("hardware", "threads", "rounds", "scale")
    )
    libraries = names_with_versions(found)
    rows = [
        [name, *cells(heat, libraries, times), lead_text(lead(heat)), *cells(heat, libraries, peak)]
        for name, heat in all_heats.items()
    ]
    blank = [""] * len(libraries)
    rows.append(["Geometric mean", *blank, mean_lead(all_heats), *blank])
    memory = (f"{NAMES[library]}'s MB" for library in libraries)
    head = [f"{threads} threads", *libraries.values(), "Times as fast", *memory]
    return f"{hardware}; {rounds} rounds on {scale:.0%} of the rows.\n\n{table(head, rows)}"


def cpu_times(lines: list[Result]) -> str | None:
    """A table for each number of threads, at the size that was last run with it."""
    runs = [line for line in lines if line["bench"] == "race" and line["device"] == "cpu"]
    last = {run["threads"]: run for run in runs if run["growth"] == "leaves"}
    keys = ("threads", "growth", "scale", "rounds")
    found = (heats(runs, **{k: last[n][k] for k in keys}) for n in sorted(last, reverse=True))
    return "\n\n".join(cpu_table(each) for each in found if each) or None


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
    subtitle = f"Synthetic data, on one {card}. Shorter is faster. Each panel has its own scale."
    return chart.draw("Seconds to bin and train 100 rounds of 255 leaves", subtitle, panels)

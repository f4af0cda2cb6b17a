"""What the report's tables are made of."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from results import Result

NAMES = {
    "quickwood": "Quickwood",
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "falcata": "Falcata",
    "catboost": "CatBoost",
    "shap": "shap",
}


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    """The first column is set left, and the others right."""
    lines = [f"| {' | '.join(cells)} |".replace("|  ", "| ") for cells in (head, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(head) - 1))
    return "\n".join(lines)


def number(seconds: float) -> str:
    return f"{seconds:.3f}" if seconds < 1 else f"{seconds:.2f}"


def one_value(lines: list[Result], key: str) -> Any:
    """A table has one caption, so its results must agree on what the caption says."""
    values = {line[key] for line in lines}
    if len(values) > 1:
        raise SystemExit(f"Results for one table differ in their {key}: {sorted(values)}")
    return values.pop()


def names_with_versions(lines: list[Result]) -> dict[str, str]:
    """A heading for each library that ran. Only the peers' have a version."""
    headings = {}
    for library, name in NAMES.items():
        if own := [line for line in lines if line["library"] == library and "version" in line]:
            is_peer = library != "quickwood"
            headings[library] = f"{name} {one_value(own, 'version')}" if is_peer else name
    return headings

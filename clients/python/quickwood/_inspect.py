"""Views of a model's trees, made from its dump."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ._core._errors import LightGBMError

Node = dict[str, Any]


class Visit(NamedTuple):
    """A node, and how it was reached."""

    node: Node
    parent: Node | None
    depth: int  # from 1


def is_split(node: Node) -> bool:
    """Say whether a node has children."""
    return "split_index" in node


def walk(root: Node) -> Iterator[Visit]:
    """Yield a tree's nodes: each before its children, and left before right."""
    stack = [Visit(root, None, 1)]
    while stack:
        visit = stack.pop()
        yield visit
        if is_split(visit.node):
            for side in ("right_child", "left_child"):
                stack.append(Visit(visit.node[side], visit.node, visit.depth + 1))


def _label(tree: int, node: Node | None) -> str | None:
    if node is None:
        return None
    return (
        f"{tree}-S{node['split_index']}"
        if is_split(node)
        else f"{tree}-L{node.get('leaf_index', 0)}"
    )


def _record(tree: int, visit: Visit, names: list[str]) -> dict[str, Any]:
    node = visit.node
    splits = is_split(node)
    prefix = "internal" if splits else "leaf"
    return {
        "tree_index": tree,
        "node_depth": visit.depth,
        "node_index": _label(tree, node),
        "left_child": _label(tree, node.get("left_child")),
        "right_child": _label(tree, node.get("right_child")),
        "parent_index": _label(tree, visit.parent),
        "split_feature": names[node["split_feature"]] if splits else None,
        "split_gain": node.get("split_gain"),
        "threshold": node.get("threshold"),
        "decision_type": node.get("decision_type"),
        "missing_direction": ("left" if node["default_left"] else "right") if splits else None,
        "missing_type": node.get("missing_type"),
        "value": node[f"{prefix}_value"],
        "weight": node.get(f"{prefix}_weight"),
        "count": node.get(f"{prefix}_count"),
    }


def to_frame(trees: list[Node], names: list[str]) -> Any:
    """Return a pandas DataFrame with a row for each node."""
    try:
        import pandas  # optional
    except ImportError as error:
        raise LightGBMError("trees_to_dataframe needs pandas: pip install pandas") from error
    if not trees:
        raise LightGBMError("There are no trees in this Booster and thus nothing to parse")
    return pandas.DataFrame(
        _record(tree["tree_index"], visit, names)
        for tree in trees
        for visit in walk(tree["tree_structure"])
    )


def split_histogram(trees: list[Node], feature: int, bins: Any, *, as_table: bool) -> Any:
    """Return the histogram of one feature's thresholds."""
    thresholds = [
        node["threshold"]
        for tree in trees
        for node, _, _ in walk(tree["tree_structure"])
        if node.get("split_feature") == feature
    ]
    if any(isinstance(threshold, str) for threshold in thresholds):
        raise LightGBMError("Cannot compute split value histogram for the categorical feature")
    n_distinct = max(len(set(thresholds)), 1)
    if bins is None:
        bins = n_distinct
    elif as_table and isinstance(bins, int):
        bins = max(min(bins, n_distinct), 1)
    counts, edges = np.histogram(thresholds, bins)
    if not as_table:
        return counts, edges
    table = np.column_stack([edges[1:], counts])[counts > 0]
    try:
        import pandas  # optional
    except ImportError:
        return table
    return pandas.DataFrame(table, columns=["SplitValue", "Count"])

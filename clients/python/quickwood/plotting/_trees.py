"""One tree as a Graphviz diagram."""

from __future__ import annotations

import html
import io
from dataclasses import dataclass, field
from typing import Any

from .. import _inspect
from .._booster import Booster
from .._input import _tables
from .._inspect import Node, is_split
from ._common import Pair, axes_for, booster_of, need, number

_PATH_STYLE = {"color": "blue", "penwidth": "3"}
_CONSTRAINT_COLOURS = {1: ("#ddffdd", "increasing"), -1: ("#ffdddd", "decreasing")}
_DETAILS = {
    "split_gain": "gain",
    "internal_value": "value",
    "internal_weight": "weight",
    "internal_count": "count",
    "leaf_weight": "weight",
    "leaf_count": "count",
}


def _name(node: Node) -> str:
    return f"split{node['split_index']}" if is_split(node) else f"leaf{node.get('leaf_index', 0)}"


def _as_text(name: str) -> str:
    """Spell a name for an HTML label, which admits no control characters and expands ``\\N``."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
    return html.escape(shown).replace("\\", "\\\\")


def _count(node: Node) -> int:
    return int(node.get("internal_count") or node.get("leaf_count") or 0)


@dataclass
class _Painter:
    """Chooses the words and colours of a tree's nodes."""

    names: list[str]
    constraints: list[int]
    show_info: list[str]
    precision: int | None
    max_category_values: int
    n_rows: int
    path: set[str] = field(default_factory=set)

    def _details(self, node: Node) -> list[str]:
        lines = [
            f"{word}: {node[key] if word == 'count' else number(node[key], self.precision)}"
            for key, word in _DETAILS.items()
            if key in self.show_info and key in node
        ]
        if "data_percentage" in self.show_info and self.n_rows:
            lines.append(f"{100 * _count(node) / self.n_rows:.2f}% of data")
        return lines

    def _question(self, node: Node, attributes: dict[str, str]) -> str:
        name = _as_text(self.names[node["split_feature"]])
        if node["decision_type"] == "<=":
            return f"<B>{name}</B> &#8804; <B>{number(node['threshold'], self.precision)}</B>"
        categories = str(node["threshold"]).split("||")
        if len(categories) > max(self.max_category_values, 3):
            attributes["tooltip"] = node["threshold"]
            categories = [*categories[:2], "...", categories[-1]]
        return f"<B>{name}</B> = <B>{'||'.join(categories)}</B>"

    def attributes(self, node: Node) -> dict[str, str]:
        attributes = dict(_PATH_STYLE) if _name(node) in self.path else {}
        if is_split(node):
            heading = self._question(node, attributes)
            sign = self.constraints[node["split_feature"]] if self.constraints else 0
            fill = _CONSTRAINT_COLOURS[sign][0] if sign else "white"
            attributes.update(shape="rectangle", style="filled", fillcolor=fill)
        else:
            value = number(node["leaf_value"], self.precision)
            heading = f"leaf {node.get('leaf_index', 0)}: <B>{value}</B>"
        return {**attributes, "label": f"<{'<br/>'.join([heading, *self._details(node)])}>"}


def _path(booster: Booster, tree_index: int, root: Node, example_case: Any) -> set[str]:
    """Return the nodes that a row passes. The library routes it, so the picture cannot differ."""
    if not _tables.is_table(example_case) or example_case.shape[0] != 1:
        raise ValueError("example_case must be a matrix or a frame with a single row.")
    round_index, tree = divmod(tree_index, booster.num_model_per_iteration())
    leaf = int(booster.predict(example_case, round_index, 1, pred_leaf=True)[0, tree])
    parents = {_name(node): parent and _name(parent) for node, parent, _ in _inspect.walk(root)}
    path, name = set(), f"leaf{leaf}"
    while name:
        path.add(name)
        name = str(parents[name] or "")
    return path


def _legend() -> str:
    rows = "".join(
        f'<TR><TD>{word}</TD><TD BGCOLOR="{colour}" WIDTH="24"></TD></TR>'
        for colour, word in _CONSTRAINT_COLOURS.values()
    )
    heading = '<TR><TD COLSPAN="2"><B>Monotone constraints</B></TD></TR>'
    return f'<<TABLE BORDER="0" CELLBORDER="1" CELLSPACING="0">{heading}{rows}</TABLE>>'


def create_tree_digraph(
    booster: Any,
    tree_index: int = 0,
    show_info: list[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
    max_category_values: int = 10,
    **kwargs: Any,
) -> Any:
    """Describe one tree as a graph. It needs the ``graphviz`` package.

    Args:
        booster: A Booster or a fitted estimator.
        tree_index: The tree's number, from 0.
        show_info: What to add to the nodes: ``split_gain``, ``internal_value``, ``internal_count``,
            ``internal_weight``, ``leaf_count``, ``leaf_weight`` and ``data_percentage``.
        precision: The digits after the point.
        orientation: ``"horizontal"`` or ``"vertical"``.
        example_case: A table of one row, whose path is highlighted.
        max_category_values: Longer lists of categories are shortened, and given in a tooltip.
        **kwargs: Passed to ``graphviz.Digraph``.

    Returns:
        A ``graphviz.Digraph``, which notebooks display.
    """
    model = booster_of(booster)
    if not -model.num_trees() <= tree_index < model.num_trees():
        raise IndexError("tree_index is out of range.")
    if orientation not in ("horizontal", "vertical"):
        raise ValueError(f"orientation must be 'horizontal' or 'vertical', not {orientation!r}")
    if unknown := set(show_info or ()) - {*_DETAILS, "data_percentage"}:
        raise ValueError(f"show_info cannot show {sorted(unknown)}")
    tree_index %= model.num_trees()
    round_index, tree = divmod(tree_index, model.num_model_per_iteration())
    dump = model.dump_model(num_iteration=1, start_iteration=round_index)
    root, constraints = dump["tree_info"][tree]["tree_structure"], dump["monotone_constraints"]
    details = list(show_info or ()), precision, max_category_values
    painter = _Painter(model.feature_name(), constraints, *details, _count(root))
    if example_case is not None:
        painter.path = _path(model, tree_index, root, example_case)

    graph = need("graphviz", "graphviz").Digraph(**kwargs)
    direction = "LR" if orientation == "horizontal" else "TB"
    graph.attr("graph", nodesep="0.05", ranksep="0.3", rankdir=direction)
    for node, parent, _ in _inspect.walk(root):
        graph.node(_name(node), **painter.attributes(node))
        if parent is not None:
            style = _PATH_STYLE if _name(node) in painter.path else {}
            answer = "yes" if node is parent["left_child"] else "no"
            graph.edge(_name(parent), _name(node), answer, **style)
    if any(constraints):
        graph.node("legend", _legend(), shape="plain")
    return graph


def plot_tree(
    booster: Any,
    ax: Any = None,
    tree_index: int = 0,
    figsize: Pair | None = None,
    dpi: int | None = None,
    show_info: list[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
    **kwargs: Any,
) -> Any:
    """Draw one tree. It needs the ``graphviz`` package and the Graphviz program.

    Args:
        booster: A Booster or a fitted estimator.
        ax: The matplotlib axes to draw on; None makes a figure of `figsize` and `dpi`.
        tree_index: The tree's number, from 0.
        figsize: The size of a new figure, in inches.
        dpi: Its resolution.
        show_info: What to add to the nodes: ``split_gain``, ``internal_value``, ``internal_count``,
            ``internal_weight``, ``leaf_count``, ``leaf_weight`` and ``data_percentage``.
        precision: The digits after the point.
        orientation: ``"horizontal"`` or ``"vertical"``.
        example_case: A table of one row, whose path is highlighted.
        **kwargs: Passed to ``create_tree_digraph``.

    Returns:
        The axes.
    """
    options = tree_index, show_info, precision, orientation, example_case
    picture = create_tree_digraph(booster, *options, **kwargs).pipe(format="png")
    ax = axes_for(ax, figsize, dpi)
    ax.imshow(need("matplotlib.image", "matplotlib").imread(io.BytesIO(picture)))
    ax.axis("off")
    return ax

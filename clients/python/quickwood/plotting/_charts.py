"""Bar and line charts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._booster import Booster
from .._core import _log
from ._common import Frame, Pair, axes_for, booster_of, is_estimator, literal, number, whole_ticks


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Feature importance",
    ylabel: str | None = "Features",
    importance_type: str = "auto",
    max_num_features: int | None = None,
    ignore_zero: bool = True,
    figsize: Pair | None = None,
    dpi: int | None = None,
    grid: bool = True,
    precision: int | None = 3,
    **kwargs: Any,
) -> Any:
    """Draw a bar for each feature's importance, the greatest on top.

    Args:
        booster: A Booster or a fitted estimator.
        ax: The matplotlib axes to draw on; None makes a figure of `figsize` and `dpi`.
        height: The thickness of a bar.
        xlim: The range of the horizontal axis, as ``(left, right)``.
        ylim: The range of the vertical axis, as ``(bottom, top)``.
        title: The title, or None.
        xlabel: The horizontal axis's label, in which ``@importance_type@`` is filled in.
        ylabel: The vertical axis's label.
        importance_type: ``"split"``, ``"gain"``, or ``"auto"`` for an estimator's own choice.
        max_num_features: Show only this many.
        ignore_zero: Leave out features that no tree uses.
        figsize: The size of a new figure, in inches.
        dpi: Its resolution.
        grid: Whether to draw a grid.
        precision: The digits after the point in gains.
        **kwargs: Passed to ``ax.barh``.

    Returns:
        The axes.
    """
    frame = Frame(xlim, ylim, title, xlabel, ylabel, grid)
    if importance_type == "auto":
        importance_type = booster.importance_type if is_estimator(booster) else "split"
    model = booster_of(booster)
    values, names = model.feature_importance(importance_type), model.feature_name()
    shown = [f for f in np.argsort(values, kind="stable") if values[f] > 0 or not ignore_zero]
    if max_num_features is not None and max_num_features > 0:
        shown = shown[-max_num_features:]
    if not shown:
        raise ValueError("No feature has any importance, since no tree has a split.")
    ax = axes_for(ax, figsize, dpi)
    bars = ax.barh(
        range(len(shown)), values[shown], **{"align": "center", "height": height, **kwargs}
    )
    digits = precision if importance_type == "gain" else None
    labels = [number(values[feature], digits) for feature in shown]
    ax.bar_label(bars, labels, padding=3, bbox={"color": ax.get_facecolor(), "pad": 0})
    ax.set_yticks(range(len(shown)), [literal(names[feature]) for feature in shown])
    room = 1.05 + 0.025 * len(labels[-1])  # for the longest bar's label
    ax.set(xlim=(0, room * (values.max() or 1)), ylim=(-1, len(shown)))
    return frame.apply(ax, {"@importance_type@": importance_type})


def plot_split_value_histogram(
    booster: Any,
    feature: int | str,
    bins: int | str | None = None,
    ax: Any = None,
    width_coef: float = 0.8,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    title: str | None = "Split value histogram for feature with @index/name@ @feature@",
    xlabel: str | None = "Feature split value",
    ylabel: str | None = "Count",
    figsize: Pair | None = None,
    dpi: int | None = None,
    grid: bool = True,
    **kwargs: Any,
) -> Any:
    """Draw where the trees split a numerical feature.

    Args:
        booster: A Booster or a fitted estimator.
        feature: The feature's position or name.
        bins: As for ``numpy.histogram``. None gives as many as there are distinct thresholds.
        ax: The matplotlib axes to draw on; None makes a figure of `figsize` and `dpi`.
        width_coef: The share of its bin that a bar fills.
        xlim: The range of the horizontal axis, as ``(left, right)``.
        ylim: The range of the vertical axis, as ``(bottom, top)``.
        title: The title, in which ``@feature@`` and ``@index/name@`` are filled in, or None.
        xlabel: The horizontal axis's label.
        ylabel: The vertical axis's label.
        figsize: The size of a new figure, in inches.
        dpi: Its resolution.
        grid: Whether to draw a grid.
        **kwargs: Passed to ``ax.bar``.

    Returns:
        The axes.
    """
    frame = Frame(xlim, ylim, title, xlabel, ylabel, grid)
    counts, edges = booster_of(booster).get_split_value_histogram(feature, bins)
    if not counts.any():
        raise ValueError(
            f"Cannot plot split value histogram: feature {feature} was not used in splitting"
        )
    ax = axes_for(ax, figsize, dpi)
    options = {"align": "center", "width": width_coef * np.diff(edges), **kwargs}
    ax.bar((edges[:-1] + edges[1:]) / 2, counts, **options)
    whole_ticks(ax.yaxis)
    kind = "name" if isinstance(feature, str) else "index"
    return frame.apply(ax, {"@index/name@": kind, "@feature@": str(feature)})


def _history_of(source: Any) -> dict[str, dict[str, list[float]]]:
    if isinstance(source, Booster):
        raise TypeError(
            "booster must be dict or LGBMModel. A Booster keeps no history: train with the "
            "record_evaluation callback and pass its dictionary."
        )
    history = source.evals_result_ if is_estimator(source) else source
    if not isinstance(history, dict):
        raise TypeError("booster must be dict or LGBMModel.")
    if not history:
        raise ValueError("eval results cannot be empty.")
    return history


def plot_metric(
    booster: Any,
    metric: str | None = None,
    dataset_names: Iterable[str] | None = None,
    ax: Any = None,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    title: str | None = "Metric during training",
    xlabel: str | None = "Iterations",
    ylabel: str | None = "@metric@",
    figsize: Pair | None = None,
    dpi: int | None = None,
    grid: bool = True,
) -> Any:
    """Draw one metric round by round, with a line for each Dataset.

    Args:
        booster: A fitted estimator, or the dictionary that ``record_evaluation`` filled.
        metric: The metric's name. None takes the last.
        dataset_names: The Datasets to draw. None takes all.
        ax: The matplotlib axes to draw on; None makes a figure of `figsize` and `dpi`.
        xlim: The range of the horizontal axis, as ``(left, right)``.
        ylim: The range of the vertical axis, as ``(bottom, top)``.
        title: The title, or None.
        xlabel: The horizontal axis's label.
        ylabel: The vertical axis's label. In it and in the other two texts, ``@metric@`` is filled
            in.
        figsize: The size of a new figure, in inches.
        dpi: Its resolution.
        grid: Whether to draw a grid.

    Returns:
        The axes.
    """
    frame = Frame(xlim, ylim, title, xlabel, ylabel, grid)
    history = _history_of(booster)
    names = list(history if dataset_names is None else dataset_names)
    if isinstance(dataset_names, str) or not names:
        raise ValueError("dataset_names should be iterable and cannot be empty")
    recorded = history[names[0]]
    if metric is None:
        metric = list(recorded)[-1]
        if len(recorded) > 1:
            _log.warning(f"More than one metric available, picking {metric} to plot.")
    if metric not in recorded:
        raise KeyError(f"No given metric in eval results: {metric!r} is not in {list(recorded)}")
    ax = axes_for(ax, figsize, dpi)
    for name in names:
        ax.plot(history[name][metric], label=literal(name))
    ax.legend(loc="best")
    whole_ticks(ax.xaxis)
    return frame.apply(ax, {"@metric@": metric})

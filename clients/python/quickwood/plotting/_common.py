"""What the plots share."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import Any

from .._booster import Booster

Pair = tuple[float, float]


def need(module: str, package: str) -> Any:
    """Import a module, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This plot needs {package}: pip install {package}") from error


def is_estimator(model: Any) -> bool:
    """Say whether `model` is one of the estimators, without importing scikit-learn."""
    return hasattr(type(model), "booster_")


def booster_of(model: Any) -> Booster:
    """Return a Booster, or the one in a fitted estimator."""
    booster = model.booster_ if is_estimator(model) else model
    if not isinstance(booster, Booster):
        raise TypeError("booster must be Booster or LGBMModel.")
    return booster


def number(value: Any, precision: int | None) -> str:
    """Return a number with `precision` digits after the point. None keeps them all."""
    return str(value) if precision is None else f"{value:.{precision}f}"


def literal(text: str) -> str:
    """Return a name so that matplotlib does not read mathematics in it."""
    return text.replace("$", r"\$")


def _check_pair(value: Any, name: str) -> None:
    if value is not None and not (isinstance(value, tuple) and len(value) == 2):
        raise TypeError(f"{name} must be a tuple of 2 elements.")


def axes_for(ax: Any, figsize: Pair | None, dpi: int | None) -> Any:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    _check_pair(figsize, "figsize")
    pyplot = need("matplotlib.pyplot", "matplotlib")
    return pyplot.subplots(figsize=figsize, dpi=dpi, layout="tight")[1]


@dataclass
class Frame:
    """The limits, words and grid around a chart."""

    xlim: Pair | None
    ylim: Pair | None
    title: str | None
    xlabel: str | None
    ylabel: str | None
    grid: bool

    def __post_init__(self) -> None:
        _check_pair(self.xlim, "xlim")
        _check_pair(self.ylim, "ylim")

    def apply(self, ax: Any, words: dict[str, str]) -> Any:
        """Finish a chart, putting `words` in place of their keys. Return `ax`."""
        for name in ("xlim", "ylim"):
            if getattr(self, name) is not None:
                ax.set(**{name: getattr(self, name)})
        for name in ("title", "xlabel", "ylabel"):
            text = getattr(self, name)
            if text is not None:
                for key, word in words.items():
                    text = text.replace(key, literal(word))
                ax.set(**{name: text})
        ax.set_axisbelow(True)
        ax.grid(self.grid, **({"alpha": 0.3} if self.grid else {}))
        return ax


def whole_ticks(axis: Any) -> None:
    """Put an axis's ticks on integers."""
    axis.set_major_locator(
        need("matplotlib.ticker", "matplotlib").MaxNLocator(
            "auto", steps=[1, 2, 5, 10], integer=True
        )
    )

"""``validation_fraction``: rows that ``fit`` sets aside for early stopping."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _folds
from .._core import _params
from .._core._cluster import Whole
from .._core._dtypes import HostArray
from .._dataset import Dataset
from .._loop import settle
from ..callback import Callback, _EarlyStoppingCallback

_USUAL_FRACTION = 0.1  # these two are scikit-learn's defaults
_USUAL_PATIENCE = 10


def _checked(size: Any) -> float:
    is_count = isinstance(size, numbers.Integral) and not isinstance(size, bool) and int(size) > 0
    if not is_count and not (isinstance(size, numbers.Real) and 0 < float(size) < 1):
        raise ValueError(
            f"validation_fraction must be between 0 and 1, or a number of rows, but is {size!r}"
        )
    return float(size)


@dataclass
class Holdout:
    """How many rows to set aside: a share of them, or from 1 on, a number."""

    size: float | None

    @classmethod
    def taken_from(cls, params: _params.Params, callbacks: Iterable[Callback]) -> Holdout:
        """Take scikit-learn's spellings out of a run's parameters, and put a patience in."""
        size, switch = params.pop("validation_fraction", None), params.get("early_stopping")
        size = None if size is None else _checked(size)
        if isinstance(switch, bool | np.bool_):  # else LightGBM's patience
            del params["early_stopping"]
            if not switch:
                params.pop("n_iter_no_change", None)
                return cls(None)
            size = size or _USUAL_FRACTION
        has_stopper = any(isinstance(callback, _EarlyStoppingCallback) for callback in callbacks)
        if size and not has_stopper and _params.get(params, "early_stopping_round") is None:
            params["early_stopping_round"] = _USUAL_PATIENCE
        return cls(size)

    def _choose(self, n_rows: int, classes: HostArray | None, seed: int) -> HostArray:
        """Mark evenly spaced items of a shuffled order, but one of each class."""
        order = _folds.shuffled(n_rows, classes, seed)
        is_first = np.arange(n_rows) == 0
        if classes is not None:
            is_first[1:] = np.diff(classes[order]) != 0
        candidates, size = order[~is_first], self.size or 0.0
        count = int(size) if size >= 1 else min(int(np.ceil(size * n_rows - 1e-9)), len(candidates))
        if not 0 < count <= len(candidates):
            raise ValueError(
                f"validation_fraction={size:g} cannot be set aside from {n_rows} rows or queries"
            )
        is_held = np.zeros(n_rows, bool)
        is_held[candidates[(2 * np.arange(count) + 1) * len(candidates) // (2 * count)]] = True
        return is_held

    def split(
        self, whole: Dataset, params: _params.Params, *, by_class: bool
    ) -> tuple[Dataset, Dataset]:
        """Return the rows to train on, and those to validate on. Queries are kept whole."""
        if _params.resolved(params, "boosting") == "dart":
            raise ValueError("validation_fraction is for early stopping, which DART cannot do")
        whole.free_raw_data = False  # a model that is continued has yet to score the rows
        whole._build_for(settle(params, 1), None)
        seed = int(_params.number(params, "seed", 0)) % 2**32
        n_rows, sizes = whole.num_data(), whole.get_group()
        has_strata = by_class or _folds.is_survival(params)
        label = _folds.labels_to_spread(whole, params) if has_strata else None
        # Every rank draws from all the rows, so it does not matter which holds which.
        everyone = None if whole._cluster is None else Whole(whole._cluster, whole._runs, n_rows)
        if everyone is not None:
            n_rows, label, sizes = everyone.n_rows, everyone.rows(label), everyone.queries(sizes)
        if sizes is None:
            is_held = self._choose(n_rows, _folds.sort_keys(label), seed)
        else:
            sizes = sizes[sizes > 0]
            is_held = self._choose(len(sizes), None, seed).repeat(sizes)
        parts = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        kept, held = parts if everyone is None else map(everyone.own, parts)
        return whole.subset(kept), whole.subset(held)

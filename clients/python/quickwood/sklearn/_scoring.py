"""What ``score`` is where scikit-learn's own does not apply."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._booster import Booster
from .._core import _params
from .._dataset import Dataset
from .._input import _tables, _vectors

_METRICS = {"normal": "r2", "survival_cox": "c_index", "survival_aft": "c_index"}


def own_score_params(objective: str, params: _params.Params) -> _params.Params | None:
    """Return the parameters whose metric scores such a model, or None if plain R² does."""
    if objective in _METRICS:
        return {"objective": objective, "metric": _METRICS[objective]}
    if objective not in ("quantile", "expectile"):
        return None
    levels = _params.resolved(params, "alpha")
    return {"objective": objective, "alpha": levels} if "," in levels else None


def own_score(params: _params.Params, y: Any, raw_scores: Any, weight: Any) -> float:
    """Return that metric of these raw scores, negated if it is a loss."""
    params = {**params, "device_type": "cpu", "verbosity": -1}
    rows = Dataset(np.zeros((len(raw_scores), 1)), y, weight=weight, init_score=raw_scores)
    value, is_higher_better = Booster(params, rows).eval_train()[0][2:4]
    return float(value if is_higher_better else -value)


def usual_score(metric: str, y: Any, predictions: Any, weight: Any) -> float:
    """Return scikit-learn's ``r2_score`` or ``accuracy_score``, without any unknown targets."""
    from sklearn import metrics  # optional

    has_columns = np.ndim(predictions) == np.ndim(y) == 2 and not _tables.is_sparse(y)
    if not has_columns or not (is_unknown := np.isnan(targets := _vectors.on_host(y, "y"))).any():
        return float(getattr(metrics, metric)(y, predictions, sample_weight=weight))
    if metric == "r2_score":
        return own_score({"objective": "regression", "metric": "r2"}, targets, predictions, weight)
    counts = ~is_unknown.all(1) * np.asarray(1 if weight is None else weight)
    return float(np.average(((targets == predictions) | is_unknown).all(1), weights=counts))

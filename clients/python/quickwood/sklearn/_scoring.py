"""What ``score`` is where R² does not apply, since predictions do not estimate the targets."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._booster import Booster
from .._dataset import Dataset

_METRICS = {"normal": "r2", "survival_cox": "c_index", "survival_aft": "c_index"}


def own_score_params(booster: Booster) -> dict[str, Any] | None:
    """Return the parameters whose metric scores this model, or None if plain R² does."""
    objective, levels = booster._model.objective(), booster.params.get("alpha")
    if objective in _METRICS:
        return {"objective": objective, "metric": _METRICS[objective]}
    if objective in ("quantile", "expectile") and np.size(levels) > 1:
        return {"objective": objective, "alpha": levels}
    return None


def own_score(params: dict[str, Any], y: Any, raw_scores: Any, weight: Any) -> float:
    """Return that metric of these raw scores, negated if it is a loss."""
    params = {**params, "device_type": "cpu", "verbosity": -1}
    rows = Dataset(np.zeros((len(raw_scores), 1)), y, weight=weight, init_score=raw_scores)
    [(_, _, value, is_higher_better)] = Booster(params, rows).eval_train()
    return value if is_higher_better else -value

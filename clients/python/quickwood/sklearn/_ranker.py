"""``LGBMRanker``."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .._core import _params
from ..callback import Callback
from . import _inputs
from ._model import EvalMetric, Features, Fitting, LGBMModel, Self


class LGBMRanker(LGBMModel):
    """Boosted trees that order the rows of each query. The parameters are ``LGBMModel``'s."""

    def _defaults(self) -> tuple[str | None, str | None]:
        return "lambdarank", "ndcg"

    def _can_keep(self, objective: Any) -> bool:
        return bool(callable(objective) or _params.traits_of(objective).is_ranking)

    def fit(  # type: ignore[override]
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_init_score: Any = None,
        eval_group: Any = None,
        eval_metric: EvalMetric = None,
        eval_at: Sequence[int] = (1, 2, 3, 4, 5),
        feature_name: Features = "auto",
        categorical_feature: Features = "auto",
        callbacks: Iterable[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train, as ``LGBMModel.fit`` does. Return this estimator.

        `group` is required, and so is `eval_group` with validation sets. `eval_at` lists the
        cut-offs of the ranking metrics, unless the estimator has that parameter itself.
        """
        if group is None:
            raise ValueError("Should set group for ranking task")
        validation = _inputs.validation_samples(
            eval_set,
            eval_X,
            eval_y,
            eval_sample_weight=eval_sample_weight,
            eval_init_score=eval_init_score,
            eval_group=eval_group,
        )
        if any(sample.group is None for sample in validation):
            raise ValueError("eval_group must give the query sizes of every validation set")
        training = _inputs.Sample(X, y, sample_weight, init_score, group)
        options = eval_names, eval_metric, feature_name, categorical_feature, callbacks, init_model
        return self._fit(Fitting(training, validation, *options, {"eval_at": eval_at}))

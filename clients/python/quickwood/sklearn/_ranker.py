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
        """Train the ranker.

        If it fails, the estimator stays as it was.

        Args:
            X: The features, in any form that ``Dataset`` takes.
            y: Each row's relevance, or the name of their column in `X`.
            sample_weight: A weight for each row.
            init_score: Raw scores to start from.
            group: The number of rows in each query, in the rows' order. It is required.
            eval_set: A list of ``(X, y)`` pairs. Deprecated: use `eval_X` and `eval_y`.
            eval_names: The validation sets' names.
            eval_sample_weight: The validation set's weights, or a list of them for several sets.
            eval_init_score: A list with each validation set's initial scores.
            eval_group: A list with each validation set's query sizes. Validation sets require it.
            eval_metric: Metrics to add: names, or ``f(y_true, y_pred[, weight[, group]])``
                returning ``(name, value, higher_is_better)``.
            eval_at: The cut-offs of the ranking metrics, unless the estimator has that parameter.
            feature_name: The columns' names, or ``"auto"`` for those of `X`.
            categorical_feature: The names or positions of the categorical columns. ``"auto"`` takes
                string columns and unordered category columns.
            callbacks: Functions to call each round, such as ``early_stopping(20)``.
            init_model: A Booster, a model file or a fitted estimator to continue from. Its
                objective holds unless this estimator has one.
            eval_X: The features of a validation set, or a tuple of several.
            eval_y: Their targets, or a tuple of them.

        Returns:
            This estimator.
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

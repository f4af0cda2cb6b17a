"""``LGBMRegressor``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._predict import survival_times
from ..callback import Callback
from ._bases import RegressorMixin
from ._model import EvalMetric, Features, LGBMModel, Self
from ._scoring import own_score, own_score_params, usual_score


class LGBMRegressor(RegressorMixin, LGBMModel):
    """Boosted trees that predict a number, or one for each column of `y`.

    The parameters are ``LGBMModel``'s.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"multioutput": True}

    def _defaults(self) -> tuple[str | None, str | None]:
        return "regression", "l2"

    def fit(  # type: ignore[override]
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_init_score: Any = None,
        eval_metric: EvalMetric = None,
        feature_name: Features = "auto",
        categorical_feature: Features = "auto",
        callbacks: Iterable[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train the regressor.

        If it fails, the estimator stays as it was.

        Args:
            X: The features, in any form that ``Dataset`` takes.
            y: The targets, or the name of their column in `X`. Several columns give as many
                outputs, and there NaN stands for an unknown target.
            sample_weight: A weight for each row.
            init_score: Raw scores to start from.
            eval_set: A list of ``(X, y)`` pairs. Deprecated: use `eval_X` and `eval_y`.
            eval_names: The validation sets' names.
            eval_sample_weight: The validation set's weights, or a list of them for several sets.
            eval_init_score: A list with each validation set's initial scores.
            eval_metric: Metrics to add: names, or ``f(y_true, y_pred[, weight[, group]])``
                returning ``(name, value, higher_is_better)``.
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
        return LGBMModel.fit(
            self,
            X,
            y,
            sample_weight=sample_weight,
            init_score=init_score,
            eval_set=eval_set,
            eval_names=eval_names,
            eval_sample_weight=eval_sample_weight,
            eval_init_score=eval_init_score,
            eval_metric=eval_metric,
            feature_name=feature_name,
            categorical_feature=categorical_feature,
            callbacks=callbacks,
            init_model=init_model,
            eval_X=eval_X,
            eval_y=eval_y,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Judge the predictions for some rows. Higher is better.

        Args:
            X: The rows.
            y: Their true targets. Unknown ones among several columns are left out.
            sample_weight: A weight for each row.

        Returns:
            R², which for ``normal`` is that of the mean. For a survival objective it is the
            concordance index, and for a list of levels their mean loss, negated.
        """
        if params := self._own_score_params():
            return own_score(params, y, self.predict(X, raw_score=True), sample_weight)
        return usual_score("r2_score", y, self.predict(X), sample_weight)

    def _own_score_params(self) -> dict[str, Any] | None:
        return own_score_params(self.booster_._model.objective(), self.booster_.params)

    def predict_survival(self, X: Any, times: Any, **kwargs: Any) -> Any:
        """Compute survival curves, from a model of ``survival_cox`` or ``survival_aft``.

        Args:
            X: The rows, as for ``predict``.
            times: One time or several, in the labels' units and in any order.
            **kwargs: Further arguments of ``predict``, such as ``init_score``.

        Returns:
            For each row, its chance of surviving past each of the times: ``(rows, times)``.
        """
        return self.predict(X, **kwargs, survival_times=survival_times(times))

"""``LGBMRegressor``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._predict import survival_times
from ..callback import Callback
from ._bases import RegressorMixin
from ._model import EvalMetric, Features, LGBMModel, Self
from ._scoring import own_score, own_score_params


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
        """Train, as ``LGBMModel.fit`` does. Return this estimator."""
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
        """Return R², which for ``normal`` is that of the mean.

        For a survival objective it is the concordance index, and for a list of levels their mean
        loss, negated.
        """
        if params := self._own_score_params():
            return own_score(params, y, self.predict(X, raw_score=True), sample_weight)
        return super().score(X, y, sample_weight)

    def _own_score_params(self) -> dict[str, Any] | None:
        return own_score_params(self.booster_._model.objective(), self.booster_.params)

    def predict_survival(self, X: Any, times: Any, **kwargs: Any) -> Any:
        """Return survival curves, as ``Booster.predict_survival`` does."""
        return self.predict(X, **kwargs, survival_times=survival_times(times))

"""What an estimator knows once it is fitted."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._booster import Booster
from .._core._dtypes import HostArray
from ..callback import History
from ._bases import NotFittedError


class FittedAttributes:
    """The attributes that end in an underscore."""

    # Under LightGBM's names, which its pickles hold and some programs set.
    _Booster: Booster | None = None
    _objective: Any = None
    _evals_result: History
    _n_features_in = -1
    _fitted_with_feature_names = False
    importance_type: str

    def __sklearn_is_fitted__(self) -> bool:
        return self._Booster is not None

    @property
    def booster_(self) -> Booster:
        """The trained ``Booster``."""
        if self._Booster is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._Booster

    def _if_fitted(self, name: str) -> Any:
        return self.booster_ and getattr(self, name)

    @property
    def n_features_(self) -> int:
        """The number of features in the model."""
        return self.booster_.num_feature()

    @property
    def n_features_in_(self) -> int:
        """The number of columns that ``fit`` was given."""
        return (
            self.n_features_ if self._n_features_in < 0 else int(self._if_fitted("_n_features_in"))
        )

    @n_features_in_.setter
    def n_features_in_(self, value: int) -> None:
        self._n_features_in = value

    @property
    def feature_name_(self) -> list[str]:
        """The features' names."""
        return self.booster_.feature_name()

    @property
    def feature_names_in_(self) -> HostArray:
        """The features' names as an array. It is absent unless the training data had names."""
        if not self._if_fitted("_fitted_with_feature_names"):
            raise AttributeError("feature_names_in_ is absent: the training data had no names")
        return np.array(self.feature_name_, dtype=object)

    @feature_names_in_.deleter
    def feature_names_in_(self) -> None:
        self._fitted_with_feature_names = False

    @property
    def feature_importances_(self) -> HostArray:
        """Each feature's importance, of the kind that ``importance_type`` names."""
        return self.booster_.feature_importance(self.importance_type)

    @property
    def best_iteration_(self) -> int:
        """The round that early stopping chose, from 1, or 0."""
        return self.booster_.best_iteration

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """``best_score_[dataset][metric]`` at the best round, or at the last."""
        return self.booster_.best_score

    @property
    def evals_result_(self) -> History:
        """``evals_result_[dataset][metric]`` lists each round's value."""
        history: History = self._if_fitted("_evals_result")
        return history

    @property
    def objective_(self) -> Any:
        """The objective that was used: a name or a function."""
        return self._if_fitted("_objective")

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        return self.booster_.current_iteration()

    @property
    def n_iter_(self) -> int:
        """The number of rounds in the model."""
        return self.n_estimators_

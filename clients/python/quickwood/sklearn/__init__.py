"""Estimators that follow scikit-learn's conventions."""

from ..basic import Booster, Dataset, LightGBMError
from ..engine import train  # `fit` looks it up here, where MLflow's autologging replaces it
from ._bases import BaseEstimator as _LGBMModelBase  # MLflow finds the estimators by this
from ._classifier import LGBMClassifier
from ._model import LGBMModel
from ._ranker import LGBMRanker
from ._regressor import LGBMRegressor

__all__ = [
    "Booster",
    "Dataset",
    "LGBMClassifier",
    "LGBMModel",
    "LGBMRanker",
    "LGBMRegressor",
    "LightGBMError",
    "_LGBMModelBase",
    "train",
]

# Pickles name a class by this, so they outlive changes to our private modules.
for _class in (LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor):
    _class.__module__ = __name__

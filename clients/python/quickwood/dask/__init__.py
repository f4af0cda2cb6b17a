"""Estimators that train on the workers of a Dask cluster, and predict there.

The trees are those that one machine would grow from the same rows in the same order.
"""

from ._estimators import DaskLGBMClassifier, DaskLGBMRanker, DaskLGBMRegressor

__all__ = ["DaskLGBMClassifier", "DaskLGBMRanker", "DaskLGBMRegressor"]

"""The estimators' ``class_weight``."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import _cluster, _params
from .._core._dtypes import HostArray
from .._input import _device, _roles, _vectors
from ._inputs import Sample, has_several_targets


def _class_factors(class_weight: Any, classes: HostArray, counts: HostArray) -> HostArray:
    """Return the weight of each of this rank's classes, given how many rows each has."""
    from sklearn.utils import compute_sample_weight  # optional

    cluster = _cluster.current()
    every = classes if cluster is None else cluster.union(classes)
    positions = np.searchsorted(every, classes)
    if class_weight != "balanced":
        factors: HostArray = compute_sample_weight(class_weight, every)
    else:
        totals = np.zeros(len(every), np.int64)
        totals[positions] = counts
        totals = totals if cluster is None else np.sum(cluster.gather(totals), axis=0)
        factors = totals.sum() / (len(every) * totals)
    return factors[positions]


def weighted_by_class(sample: Sample, params: _params.Params) -> Any:
    """Return each row's weight times that of its class, on the device of the labels.

    Weights that `sample` names are taken out of its `X`.
    """
    if has_several_targets(sample):
        raise ValueError(
            "class_weight takes a y of one column. To weigh each label's classes, use "
            "is_unbalance or scale_pos_weight"
        )
    if isinstance(sample.weight, str):
        sample.X, sample.weight = _roles.split_off(sample.X, sample.weight)
    elif sample.weight is None:
        sample.weight = _roles.weights_in(sample.X, params)
    found = _vectors.distinct(sample.y, "y", 2**31) if _device.is_on_gpu(sample.y) else None
    if found is not None:
        factors = _class_factors(sample.class_weight, *found)
        return _vectors.recoded(sample.y, found[0], factors, sample.weight)
    y = _vectors.on_host(sample.y, "y")
    classes, positions, counts = np.unique(y, return_inverse=True, return_counts=True)
    factors = _class_factors(sample.class_weight, classes, counts)[positions]
    if sample.weight is None:
        return factors
    return factors * _vectors.on_host(sample.weight, "The weight")

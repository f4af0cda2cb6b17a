"""Prediction, part by part, on the workers that hold the rows."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from .._core import _params
from .._input import _device, _tables
from . import _collections
from ._collections import need


def _predict(estimator: Any, method: str, part: Any, options: dict[str, Any], empty: Any) -> Any:
    return getattr(estimator, method)(part, **options) if part.shape[0] else empty


def _empty_result(estimator: Any, method: str, features: Any, options: dict[str, Any]) -> Any:
    """Return the result for no rows, found from that for one row of zeros."""
    row = np.zeros((1, estimator.n_features_in_))
    if _tables.is_sparse(features._meta):
        row = type(features._meta)(row)
    options = {**_params.merged(options, {"device_type": "cpu"}), "validate_features": False}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        result = getattr(estimator, method)(row, **options)
    if isinstance(result, list):
        return [matrix[:0] for matrix in result]
    if _device.is_on_gpu(features._meta) and result.dtype.kind in "fiub":
        return np.empty_like(features._meta, result.dtype, shape=(0, *result.shape[1:]))
    return result[:0]


def _stacked(blocks: list[Any], lengths: tuple[float, ...], empty: Any) -> Any:
    array = need("dask.array")
    return array.concatenate(
        [
            array.from_delayed(block, (n_rows, *empty.shape[1:]), meta=empty)
            for block, n_rows in zip(blocks, lengths, strict=True)
        ]
    )


def _on_host(part: Any) -> Any:
    return _device.to_host(part, "A part") if _device.is_on_gpu(part) else np.asarray(part)


def collected(client: Any, vectors: list[Any]) -> list[Any]:
    """Return these vectors with each Dask collection computed, and in this process's memory."""
    to_host = need("dask").delayed(_on_host)

    def collect(vector: Any) -> Any:
        parts = [to_host(part) for part in _collections.delayed(vector)]
        return np.concatenate(client.compute(parts, sync=True))

    return [collect(vector) if _collections.is_collection(vector) else vector for vector in vectors]


def predict(estimator: Any, method: str, features: Any, options: dict[str, Any]) -> Any:
    """Return a Dask array of what a local estimator's method gives, or one for each class."""
    delayed = need("dask").delayed
    features = _collections.by_rows(features, "Data")
    empty = _empty_result(estimator, method, features, options)
    model = delayed(estimator, traverse=False)  # one key, so it travels once to each worker
    parts = _collections.delayed(features)
    blocks = [delayed(_predict)(model, method, part, options, empty) for part in parts]
    lengths = _collections.lengths(features) or (math.nan,) * len(blocks)
    if not isinstance(empty, list):
        return _stacked(blocks, lengths, empty)
    return [_stacked([b[k] for b in blocks], lengths, matrix) for k, matrix in enumerate(empty)]

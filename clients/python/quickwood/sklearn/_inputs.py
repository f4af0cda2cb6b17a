"""The arguments of ``fit`` and ``predict``, checked as scikit-learn expects."""

from __future__ import annotations

import inspect
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core._cluster import Runs
from .._core._dtypes import HostArray
from .._core._errors import LGBMDeprecationWarning, warn
from .._input import _arrow, _batches, _device, _pandas, _tables, _vectors


@dataclass
class Sample:
    """The rows of one Dataset, with their fields."""

    X: Any
    y: Any
    weight: Any = None
    init_score: Any = None
    group: Any = None
    class_weight: Any = None
    runs: Runs | None = None  # where a rank's rows belong, if not in the order of the ranks

    def is_same_as(self, other: Sample) -> bool:
        """Say whether both hold the very same objects, or `self` only lacks some."""
        extras = ("weight", "init_score", "class_weight")
        if self.group is not None and not _are_same_sizes(self.group, other.group):
            return False
        return (self.X is other.X and self.y is other.y) and all(
            getattr(self, name) is None or getattr(self, name) is getattr(other, name)
            for name in extras
        )


def _are_same_sizes(ours: Any, theirs: Any) -> bool:
    are_at_hand = all(isinstance(sizes, list | tuple | np.ndarray) for sizes in (ours, theirs))
    return ours is theirs or (are_at_hand and np.array_equal(ours, theirs))


def is_plain(X: Any) -> bool:
    """Say whether `X` is what scikit-learn's own checks understand: a host matrix, unnamed."""
    if isinstance(X, np.ndarray) or _tables.is_sparse(X):
        return not _vectors.has_mask(X)
    if isinstance(X, list | tuple) and X and (_tables.is_table(X[0]) or _tables.are_named_rows(X)):
        return False
    if _pandas.is_frame(X) or _arrow.is_arrow(X) or _device.is_table(X) or _batches.is_path(X):
        return False
    return _batches.batches_of(X) is None


def checked_matrix(estimator: Any, X: Any, min_rows: int) -> Any:
    """Return a plain `X` as an array or a sparse matrix, in its own number type."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub"
    if is_matrix and len(X) >= min_rows and X.shape[1]:
        return X  # scikit-learn's checks take longer than predicting a row
    from sklearn.utils import check_array  # optional

    is_recent = "ensure_all_finite" in inspect.signature(check_array).parameters
    options = {"ensure_all_finite" if is_recent else "force_all_finite": False}
    return check_array(
        X, ["csr", "csc"], ensure_min_samples=min_rows, estimator=estimator, **options
    )


def _gaps(values: HostArray) -> HostArray:
    """Return a mask of the missing and infinite values."""
    if values.dtype.kind in "fmM":
        return ~np.isfinite(values)
    if values.dtype.kind != "O":
        return np.zeros(len(values), bool)
    return np.array([_vectors.is_missing(value) for value in values], bool)


def check_present(values: HostArray, mask: Any = False) -> None:
    """Raise if a target is missing, masked or infinite."""
    if len(rows := np.flatnonzero(_gaps(values) | np.ravel(mask))):
        raise ValueError(
            f"Input y contains NaN, infinity or a missing value in row {rows[0]}. "
            "Drop such rows, or fill them in"
        )


def checked_target(estimator: Any, y: Any) -> Any:
    """Return a host `y` as a vector without gaps, or as a matrix if it has several columns."""
    from sklearn.utils import column_or_1d  # optional

    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if isinstance(y, str) or _device.is_on_gpu(y):
        return y
    y = y.toarray() if _tables.is_sparse(y) else y
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] > 1:
        return _vectors.on_host(y, "y")
    values = column_or_1d(values, warn=True)
    check_present(values, _vectors.has_mask(y) and np.ma.getmaskarray(y))
    return values


def _shape_of(values: Any, name: str) -> tuple[int, ...]:
    return _device.view(values, name).shape if _device.is_on_gpu(values) else np.shape(values)


def has_several_targets(sample: Sample) -> bool:
    """Say whether a checked sample's `y` has two columns or more."""
    shape = _shape_of(sample.y, "y")
    return len(shape) == 2 and shape[1] > 1


def check_lengths(sample: Sample) -> None:
    """Raise scikit-learn's kind of error if a plain sample's parts disagree."""
    n_rows = sample.X.shape[0]
    for name, values in (("y", sample.y), ("sample_weight", sample.weight)):
        shape = None if values is None else _shape_of(values, name)
        if shape is None or isinstance(values, str):
            continue
        if tuple(shape[:1] if name == "y" else shape) != (n_rows,):
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: X has {n_rows} "
                f"rows, and {name} has the shape {shape}"
            )


def _pairs(eval_set: Any, eval_X: Any, eval_y: Any) -> list[Any]:
    if eval_set is not None:
        warn(
            "The argument 'eval_set' is deprecated, use 'eval_X' and 'eval_y' instead.",
            LGBMDeprecationWarning,
        )
        if eval_X is not None or eval_y is not None:
            raise ValueError("Specify either 'eval_set' or 'eval_X' and 'eval_y', but not both.")
        return [eval_set] if isinstance(eval_set, tuple) else list(eval_set)
    if (eval_X is None) != (eval_y is None):
        raise ValueError("You must specify eval_X and eval_y, not just one of them.")
    if not isinstance(eval_X, tuple) and not isinstance(eval_y, tuple):
        return [] if eval_X is None else [(eval_X, eval_y)]
    if not (isinstance(eval_X, tuple) and isinstance(eval_y, tuple) and len(eval_X) == len(eval_y)):
        raise ValueError(
            "If eval_X is a tuple, eval_y must be one of the same length, and vice versa."
        )
    return list(zip(eval_X, eval_y, strict=True))


def _is_one_sets(values: Any, name: str, n_sets: int) -> bool:
    """Say whether an ``eval_*`` argument is the field itself, not a list of one for each set."""
    if name == "eval_class_weight":
        is_weights = isinstance(values, dict) and any(
            isinstance(item, numbers.Real) for item in values.values()
        )
        return is_weights or isinstance(values, str)
    if n_sets != 1 or isinstance(values, dict):
        return False
    if not isinstance(values, list | tuple):
        return True
    if len(values) == 1:
        return name == "eval_group" and isinstance(values[0], numbers.Real)
    return len(values) > 1 and any(item is not None for item in values[1:])


def _for_each_set(values: Any, name: str, n_sets: int) -> list[Any]:
    if values is None or n_sets == 0 or _is_one_sets(values, name, n_sets):
        return [values] * n_sets
    if not isinstance(values, dict | list | tuple):
        raise TypeError(f"{name} should be dict or list, with an item for each validation set")
    items = values if isinstance(values, dict) else dict(enumerate(values))
    if any(key not in range(n_sets) for key, item in items.items() if item is not None):
        raise ValueError(
            f"{name} has items for validation sets that do not exist: they are numbered from 0 "
            f"to {n_sets - 1}"
        )
    return [items.get(index) for index in range(n_sets)]


def validation_samples(eval_set: Any, eval_X: Any, eval_y: Any, **fields: Any) -> list[Sample]:
    """Gather the ``eval_*`` arguments. `fields` are in the order of ``Sample``'s members."""
    pairs = _pairs(eval_set, eval_X, eval_y)
    columns = [_for_each_set(values, name, len(pairs)) for name, values in fields.items()]
    return [Sample(X, y, *rest) for (X, y), *rest in zip(pairs, *columns, strict=True)]

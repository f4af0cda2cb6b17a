"""``Dataset``: rows that have been sorted into bins, with their labels."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _fields, _ingest
from ._core import _log, _params
from ._core._calls import call
from ._core._dtypes import HostArray
from ._core._errors import LightGBMError
from ._core._native import encode_all, encode_path, lib
from ._dataset_reuse import ReusableDataset
from ._input import _batches, _device, _tables, _vectors


def row_numbers(rows: Iterable[int]) -> HostArray:
    """Return a copy of the numbers of some rows as an array."""
    is_array = isinstance(rows, np.ndarray) or _device.is_on_gpu(rows)
    given = _vectors.on_host(rows if is_array else list(rows), "used_indices")
    numbers = given.astype(np.int64)
    if given.dtype.kind == "b" or (given.dtype.kind != "i" and not np.array_equal(given, numbers)):
        raise TypeError("used_indices must be row numbers")
    return numbers


class Dataset(ReusableDataset):
    """Data for training or validation. It is binned when it is first needed.

    It is binned with the parameters of the run that first uses it. It can be used again, by several
    threads too, and each run gets what a new Dataset would give it. A run that asks for other bins
    needs ``free_raw_data=False``. A Dataset can be pickled.

    Args:
        data: The features. A NumPy, SciPy, CuPy, PyTorch or JAX matrix; a pandas, Polars or Arrow
            table; a list of rows or of such parts; the path of a text file, a saved Dataset, or a
            Parquet file or folder; a ``Sequence``; or a function that returns an iterable of
            batches.
        label: A target for each row, or a column of them for each of several outputs. Like the
            other fields, it may be the name of a column of `data`, which then is not a feature.
        reference: The training Dataset whose bins a validation set must use.
        weight: A weight for each row.
        group: For ranking, the number of rows in each query. A column holds query ids instead.
        init_score: Raw scores to start from, with a column for each class if there are several.
        feature_name: The columns' names, or ``"auto"`` for those of `data`. For data read in
            batches, a list of some of its columns selects them.
        categorical_feature: The names or positions of the categorical columns. ``"auto"`` takes
            string columns and unordered category columns.
        params: Parameters, such as ``max_bin``.
        free_raw_data: Whether to drop the reference to `data` once it is binned. It stays if
            ``feature_pre_filter`` left out a column, which a lower ``min_data_in_leaf`` may need.
        position: For ranking, where each row was shown, to correct for position bias.

    Attributes:
        label: The rows' targets, as ``get_label`` gives them.
        weight: The rows' weights, or None.
        init_score: The raw scores that training starts from, or None.
        group: The number of rows in each query, or None.
        position: Where each row was shown, or None.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Iterable[str] | str = "auto",
        categorical_feature: Iterable[str] | Iterable[int] | str = "auto",
        params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        position: Any = None,
    ) -> None:
        if reference is not None and not isinstance(reference, Dataset):
            raise TypeError(f"reference must be a Dataset, not {type(reference).__name__}")
        super().__init__(data, reference, params)
        self.label, self.weight, self.group = label, weight, group
        self.init_score, self.position = init_score, position
        self.feature_name, self.categorical_feature = feature_name, categorical_feature
        self.free_raw_data = free_raw_data

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        """The levels of each column that has any, or None if the columns have no names."""
        if self._handle is None:
            return None
        return self._levels() or _ingest.no_levels(self._names())

    def construct(self) -> Dataset:
        """Bin the data now, if that has not been done.

        Returns:
            This Dataset.
        """
        self._built()
        return self

    def create_valid(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        params: Mapping[str, Any] | None = None,
        position: Any = None,
    ) -> Dataset:
        """Make a validation set that has this Dataset's bins.

        Args:
            data: The features, in any form that ``Dataset`` takes.
            label: A target for each row, or the name of their column in `data`.
            weight: A weight for each row.
            group: For ranking, the number of rows in each query. A column holds query ids instead.
            init_score: Raw scores to start from, with a column for each class if there are several.
            params: Parameters for the new Dataset, such as ``header`` for a text file.
            position: For ranking, where each row was shown, to correct for position bias.

        Returns:
            The new Dataset.
        """
        return Dataset(
            data,
            label=label,
            reference=self,
            weight=weight,
            group=group,
            init_score=init_score,
            params=params,
            free_raw_data=self.free_raw_data,
            position=position,
        )

    def subset(
        self, used_indices: Iterable[int], params: Mapping[str, Any] | None = None
    ) -> Dataset:
        """Take some of the rows, with their fields and the same bins.

        They are in the order given, unless that would cut a query apart or the Dataset spans
        several machines. Then they ascend, and fields cannot be set.

        Args:
            used_indices: The rows' numbers, from 0.
            params: The subset's parameters. None takes this Dataset's.

        Returns:
            A Dataset of those rows.
        """
        part = Dataset(
            None,
            reference=self,
            feature_name=self.feature_name,
            categorical_feature=self.categorical_feature,
            params=self.params if params is None else params,
            free_raw_data=self.free_raw_data,
        )
        part._used_indices = row_numbers(used_indices)
        return part

    def save_binary(self, filename: str | os.PathLike[str]) -> Dataset:
        """Save the binned data, which ``Dataset(filename)`` reads back.

        Args:
            filename: The file to write.

        Returns:
            This Dataset.
        """
        call(lib.qw_dataset_save, self._built(), encode_path(filename))
        return self

    def add_features_from(self, other: Dataset) -> Dataset:
        """Append the columns of `other`. Both must be constructed.

        Args:
            other: A Dataset with as many rows, in the same order.

        Returns:
            This Dataset.
        """
        if self._handle is None or other._handle is None:
            raise ValueError(
                "Both source and target Datasets must be constructed before adding features"
            )
        call(lib.qw_dataset_add_features, self._handle, other._handle)
        self._spare_data, self._is_widened = None, True
        if self.data is not None:
            self.data = _tables.side_by_side(self.data, other.data)
            if self.data is None:
                _log.warning("The two Datasets' raw data cannot be joined, so it has been freed.")
        self.feature_name = self._names()
        self.categorical_feature = self._categorical() or "auto"
        per_column = ("categorical_feature", "max_bin_by_feature")  # the core has widened these
        self._built_with = _params.without(self._built_with, *per_column)
        self.version += 1
        return self

    def set_field(self, field_name: str, data: Any) -> Dataset:
        """Set a field of a constructed Dataset, or remove it with None.

        Args:
            field_name: ``label``, ``weight``, ``init_score``, ``group`` or ``position``.
            data: The values, as ``Dataset`` takes them, or None.

        Returns:
            This Dataset.
        """
        if self._handle is None:
            raise LightGBMError(f"Cannot set {field_name} before construct dataset")
        setattr(self, _fields.main_name(field_name), data)
        return self

    def get_field(self, field_name: str) -> HostArray | None:
        """Read a field of a constructed Dataset.

        Args:
            field_name: ``label``, ``weight``, ``init_score``, ``group`` or ``position``.

        Returns:
            A copy as a NumPy array, or None if the field is not set. ``group`` gives the queries'
            boundaries, where ``get_group`` gives their sizes.
        """
        return _fields.read(self._built(field_name), _fields.main_name(field_name))

    def set_label(self, label: Any) -> Dataset:
        """Set the rows' targets. A Booster that is training sees the change.

        Args:
            label: A target for each row, or a column of them for each of several outputs.

        Returns:
            This Dataset.
        """
        self.label = label
        return self

    def set_weight(self, weight: Any) -> Dataset:
        """Set the rows' weights. A Booster that is training sees the change.

        Args:
            weight: A weight for each row, or None for equal weights.

        Returns:
            This Dataset.
        """
        self.weight = weight
        return self

    def set_init_score(self, init_score: Any) -> Dataset:
        """Set the raw scores that training starts from.

        Args:
            init_score: A score for each row, with a column for each class if there are several, or
                None.

        Returns:
            This Dataset.
        """
        self.init_score = init_score
        return self

    def set_group(self, group: Any) -> Dataset:
        """Divide the rows into queries, for ranking.

        Args:
            group: The number of rows in each query, in the rows' order, or None.

        Returns:
            This Dataset.
        """
        self.group = group
        return self

    def set_position(self, position: Any) -> Dataset:
        """Set where each row was shown, to correct a ranking for position bias.

        Args:
            position: A position for each row, or None.

        Returns:
            This Dataset.
        """
        self.position = position
        return self

    def set_categorical_feature(
        self, categorical_feature: Iterable[str] | Iterable[int] | str
    ) -> Dataset:
        """Choose the categorical columns, which means binning again.

        Args:
            categorical_feature: Their names or positions. ``"auto"`` changes nothing.

        Returns:
            This Dataset.
        """
        if _ingest.is_auto(categorical_feature):
            return self
        if list(categorical_feature) != list(self.categorical_feature or ()):
            if self._used_indices is not None and self._handle is not None:
                raise LightGBMError("Cannot set categorical feature of a subset: set its parent's")
            self._unbuild("categorical feature")
            self.categorical_feature = categorical_feature
        return self

    def set_reference(self, reference: Dataset) -> Dataset:
        """Use another Dataset's bins, which may mean binning again.

        Args:
            reference: The training Dataset.

        Returns:
            This Dataset.
        """
        if not self.get_ref_chain() & reference.get_ref_chain():
            if self._used_indices is not None:
                raise LightGBMError("Cannot set reference of a subset: set its parent's")
            self._unbuild("reference")
            self.reference = reference
        self._own_reference, self._is_borrowing = None, False
        return self

    def set_feature_name(self, feature_name: Iterable[str] | str) -> Dataset:
        """Name the columns.

        Args:
            feature_name: A name for each column. ``"auto"`` changes nothing.

        Returns:
            This Dataset.
        """
        if _ingest.is_auto(feature_name):
            return self
        names = [str(name) for name in feature_name]
        if self._handle is not None:
            _ingest.check_name_count(names, self.num_feature())
            call(lib.qw_dataset_set_feature_names, self._handle, encode_all(names), len(names))
        self.feature_name = names
        return self

    def get_label(self) -> Any:
        """Return the rows' targets. Labels given as a GPU array come back as that array."""
        return self.label

    def get_weight(self) -> Any:
        """Return the rows' weights, or None."""
        return self.weight

    def get_init_score(self) -> Any:
        """Return the raw scores that training starts from, or None."""
        return self.init_score

    def get_group(self) -> Any:
        """Return the number of rows in each query, or None."""
        return self.group

    def get_position(self) -> Any:
        """Return where each row was shown, or None."""
        return self.position

    def get_data(self) -> Any:
        """Return the raw data of a Dataset that was constructed with ``free_raw_data=False``."""
        self._built("data")
        if self.data is None and self._used_indices is not None and not self.free_raw_data:
            whole = self._parent().get_data()
            self.data = _batches.take_rows(whole, self._used_indices)
        if self.data is None:
            raise LightGBMError(
                "Cannot call `get_data` after freed raw data, set free_raw_data=False when "
                "construct Dataset to avoid this."
            )
        return self.data

    def get_feature_name(self) -> list[str]:
        """Return the names of a constructed Dataset's columns."""
        self._built("feature_name")
        return self._names()

    def get_params(self) -> dict[str, Any]:
        """Return those of the parameters that decide how the data is read and binned."""
        lent = {} if self.reference is None else self.reference.get_params()
        own = self.params if self._asked is None else _params.merged(self.params, self._asked)
        chosen = _params.without(_params.merged(lent, own), "categorical_feature")
        return {key: value for key, value in chosen.items() if _params.group(key) == "dataset"}

    def num_data(self) -> int:
        """Return the number of rows of a constructed Dataset."""
        return int(lib.qw_dataset_n_rows(self._built("num_data")))

    def num_feature(self) -> int:
        """Return the number of columns of a constructed Dataset."""
        return int(lib.qw_dataset_n_features(self._built("num_feature")))

    def feature_num_bin(self, feature: int | str) -> int:
        """Count the bins of a column of a constructed Dataset.

        Args:
            feature: The column's position or name.

        Returns:
            The number of bins, which is 0 for an unused column.
        """
        handle = self._built("feature_num_bin")
        if isinstance(feature, str):
            feature = _ingest.position_of(feature, self._names())
        return int(_ingest.feature_info(lib.qw_dataset_feature, handle, feature).n_bins)

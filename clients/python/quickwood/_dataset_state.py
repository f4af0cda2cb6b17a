"""What lies behind a ``Dataset``: what it is built from, and building it."""

from __future__ import annotations

import copy
import ctypes
import os
from collections.abc import Iterator, Mapping
from ctypes import byref
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _fields, _ingest, _stored
from ._core import _cluster, _params
from ._core._calls import call
from ._core._dtypes import HostArray
from ._core._errors import LightGBMError
from ._core._native import DatasetHandle, Memory, RawRows, encode_path, lib, view
from ._core._progress import hush
from ._dataset_locks import lock_of, locked
from ._input import _batches, _device, _levels, _tables, _vectors
from ._predict import rows_to_score

if TYPE_CHECKING:
    from ._dataset import Dataset
    from ._model import Model

# What a prediction needs to know in order to read a Dataset's rows as the Dataset did.
READING = (
    *("header", "label_column", "weight_column", "group_column", "ignore_column"),
    *("device_type", "gpu_device_id", "num_threads", "verbosity"),
)


class Field:
    """An attribute for one field. Once the Dataset is built, it stands for the library's copy."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, dataset: DatasetState | None, owner: type | None = None) -> Any:
        if dataset is None:
            return self
        with lock_of(dataset):
            if self._name not in dataset._fields and dataset._handle is not None:
                dataset._fields[self._name] = _fields.read_as_given(dataset._handle, self._name)
            if dataset._handle is None and self._name in dataset._edits:
                return dataset._edits[self._name]
            return dataset._fields.get(self._name)

    def __set__(self, dataset: DatasetState, values: Any) -> None:
        with lock_of(dataset):
            if dataset._handle is None:
                dataset._fields[self._name] = values
                dataset._edits.pop(self._name, None)
                return
            dataset._check_row_order(self._name, values)
            dataset._write(dataset._handle, self._name, values)
            dataset._fields.pop(self._name, None)
            dataset._fields.update(_on_gpu({self._name: values}))
            dataset._edits[self._name] = None
            dataset.version += 1


def _on_gpu(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that custom objectives and metrics should get back as GPU arrays."""
    per_row = ("label", "weight")
    return {name: fields[name] for name in per_row if _device.is_on_gpu(fields.get(name))}


def _to_bytes(handle: DatasetHandle) -> bytes:
    memory, size = Memory(), ctypes.c_size_t()
    call(lib.qw_dataset_to_bytes, handle, True, byref(memory), byref(size))
    return bytes(view(memory.value, size.value))


def _from_bytes(saved: bytes) -> DatasetHandle:
    handle = DatasetHandle()
    call(lib.qw_dataset_from_bytes, saved, len(saved), byref(handle))
    return handle


def _binned_rows(handle: DatasetHandle) -> bytes:
    """Return the saved form without the fields."""
    bare = _from_bytes(_to_bytes(handle))
    for name in _fields.NAMES:
        _fields.write(bare, name, None)
    return _to_bytes(bare)


class DatasetState:
    """The private half of ``Dataset``."""

    label = Field()
    weight = Field()
    init_score = Field()
    group = Field()
    position = Field()
    _given_names: list[str] | None = None  # `feature_name`, as it was when the rows were binned

    def __init__(self, data: Any, reference: Dataset | None, params: Mapping[str, Any] | None):
        self.data = data
        self.reference = reference
        self.params: _params.Params = {} if params is None else copy.deepcopy(dict(params))
        self.feature_name: Any = "auto"
        self.categorical_feature: Any = "auto"
        self.free_raw_data = True
        self._used_indices: HostArray | None = None
        self.version = 0
        self._handle: DatasetHandle | None = None
        self._fields: dict[str, Any] = {}
        self._column_fields: dict[str, str] = {}  # those that name a column of the data
        self._built_with: _params.Params = {}
        self._cluster: _cluster.Cluster | None = None
        self._runs: _cluster.Runs | None = None
        self._base: Model | None = None  # the model being continued
        self._reset_history()

    def _reset_history(self) -> None:
        """Set what says how the present bins came about."""
        self._asked: _params.Params | None = None  # `params` with those of the run that builds
        self._bins: bytes | None = None  # names them, and those of Datasets that share them
        self._lent_levels: list[list[Any]] | None = None  # by a model that was continued
        self._is_from_saved = False
        self._is_widened = False
        self._is_reordered = False  # a subset whose rows are not in the order asked for
        self._is_borrowing = False  # a run set `reference`, in place of the one below
        self._own_reference: Dataset | None = None
        self._spare_data: Any = None  # freed `data` that other bins may yet need
        self._given_fields: tuple[str, ...] = _fields.NAMES  # others came with the data
        self._listed: tuple[HostArray, list[int]] | None = None  # `used_indices`, once it is read
        self._edits: dict[str, Any] = {}  # fields set after building; values while it is unbuilt

    @property
    def used_indices(self) -> list[int] | None:
        """The rows that a subset takes from its reference, or None if this is not a subset."""
        rows = self._used_indices
        if rows is None:
            return None
        if self._listed is None or self._listed[0] is not rows:
            self._listed = rows, rows.tolist()
        return self._listed[1]

    @used_indices.setter
    def used_indices(self, rows: Any) -> None:
        self._used_indices = None if rows is None else np.asarray(rows, np.int64)

    def _built(self, wanted: str | None = None) -> DatasetHandle:
        """Return the handle. Build it if need be, unless `wanted` says what to complain of."""
        if self._handle is not None:
            return self._handle
        if wanted is not None:
            raise LightGBMError(f"Cannot get {wanted} before construct dataset")
        with locked(self):
            return self._build() if self._handle is None else self._handle

    def _build(self) -> DatasetHandle:
        params = self.params if self._asked is None else self._asked
        with hush(_params.is_quiet(params or getattr(self.reference, "params", {}))):
            build = self._from_rows if self._used_indices is None else self._from_parent
            handle, fields = build(params)
        fields = {**fields, **self._edits}
        with _cluster.telling(self._cluster):
            if self._cluster is not None and self._are_all_unweighted(handle, fields.get("weight")):
                fields = {**fields, "weight": None}
            for name, values in fields.items():
                if values is not None or name in self._edits:
                    self._check_row_order(name, values)
                    self._write(handle, name, values)
        self._column_fields = {k: v for k, v in self._fields.items() if isinstance(v, str)}
        self._given_fields = tuple(k for k, v in self._fields.items() if v is not None)
        self._edits, self._asked = dict.fromkeys(self._edits), copy.deepcopy(params)
        self._bins = os.urandom(16) if self.reference is None else self.reference._bins
        self._handle, self._fields = handle, _on_gpu(fields)
        self.feature_name = self._names()
        self.version += 1
        if self._used_indices is not None:
            self._follow_parent_to_gpu(handle)
        if self.free_raw_data:
            lender = self.reference
            may_change = self._may_lack_columns() if lender is None else lender._can_rebuild()
            self.data, self._spare_data = None, self.data if may_change else None
        return handle

    def _check_row_order(self, name: str, values: Any) -> None:
        if self._is_reordered and values is not None:
            raise LightGBMError(
                f"Cannot set {name} on this subset: its rows were sorted, to keep each query or "
                "each rank's rows together. Take the subset with ascending row numbers"
            )

    def _levels(self) -> list[list[Any]]:
        """Return the levels of each column that has any."""
        columns = [info.levels.contents for info in self._feature_infos() if info.levels]
        return list(map(_levels.values_of, columns))

    def _feature_infos(self) -> Iterator[Any]:
        handle = self._built()
        features = range(lib.qw_dataset_n_features(handle))
        return (_ingest.feature_info(lib.qw_dataset_feature, handle, f) for f in features)

    def _names(self) -> list[str]:
        handle = self._built()
        count = lib.qw_dataset_n_features(handle)
        return _ingest.feature_names(lib.qw_dataset_feature, handle, count)

    def _write(self, handle: DatasetHandle, name: str, values: Any) -> None:
        # As in LightGBM, weights of 1 are no weights. Ranks cannot decide that one by one.
        if name == "weight" and values is not None and self._cluster is None:
            values = None if _fields.are_ones(handle, values) else values
        _fields.write(handle, name, values)

    def _are_all_unweighted(self, handle: DatasetHandle, weights: Any) -> bool:
        is_unweighted = weights is None or _fields.are_ones(handle, weights)
        return self._cluster is not None and bool(np.all(self._cluster.gather(is_unweighted)))

    def _from_rows(self, params: _params.Params) -> tuple[DatasetHandle, dict[str, Any]]:
        recipe = _ingest.Recipe(dict(params), self.feature_name, self.categorical_feature)
        self._given_names = recipe.given_names()
        if self.reference is not None:
            recipe.reference = self.reference._built()
            recipe.params = _params.merged(params, self.reference._binning())
            recipe.params = _params.merged(
                _params.effective(self.reference._built_with), recipe.params
            )
            self._cluster = self.reference._cluster or self._cluster
        elif self._cluster is None:
            self._cluster = _cluster.cluster_for(params)
        recipe.base = None if self._base is None else self._base.handle
        if self._cluster is not None:
            recipe.cluster, recipe.runs = self._cluster.handle, self._runs
        with _cluster.telling(self._cluster):
            built = _ingest.build(self.data, self._fields, recipe)
        self._built_with = recipe.params
        self._lent_levels = None if self._base is None else self._base.levels() or None
        self._is_from_saved = _batches.is_file_for_library(self.data) and _ingest.is_saved(
            self.data
        )
        return built

    def _binning(self) -> _params.Params:
        """Return the parameters that training and validation sets must share with this one."""
        fixed = {k: v for k, v in self._built_with.items() if _params.group(k) == "dataset"}
        return _params.without(fixed, *READING)

    def _categorical_params(self) -> _params.Params:
        """Return the categorical columns as they were settled, for the model's record."""
        chosen = _params.get(self._built_with, "categorical_feature")
        return {} if chosen is None else {"categorical_column": chosen}

    def _parent(self) -> Dataset:
        if self.reference is None:
            raise LightGBMError(
                "A subset needs the Dataset that it was taken from as its reference"
            )
        return self.reference

    def _from_parent(self, params: _params.Params) -> tuple[DatasetHandle, dict[str, Any]]:
        parent, handle = self._parent(), DatasetHandle()
        parent._suit(_params.effective(params), None, is_lender=True)
        whole = parent._built()
        if self._used_indices is not None and not parent._can_take(self._used_indices):
            self._used_indices, self._is_reordered = np.sort(self._used_indices), True
        rows = _vectors.vector(self._used_indices, "used_indices")
        call(lib.qw_dataset_subset, whole, rows, byref(handle))
        self._built_with, self._cluster = parent._built_with, parent._cluster
        return handle, self._fields

    def _can_take(self, rows: HostArray) -> bool:
        """Say whether a subset can have its rows in this order, without cutting queries apart."""
        if np.all(rows[1:] >= rows[:-1]):
            return True
        if self._cluster is not None:
            return False
        starts = _fields.read(self._built(), "group")
        if starts is None:
            return True
        queries = np.searchsorted(starts, rows, "right")
        return bool(np.count_nonzero(np.diff(queries)) < len(np.unique(queries)))

    def _follow_parent_to_gpu(self, handle: DatasetHandle) -> None:
        for name, values in _on_gpu(self._parent()._fields).items():
            if name not in self._fields:
                self._fields[name] = _fields.read_to_gpu(handle, name, _device.family(values))

    def _may_lack_columns(self) -> bool:
        """Say whether a lower ``min_data_in_leaf`` would find columns that have no bins now."""
        return not self._is_from_saved and lib.qw_dataset_leaf_sizes(self._built()).least > 0

    def _check_spare_data(self) -> None:
        """Raise unless freed data still gives the same bins: its owner may have changed it."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _base=None, _fields=dict(self._fields), data=self._spare_data)
        twin._unbuild("anything")
        twin._asked = self._asked
        if _binned_rows(twin._build()) != _binned_rows(self._built()):
            raise LightGBMError(
                "This run needs the Dataset to be binned again, but its data has changed since it "
                "was first binned. Make a new Dataset"
            )

    def _can_rebuild(self) -> bool:
        if self._used_indices is not None:
            return not self._is_widened
        return self.data is not None or self._spare_data is not None

    def _unbuild(self, change: str) -> None:
        """Forget the bins, so that the next use finds new ones."""
        with locked(self):
            if self._handle is None:
                return
            if not self._can_rebuild():
                raise LightGBMError(
                    f"Cannot set {change} after freed raw data, set free_raw_data=False when "
                    "construct Dataset to avoid this."
                )
            self._edits = {name: getattr(self, name) for name in self._edits}
            given = {name: getattr(self, name) for name in self._given_fields}
            self._fields = given | self._column_fields
            if not _ingest.are_given(self._names()):
                self.feature_name = "auto"
            self.data = self._spare_data if self.data is None else self.data
            self._handle = self._asked = self._bins = self._spare_data = None

    def _categorical(self, *, by_levels: bool = False) -> list[int]:
        """Return the positions of the categorical columns, or of those that would be by default."""
        return [
            feature
            for feature, info in enumerate(self._feature_infos())
            if (
                info.levels and not info.levels.contents.ordered
                if by_levels
                else info.is_categorical
            )
        ]

    def _distribute(self, cluster: _cluster.Cluster, runs: _cluster.Runs | None = None) -> None:
        """Make this one rank's part of a Dataset. `runs` say where its rows belong."""
        self._cluster, self._runs = cluster, runs

    def _continue_from(self, base: Model | None, *, scored: bool = True) -> None:
        """Build the Dataset, and score its rows with `base` while they are still there."""
        if base is self._base and self._handle is not None:
            return
        self._forget_base()
        data = self._spare_data if self.data is None else self.data
        self._base, was_built = base, self._handle is not None
        if base is None or not scored:
            self._built()
        elif self._used_indices is not None:
            parent = self._parent()
            parent._continue_from(base)
            handle = self._built()
            if was_built:  # too early to inherit the scores
                rows = _vectors.vector(self._used_indices, "used_indices")
                raw = RawRows(parent=parent._built(), parent_rows=rows.array)
                call(lib.qw_dataset_score, handle, base.handle, byref(raw))
        else:
            self._built()
            if data is not None:
                self._score(base, data)

    def _score(self, base: Model, data: Any) -> None:
        params = _params.only(self._built_with, *READING)
        raw = RawRows(_params.to_text(params))
        with hush(_params.is_quiet(params)):
            if _batches.is_file_for_library(data):
                raw.path = encode_path(data)
                call(lib.qw_dataset_score, self._handle, base.handle, byref(raw))
                return
            batches = _batches.batches_of(data)
            names = self._names() if batches is not None or self._column_fields else None
            for batch in [data] if batches is None else batches.read():
                rows = rows_to_score(base, _tables.narrowed(batch, names), self._given_names)
                for table in rows.tables:
                    raw.table = ctypes.pointer(table)
                    call(lib.qw_dataset_score, self._handle, base.handle, byref(raw))
                    raw.first_row += table.n_rows

    def _forget_base(self) -> None:
        if self._handle is not None:
            call(lib.qw_dataset_score, self._handle, None, None)
        self._base = None

    def __getstate__(self) -> dict[str, Any]:
        with lock_of(self):
            state = {**vars(self), "_base": None, "_cluster": None, "_spare_data": None}
            state["_listed"] = None
            if self._handle is not None:
                state.update(_handle=_to_bytes(self._handle), _fields={})
        return _stored.numbered(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _stored.checked(state, self)
        saved = state["_handle"]
        self._reset_history()
        vars(self).update(state, _handle=None, _fields=dict(state["_fields"]))
        self._edits = dict(self._edits)
        if "used_indices" in state:  # pickles of 0.1.0 hold a list
            self.used_indices = vars(self).pop("used_indices")
        if saved is not None:
            self._handle = _from_bytes(saved)
            self.params = _params.without(self.params, *_cluster.NETWORK)  # it has left its run

"""What lies behind a ``Dataset``: when it is built, from what, and when it must be built again."""

from __future__ import annotations

import copy
import ctypes
from collections.abc import Mapping
from ctypes import byref
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _fields, _ingest
from ._core import _cluster, _log, _params
from ._core._calls import call
from ._core._dtypes import HostArray
from ._core._errors import LightGBMError
from ._core._native import DatasetHandle, Memory, RawRows, encode_path, lib, view
from ._core._progress import hush
from ._input import _batches, _device, _tables, _vectors
from ._predict import check_columns

if TYPE_CHECKING:
    from ._dataset import Dataset
    from ._model import Model

# What a prediction needs to know in order to read a Dataset's rows as the Dataset did.
_READING = (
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
        if self._name not in dataset._fields and dataset._handle is not None:
            dataset._fields[self._name] = _fields.read_as_given(dataset._handle, self._name)
        return dataset._fields.get(self._name)

    def __set__(self, dataset: DatasetState, values: Any) -> None:
        if dataset._handle is None:
            dataset._fields[self._name] = values
        else:
            dataset._write(dataset._handle, self._name, values)
            dataset._fields.pop(self._name, None)
            dataset._fields.update(_on_gpu({self._name: values}))
            dataset.version += 1


def _on_gpu(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that custom objectives and metrics should get back as GPU arrays."""
    per_row = ("label", "weight")
    return {name: fields[name] for name in per_row if _device.is_on_gpu(fields.get(name))}


class DatasetState:
    """The private half of ``Dataset``."""

    label = Field()
    weight = Field()
    init_score = Field()
    group = Field()
    position = Field()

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

    @property
    def used_indices(self) -> list[int] | None:
        """The rows that a subset takes from its reference, or None if this is not a subset."""
        return None if self._used_indices is None else list(self._used_indices.tolist())

    @used_indices.setter
    def used_indices(self, rows: Any) -> None:
        self._used_indices = None if rows is None else np.asarray(rows, np.int64)

    def _built(self, wanted: str | None = None) -> DatasetHandle:
        """Return the handle. Build it if need be, unless `wanted` says what to complain of."""
        if self._handle is not None:
            return self._handle
        if wanted is not None:
            raise LightGBMError(f"Cannot get {wanted} before construct dataset")
        with hush(_params.is_quiet(self.params or getattr(self.reference, "params", {}))):
            handle, fields = (
                self._from_rows() if self._used_indices is None else self._from_parent()
            )
        with _cluster.telling(self._cluster):
            if self._cluster is not None and self._are_all_unweighted(handle, fields.get("weight")):
                fields = {**fields, "weight": None}
            for name, values in fields.items():
                if values is not None:
                    self._write(handle, name, values)
        self._column_fields = {k: v for k, v in self._fields.items() if isinstance(v, str)}
        self._handle, self._fields = handle, _on_gpu(fields)
        self.feature_name = self._names()
        self.version += 1
        if self._used_indices is not None:
            self._follow_parent_to_gpu(handle)
        if self.free_raw_data:
            self.data = None
        return handle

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

    def _from_rows(self) -> tuple[DatasetHandle, dict[str, Any]]:
        recipe = _ingest.Recipe(dict(self.params), self.feature_name, self.categorical_feature)
        if self.reference is not None:
            recipe.reference = self.reference._built()
            recipe.reference_names = self.reference._names()
            recipe.params = _params.merged(self.params, self.reference._binning())
            recipe.params = _params.merged(
                _params.effective(self.reference._built_with), recipe.params
            )
            self._cluster = self.reference._cluster or self._cluster
        elif self._cluster is None:
            self._cluster = _cluster.cluster_for(self.params)
        recipe.base = None if self._base is None else self._base.handle
        if self._cluster is not None:
            recipe.cluster, recipe.runs = self._cluster.handle, self._runs
        with _cluster.telling(self._cluster):
            built = _ingest.build(self.data, self._fields, recipe)
        self._built_with = recipe.params
        return built

    def _binning(self) -> _params.Params:
        """Return the parameters that training and validation sets must share with this one."""
        fixed = {k: v for k, v in self._built_with.items() if _params.group(k) == "dataset"}
        return _params.without(fixed, *_READING)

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

    def _from_parent(self) -> tuple[DatasetHandle, dict[str, Any]]:
        parent, handle = self._parent(), DatasetHandle()
        parent._update_params(self.params)
        rows = _vectors.vector(self._used_indices, "used_indices")
        call(lib.qw_dataset_subset, parent._built(), rows, byref(handle))
        self._built_with, self._cluster = parent._built_with, parent._cluster
        return handle, self._fields

    def _follow_parent_to_gpu(self, handle: DatasetHandle) -> None:
        for name, values in _on_gpu(self._parent()._fields).items():
            if name not in self._fields:
                self._fields[name] = _fields.read_to_gpu(handle, name, _device.family(values))

    def _unbuild(self, change: str) -> None:
        """Forget the bins, so that the next use finds new ones."""
        if self._handle is None:
            return
        if self.data is None or self._used_indices is not None:
            raise LightGBMError(
                f"Cannot set {change} after freed raw data, set free_raw_data=False when "
                "construct Dataset to avoid this."
            )
        self._fields = {name: getattr(self, name) for name in _fields.NAMES} | self._column_fields
        self._handle = None

    def _update_params(self, params: Mapping[str, Any] | None) -> None:
        """Apply training's parameters, building again if they call for other bins."""
        params = _params.effective(params or {})  # the trainer will warn of the rest, once
        if self._handle is not None and self._cluster is None and _cluster.names_others(params):
            self._unbuild("the machines")  # its bins are those of this rank's rows alone
        if self._handle is not None:
            self._rebuild_for_categories(params)
        if self._handle is not None:
            built = _params.without(self._built_with, "categorical_feature")
            wanted = _params.merged(built, _params.without(params, "categorical_feature"))
            try:
                call(lib.qw_params_check_change, _params.to_text(built), _params.to_text(wanted))
            except LightGBMError:
                if self.data is None or self._used_indices is not None:
                    raise
                self._unbuild("parameters")
            else:
                return
        self.params = _params.merged(self.params, copy.deepcopy(dict(params)))

    def _categorical(self) -> list[int]:
        """Return the positions of the categorical columns."""
        handle = self._built()
        features = range(lib.qw_dataset_n_features(handle))
        infos = (_ingest.feature_info(lib.qw_dataset_feature, handle, f) for f in features)
        return [feature for feature, info in enumerate(infos) if info.is_categorical]

    def _rebuild_for_categories(self, params: Mapping[str, Any]) -> None:
        wanted = _params.get(params, "categorical_feature")
        if _ingest.is_auto(wanted) or wanted == _params.get(
            self._built_with, "categorical_feature"
        ):
            return
        names = self._names()
        if (
            not isinstance(wanted, str)
            and _ingest.positions(wanted, names, len(names)) == self._categorical()
        ):
            return
        if self.data is None or self._used_indices is not None:
            _log.warning(
                "categorical_feature in params will be ignored, since the Dataset is already "
                "constructed and its raw data is freed. Give it to the Dataset instead."
            )
        else:
            self._unbuild("categorical feature")

    def _build_for(self, params: Mapping[str, Any], base: Model | None) -> None:
        """Build for a run. If that fails, the run's parameters do not stay to spoil the next."""
        before = self.params
        try:
            self._update_params(params)
            self._continue_from(base)
        except BaseException:
            self.params = before
            self._forget_base()
            raise

    def _distribute(self, cluster: _cluster.Cluster, runs: _cluster.Runs | None = None) -> None:
        """Make this one rank's part of a Dataset. `runs` say where its rows belong."""
        self._cluster, self._runs = cluster, runs

    def _continue_from(self, base: Model | None, *, scored: bool = True) -> None:
        """Build the Dataset, and score its rows with `base` while they are still there."""
        if base is self._base and self._handle is not None:
            return
        self._forget_base()
        self._base, data, was_built = base, self.data, self._handle is not None
        if base is None or not scored:
            self._built()
        elif self._used_indices is not None:
            parent = self._parent()
            parent._update_params(self.params)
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
        params = _params.only(self._built_with, *_READING)
        raw = RawRows(_params.to_text(params))
        with hush(_params.is_quiet(params)):
            if _batches.is_file_for_library(data):
                raw.path = encode_path(data)
                call(lib.qw_dataset_score, self._handle, base.handle, byref(raw))
                return
            batches = _batches.batches_of(data)
            names = self._names() if batches is not None or self._column_fields else None
            for batch in [data] if batches is None else batches.read():
                rows = _tables.rows_of(_tables.narrowed(batch, names))
                check_columns(base, rows)
                for table in rows.tables:
                    raw.table = ctypes.pointer(table)
                    call(lib.qw_dataset_score, self._handle, base.handle, byref(raw))
                    raw.first_row += table.n_rows

    def _forget_base(self) -> None:
        if self._handle is not None:
            call(lib.qw_dataset_score, self._handle, None, None)
        self._base = None

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_base": None, "_cluster": None}
        if self._handle is not None:
            memory, size = Memory(), ctypes.c_size_t()
            call(lib.qw_dataset_to_bytes, self._handle, True, byref(memory), byref(size))
            state.update(_handle=bytes(view(memory.value, size.value)), _fields={})
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state["_handle"]
        vars(self).update(state, _handle=None, _fields=dict(state["_fields"]))
        if "used_indices" in state:  # pickles of 0.1.0 hold a list
            self.used_indices = vars(self).pop("used_indices")
        if saved is not None:
            handle = DatasetHandle()
            call(lib.qw_dataset_from_bytes, saved, len(saved), byref(handle))
            self._handle = handle
            self.params = _params.without(self.params, *_cluster.NETWORK)  # it has left its run

"""Builds the library's Dataset from a table in memory, from batches or from a file."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from ctypes import byref, c_bool, c_int32
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._core import _params
from ._core._calls import call
from ._core._errors import LightGBMError
from ._core._native import (
    DatasetHandle,
    DatasetOptions,
    FeatureInfo,
    Handle,
    RowRun,
    Table,
    encode_all,
    encode_path,
    lib,
)
from ._core._progress import Bar
from ._input import _batches, _roles, _tables
from ._input._rows import Rows

CATEGORICAL_TWICE = (
    "categorical_feature names some columns in the Dataset and others in params. Give it only once"
)


def feature_info(describe: Any, handle: Handle, feature: int) -> FeatureInfo:
    """Describe a feature of a Dataset or a model, with the library's function for that."""
    info = FeatureInfo()
    call(describe, handle, feature, byref(info))
    return info


def feature_names(describe: Any, handle: Handle, n_features: int) -> list[str]:
    """Return the feature names of a Dataset or a model."""
    infos = (feature_info(describe, handle, feature) for feature in range(n_features))
    return [info.name.decode(errors="replace") for info in infos]


def are_given(names: list[str]) -> bool:
    """Say whether features have other names than those of a matrix's columns."""
    return names != [f"Column_{position}" for position in range(len(names))]


def no_levels(names: list[str]) -> list[list[Any]] | None:
    """Return LightGBM's ``pandas_categorical`` for a frame without categories, or for a matrix."""
    return [] if are_given(names) else None


def find_columns(function: Any, owner: Any, names: list[str]) -> list[int]:
    """Return the feature that each column feeds, or -1, with the library's function for that."""
    features = (c_int32 * len(names))()
    call(function, owner, encode_all(names), len(names), features)
    return features[:]


def check_name_count(names: list[str], n_columns: int) -> None:
    """Raise unless there is one name for each column."""
    if len(names) != n_columns:
        raise ValueError(
            f"Length of feature_name({len(names)}) and num_feature({n_columns}) don't match"
        )


def position_of(name: str, names: list[str]) -> int:
    """Return where a feature is."""
    if name not in names:
        raise ValueError(f"There is no feature named {name!r}")
    return names.index(name)


def is_auto(value: Any) -> bool:
    """Say whether an argument that takes a list is left for us to choose."""
    return value is None or (isinstance(value, str) and value == "auto")


def _position(feature: Any, names: list[str] | None, n_columns: int | None) -> int:
    if isinstance(feature, str) and names is not None and feature in names:
        return names.index(feature)
    if not isinstance(feature, numbers.Integral):
        raise TypeError(
            f"Wrong type({type(feature).__name__}) or unknown name({feature}) "
            "in categorical_feature"
        )
    if int(feature) < 0 or (n_columns is not None and int(feature) >= n_columns):
        raise ValueError(f"categorical_feature names column {feature}, which the data lacks")
    return int(feature)


def listed(features: Any) -> Any:
    """Return the features that a parameter names, as a list if they are given as text."""
    if not isinstance(features, str):
        return features
    items = [item.strip() for item in features.removeprefix("name:").split(",") if item]
    return items if features.startswith("name:") else [int(i) for i in items if i.isdigit()]


def _are_same(features: Any, others: Any, names: list[str] | None, n_columns: int | None) -> bool:
    if names is None and n_columns is None:  # only the file's header could match names to numbers
        ours, theirs = ({*f} if isinstance(f, Iterable) else {f} for f in (features, others))
        return ours == theirs
    return positions(features, names, n_columns) == positions(others, names, n_columns)


def positions(features: Any, names: list[str] | None, n_columns: int | None) -> list[int]:
    """Return the ascending positions of features that are given by name or position."""
    items = [features] if isinstance(features, numbers.Integral) else list(features)
    is_flag = [isinstance(feature, bool | np.bool_) for feature in items]
    if any(is_flag):
        if not all(is_flag) or n_columns not in (None, len(items)):
            raise ValueError("A mask in categorical_feature needs one boolean for each feature")
        return [position for position, is_on in enumerate(items) if is_on]
    return sorted({_position(feature, names, n_columns) for feature in items})


@dataclass
class Recipe:
    """All that a Dataset is built with, apart from its rows."""

    params: _params.Params
    feature_name: Any
    categorical_feature: Any
    reference: DatasetHandle | None = None
    base: Handle | None = None
    cluster: Handle | None = None
    runs: list[tuple[int, int]] | None = None
    _options: DatasetOptions | None = None

    def given_names(self) -> list[str] | None:
        """Return the names that the user chose, if any."""
        return None if is_auto(self.feature_name) else [str(name) for name in self.feature_name]

    def n_lent(self) -> int | None:
        """Return the number of features that a reference or a base has settled, if there is one."""
        if self.reference is not None:
            return int(lib.qw_dataset_n_features(self.reference))
        return None if self.base is None else int(lib.qw_model_describe(self.base).n_features)

    def settle_categorical(self, names: list[str] | None, n_columns: int | None) -> None:
        """Put the categorical features among the parameters, as positions."""
        chosen = _params.get(self.params, "categorical_feature")
        if not is_auto(self.categorical_feature):
            own = self.categorical_feature
            own = [own] if isinstance(own, str | numbers.Integral) else list(own)
            is_twice = self.reference is None and not is_auto(chosen)
            if is_twice and not _are_same(own, listed(chosen), names, n_columns):
                raise LightGBMError(CATEGORICAL_TWICE)
            chosen = own
        self.params = _params.without(self.params, "categorical_feature")
        if is_auto(chosen):
            return
        if isinstance(chosen, Iterable) and not isinstance(chosen, str):
            if n_columns is None and names is None and any(isinstance(c, str) for c in chosen):
                chosen = "name:" + ",".join(map(str, chosen))  # the file's header has them
            else:
                chosen = positions(chosen, names, n_columns) or "none"
        self.params["categorical_column"] = chosen

    def find(self, names: list[str]) -> list[int]:
        """Return the feature that each of a table's columns feeds, or -1."""
        options = self.options(names, len(names))
        return find_columns(lib.qw_dataset_find_columns, byref(options), names)

    def _base_names(
        self, base: Handle, options: DatasetOptions, own: list[str] | None
    ) -> list[str]:
        """Return the features of the model to continue, as the data calls them."""
        names = feature_names(lib.qw_model_feature, base, lib.qw_model_describe(base).n_features)
        features = find_columns(lib.qw_dataset_find_columns, byref(options), own) if own else []
        for name, feature in zip(own or (), features, strict=True):
            if feature >= 0:
                names[feature] = name
        return names

    def options(self, own: list[str] | None, n_columns: int | None) -> DatasetOptions:
        """Return the options for the first table, given its columns, or for a file."""
        if self._options is None:
            self._options = self._settle(own, n_columns)
        return self._options

    def _settle(self, own: list[str] | None, n_columns: int | None) -> DatasetOptions:
        names, is_lent = self.given_names(), self.reference is not None or self.base is not None
        if names is not None and n_columns is not None:
            if is_lent and own is not None and len(names) != n_columns:
                names = None  # those of an earlier build, which passed over some columns
            else:
                check_name_count(names, n_columns)
        names = own if names is None else names
        text = _params.to_text(_params.without(self.params, "categorical_feature"))
        options = DatasetOptions(text, None, self.reference, self.base, self.cluster)
        if n_columns is not None and names is not None:
            options.feature_names = encode_all(names)
        if self.reference is None:
            if self.base is not None and n_columns is not None:
                names = self._base_names(self.base, options, names)
                n_columns = len(names)
            self.settle_categorical(names, n_columns)
        options.params = _params.to_text(self.params)
        if self.runs is not None:
            runs = [RowRun(*run) for run in self.runs]
            options.runs, options.n_runs = (RowRun * len(runs))(*runs), len(runs)
        return options


def is_saved(path: Any) -> bool:
    """Say whether a file is a saved Dataset, and not text."""
    answer = c_bool()
    call(lib.qw_dataset_is_saved, encode_path(path), byref(answer))
    return answer.value


def _from_file(path: Any, recipe: Recipe) -> DatasetHandle:
    handle = DatasetHandle()
    names, options = recipe.given_names(), recipe.options(None, None)
    if names is not None and (n_lent := recipe.n_lent()) is not None and not is_saved(path):
        check_name_count(names, n_lent)
        options.feature_names, names = encode_all(names), None
    call(lib.qw_dataset_read, encode_path(path), byref(options), byref(handle))
    if names is not None:
        call(lib.qw_dataset_set_feature_names, handle, encode_all(names), len(names))
    return handle


def _from_memory(rows: Rows, recipe: Recipe) -> DatasetHandle:
    handle = DatasetHandle()
    tables = (Table * len(rows.tables))(*rows.tables)
    options = recipe.options(rows.names, rows.n_columns)
    call(lib.qw_dataset_create, tables, len(tables), byref(options), byref(handle))
    return handle


class _Passes:
    """Bins batches in two passes: one for the sample that gives the bins, one for the rows."""

    def __init__(self, batches: _batches.Batches, roles: _roles.Roles, recipe: Recipe) -> None:
        self._batches, self._roles, self._recipe = batches, roles, recipe
        self._handle = DatasetHandle()
        self._n_rows = batches.n_rows
        if self._n_rows is None:
            self._n_rows = sum(rows.n_rows for rows in self._read(collect=False))

    def _read(self, *, collect: bool) -> Iterator[Rows]:
        wanted = self._recipe.given_names()
        features = (self._roles.features_of(b, collect=collect) for b in self._batches.read())
        chosen = (_tables.narrowed(batch, wanted) for batch in features)
        return _tables.rows_of_each(chosen, self._recipe.find, "Batch")

    def _changed(self, n_rows: str) -> ValueError:
        return ValueError(
            f"The data should have {self._n_rows} rows, but reading it gave {n_rows}. "
            "It must give the same rows every time"
        )

    def _feed(self, function: Any, stage: str, *, collect: bool) -> None:
        done, total = 0, self._n_rows or 0
        with Bar() as bar:
            for rows in self._read(collect=collect):
                if done + rows.n_rows > total:
                    raise self._changed("more")
                if not self._handle:
                    options = self._recipe.options(rows.names, rows.n_columns)
                    arguments = total, rows.n_columns, byref(options), byref(self._handle)
                    call(lib.qw_dataset_begin, *arguments)
                for table in rows.tables:
                    call(function, self._handle, byref(table), done)
                    done += table.n_rows
                bar.show(stage, done, total)
        if done != total:
            raise self._changed(str(done))
        if not self._handle:
            raise ValueError("The data has no rows")

    def run(self) -> DatasetHandle:
        if self._recipe.reference is None:
            self._feed(lib.qw_dataset_sample, "finding bins", collect=False)
        self._feed(lib.qw_dataset_push, "binning", collect=True)
        call(lib.qw_dataset_finish, self._handle)
        return self._handle


def build(
    data: Any, fields: dict[str, Any], recipe: Recipe
) -> tuple[DatasetHandle, dict[str, Any]]:
    """Bin `data`. Return the handle, and `fields` with column names replaced by their values."""
    if _batches.is_file_for_library(data):
        named, fields = _roles.named_in_file(fields)
        own, recipe.params = recipe.params, _params.merged(recipe.params, named)
        handle = _from_file(data, recipe)
        kept = named.keys() - {"header"}  # which reading the file again needs
        recipe.params = _params.without(recipe.params, *kept) | _params.only(own, *kept)
        return handle, fields
    batches = _batches.batches_of(data)
    if batches is None:
        data, fields = _roles.named_in_memory(data, fields, recipe.params)
    roles = _roles.Roles(fields, {} if batches is None else recipe.params)
    if batches is None:
        rows = _tables.rows_of(roles.features_of(data, collect=True), recipe.find)
        handle = _from_memory(rows, recipe)
    else:
        # The library would look for the columns that `roles` takes out.
        rest = _params.without(recipe.params, "weight_column", "group_column")
        taken, recipe.params = _params.only(recipe.params, "weight_column", "group_column"), rest
        handle = _Passes(batches, roles, recipe).run()
        recipe.params = {**recipe.params, **taken}
    return handle, {**fields, **roles.collected()}

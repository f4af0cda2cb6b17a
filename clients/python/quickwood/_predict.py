"""Runs a predictor over any kind of input, and gives the result LightGBM's shape."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from ctypes import byref
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _ingest
from ._core import _params
from ._core._calls import call
from ._core._dtypes import CODES, DTYPES, HostArray, address
from ._core._errors import LightGBMError
from ._core._native import (
    Array,
    DatasetHandle,
    Memory,
    PredictKind,
    PredictorHandle,
    SparseResult,
    encode_all,
    encode_path,
    lib,
)
from ._core._progress import Bar, hush
from ._input import _batches, _device, _pandas, _records, _tables, _vectors
from ._input._rows import Finder, Rows
from ._model import Model

_FEW_CELLS = 4096
_KIND_PARAMETERS = {
    "predict_contrib": PredictKind.CONTRIBUTION,
    "predict_leaf_index": PredictKind.LEAF,
    "predict_raw_score": PredictKind.RAW,
}
_SCORES = (PredictKind.VALUE, PredictKind.RAW)
_CONTRIBUTIONS = (PredictKind.CONTRIBUTION, PredictKind.INTERVENTIONAL)


def names_kind(params: _params.Params) -> bool:
    """Say whether parameters ask for raw scores, leaves or contributions."""
    return bool(params) and any(_params.is_on(params, name) for name in _KIND_PARAMETERS)


def survival_times(times: Any) -> list[float]:
    """Return the times of survival curves as the value of a parameter."""
    values = np.atleast_1d(_vectors.labels_of(np.atleast_1d(times)))
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iuf":
        raise ValueError(f"times must be a number or a list of numbers, not {times!r}")
    return [float(value) for value in values]


class Options:
    """The parameters of a prediction. Some repeat arguments of ``predict``, and win over them."""

    def __init__(self, params: _params.Params) -> None:
        self.params, self.text = params, _params.to_text(params)
        names = *_KIND_PARAMETERS, "start_iteration_predict", "num_iteration_predict"
        self.has_curves = params.get("survival_times") is not None
        self.has_overrides = bool(_params.only(params, *names))

    def override(self, kind: PredictKind, first: int, count: int) -> tuple[PredictKind, int, int]:
        """Return the kind of prediction and the rounds to use, given those of the arguments."""
        kinds = (k for name, k in _KIND_PARAMETERS.items() if _params.is_on(self.params, name))
        return (
            next(kinds, kind),
            int(_params.number(self.params, "start_iteration_predict", first)),
            int(_params.number(self.params, "num_iteration_predict", count)),
        )


def explaining_kind(kind: PredictKind, interactions: bool, has_background: bool) -> PredictKind:
    """Return the kind that ``pred_interactions`` or ``background`` makes of the one asked for."""
    if interactions and has_background:
        raise ValueError("background cannot be used with pred_interactions, only with pred_contrib")
    if interactions and kind not in _SCORES:
        raise ValueError("pred_interactions cannot be used with pred_leaf or pred_contrib")
    if not interactions and kind != PredictKind.CONTRIBUTION:
        raise ValueError("background is for SHAP values, so it needs pred_contrib=True")
    return PredictKind.INTERACTION if interactions else PredictKind.INTERVENTIONAL


def _batches_of(data: Any) -> _batches.Batches | None:
    return None if _records.are_records(data) else _batches.batches_of(data)


def predict_few(predictor: PredictorHandle, data: HostArray) -> HostArray | None:
    """Score a small matrix with the least overhead. Return None to leave it to ``Prediction``.

    The call is too short to need Ctrl-C, and if it fails, the full path will find out why.
    """
    if (
        data.size > _FEW_CELLS
        or data.ndim != 2
        or data.dtype not in CODES
        or not data.flags.aligned
    ):
        return None
    width = lib.qw_predictor_width(predictor)
    out = np.empty(len(data) if width == 1 else (len(data), width))
    table = _tables.dense_table(address(data), data)
    failed = lib.qw_predictor_run(predictor, byref(table), None, address(out), out.size, None)
    return None if failed else out


def finder_of(predictor: PredictorHandle) -> Finder:
    """Return what says which of a table's columns the predictor reads."""
    return functools.partial(_ingest.find_columns, lib.qw_predictor_find_columns, predictor)


def rows_to_score(base: Model, data: Any, given_names: list[str] | None) -> Rows:
    """Return a Dataset's raw rows for its base, with `feature_name` if their own names fail."""
    return _rows_called(data, finder_of(base.predictor(PredictKind.RAW, 0, 0, b"")), given_names)


def _rows_called(data: Any, find: Finder | None, given_names: list[str] | None) -> Rows:
    if given_names is None:
        return _tables.rows_of(data, find)
    with contextlib.suppress(LightGBMError):
        rows = _tables.rows_of(data, find)
        is_unnamed = rows.names in (None, [str(i) for i in range(rows.n_columns)])
        if not is_unnamed or rows.n_columns != len(given_names):
            return rows
        if rows.names is None:
            return rows.named(given_names)
    return _tables.rows_of(data, find and (lambda _: find(given_names))).named(given_names)


def _slice(array: Array, start: int, length: int) -> Array:
    data = (array.data or 0) + start * DTYPES[array.dtype].itemsize
    return Array(data, array.dtype, length, array.place)


@dataclass
class Prediction:
    """One request for predictions."""

    model: Model
    kind: PredictKind
    first: int
    count: int
    params: _params.Params
    validate_features: bool = False
    given_names: list[str] | None = None  # for columns whose own names fail

    def __post_init__(self) -> None:
        self._text = _params.to_text(self.params)
        self._predictor = self.model.predictor(self.kind, self.first, self.count, self._text)
        self._width: int = lib.qw_predictor_width(self._predictor)
        self._has_curves = self.params.get("survival_times") is not None
        self._n_scores = 1 if self._has_curves else self._width  # of a row, as in init_score
        self._find = None if self.validate_features else finder_of(self._predictor)

    def add_background(self, data: Any) -> None:
        """Take the rows that interventional values compare with."""
        batches = _batches_of(data)
        if batches is None and _batches.is_path(data):
            raise TypeError("background cannot be a text file; load the rows first")
        try:
            with hush(_params.is_quiet(self.params)):
                for rows in [self._rows(data)] if batches is None else self._read(batches):
                    self._validate(rows)
                    for table in rows.tables:
                        call(lib.qw_predictor_add_background, self._predictor, byref(table))
        except (LightGBMError, TypeError, ValueError) as error:
            error.args = (f"background: {error}",)
            raise

    def _rows(self, data: Any) -> Rows:
        if _records.are_records(data):
            return self._rows_of_records(data)
        table = _pandas.quickest_form(_pandas.as_row(data))
        return _rows_called(table, self._find, self.given_names)

    def run(self, data: Any, init_score: Any = None) -> Any:
        """Return the predictions for `data`, starting from `init_score` if that is given."""
        with hush(_params.is_quiet(self.params)):
            return self._run(data, init_score)

    def _run(self, data: Any, init_score: Any) -> Any:
        if init_score is not None and self.kind not in _SCORES:
            raise ValueError(
                "init_score cannot be used with pred_leaf or pred_contrib, or with "
                "pred_interactions"
            )
        offsets = None if init_score is None else _vectors.vector(init_score, "init_score")
        batches = _batches_of(data)
        if batches is not None:
            return self._from_batches(batches, offsets)
        if _batches.is_path(data):
            if offsets is not None:
                raise ValueError("init_score cannot be used with a text file; load the rows first")
            return self._from_file(data)
        rows = self._rows(data)
        self._validate(rows)
        if self.kind in _CONTRIBUTIONS and _tables.is_sparse(data):
            return self._sparse_contributions(rows, data)
        self._check_offsets(offsets, rows.n_rows)
        return self._from_rows(rows, offsets, 0)

    def _rows_of_records(self, data: Any) -> Rows:
        names = self.model.names
        n_unnamed = 0 if _ingest.are_given(names) else len(names)
        return _records.rows_of(data, finder_of(self._predictor), n_unnamed)

    def _validate(self, rows: Rows) -> None:
        if self.validate_features and rows.names is not None:
            names = encode_all(rows.names)
            call(lib.qw_model_check_names, self.model.handle, names, len(names))

    def _shape(self, n_rows: int) -> tuple[int, ...]:
        if self.kind == PredictKind.INTERACTION:
            info = self.model.info()
            outputs = (info.n_trees_per_round,) if info.n_trees_per_round > 1 else ()
            return n_rows, *outputs, info.n_features + 1, info.n_features + 1
        is_flat = self._width == 1 and self.kind in _SCORES and not self._has_curves
        return (n_rows,) if is_flat else (n_rows, self._width)

    def _on_host(self, out: HostArray) -> HostArray:
        return out.astype(np.int32) if self.kind == PredictKind.LEAF else out

    def _check_offsets(self, offsets: _vectors.Vector | None, n_rows: int) -> None:
        shape = (n_rows,) if self._has_curves else self._shape(n_rows)
        if offsets is not None and offsets.shape not in (shape, (n_rows, self._n_scores)):
            raise ValueError(f"init_score must have the shape {shape}, but has {offsets.shape}")

    def _from_rows(self, rows: Rows, offsets: _vectors.Vector | None, first_row: int) -> Any:
        shape, width = self._shape(rows.n_rows), self._width
        if rows.family is None:
            out = np.empty(shape)
            start = address(out)
        else:
            out = rows.family.empty(shape, "float64")
            target = _device.view(out, "The result")
            start = target.address
        done = 0
        for table in rows.tables:
            length = table.n_rows * width
            first, count = (first_row + done) * self._n_scores, table.n_rows * self._n_scores
            part = offsets and byref(_slice(offsets.array, first, count))
            at = start + done * width * 8
            call(lib.qw_predictor_run, self._predictor, byref(table), part, at, length)
            done += table.n_rows
        if rows.family is None:
            return self._on_host(out)
        return rows.family.deliver(out, as_int32=self.kind == PredictKind.LEAF)

    def _read(self, batches: _batches.Batches) -> Iterator[Rows]:
        if (
            not _ingest.are_given(self.model.names) and self.given_names is None
        ):  # so the first batch says where columns are
            return _tables.rows_of_each(batches.read(), self._find, "Batch")
        names = self.model.names if self.validate_features else None
        parts = (_tables.narrowed(batch, names) for batch in batches.read())
        return (_rows_called(part, self._find, self.given_names) for part in parts)

    def _parts(self, batches: _batches.Batches, offsets: _vectors.Vector | None) -> Iterator[Any]:
        done = 0
        with Bar() as bar:
            for rows in self._read(batches):
                self._validate(rows)
                if (
                    offsets is not None
                    and (done + rows.n_rows) * self._n_scores > offsets.array.length
                ):
                    raise ValueError("init_score has fewer rows than the data")
                part = self._from_rows(rows, offsets, done)
                yield part if rows.family is None else _device.to_host(part, "The result")
                done += rows.n_rows
                bar.show("predicting", done, batches.n_rows or 0)
        self._check_offsets(offsets, done)

    def _from_batches(self, batches: _batches.Batches, offsets: _vectors.Vector | None) -> Any:
        parts = list(self._parts(batches, offsets))
        return np.concatenate(parts) if parts else self._on_host(np.empty(self._shape(0)))

    def _from_file(self, path: str | os.PathLike[str]) -> HostArray:
        import tempfile  # slow to import, and seldom needed

        with tempfile.TemporaryDirectory() as folder:
            result = os.path.join(folder, "predictions.tsv")
            arguments = encode_path(path), self._text, encode_path(result)
            call(lib.qw_predictor_run_file, self._predictor, *arguments)
            out = np.loadtxt(result, ndmin=2) if os.path.getsize(result) else np.empty(0)
        return self._on_host(out.reshape(self._shape(len(out))))

    def run_source(self, dataset: DatasetHandle, path: str | os.PathLike[str]) -> HostArray:
        """Predict the rows of a text file as a Dataset read them."""
        values, n_rows = Memory(), lib.qw_dataset_n_rows(dataset)
        arguments = dataset, encode_path(path), self._text, byref(values)
        call(lib.qw_predictor_run_source, self._predictor, *arguments)
        out = _vectors.copy_at(values.value, "float64", n_rows * self._width)
        return self._on_host(out.reshape(self._shape(n_rows)))

    def _sparse_contributions(self, rows: Rows, data: Any) -> Any:
        result, info, n_rows = SparseResult(), self.model.info(), rows.n_rows
        n_classes = info.n_trees_per_round
        try:
            call(lib.qw_predictor_run_sparse, self._predictor, byref(rows.tables[0]), byref(result))
            offsets = _vectors.copy_at(result.offsets, "int64", n_classes * n_rows + 1)
            indices = _vectors.copy_at(result.indices, "int32", offsets[-1])
            values = _vectors.copy_at(result.values, "float64", offsets[-1])
        finally:
            for memory in (result.offsets, result.indices, result.values):
                lib.qw_free(memory)
        shape = n_classes * n_rows, self._width // n_classes
        stacked = sys.modules["scipy.sparse"].csr_matrix((values, indices, offsets), shape)
        form = "csc" if data.format == "csc" else "csr"
        parts = [stacked[k * n_rows : (k + 1) * n_rows].asformat(form) for k in range(n_classes)]
        return parts[0] if n_classes == 1 else parts

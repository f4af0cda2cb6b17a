"""The library's model, with the predictors that have been prepared from it."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import re
from ctypes import byref, c_double, c_int64, c_size_t
from typing import Any

import numpy as np

from . import _ingest
from ._core._calls import call
from ._core._dtypes import HostArray, address
from ._core._native import (
    Memory,
    ModelFormat,
    ModelHandle,
    ModelInfo,
    PredictKind,
    PredictorHandle,
    Rounds,
    encode_path,
    lib,
    view,
)
from ._input import _vectors

ALL_ROUNDS = Rounds(0, 0)
_MOST_ROUNDS = 2**31 - 1
_IMPORTANCES = {"split": 0, "gain": 1}
_KEPT_PREDICTORS = 4  # each may hold a copy of the trees, on a GPU too


def rounds(first: int, count: int) -> Rounds:
    """Return a range of rounds, kept inside 32 bits. A `count` below 1 means all that follow."""
    return Rounds(min(max(first, 0), _MOST_ROUNDS), min(max(count, 0), _MOST_ROUNDS))


def _importance(name: str) -> int:
    if name not in _IMPORTANCES:
        raise KeyError(f"importance_type must be 'split' or 'gain', not {name!r}")
    return _IMPORTANCES[name]


class Model:
    """Trees, which a trainer may still be adding to."""

    def __init__(self, handle: ModelHandle) -> None:
        self.handle = handle
        self._predictors: dict[tuple[int, int, int, bytes], PredictorHandle] = {}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Read a model file."""
        handle = ModelHandle()
        call(lib.qw_model_load, encode_path(path), byref(handle))
        return cls(handle)

    @classmethod
    def from_text(cls, text: str | bytes) -> Model:
        """Read what a model file holds."""
        if not isinstance(text, str | bytes):
            raise TypeError(f"A model's text must be a string, not {type(text).__name__}")
        handle, encoded = ModelHandle(), text.encode() if isinstance(text, str) else text
        call(lib.qw_model_from_text, encoded, len(encoded), byref(handle))
        return cls(handle)

    def copy(self, kept: Rounds = ALL_ROUNDS) -> Model:
        """Return an independent model of some rounds."""
        handle = ModelHandle()
        call(lib.qw_model_copy, self.handle, kept, byref(handle))
        return Model(handle)

    def info(self) -> ModelInfo:
        """Return the model's sizes as they are now."""
        info: ModelInfo = lib.qw_model_describe(self.handle)
        return info

    @functools.cached_property
    def names(self) -> list[str]:
        """The features' names, as they were given."""
        return _ingest.feature_names(lib.qw_model_feature, self.handle, self.info().n_features)

    def levels(self) -> list[list[Any]] | None:
        """Return the levels of each column that had any in training, or None."""
        text = Memory()
        call(lib.qw_model_levels, self.handle, byref(text))
        decoded = ctypes.string_at(text).decode(errors="replace")
        levels: list[list[Any]] | None = json.loads(decoded)
        return levels

    def with_levels(self, levels: list[list[Any]] | None) -> Model:
        """Return a copy whose levels are given as in LightGBM's files: a list for each column."""
        if levels is not None and not all(np.iterable(column) for column in levels):
            raise TypeError("pandas_categorical must be None or hold a list for each column")
        handle, text = ModelHandle(), json.dumps(levels, default=lambda value: value.tolist())
        call(lib.qw_model_with_levels, self.handle, text.encode(), byref(handle))
        return Model(handle)

    def params(self) -> dict[str, Any]:
        """Return the parameters that the model was trained with."""
        text = Memory()
        call(lib.qw_model_params, self.handle, byref(text))
        params: dict[str, Any] = json.loads(ctypes.string_at(text))
        return params

    @functools.cached_property
    def class_names(self) -> list[Any] | None:
        """What a classifier called the classes, unless that was 0, 1 and so on."""
        text = Memory()
        call(lib.qw_model_class_names, self.handle, byref(text))
        names: list[Any] | None = json.loads(ctypes.string_at(text))
        return names

    def name_classes(self, names: list[Any]) -> None:
        """Keep a classifier's classes with the trees."""
        call(lib.qw_model_name_classes, self.handle, json.dumps(names).encode())
        self.class_names = names

    def objective(self) -> str:
        """Return the main name of the objective, or ``"custom"``."""
        header = self.to_text(ModelFormat.TEXT, rounds(0, 1)).partition("\nTree=")[0]
        own = re.search(r'^quickwood=.{,20} "objective": "(\w+)', header, re.MULTILINE)
        found = own or re.search(r"^objective=(\w+)", header, re.MULTILINE)
        return found[1] if found else "custom"

    def to_text(self, form: ModelFormat, kept: Rounds, importance_type: str = "split") -> str:
        """Return the model in one of its formats."""
        text, size = Memory(), c_size_t()
        arguments = form, kept, _importance(importance_type), byref(text), byref(size)
        call(lib.qw_model_to_text, self.handle, *arguments)
        return str(view(text.value, size.value), "utf-8", "replace")

    def save(self, path: str | os.PathLike[str], kept: Rounds, importance_type: str) -> None:
        """Write a model file."""
        arguments = ModelFormat.TEXT, kept, _importance(importance_type), encode_path(path)
        call(lib.qw_model_save, self.handle, *arguments)

    def importance(self, kept: Rounds, importance_type: str) -> HostArray:
        """Return each feature's number of splits, or their total gain."""
        values = np.empty(self.info().n_features)
        call(
            lib.qw_model_importance,
            self.handle,
            kept,
            _importance(importance_type),
            address(values),
        )
        return values.astype(np.int32) if importance_type == "split" else values

    def baseline(self, kept: Rounds) -> tuple[HostArray, HostArray]:
        """Return the times of a Cox model's training events, and the cumulative hazard at each."""
        values, count = Memory(), c_int64()
        call(lib.qw_model_baseline, self.handle, kept, byref(values), byref(count))
        times, hazards = _vectors.copy_at(values.value, "float64", 2 * count.value).reshape(2, -1)
        return times, hazards

    def bounds(self) -> tuple[float, float]:
        """Return the least and the greatest raw score that the trees can give."""
        lower, upper = c_double(), c_double()
        lib.qw_model_bounds(self.handle, byref(lower), byref(upper))
        return lower.value, upper.value

    def predictor(
        self, kind: PredictKind, first: int, count: int, params: bytes
    ) -> PredictorHandle:
        """Return a predictor, prepared now or on a recent call. One for a background is new."""
        key = kind, first, count, params
        handle = self._predictors.get(key)
        if handle is None:
            handle = PredictorHandle()
            kept = rounds(first, count)
            call(lib.qw_predictor_create, self.handle, kind, kept, params, byref(handle))
            if kind == PredictKind.INTERVENTIONAL:
                return handle
            # Replaced rather than changed, since other threads may be looking.
            recent = list(self._predictors.items())[1 - _KEPT_PREDICTORS :]
            self._predictors = dict([*recent, (key, handle)])
        return handle

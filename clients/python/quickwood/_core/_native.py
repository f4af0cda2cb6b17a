"""The C library: a mirror of ``quickwood.h`` in ctypes, and nothing more."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterable, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar


class Error(ctypes.Structure):
    _fields_ = (("message", ctypes.c_char * 1024),)


class ParamInfo(ctypes.Structure):
    _fields_ = tuple(
        (name, c_char_p)
        for name in ("name", "aliases", "type", "default_value", "range", "group", "help")
    )


class Place(ctypes.Structure):
    _fields_ = (("on_gpu", c_bool), ("gpu", c_int32), ("stream", c_void_p))


class Array(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("dtype", c_int32), ("length", c_int64), ("place", Place))


ERROR_CANCELLED = 7  # of qw_status


class LevelType(IntEnum):
    TEXT = 0
    INTEGER = 1
    REAL = 2
    BOOLEAN = 3


class Levels(ctypes.Structure):
    _fields_ = (
        ("values", POINTER(c_char_p)),
        ("count", c_int32),
        ("type", c_int32),
        ("ordered", c_bool),
    )


class Column(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("stride_bytes", c_int64),
        ("missing", c_void_p),
        ("levels", POINTER(Levels)),
        ("kind", c_int32),
        ("ticks_per_second", c_int64),
    )


class ColumnKind(IntEnum):
    PLAIN = 0
    TEXT = 1
    BOOLEAN = 2
    TIME = 3
    CODES = 4
    DURATION = 5


class TableKind(IntEnum):
    DENSE = 0
    CSR = 1
    CSC = 2
    COLUMNS = 3
    ARROW = 4


class Table(ctypes.Structure):
    _fields_ = (
        ("kind", c_int32),
        ("n_rows", c_int64),
        ("n_columns", c_int32),
        ("place", Place),
        ("values", c_void_p),
        ("dtype", c_int32),
        ("row_stride_bytes", c_int64),
        ("column_stride_bytes", c_int64),
        ("offsets", c_void_p),
        ("indices", c_void_p),
        ("offset_dtype", c_int32),
        ("index_dtype", c_int32),
        ("n_values", c_int64),
        ("columns", POINTER(Column)),
        ("schema", c_void_p),
        ("batch", c_void_p),
        ("names", POINTER(c_char_p)),
        ("first_code", c_int32),
    )


class RowRun(ctypes.Structure):
    _fields_ = (("first_row", c_int64), ("n_rows", c_int64))


class DatasetOptions(ctypes.Structure):
    _fields_ = (
        ("params", c_char_p),
        ("feature_names", POINTER(c_char_p)),
        ("reference", c_void_p),
        ("base", c_void_p),
        ("cluster", c_void_p),
        ("runs", POINTER(RowRun)),
        ("n_runs", c_int32),
    )


class RawRows(ctypes.Structure):
    _fields_ = (
        ("params", c_char_p),
        ("table", POINTER(Table)),
        ("first_row", c_int64),
        ("path", c_char_p),
        ("parent", c_void_p),
        ("parent_rows", Array),
    )


class FeatureInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("plain_name", c_char_p),
        ("levels", POINTER(Levels)),
        ("is_categorical", c_bool),
        ("n_bins", c_int32),
        ("bounds", POINTER(c_double)),
        ("is_time", c_bool),
        ("is_duration", c_bool),
        ("least", c_double),
        ("greatest", c_double),
    )


class ObjectiveTraits(ctypes.Structure):
    _fields_ = (
        ("is_multiclass", c_bool),
        ("is_binary", c_bool),
        ("is_probability", c_bool),
        ("is_ranking", c_bool),
    )


class WatchedMetric(ctypes.Structure):
    _fields_ = (
        ("value", c_double),
        ("min_delta", c_double),
        ("best_value", c_double),
        ("best_round", c_int32),
        ("higher_is_better", c_bool),
        ("can_stop", c_bool),
    )


class MetricInfo(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("higher_is_better", c_bool))


class FoldSummary(ctypes.Structure):
    _fields_ = (("mean", c_double), ("deviation", c_double))


class Trial(ctypes.Structure):
    _fields_ = (
        ("params", c_char_p),
        ("sets", POINTER(c_void_p)),
        ("n_sets", c_int32),
        ("n_folds", c_int32),
        ("number", c_int32),
        ("measures_training", c_bool),
        ("discards_models", c_bool),
        ("keeps_history", c_bool),
    )


class TrialModel(ctypes.Structure):
    _fields_ = (("model", c_void_p), ("best_round", c_int32), ("device", c_char_p))


class TrialResult(ctypes.Structure):
    _fields_ = (
        ("models", POINTER(TrialModel)),
        ("n_models", c_int32),
        ("best_iteration", c_int32),
        ("metrics", POINTER(MetricInfo)),
        ("n_metrics", c_int32),
        ("n_reports", c_int32),
        ("values", POINTER(FoldSummary)),
        ("n_rounds", POINTER(c_int32)),
    )


class Rounds(ctypes.Structure):
    _fields_ = (("first", c_int32), ("count", c_int32))


class ModelFormat(IntEnum):
    TEXT = 0
    JSON = 1
    C = 2


class LeafSizes(ctypes.Structure):
    _fields_ = (("least", c_int32), ("most", c_int32))


class ModelInfo(ctypes.Structure):
    _fields_ = (
        ("n_features", c_int32),
        ("n_classes", c_int32),
        ("n_trees_per_round", c_int32),
        ("n_rounds", c_int32),
        ("is_linear", c_bool),
    )


class PredictKind(IntEnum):
    VALUE = 0
    RAW = 1
    LEAF = 2
    CONTRIBUTION = 3
    INTERACTION = 4
    INTERVENTIONAL = 5


LogFunction = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
ProgressFunction = ctypes.CFUNCTYPE(c_bool, c_void_p, c_char_p, c_int64, c_int64)


class Handle(c_void_p):
    """A pointer that frees its object when the last Python reference to it goes."""

    destructor: ClassVar[str]

    def __del__(self) -> None:
        if self.value and lib is not None:  # module globals may be gone at exit
            getattr(lib, self.destructor)(self)


class Memory(Handle):
    destructor = "qw_free"


class DatasetHandle(Handle):
    destructor = "qw_dataset_free"


class TrainerHandle(Handle):
    destructor = "qw_trainer_free"


class ModelHandle(Handle):
    destructor = "qw_model_free"


class PredictorHandle(Handle):
    destructor = "qw_predictor_free"


class ClusterHandle(Handle):
    destructor = "qw_cluster_free"


class SparseResult(ctypes.Structure):
    _fields_ = (("offsets", c_void_p), ("indices", c_void_p), ("values", c_void_p))


class Distinct(ctypes.Structure):
    _fields_ = (("values", c_void_p), ("counts", c_void_p), ("count", c_int64))


class Recoding(ctypes.Structure):
    _fields_ = (
        ("values", c_void_p),
        ("replacements", c_void_p),
        ("count", c_int32),
        ("factors", ctypes.POINTER(Array)),
    )


_P = c_void_p
_TEXT = c_char_p

# The arguments of the functions that return a status, without their final `qw_error *`.
_FALLIBLE: dict[str, tuple[Any, ...]] = {
    "qw_gpu_count": (_P,),
    "qw_gpu_allocate": (c_int32, c_size_t, _P),
    "qw_gpu_wait": (c_int32,),
    "qw_gpu_locate": (_P, _P),
    "qw_gpu_copy": (_P, _P, _P, _P, c_size_t),
    "qw_system_report": (_P,),
    "qw_params_check_change": (_TEXT, _TEXT),
    "qw_params_objective": (_TEXT, _P),
    "qw_params_value": (_TEXT, _TEXT, _P, _P),
    "qw_table_pack": (_P, c_bool, c_int32, _P),
    "qw_query_sizes": (_P, _P, _P),
    "qw_array_distinct": (_P, c_int64, _P),
    "qw_array_recode": (_P, _P, c_int32, _P),
    "qw_dataset_find_columns": (_P, _P, c_int32, _P),
    "qw_dataset_create": (_P, c_int64, _P, _P),
    "qw_dataset_begin": (c_int64, c_int32, _P, _P),
    "qw_dataset_sample": (_P, _P, c_int64),
    "qw_dataset_push": (_P, _P, c_int64),
    "qw_dataset_finish": (_P,),
    "qw_dataset_read": (_TEXT, _P, _P),
    "qw_dataset_save": (_P, _TEXT),
    "qw_dataset_to_bytes": (_P, c_bool, _P, _P),
    "qw_dataset_from_bytes": (_TEXT, c_size_t, _P),
    "qw_dataset_dump": (_P, _TEXT),
    "qw_dataset_subset": (_P, _P, _P),
    "qw_dataset_score": (_P, _P, _P),
    "qw_dataset_add_features": (_P, _P),
    "qw_dataset_set_field": (_P, c_int32, _P),
    "qw_dataset_set_labels": (_P, _P, c_int32),
    "qw_dataset_field": (_P, c_int32, _P),
    "qw_dataset_is_saved": (_TEXT, _P),
    "qw_dataset_copy_field": (_P, c_int32, _P, c_int64, _P),
    "qw_dataset_feature": (_P, c_int32, _P),
    "qw_dataset_set_feature_names": (_P, _P, c_int32),
    "qw_trainer_create": (_P, _TEXT, _P, _P, _P),
    "qw_trainer_add_validation": (_P, _P, _P),
    "qw_trainer_set_dataset": (_P, _P, _P),
    "qw_trainer_set_params": (_P, _TEXT),
    "qw_trainer_update": (_P, _P),
    "qw_trainer_update_custom": (_P, _P, _P, _P),
    "qw_trainer_fit_baseline": (_P, c_int32),
    "qw_trainer_step": (_P, c_int32, _P, _P),
    "qw_trainer_step_folds": (_P, c_int32, c_int32, _P, _P),
    "qw_train_many": (_P, c_int32, _P),
    "qw_cv_many": (_P, c_int32, _P),
    "qw_trainer_rollback": (_P,),
    "qw_trainer_evaluate": (_P, c_int32, _P),
    "qw_trainer_predictions": (_P, c_int32, c_int32, _P, c_int64),
    "qw_trainer_scores": (_P, c_int32, c_bool, _P, c_int64, _P),
    "qw_trainer_refit": (_P, _P),
    "qw_model_load": (_TEXT, _P),
    "qw_model_from_text": (_TEXT, c_size_t, _P),
    "qw_model_copy": (_P, Rounds, _P),
    "qw_model_save": (_P, c_int32, Rounds, c_int32, _TEXT),
    "qw_model_to_text": (_P, c_int32, Rounds, c_int32, _P, _P),
    "qw_model_feature": (_P, c_int32, _P),
    "qw_model_check_names": (_P, _P, c_int32),
    "qw_model_params": (_P, _P),
    "qw_model_name_classes": (_P, _TEXT),
    "qw_model_class_names": (_P, _P),
    "qw_model_levels": (_P, _P),
    "qw_model_with_levels": (_P, _TEXT, _P),
    "qw_model_baseline": (_P, Rounds, _P, _P),
    "qw_model_importance": (_P, Rounds, c_int32, _P),
    "qw_model_leaf_value": (_P, c_int32, c_int32, _P),
    "qw_model_set_leaf_value": (_P, c_int32, c_int32, c_double),
    "qw_model_shuffle": (_P, Rounds),
    "qw_predictor_create": (_P, c_int32, Rounds, _TEXT, _P),
    "qw_predictor_add_background": (_P, _P),
    "qw_predictor_find_columns": (_P, _P, c_int32, _P),
    "qw_predictor_run": (_P, _P, _P, _P, c_int64),
    "qw_predictor_run_sparse": (_P, _P, _P),
    "qw_predictor_run_file": (_P, _TEXT, _TEXT, _TEXT),
    "qw_predictor_run_source": (_P, _P, _TEXT, _TEXT, _P),
    "qw_cluster_join": (_TEXT, _TEXT, _P),
    "qw_cluster_share": (_P, _TEXT, c_size_t, _P, _P),
}

# The result and then the arguments of the other functions.
_INFALLIBLE: dict[str, tuple[Any, ...]] = {
    "qw_version": (_TEXT,),
    "qw_set_log_callback": (None, _P, _P),
    "qw_set_progress_callback": (None, _P, _P),
    "qw_free": (None, _P),
    "qw_gpu_free": (None, c_int32, _P),
    "qw_param_describe": (c_bool, c_int32, _P),
    "qw_dataset_free": (None, _P),
    "qw_dataset_leaf_sizes": (LeafSizes, _P),
    "qw_dataset_n_rows": (c_int64, _P),
    "qw_dataset_n_label_columns": (c_int32, _P),
    "qw_dataset_field_length": (c_int64, _P, c_int32),
    "qw_dataset_n_features": (c_int32, _P),
    "qw_trainer_free": (None, _P),
    "qw_trainer_model": (ModelHandle, _P),
    "qw_trainer_device": (_TEXT, _P),
    "qw_trainer_is_ahead": (c_bool, _P, c_int32),
    "qw_trainer_n_metrics": (c_int32, _P),
    "qw_trainer_metric": (MetricInfo, _P, c_int32),
    "qw_summarise_folds": (FoldSummary, _P, c_int32),
    "qw_watch_metrics": (c_int32, _P, c_int32, c_int32, c_int32, c_bool),
    "qw_trial_results_free": (None, _P, c_int32),
    "qw_model_free": (None, _P),
    "qw_model_describe": (ModelInfo, _P),
    "qw_model_bounds": (None, _P, _P, _P),
    "qw_predictor_free": (None, _P),
    "qw_predictor_width": (c_int64, _P),
    "qw_cluster_free": (None, _P),
    "qw_cluster_rank": (c_int32, _P),
    "qw_cluster_size": (c_int32, _P),
    "qw_cluster_abort": (None, _P, _TEXT),
}


# These neither wait nor call back, and handing over the GIL would cost more than they do.
_INSTANT = {
    "qw_set_progress_callback",
    "qw_dataset_n_rows",
    "qw_trainer_is_ahead",
    "qw_trainer_n_metrics",
    "qw_summarise_folds",
    "qw_watch_metrics",
}


def library_path() -> Path:
    """Return the library's file: ``QUICKWOOD_LIBRARY``, or the one inside the package."""
    names = {"win32": "bin/libquickwood.dll", "darwin": "libquickwood.dylib"}
    packaged = Path(__file__).parents[1] / names.get(sys.platform, "libquickwood.so")
    return Path(os.environ.get("QUICKWOOD_LIBRARY") or packaged)


class Library:
    """The loaded library. Each function gets its types when it is first used."""

    def __init__(self, path: Path) -> None:
        try:
            self._library = ctypes.CDLL(str(path))
            self._keeping_gil = ctypes.PyDLL(str(path), handle=self._library._handle)
        except OSError as error:
            raise ImportError(
                f"Cannot load Quickwood's library: {error}. Install the package with pip, or set "
                "QUICKWOOD_LIBRARY to the path of a libquickwood that you have built."
            ) from error

    @functools.cached_property
    def instant_step(self) -> Any:
        """``qw_trainer_step``, for a step that is ready."""
        return self._typed("qw_trainer_step", self._keeping_gil)

    @functools.cached_property
    def instant_step_folds(self) -> Any:
        """``qw_trainer_step_folds``, for steps that are all ready."""
        return self._typed("qw_trainer_step_folds", self._keeping_gil)

    def __getattr__(self, name: str) -> Any:
        function = self._typed(name, self._keeping_gil if name in _INSTANT else self._library)
        setattr(self, name, function)
        return function

    @staticmethod
    def _typed(name: str, library: ctypes.CDLL) -> Any:
        if name in _FALLIBLE:
            result, *arguments = c_int32, *_FALLIBLE[name], _P
        elif name in _INFALLIBLE:
            result, *arguments = _INFALLIBLE[name]
        else:
            raise AttributeError(name)
        function = library[name]
        function.restype, function.argtypes = result, arguments
        return function


lib = Library(library_path())


def encode(text: str) -> bytes:
    """Return `text` as a C string. A NUL would cut it short in silence, so it is refused."""
    if "\0" in text:
        raise ValueError(f"Text cannot hold a NUL character: {text!r}")
    return text.encode()


def encode_all(texts: Iterable[str]) -> ctypes.Array[c_char_p]:
    """Return an array of C strings, which keeps them alive."""
    encoded = [encode(text) for text in texts]
    return (c_char_p * len(encoded))(*encoded)


def pointers(handles: Sequence[Handle]) -> ctypes.Array[c_void_p]:
    """Return an array of handles, which does not keep them alive."""
    return (c_void_p * len(handles))(*[handle.value for handle in handles])


def encode_path(path: str | os.PathLike[str]) -> bytes:
    """Return a file's name as the operating system takes it."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"A path cannot hold a NUL character: {path!r}")
    return encoded


def view(address: int | None, size_bytes: int) -> memoryview:
    """Return host memory as a buffer. Unlike ``ctypes.string_at``, this works past 2 GiB."""
    return memoryview((ctypes.c_char * size_bytes).from_address(address or 0))

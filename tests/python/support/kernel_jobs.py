"""Small jobs that between them use every option and launch every kernel, for sanitizers."""

import contextlib
import ctypes
import functools
import os
import re
from pathlib import Path
from unittest import mock

import device_jobs
import numpy as np
import pytest
import scipy.sparse
from device_producers import InterfaceArray, SparseMatrix
from random_jobs import covering_jobs, monotone_job
from resident_jobs import draw_job, steps_job

import quickwood
from quickwood._core import _log, _native

PARAMS = {"device_type": "cuda", "num_leaves": 4, "min_data_in_leaf": 2, "verbose": -1}
X = np.random.default_rng(0).standard_normal((200, 3))
Y = np.exp(X[:, 0])


def train(data, rounds=1, feval=None, **params):
    return quickwood.train(PARAMS | params, data, rounds, valid_sets=[data], feval=feval)


def rarer_losses():
    train(quickwood.Dataset(X, Y), reg_sqrt=True, metric=["gamma", "gamma_deviance"])
    train(quickwood.Dataset(X, Y > 1, weight=Y), objective="cross_entropy_lambda")
    classes = {"objective": "multiclass", "num_class": 2}
    train(quickwood.Dataset(X, Y > 1), feval=lambda p, _: ("mean", p.mean(), True), **classes)


def spreads_and_survival():
    train(quickwood.Dataset(X, Y), objective="expectile", alpha=[0.1, 0.9])
    train(quickwood.Dataset(X, Y), objective="normal")
    train(quickwood.Dataset(X, np.c_[Y, Y]), objective="aft", metric="interval_accuracy")
    model = train(quickwood.Dataset(X, Y), objective="cox", metric=["cox", "c_index"])
    model.predict_survival(InterfaceArray(X), [1, 2])


def derivatives_of_the_callers():
    booster = quickwood.Booster(PARAMS | {"objective": "none"}, quickwood.Dataset(X, Y))
    booster.update(fobj=lambda scores, _: (scores - Y, np.ones(len(Y))))
    with pytest.raises(quickwood.basic.LightGBMError, match="NaN"):
        booster.update(fobj=lambda *_: (np.nan * Y, Y))


def costs_that_a_base_model_has_paid():
    params = PARAMS | {"cegb_penalty_feature_lazy": [1e-3] * 3}
    base = quickwood.train(params, quickwood.Dataset(X, Y), 1)
    quickwood.train(params, quickwood.Dataset(X, Y), 1, init_model=base)


def a_curve_across_ranks():
    train(quickwood.Dataset(X, Y > 1), objective="binary", metric="auc", gpu_device_id_list="0,0")


def large_category_codes():
    codes = 100_000.0 * (Y[:, None] > 1)
    model = train(quickwood.Dataset(codes + 5000, Y, categorical_feature=[0]))
    model.predict(codes, device_type="cuda")


def sets_of_categories_in_float32():
    codes = np.digitize(Y, [0.5, 1, 2])[:, None].astype(np.float32)
    model = train(quickwood.Dataset(codes, Y, categorical_feature=[0]), min_data_per_group=5)
    model.predict(codes, device_type="cuda")


def explanations():
    model = train(quickwood.Dataset(X, Y * X[:, 1]))
    model.predict(X[:9], pred_interactions=True, device_type="cuda")
    model.predict(X[:9], pred_contrib=True, background=X[:40], device_type="cuda")


def encoded_categories():
    sparse = scipy.sparse.random(len(Y), 120, 0.02, "csr", random_state=0)
    rows = scipy.sparse.hstack([np.digitize(Y, [0.5, 1, 2])[:, None], sparse], "csr")
    data = quickwood.Dataset(rows, Y, categorical_feature=[0])
    train(data, category_encoders="target,count", enable_bundle=False, min_data_in_bin=1)


def several_outputs_with_unknown_cells():
    labels = np.where(X[:, 1:] > 1, np.nan, X[:, :2])
    for strategy in "one_output_per_tree", "multi_output_tree":
        params = {"multi_strategy": strategy, "subsample": 0.8, "subsample_freq": 1}
        train(quickwood.Dataset(X, labels), **params).predict(X, device_type="cuda")
    train(quickwood.Dataset(X, labels), objective=lambda s, _: (s - labels, np.ones(s.shape)))


def few_of_many_columns():
    train(quickwood.Dataset(np.tile(X, 40), Y), feature_fraction=0.2, max_bin=15)


def resident_rounds():
    levels = np.column_stack([X, np.arange(len(Y)) % 90])
    data = quickwood.Dataset(levels, Y > 1, categorical_feature=[3], params={"min_data_in_bin": 1})
    sampled = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.8, "cat_smooth": 1}
    train(data, 3, objective="binary", metric=["auc", "binary_logloss"], **sampled)
    train(quickwood.Dataset(X, Y > 1), 3, objective="multiclass", num_class=2, max_depth=2)


def resident_rounds_that_run_out_of_histograms():
    job = steps_job()
    train(quickwood.Dataset(job.pop("x"), job.pop("y")), **job)


def on_the_gpu(job, folder):
    job(InterfaceArray, *device_jobs.table(200), folder)


def a_subset_on_the_gpu():
    train(device_jobs.subset_of(InterfaceArray, 300))


def sparse_rows_on_the_gpu():
    matrix = scipy.sparse.random(len(Y), 120, 0.02, "csr", random_state=0)
    for rows in SparseMatrix(matrix), SparseMatrix(matrix.tocsc()):
        model = train(quickwood.Dataset(rows, Y), enable_bundle=False, min_data_in_bin=1)
        model.predict(rows)


def in_waves(job):
    with mock.patch.dict(os.environ, QUICKWOOD_RESIDENT="0"):
        job()


def all_jobs(folder):
    """Functions of no arguments."""
    drawn = [functools.partial(job.exercise, "cuda") for job in covering_jobs(folder)]
    jobs = [
        *drawn,
        rarer_losses,
        spreads_and_survival,
        derivatives_of_the_callers,
        costs_that_a_base_model_has_paid,
        a_curve_across_ranks,
        large_category_codes,
        sets_of_categories_in_float32,
        explanations,
        encoded_categories,
        several_outputs_with_unknown_cells,
        few_of_many_columns,
        functools.partial(monotone_job().train, device_type="cuda"),
        *(functools.partial(on_the_gpu, job, folder) for job in device_jobs.JOBS),
        a_subset_on_the_gpu,
        sparse_rows_on_the_gpu,
    ]
    return [
        *(functools.partial(in_waves, job) for job in jobs),
        *(functools.partial(draw_job(seed, rounds=2).train, "cuda") for seed in range(4)),
        resident_rounds,
        resident_rounds_that_run_out_of_histograms,
    ]


def all_kernels():
    """Those in the library's machine code and PTX, or the emulator's if it was built without."""
    library = Path(_native.lib._library._name).read_bytes()
    names = re.findall(rb"(?:\0\.text\.|\.entry )(qw_\w+)", library)
    if not names:
        name_of = ctypes.CDLL("libcuda.so.1").emulator_kernel_name
        name_of.restype = ctypes.c_char_p
        while name := name_of(len(names)):
            names.append(name)
    return {name.decode() for name in names if name.startswith(b"qw_")}


@contextlib.contextmanager
def watching_launches():
    """Gives a set, which gains the kernels that a Dataset or Booster has run once it is freed."""
    names = set()

    def hear(line):
        names.update(re.findall(r"(qw_\w+) +\d+ us", line))

    profiling = mock.patch.dict(os.environ, QUICKWOOD_PROFILE="1")
    with profiling, mock.patch.object(_log.output, "info", hear):
        yield names

"""Jobs of every kind whose arrays `put` places on the host or on a GPU."""

import json
import os

import numpy as np
import pytest
from api_support import QUIET
from device_producers import SparseMatrix

import quickwood

# Every row is in the sample, so a copy of that would show too.
PARAMS = {**QUIET, "num_leaves": 3, "max_bin": 15, "metric": "None"}


def table(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4)).astype(np.float32)
    X[:, 3] = rng.integers(0, 6, n_rows)
    X[::9, 1] = np.nan
    return X, (X[:, 0] > 0) + (X[:, 3] % 2).astype(float), rng.random(n_rows) + 0.5


def fields(put, X, y, w, tmp_path):
    params = {**PARAMS, "objective": "multiclass", "num_class": 3, "metric": "multi_logloss"}
    start = np.repeat(np.outer(w, [1, 0, -1]), 2, axis=1)[:, ::2]
    data = quickwood.Dataset(put(X), put(y), weight=put(w), init_score=put(start))
    valid = data.create_valid(put(X), put(y), weight=put(np.ones(len(y))))
    return quickwood.train(params, data, 1, [valid])


def categories_and_forced_bins(put, X, y, w, tmp_path):
    path = tmp_path / "bins.json"
    path.write_text(json.dumps([{"feature": k, "bin_upper_bound": [0.4, -k]} for k in (0, 1)]))
    data = quickwood.Dataset(put(X), put(y), categorical_feature=[3])
    return quickwood.train({**PARAMS, "forcedbins_filename": str(path)}, data, 2)


def batches(put, X, y, w, tmp_path):
    parts = [put(part.copy()) for part in np.array_split(X, 3)]
    data = quickwood.Dataset(lambda: parts, put(y), categorical_feature=[3])
    return quickwood.train(PARAMS, data, 1)


def sparse_parts(put, X, y, w, tmp_path):
    sparse = pytest.importorskip("scipy.sparse")
    parts = [sparse.csc_matrix(np.maximum(part, 0)) for part in np.array_split(X, 3)]
    parts = parts if put is np.asarray else [SparseMatrix(part) for part in parts]
    return quickwood.train(PARAMS, quickwood.Dataset(parts, put(y)), 1)


def positions(put, X, y, w, tmp_path):
    position = put(np.arange(len(y)) % 7 * 3 - 5)
    data = quickwood.Dataset(put(X), put(y), group=np.full(100, len(y) // 100), position=position)
    return quickwood.train({**PARAMS, "objective": "lambdarank"}, data, 2)


def continued(put, X, y, w, tmp_path):
    params = {**PARAMS, "objective": "multiclass", "num_class": 3}
    start = put(np.outer(w, [1, 0, -1]))
    first = quickwood.train(params, quickwood.Dataset(put(X), put(y), init_score=start), 1)
    data = quickwood.Dataset(put(X * 1.1), put(y), init_score=start)
    model = quickwood.train(params, data, 1, init_model=first, keep_training_booster=True)
    data.set_init_score(put(np.outer(w, [0, 1, 0])))
    model.update()
    return model


def refit(put, X, y, w, tmp_path):
    model = quickwood.train(PARAMS, quickwood.Dataset(put(X), put(y)), 2)
    return model.refit(put(X), put(y * w))


def two_gpus(put, X, y, w, tmp_path):
    def objective(scores, data):
        assert hasattr(scores, "to_numpy") == (put is not np.asarray)
        return put(y - 1), put(w)

    params = {**PARAMS, "objective": objective}
    if put is not np.asarray:
        second = min(int(os.environ.get("EMULATED_GPUS", "1")) - 1, 1)
        params |= {"device_type": "cuda", "gpu_device_id_list": [0, second]}
    return quickwood.train(params, quickwood.Dataset(put(X), put(y)), 1)


def classifier(put, X, y, w, tmp_path):
    pytest.importorskip("sklearn")
    model = quickwood.LGBMClassifier(n_estimators=1, class_weight="balanced", **PARAMS)
    labels = (y * 7 - 3).astype(np.int64)
    model.fit(put(X), put(labels), put(w), eval_X=put(X), eval_y=put(labels))
    assert (model.classes_.tolist(), model.classes_.dtype) == ([-3, 4, 11], np.int64)
    return model.booster_


def subset_of(put, n_rows):
    X, y, w = table(n_rows)
    rare = np.random.default_rng(1).random((n_rows, 40)).astype(np.float32)
    rare[rare > 0.02] = 0  # these go to the sparse store
    params = {**PARAMS, "linear_tree": True, "enable_bundle": False, "min_data_in_leaf": 2}
    rows, label = put(np.hstack([X, rare])), put(y + rare.sum(1) * 100)
    whole = quickwood.Dataset(rows, label, weight=put(w), init_score=put(w / 2), params=params)
    return whole.construct().subset(put(np.arange(1, n_rows, 3)))


JOBS = [fields, categories_and_forced_bins, batches, sparse_parts, positions]
JOBS += [continued, refit, two_gpus, classifier]

"""A program that uses the official lightgbm package, on whichever library that has loaded.

python engine_checks.py DEVICE RESULTS
"""

import pickle
import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

PARAMS = {"verbosity": -1, "num_leaves": 6, "num_threads": 1, "device_type": sys.argv[1]}
X = np.random.default_rng(0).normal(size=(600, 4)) * (np.arange(2400).reshape(600, 4) % 7 > 1)
X[:, 3] = np.arange(600) % 5
Y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 2
CLASSES = np.digitize(Y, [0, 1])
FRAME = pd.DataFrame(X, columns=["a", "b b", "c", "d"]).astype({"d": "category"})
INPUTS = {
    "numpy": X,
    "float32": np.asfortranarray(X, np.float32),
    "csr": sp.csr_matrix(X),
    "csc": sp.csc_matrix(X),
    "pandas": FRAME,
    "arrow": pa.Table.from_batches(pa.table(dict(zip("abcd", X.T, strict=True))).to_batches(250)),
}


class Rows(lgb.Sequence):
    batch_size = 128

    def __getitem__(self, index):
        return X[index]

    def __len__(self):
        return len(X)


def from_input(kind, data):
    label = pa.chunked_array([Y[:99], Y[99:]]) if kind == "arrow" else Y
    booster = lgb.train(PARAMS, lgb.Dataset(data, label), 3)
    explained = booster.predict(data, pred_contrib=True)
    folds = lgb.cv(PARAMS, lgb.Dataset(data, label), 2, nfold=2, stratified=False)
    yield "predict", booster.predict(data)
    yield "leaves", booster.predict(data, pred_leaf=True)
    yield "explain", explained.toarray() if sp.issparse(explained) else explained
    yield "pickle", pickle.loads(pickle.dumps(booster)).predict(data)
    yield "cv", folds["valid l2-mean"]
    yield "gains", booster.feature_importance("gain")


def squared_error(scores, dataset):
    return scores - dataset.get_label(), np.ones(len(scores))


def other_uses():
    first = lgb.train(PARAMS, lgb.Dataset(Rows(), Y), 2)
    yield "sequence", first.predict(X)
    other = lgb.Dataset(X[:400], Y[:400])
    history = {}
    more = lgb.train(
        PARAMS,
        other,
        2,
        valid_sets=[other.create_valid(X[400:], Y[400:])],
        init_model=first,
        feval=lambda scores, dataset: ("mean", scores.mean(), False),
        callbacks=[lgb.record_evaluation(history), lgb.reset_parameter(learning_rate=[0.3, 0.2])],
    )
    yield "continued", more.predict(X)
    yield "history", list(history["valid_0"].values())
    yield "table", more.trees_to_dataframe()["count"]
    custom = lgb.train({**PARAMS, "objective": squared_error}, lgb.Dataset(X, Y), 3)
    yield "custom", custom.predict(X)
    yield (
        "refit",
        lgb.train({**PARAMS, "boost_from_average": False}, lgb.Dataset(X, Y), 2)
        .refit(X[:300], Y[:300])
        .predict(X),
    )
    classifier = lgb.LGBMClassifier(n_estimators=2, **PARAMS).fit(FRAME, CLASSES)
    yield "classifier", pickle.loads(pickle.dumps(classifier)).predict_proba(FRAME)
    ranker = lgb.LGBMRanker(n_estimators=2, **PARAMS).fit(X, CLASSES, group=[30] * 20)
    yield "ranker", ranker.booster_.predict(X)


results = {
    f"{kind} {name}": found
    for kind, data in INPUTS.items()
    for name, found in from_input(kind, data)
}
np.savez(sys.argv[2], library=lgb.basic._LIB._name, **results, **dict(other_uses()))

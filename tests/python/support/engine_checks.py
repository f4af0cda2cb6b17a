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
PARAMS |= {"exact_leaf_counts": False}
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


def without_labels():
    data = lgb.Dataset(X, params=PARAMS, free_raw_data=False).construct()
    yield "no labels", data.get_label()
    yield "no labels in a subset", data.subset([1, 5]).construct().get_label()
    yield "no labels in a sequence", lgb.Dataset(Rows(), params=PARAMS).construct().get_label()
    yield "no labels in validation", data.create_valid(X[:9]).construct().get_label()
    yield "labels of 0", lgb.train(PARAMS, lgb.Dataset(X), 1).predict(X)
    yield "labels later", lgb.train(PARAMS, data.set_label(Y), 2).predict(X)
    wide = lgb.Dataset(X[:, :2], Y, params=PARAMS).construct()
    wide.add_features_from(lgb.Dataset(X[:, 2:], params=PARAMS).construct())
    yield "added features", lgb.train(PARAMS, wide, 2).predict(X)
    bare = lgb.Dataset(X, params=PARAMS).construct()
    yield "bins", [bare.feature_num_bin(i) for i in range(4)]
    bare.save_binary(sys.argv[2] + ".bin")
    yield "saved", lgb.Dataset(sys.argv[2] + ".bin", params=PARAMS).construct().get_label()
    for name, values in (
        ("weight", Y**2),
        ("init_score", Y),
        ("group", [300, 300]),
        ("position", CLASSES),
    ):
        yield f"{name} alone", bare.set_field(name, values).get_field(name)
        yield f"{name} removed", bare.set_field(name, None).get_field(name) is None


results = {
    f"{kind} {name}": found
    for kind, data in INPUTS.items()
    for name, found in from_input(kind, data)
}
np.savez(
    sys.argv[2],
    library=lgb.basic._LIB._name,
    **results,
    **dict(other_uses()),
    **dict(without_labels()),
)

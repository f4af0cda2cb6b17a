"""Seeded jobs that a GPU can train in resident rounds, with validation sets and callbacks."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from random_jobs import (
    CHOICES,
    MULTICLASS,
    REGRESSIONS,
    draw_bagging,
    draw_labels,
    draw_options,
    draw_table,
    draw_weights,
    pick,
)

import quickwood

NEEDS_WAVES = ("feature_fraction_bynode", "extra_trees", "cegb_penalty_split")
OPTIONS = {name: values for name, values in CHOICES.items() if name not in NEEDS_WAVES}
OPTIONS |= {"max_bin": [2, 15, 63], "max_depth": [1, 2, 3, 6], "exact_leaf_counts": [True, False]}
OPTIONS |= {"histogram_pool_size": [300, 3000]}  # a smaller pool leaves the rounds to waves
BINARIES = ["binary", "binary", "binary", "cross_entropy"]
METRICS = {
    **dict.fromkeys(REGRESSIONS, ("l1", "l2", "rmse", "r2", "quantile", "huber", "fair", "mape")),
    **dict.fromkeys(BINARIES, ("auc", "average_precision", "binary_logloss", "binary_error")),
    **dict.fromkeys(MULTICLASS, ("multi_error", "multi_logloss")),
}


def interfere(kind, at, seen):
    """A callback that changes the run, or looks into it, after the rounds `at`."""

    def callback(env):
        if env.iteration not in at:
            return
        model = env.model
        if kind == "parameters":
            model.reset_parameter({"learning_rate": 0.5 / (1 + env.iteration), "lambda_l2": 1})
        elif kind == "rollback":
            model.rollback_one_iter()
        elif kind == "leaf":
            model.set_leaf_output(0, 0, 0.01 * env.iteration)
        elif kind == "scores":
            seen.append(model.eval_train(lambda scores, _: ("sum", scores.sum(), False)))
        elif kind == "text":
            seen.append(trees_of(model))

    return callback


def trees_of(model):
    texts = model.model_to_string(num_iteration=-1)
    return texts[texts.index("Tree=0") : texts.rindex("end of trees")]


@dataclass
class Job:
    x: object
    y: np.ndarray
    params: dict
    dataset: dict
    rounds: int
    n_valid: int
    interference: tuple
    scores_training: bool

    def data(self):
        return quickwood.Dataset(self.x, self.y, **self.dataset)

    def train(self, device):
        """All that the caller gets to see."""
        data, history, seen = self.data(), {}, []
        sets = [data] if self.scores_training else []
        for rows in [slice(0, None, 3), slice(1, 40)][: self.n_valid]:
            weight = self.dataset.get("weight")
            weight = None if weight is None else weight[rows]
            sets.append(data.create_valid(self.x[rows], self.y[rows], weight=weight))
        callbacks = [quickwood.record_evaluation(history), interfere(*self.interference, seen)]
        params = {**self.params, "device_type": device}
        model = quickwood.train(params, data, self.rounds, sets, callbacks=callbacks)
        return trees_of(model), repr(history), repr(seen)

    def cv(self, device):
        params = {**self.params, "device_type": device}
        found = quickwood.cv(
            params, self.data(), self.rounds, nfold=3, stratified=False, return_cvbooster=True
        )
        return [trees_of(model) for model in found.pop("cvbooster").boosters], repr(found)

    def search(self, device):
        """Three trials together, of which one may stop early."""
        changes = {}, {"num_leaves": 3, "seed": 1}, {"learning_rate": 1, "early_stopping_round": 1}
        trials = [self.params | change | {"device_type": device} for change in changes]
        data = self.data()
        valid = data.create_valid(self.x[::3], self.y[::3])
        models = quickwood.train_many(trials, data, self.rounds, [valid])
        folds = quickwood.cv_many(trials, self.data(), 3, nfold=2, stratified=False)
        return [(trees_of(model), model.best_iteration) for model in models], repr(folds)


def draw_job(seed, sizes=(60, 333, 1025), rounds=6, leaves=(2, 5, 12, 31)):
    rng = np.random.default_rng(seed)
    n_rows = pick(rng, sizes)
    x, categorical = draw_table(rng, n_rows, pick(rng, [1, 3, 9, 17, 33]))
    objective = pick(rng, REGRESSIONS + BINARIES + MULTICLASS)
    params = {
        "objective": objective,
        "metric": [str(name) for name in rng.choice(METRICS[objective], 2)],
        "num_leaves": pick(rng, leaves),
        "learning_rate": pick(rng, [0.1, 0.5]),
        **draw_options(rng, seed, OPTIONS, 1 / 5),
    }
    dataset = {"categorical_feature": categorical}
    y = draw_labels(rng, x, params, dataset)
    if params.get("num_class", 1) > 5:
        params["num_class"], y = 4, y % 4
    if rng.random() < 0.4:
        draw_bagging(rng, params)
    if rng.random() < 0.15:
        params["zero_as_missing"] = True
    if rng.random() < 0.3:
        dataset["weight"] = draw_weights(rng, n_rows) * (rng.random(n_rows) > pick(rng, [0, 0.3]))
    kind = pick(rng, [None, None, None, "parameters", "rollback", "leaf", "scores", "text"])
    interference = kind, set(rng.integers(1, rounds, 1 + rounds // 5).tolist())
    form = pick(rng, [np.asarray, np.asarray, scipy.sparse.csr_matrix])
    n_valid = int(rng.integers(3))
    return Job(form(x), y, params, dataset, rounds, n_valid, interference, rng.random() < 0.3)


def noise_job():
    """Most of the work ahead is in vain."""
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.standard_normal((900, 3)), rng.integers(0, 40, 900)])
    dataset = {"categorical_feature": [3]}
    return {"x": x, "y": rng.random(len(x)) < 0.5, "dataset": dataset, "num_leaves": 31}


def steps_job():
    """The last splits gain so little beside the others that none can be ruled out early."""
    rng = np.random.default_rng(0)
    levels = rng.permutation(3000) % 56
    y = rng.standard_normal(56)[levels] + 1e-4 * rng.standard_normal(len(levels))
    return {"x": np.column_stack([levels, rng.random((len(y), 3))]), "y": y, "num_leaves": 63}

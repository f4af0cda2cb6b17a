"""Seeded training jobs of odd shapes, with random combinations of the learning parameters."""

import json
from dataclasses import dataclass

import numpy as np
import scipy.sparse

import quickwood

REGRESSIONS = ["regression", "huber", "fair", "poisson", "gamma", "tweedie"]
RENEWED = ["regression_l1", "quantile", "mape"]
BINARIES = ["binary", "binary", "cross_entropy", "cross_entropy_lambda"]
MULTICLASS = ["multiclass", "multiclassova"]
RANKINGS = ["lambdarank", "rank_xendcg"]

# Each is set in about one job out of six.
CHOICES = {
    "max_depth": [1, 3, 6],
    "min_sum_hessian_in_leaf": [0, 0.5, 5],
    "lambda_l1": [0.01, 2],
    "lambda_l2": [0.1, 30],
    "min_gain_to_split": [0.01, 1],
    "max_delta_step": [0.05, 1],
    "path_smooth": [0.5, 40],
    "max_bin": [2, 15, 63, 256, 700, 5000],
    "min_data_in_bin": [1, 10],
    "bin_construct_sample_cnt": [300],
    "use_missing": [False],
    "enable_bundle": [False],
    "feature_fraction": [0.1, 0.5, 0.9],
    "feature_fraction_bynode": [0.3, 0.8],
    "extra_trees": [True],
    "exact_leaf_counts": [True, False],
    "max_cat_to_onehot": [1, 40],
    "max_cat_threshold": [2, 100],
    "cat_smooth": [0, 2],
    "cat_l2": [0, 1],
    "histogram_pool_size": [0.001, 0.3],
    "cegb_penalty_split": [1e-5],
    "boost_from_average": [False],
}


@dataclass
class Job:
    x: object
    y: np.ndarray
    params: dict
    dataset: dict
    rounds: int

    def train(self, **more):
        params = {**self.params, **more}
        return quickwood.train(
            params, quickwood.Dataset(self.x, self.y, **self.dataset), self.rounds
        )

    def exercise(self, device):
        """Trains with metrics on a validation set, then makes every kind of prediction."""
        objective = self.params["objective"]
        metrics = ["l1", "l2", "r2", "quantile", "huber", "fair", "mape", "poisson", "tweedie"]
        if objective in BINARIES:
            metrics = ["auc", "average_precision", "binary_logloss", "binary_error", "kldiv"]
        elif objective in MULTICLASS:
            metrics = ["auc_mu", "multi_error", "multi_logloss"]
        elif objective in RANKINGS:
            metrics = ["ndcg", "map"]
        params = {**self.params, "device_type": device, "metric": metrics}
        data = quickwood.Dataset(self.x, self.y, **self.dataset)
        valid = data.create_valid(self.x, self.y, group=self.dataset.get("group"))
        model = quickwood.train(params, data, self.rounds, valid_sets=[valid])
        model.predict(self.x, device_type=device)
        model.predict(self.x[:200], pred_leaf=True, device_type=device)
        if not params.get("linear_tree"):
            model.predict(self.x[:200], pred_contrib=True, device_type=device)
        return model


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw_table(rng, n_rows, n_columns):
    x = rng.standard_normal((n_rows, n_columns))
    categorical = []
    exclusive = rng.integers(0, n_columns + 1, n_rows)
    for i in range(n_columns):
        kind = rng.integers(9)
        if kind == 0:
            x[:, i] = np.rint(x[:, i] * pick(rng, [0.5, 3]))
        elif kind == 1:
            x[:, i] = np.abs(x[:, i])
        elif kind == 2:
            x[:, i] *= rng.random(n_rows) < pick(rng, [0.01, 0.2])
        elif kind == 3:
            x[:, i] = (exclusive == i) * rng.integers(1, 5, n_rows)
        elif kind == 4:
            x[:, i] = np.floor(pick(rng, [2, 4, 30, 400]) * rng.random(n_rows) ** 2)
            categorical.append(i)
        elif kind == 5 and i - 1 not in categorical:
            x[:, i] = x[:, i - 1]
        if rng.random() < 0.25:
            x[rng.random(n_rows) < pick(rng, [0.02, 0.5, 0.9]), i] = np.nan
    return x, categorical


def draw_labels(rng, x, params, dataset):
    used = np.nan_to_num(x[:, rng.integers(0, x.shape[1], 6)], nan=1.5)
    target = np.sin(used).sum(axis=1) + np.tanh(used[:, 0] * used[:, 1])
    target += 0.3 * rng.standard_normal(len(x)) - np.median(target)
    objective = params["objective"]
    if objective in MULTICLASS:
        params["num_class"] = pick(rng, [2, 3, 5, 18])
        return np.floor(3 * np.abs(target)) % params["num_class"]
    if objective in RANKINGS:
        cuts = np.sort(rng.integers(0, len(x), 1 + len(x) // pick(rng, [8, 200])))
        dataset["group"] = np.diff(cuts, prepend=0, append=len(x))
        if rng.random() < 0.3:
            dataset["position"] = rng.integers(0, 6, len(x))
        return np.clip(np.floor(target + 1), 0, 4)
    if objective in BINARIES:
        return target > 0
    if objective == "regression" and rng.random() < 0.5:
        target[rng.integers(0, len(x), 3)] *= 1e5
    return np.exp(target / 3) if objective in ("poisson", "gamma", "tweedie") else target


def draw_weights(rng, n_rows):
    return np.exp(pick(rng, [0.5, 3]) * rng.standard_normal(n_rows))


def draw_options(rng, seed, choices, chance):
    return {
        "min_data_in_leaf": pick(rng, [0, 1, 5, 20]),
        "min_data_per_group": pick(rng, [1, 10, 100]),
        "gradient_bits": pick(rng, [16, 24, 40]),
        "seed": seed,
        "verbose": -1,
        **{name: pick(rng, values) for name, values in choices.items() if rng.random() < chance},
    }


def draw_bagging(rng, params):
    params.update(bagging_fraction=pick(rng, [0.3, 0.8]), bagging_freq=pick(rng, [1, 2]))
    if params["objective"] == "binary" and rng.random() < 0.5:
        params.update(pos_bagging_fraction=0.5, neg_bagging_fraction=0.9)


def draw_mode(rng, params):
    """Sampling, the kind of ensemble, and what else rules other things out."""
    sampling = rng.integers(6)
    if sampling == 0:
        params.update(data_sample_strategy="goss", learning_rate=0.6)
    elif sampling <= 2:
        draw_bagging(rng, params)
        params["bagging_by_query"] = params["objective"] in RANKINGS and rng.random() < 0.5
        if rng.random() < 0.2:
            params["boosting"] = "rf"
    if "boosting" not in params and rng.random() < 0.15:
        params.update(boosting="dart", drop_rate=0.5, skip_drop=0.1)
    extra = rng.integers(10)
    if extra == 0 and params["objective"] not in RENEWED:
        params.update(linear_tree=True, linear_lambda=pick(rng, [0.01, 1]))
    elif extra == 1:
        params["zero_as_missing"] = True
    elif extra == 2:
        params.update(use_quantized_grad=True, num_grad_quant_bins=pick(rng, [4, 30]))
        params.update(stochastic_rounding=rng.random() < 0.5)
        params.update(quant_train_renew_leaf=rng.random() < 0.5)


def draw_constraints(rng, n_columns, categorical, params, folder):
    may_order = params["objective"] not in RENEWED and not (
        params.get("linear_tree") or params.get("quant_train_renew_leaf")
    )
    if may_order and rng.random() < 0.25:
        directions = rng.integers(-1, 2, n_columns)
        directions[categorical] = 0
        params["monotone_constraints"] = directions.tolist()
        params["monotone_constraints_method"] = pick(rng, ["basic", "intermediate", "advanced"])
        params["monotone_penalty"] = pick(rng, [0, 0.5, 2.5])
    for name, size in (
        ("feature_contri", 2),
        ("cegb_penalty_feature_lazy", 1e-3),
        ("cegb_penalty_feature_coupled", 1),
    ):
        if rng.random() < 0.1:
            params[name] = (size * rng.random(n_columns)).round(6).tolist()
    if rng.random() < 0.1:
        sets = [np.unique(rng.integers(0, n_columns, 1 + n_columns // 2)) for _ in range(3)]
        params["interaction_constraints"] = [columns.tolist() for columns in sets]
    if rng.random() < 0.1:
        a, b, c = ({"feature": int(i), "threshold": 0} for i in rng.integers(0, n_columns, 3))
        path = folder / "forced.json"
        path.write_text(json.dumps({**a, "left": b, "right": c}))
        params["forcedsplits_filename"] = str(path)


def draw_job(seed, folder, scale=1, sizes=None):
    """`scale` multiplies the largest number of rows; `sizes` are other numbers to draw from."""
    rng = np.random.default_rng(seed)
    n_columns = pick(rng, [1, 3, 9, 16, 17, 33, 70])
    n_rows = pick(rng, sizes or [50, 333, 1025, 4097, 9001 * scale])
    x, categorical = draw_table(rng, n_rows, n_columns)
    params = {
        "objective": pick(rng, REGRESSIONS + RENEWED + BINARIES + MULTICLASS + RANKINGS),
        "num_leaves": pick(rng, [2, 5, 12, 31, 70]),
        **draw_options(rng, seed, CHOICES, 1 / 6),
    }
    dataset = {"categorical_feature": categorical}
    y = draw_labels(rng, x, params, dataset)
    draw_mode(rng, params)
    draw_constraints(rng, n_columns, categorical, params, folder)
    if rng.random() < 0.3:
        dataset["weight"] = draw_weights(rng, n_rows)
    if params.get("boosting") != "rf" and rng.random() < 0.15:
        dataset["init_score"] = 0.1 * rng.standard_normal(n_rows * params.get("num_class", 1))
    forms = [np.asarray, np.float32, np.asfortranarray, scipy.sparse.csr_matrix]
    rounds = 1 if params.get("num_class", 1) > 5 else 3
    return Job(pick(rng, forms)(x), y, params, dataset, rounds)


def sparse_job(**params):
    """Rare columns in the sparse store, and one long query."""
    x = scipy.sparse.random(3000, 600, 0.015, "csr", random_state=0)
    y = np.minimum(np.floor(x @ np.arange(600) / 700), 4)
    params |= {"objective": "lambdarank", "num_leaves": 6, "min_data_in_leaf": 2, "verbose": -1}
    return Job(x, y, {**params, "enable_bundle": False}, {"group": [2500, 0, 500]}, 2)


def monotone_job(**params):
    """Its splits often narrow the ranges of other leaves."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((700, 4))
    y = x[:, 0] - x[:, 1] + 2 * np.sin(2 * x[:, 2]) * x[:, 3] + rng.standard_normal(len(x))
    params |= {"monotone_constraints": [1, -1, 0, 0], "monotone_constraints_method": "intermediate"}
    params |= {"num_leaves": 24, "max_bin": 31, "verbose": -1}
    return Job(x, y > 0 if "objective" in params else y, params, {}, 2)


def traits(job):
    """What a job makes the library do, as far as that can be told from outside."""
    kinds = ("objective", "boosting", "gradient_bits", "monotone_constraints_method", "max_bin")
    options = {(k, v) if k in kinds else k for k, v in job.params.items() if v is not False}
    return options | set(job.dataset) | {type(job.x), job.x.dtype, job.x.shape[1]}


def covering_jobs(folder):
    """A few small jobs that between them have every trait that small jobs can have."""
    jobs = []
    for seed in range(300):
        (folder / str(seed)).mkdir()
        jobs.append(draw_job(seed, folder / str(seed), sizes=[333, 333, 1025]))
        jobs[-1].params["num_leaves"] = min(jobs[-1].params["num_leaves"], 7)
        jobs[-1].rounds = 2
    jobs = [job for job in jobs if job.params["num_leaves"] > 2]
    jobs = [job for job in jobs if job.params.get("num_class", 1) <= 5]
    chosen, wanted = [], set().union(*map(traits, jobs))
    while wanted:
        chosen.append(max(jobs, key=lambda job: len(traits(job) & wanted)))
        wanted -= traits(chosen[-1])
    return [*chosen, sparse_job(), sparse_job(gpu_device_id_list="0,0")]

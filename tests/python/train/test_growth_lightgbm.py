"""Tree growth against LightGBM's, in the exact test."""

import json

import numpy as np
import pytest
from oracle import MIXED_CATEGORICAL, exact_test, mixed_data
from sklearn import datasets

pytest.importorskip("lightgbm")

UNIT = 2**16
DIRECTIONS = [1, -1, 1, 0, 0, 0, 1, 0, 0, 0]
OPTIONS = {
    "defaults": {},
    "many_leaves": {"num_leaves": 255, "min_data_in_leaf": 3},
    "max_depth": {"max_depth": 4, "num_leaves": 13},
    "minimums": {"min_data_in_leaf": 90, "min_sum_hessian_in_leaf": 25 * UNIT},
    "penalties": {"lambda_l1": 2 * UNIT, "lambda_l2": 5 * UNIT},
    "min_gain": {"min_gain_to_split": 4 * UNIT, "num_leaves": 63},
    "few_bins": {"max_bin": 7},
    "many_bins": {"max_bin": 1000},
    "zero_as_missing": {"zero_as_missing": True},
    "no_missing": {"use_missing": False},
    "max_delta_step": {"max_delta_step": 0.7},
    "path_smooth": {"path_smooth": 30},
    "categories": {"min_data_per_group": 10, "cat_smooth": 3, "max_cat_threshold": 6},
    "one_hot": {"max_cat_to_onehot": 400, "cat_l2": UNIT},
    "feature_contri": {"feature_contri": [0.2, 1, 2, 1, 0.5, 1, 0.2, 0, 1, 0.7]},
    "interactions": {"interaction_constraints": [[0, 1, 2], [2, 3, 8], [4, 5]]},
    "monotone": {"monotone_constraints": DIRECTIONS},
    "monotone_penalty": {"monotone_constraints": DIRECTIONS, "monotone_penalty": 1.5},
    "cegb_split": {"cegb_penalty_split": 0.01 * UNIT, "cegb_tradeoff": 0.5},
    "cegb_lazy": {"cegb_penalty_feature_lazy": [UNIT / 64 * (1 + i % 3) for i in range(10)]},
    "cegb_coupled": {"cegb_penalty_feature_coupled": [UNIT * 8.0 * (1 + i) for i in range(10)]},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_options(name):
    x, target = mixed_data(5000)
    params = {"device_type": "cpu", **OPTIONS[name]}
    exact_test(params, x, target > 0, 15, categorical_feature=MIXED_CATEGORICAL)


@pytest.mark.parametrize("gradient_bits", [24, 40])
def test_over_the_bin_sample(device, gradient_bits):
    x, target = mixed_data(210_000)
    params = {"device_type": device, "gradient_bits": gradient_bits, "num_leaves": 63}
    exact_test(params, x, target > 0, 3, categorical_feature=MIXED_CATEGORICAL)


def test_counts_are_rounded_alike(device):
    x, target = mixed_data(3000, seed=1)
    weight = np.random.default_rng(0).integers(1, 5, len(x))
    params = {"device_type": device, "min_data_in_leaf": 25, "num_leaves": 63}
    exact_test(params, x, target, 8, "regression", weight, categorical_feature=MIXED_CATEGORICAL)


@pytest.mark.parametrize(
    ("load", "task", "n_classes"),
    [
        (datasets.load_breast_cancer, "binary", 1),
        (datasets.load_diabetes, "regression", 1),
        (datasets.load_digits, "multiclass", 10),
    ],
)
def test_real_data(load, task, n_classes):
    x, y = load(return_X_y=True)
    y = y / 100 if task == "regression" else y
    exact_test({"device_type": "cpu", "num_class": n_classes}, x, y, 15, task)


def test_intermediate_monotone_constraints():
    """Without gaps, through which we find more neighbours of a leaf."""
    x, target = mixed_data(5000, gaps=False)
    params = {"device_type": "cpu", "monotone_constraints": DIRECTIONS, "mc_method": "intermediate"}
    exact_test(params, x, target > 0, 15, categorical_feature=MIXED_CATEGORICAL)


def test_forced_splits(device, tmp_path):
    x, target = mixed_data(5000)
    path = tmp_path / "forced.json"
    left = {"feature": 1, "threshold": -0.3, "right": {"feature": 0, "threshold": 0}}
    right = {"feature": 7, "threshold": 1}
    path.write_text(json.dumps({"feature": 3, "threshold": 0.5, "left": left, "right": right}))
    params = {"device_type": device, "forcedsplits_filename": str(path), "num_leaves": 12}
    exact_test(params, x, target > 0, 5, categorical_feature=MIXED_CATEGORICAL)

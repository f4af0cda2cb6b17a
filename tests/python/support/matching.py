"""Small frames and models for the tests of the matcher."""

import importlib.util

import numpy as np
import pandas as pd
import pytest

import quickwood

PARAMS = {"verbose": -1, "device_type": "cpu", "num_threads": 1, "learning_rate": 1}
PARAMS |= {"min_data_per_group": 1, "cat_smooth": 0, "cat_l2": 0, "min_data_in_leaf": 2}
Refusal = quickwood.basic.LightGBMError


def fit(data, label=None, params=None, rounds=4, **options):
    dataset = quickwood.Dataset(data, label, **options)
    return quickwood.train({**PARAMS, **(params or {})}, dataset, rounds)


def in_polars(frame):
    """A list of the frame in Polars, or an empty one on a machine that lacks it."""
    return [importlib.import_module("polars").from_pandas(frame)] if has_polars() else []


def has_polars():
    return importlib.util.find_spec("polars") is not None


def polars():
    """The module, for a test that is about nothing else and is skipped without it."""
    return pytest.importorskip("polars")


def reloaded(model):
    return quickwood.Booster(model_str=model.model_to_string())


def as_lightgbm_writes_it(model):
    lines = model.model_to_string().splitlines(keepends=True)
    return quickwood.Booster(model_str="".join(x for x in lines if not x.startswith("quickwood=")))


def numbers(names="abc"):
    values = np.random.default_rng(0).normal(size=(200, len(names)))
    return pd.DataFrame(values, columns=list(names)), values @ np.arange(1.0, len(names) + 1)


def shops(levels, ordered=False):
    """Each level of `shop` has a label of its own, from 1, and its missing values have 0."""
    codes = np.tile(np.arange(-1, len(levels)), 12)
    shop = pd.Categorical.from_codes(codes, levels, ordered)
    area = np.random.default_rng(1).normal(size=len(codes))
    return pd.DataFrame({"area": area, "shop": shop}), codes + 1.0

"""Sizes past 32 bits, and requests that only a large machine can weigh."""

import os
import re

import numpy as np
import pytest
from oracle import trees_of

import quickwood
from quickwood.basic import LightGBMError

HOST_GB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
pytestmark = pytest.mark.large
each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)]
)


@each_device
def test_quantized_training_on_more_than_two_billion_cells(device):
    x = np.tile(np.random.default_rng(0).integers(0, 4, (8000, 3000), np.int8), (100, 1))
    x[:-8000, -1] = 0  # so that the signal lies wholly behind cell 2^31
    params = {"device_type": device, "verbose": -1, "num_leaves": 2, "use_quantized_grad": True}
    model = quickwood.train(params, quickwood.Dataset(x, x[:, -1] > 1), 1)
    tree = trees_of(model)[0]
    assert tree["split_feature"] == "2999"
    assert 1 < float(tree["threshold"]) < 2


@pytest.mark.skipif(HOST_GB < 48, reason="its rows and their bins alone take 32 GB")
@each_device
def test_140_million_rows_grow_full_trees(device):
    block = np.random.default_rng(0).integers(0, 100, (100_000, 100), np.int8)
    x = np.tile(block, (1400, 1))
    params = {"device_type": device, "verbose": -1, "learning_rate": 1}
    y = np.tile(block[:, 0].astype(np.float32), 1400)
    model = quickwood.train(params, quickwood.Dataset(x, y), 2)
    for tree in trees_of(model):
        assert tree["num_leaves"] == "31"
        assert sum(map(int, tree["leaf_count"].split())) == len(x)
    assert np.mean((model.predict(block) - block[:, 0]) ** 2) < 0.01 * block[:, 0].var()


@pytest.mark.real_gpu
def test_1500_classes_of_7_million_rows_train_or_state_both_sizes():
    x = np.tile(np.random.default_rng(0).random((70_000, 30), np.float32), (100, 1))
    params = {"device_type": "cuda", "verbose": -1, "num_leaves": 2}
    classes = {"objective": "multiclass", "num_class": 1500}
    try:
        model = quickwood.train(params | classes, quickwood.Dataset(x, x[:, 0] * 1499 // 1), 1)
    except LightGBMError as error:
        sizes = re.search(r"need (\d+) bytes and (\d+) are available", str(error))
        assert int(sizes[1]) > int(sizes[2])
    else:
        assert model.num_trees() == 1500
    assert quickwood.train(params, quickwood.Dataset(x[:999], x[:999, 0]), 1).num_trees() == 1


@pytest.mark.real_gpu
def test_a_million_weighted_rows_give_one_model():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1_000_000, 10))
    y, weight = x[:, 0] + x[:, 1] * x[:, 2], rng.exponential(size=len(x))
    first, second, on_cpu = (
        trees_of(quickwood.train(params, quickwood.Dataset(x, y, weight=weight), 30))
        for params in (
            {"device_type": d, "verbose": -1, "seed": 1} for d in ("cuda", "cuda", "cpu")
        )
    )
    assert first == second == on_cpu
    assert [tree["num_leaves"] for tree in first] == ["31"] * 30

"""Planning cannot change a tree, so equal trees say nothing about whether it works."""

import numpy as np
import pytest

import quickwood


def depth_of(node):
    if "leaf_index" in node:
        return 0
    return 1 + max(depth_of(node["left_child"]), depth_of(node["right_child"]))


@pytest.mark.parametrize("root_gains_little", [False, True])
def test_a_tree_takes_about_a_wave_for_each_level(emulator, root_gains_little, in_waves):
    grid = np.indices((2, 32, 32)).reshape(3, -1).T.astype(float)
    noise = np.random.default_rng(0).normal(size=len(grid))
    y = np.sin(grid[:, 1] / 3) * grid[:, 2] + noise
    if root_gains_little:
        y = y * (2 * grid[:, 0] - 1) + 1e-3 * grid[:, 0]
    params = {"device_type": "cuda", "num_leaves": 100, "min_data_in_leaf": 1, "verbose": -1}
    model = quickwood.Booster(params, quickwood.Dataset(grid, y, params=params))
    model.update()
    emulator.reset("waits")
    model.update()
    n_waits = emulator.get("waits")
    tree = model.dump_model()["tree_info"][1]
    assert tree["num_leaves"] == 100
    assert depth_of(tree["tree_structure"]) < n_waits <= depth_of(tree["tree_structure"]) + 10

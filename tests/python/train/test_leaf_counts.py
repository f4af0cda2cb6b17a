"""`min_data_in_leaf` holds for true counts, which only filter the splits that estimates allow."""

import gc
import json
from dataclasses import dataclass

import numpy as np
import pytest
from boosting import numbers, plain
from kernel_jobs import watching_launches
from oracle import assert_same_trees, mixed_data, trees_of

import quickwood

LEAST, GROUP, SMOOTH, CAT_L2 = 12, 15, 2, 10
CATEGORICAL = (3, 4)  # searched one level at a time, and in order


def least_count(model):
    return min(numbers(tree, "leaf_count").min() for tree in trees_of(model))


def numerical_sides(bins, counts, n_rows):
    """Each candidate's bins on one side. Bin -1 holds missing values, which go either way."""
    known = [b for b in bins if b >= 0]
    sides = [known[i:] for i in range(len(known) - 1, 0, -1)]
    if -1 in bins:
        sides += [known[: i + 1] for i in range(len(known))]
    return [side for side in sides if LEAST <= sum(counts[b] for b in side) <= n_rows - LEAST]


def sorted_sides(g, h, counts, n_rows):
    order = sorted((b for b in g if counts[b] >= SMOOTH), key=lambda b: g[b] / (h[b] + SMOOTH))
    for end in order, order[::-1]:
        n_left = n_ungrouped = 0
        for i, level in enumerate(end[: (len(end) + 1) // 2]):
            n_left += counts[level]
            n_ungrouped += counts[level]
            if n_left >= LEAST and n_rows - n_left < max(LEAST, GROUP):
                break
            if n_left >= LEAST and n_ungrouped >= GROUP:
                n_ungrouped = 0
                yield end[: i + 1]


@dataclass
class Leaf:
    rows: np.ndarray
    live: list
    gain: float = 0
    side: np.ndarray = None


def search(x, g, h, rows, features, is_filtered):
    """Tries every candidate that the estimates allow, on the rows themselves."""
    leaf = Leaf(rows, [])
    x, g, h = x[rows], g[rows], h[rows]
    for feature in features:
        column = x[:, feature]
        g_of = {b: g[column == b].sum() for b in np.unique(column)}
        h_of = {b: h[column == b].sum() for b in g_of}
        counts = {b: int(h_of[b] * len(rows) / h.sum() + 0.5) for b in g_of}
        if feature == CATEGORICAL[1]:
            sides = sorted_sides(g_of, h_of, counts, len(rows))
        elif feature == CATEGORICAL[0]:
            sides = [[b] for b in g_of if LEAST <= counts[b] <= len(rows) - LEAST]
        else:
            sides = numerical_sides(list(g_of), counts, len(rows))
        l2 = CAT_L2 * (feature == CATEGORICAL[1])
        for side in (np.isin(column, bins) for bins in sides):
            if side.all():
                continue
            gain = sum(g[part].sum() ** 2 / (h[part].sum() + l2) for part in (side, ~side))
            gain -= g.sum() ** 2 / h.sum()
            if gain > 0 and feature not in leaf.live:
                leaf.live.append(feature)
            passes = not is_filtered or LEAST <= side.sum() <= len(rows) - LEAST
            if passes and gain > leaf.gain:
                leaf.gain, leaf.side = gain, side
    return leaf


def reference_leaves(x, g, h, n_leaves, is_filtered):
    leaves = [search(x, g, h, np.arange(len(x)), range(x.shape[1]), is_filtered)]
    while len(leaves) < n_leaves and max(leaf.gain for leaf in leaves) > 0:
        best = leaves.pop(int(np.argmax([leaf.gain for leaf in leaves])))
        for side in best.side, ~best.side:
            leaves.append(search(x, g, h, best.rows[side], best.live, is_filtered))
    return {tuple(leaf.rows) for leaf in leaves}


@pytest.mark.parametrize("seed", range(3))
def test_trees_are_those_of_a_search_of_every_candidate(device, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(1, [30, 12, 20, 4, 25], (700, 5))
    x[rng.random(len(x)) < 0.1, 2] = -1
    h = np.ceil(1000 * np.exp(1.5 * rng.standard_normal(len(x))))
    g = np.rint(h * (rng.standard_normal(len(x)) + 0.3 * np.sin(x).sum(axis=1)))
    params = {"objective": lambda *_: (g, h), "min_data_in_leaf": LEAST, "num_leaves": 24}
    params |= {"min_data_per_group": GROUP, "cat_smooth": SMOOTH, "cat_l2": CAT_L2}
    params |= {"device_type": device, "verbose": -1}
    values = np.where(x < 0, np.nan, x)
    found = []
    for mode in "auto", False:
        data = quickwood.Dataset(values, g, categorical_feature=list(CATEGORICAL))
        model = quickwood.train({**params, "exact_leaf_counts": mode}, data, 1)
        leaves = model.predict(values, pred_leaf=True).ravel()
        found.append({tuple(np.flatnonzero(leaves == leaf)) for leaf in set(leaves)})
        assert found[-1] == reference_leaves(x, g, h, 24, mode == "auto")
    assert min(map(len, found[1])) < LEAST <= min(map(len, found[0]))


@pytest.mark.usefixtures("each_path")
def test_min_data_in_leaf_holds_by_default(device):
    x, y = plain(1200)
    params = {"objective": "binary", "device_type": device, "verbose": -1, "learning_rate": 0.5}
    model = quickwood.train(params, quickwood.Dataset(x, y > 0), 6)
    estimated = quickwood.train({**params, "exact_leaf_counts": 0}, quickwood.Dataset(x, y > 0), 6)
    assert least_count(estimated) < 20 <= least_count(model)
    assert trees_of(model)[0] == trees_of(estimated)[0]  # whose hessians are all equal


DIRECTIONS = {"monotone_constraints": [1, 0, -1, 0, 0, 0, 0, 0, 0, 0]}
OPTIONS = {
    "bagging": {"bagging_fraction": 0.7, "bagging_freq": 1},
    "goss": {"data_sample_strategy": "goss", "top_rate": 0.3, "other_rate": 0.3},
    "classes": {"objective": "multiclassova", "num_class": 2},
    "quantized": {"use_quantized_grad": True},
    "extra_trees": {"extra_trees": True, "min_data_in_leaf": 30},
    "zeros": {"zero_as_missing": True, "max_depth": 5},
    "basic": DIRECTIONS,
    "intermediate": {**DIRECTIONS, "monotone_constraints_method": "intermediate"},
    "advanced": {**DIRECTIONS, "monotone_constraints_method": "advanced"},
    "lazy": {"cegb_penalty_feature_lazy": [0.001] * 10},
    "coupled": {"cegb_penalty_feature_coupled": [1] * 9 + [1000]},
}


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.usefixtures("each_path")
def test_it_holds_with_each_option_and_any_wave(device, option, monkeypatch):
    x, target = mixed_data(500)
    weight = np.exp(1.5 * np.random.default_rng(0).standard_normal(len(x)))
    params = {"objective": "binary", "num_leaves": 10, "learning_rate": 1, "max_bin": 31}
    params |= {"min_data_per_group": 5, "verbose": -1, **OPTIONS[option]}

    def train(**more):
        data = quickwood.Dataset(x, target > 0, weight=weight, categorical_feature=[7, 8])
        return quickwood.train({**params, "device_type": "cpu", **more}, data, 2)

    model = train(device_type=device)
    assert least_count(train(exact_leaf_counts=False)) < params.get("min_data_in_leaf", 20)
    assert least_count(model) >= params.get("min_data_in_leaf", 20)
    assert all(int(tree["num_leaves"]) > 2 for tree in trees_of(model))
    monkeypatch.setenv("QUICKWOOD_WAVE_WIDTH", "1")
    assert_same_trees(model, train(histogram_pool_size=0.001))


@pytest.mark.parametrize("option", ["bagging", "classes", "basic", "zeros"])
@pytest.mark.parametrize(
    "more", [{}, {"histogram_pool_size": 0.02}, {"gpu_device_id_list": "0,0"}], ids=str
)
def test_a_gpu_takes_back_a_split_that_it_has_tried(gpu, option, more, in_waves):
    """A row of great weight passes for many."""
    x, target = mixed_data(700)
    weight = np.where(np.arange(len(x)) % 25, 1, 300)
    x[:4, 1], target[:4], weight[:4] = 99, 1, 3000
    params = {"objective": "binary", "num_leaves": 30, "min_data_in_leaf": 5, "max_bin": 127}
    params |= {"min_data_per_group": 5, "verbose": -1, **OPTIONS[option]}

    def trees(**device):
        data = quickwood.Dataset(x, target > 0, weight=weight, categorical_feature=[7, 8])
        return trees_of(quickwood.train(params | device, data, 2))

    with watching_launches() as launched:
        found = trees(device_type="cuda", **more)
        gc.collect()
    assert any("regroup" in name for name in launched)
    assert found == trees(device_type="cpu")


@pytest.mark.parametrize(("n_below", "is_made"), [(19, False), (20, True)])
@pytest.mark.parametrize("weight_below", [0.01, 1, 30])
def test_a_forced_split_needs_the_rows_too(device, n_below, is_made, weight_below, tmp_path):
    x, y = plain(300)
    x[:, 4] = np.arange(len(x)) >= n_below
    x[-30:, 4] = 2
    path = tmp_path / "forced.json"
    path.write_text(json.dumps({"feature": 4, "threshold": 0}))
    params = {"forcedsplits_filename": path, "num_leaves": 4, "device_type": device, "verbose": -1}
    data = quickwood.Dataset(x, y, weight=np.where(x[:, 4] == 0, weight_below, 1))
    model = quickwood.train(params, data, 1)
    assert (numbers(trees_of(model)[0], "split_feature")[0] == 4) == is_made
    assert least_count(model) >= 20


@pytest.mark.parametrize("mode", [None, "auto", False, True])
def test_a_saved_model_keeps_the_mode(mode):
    x, y = plain(300)
    given = {} if mode is None else {"exact_leaf_counts": mode}
    text = quickwood.train({"verbose": -1, **given}, quickwood.Dataset(x, y), 1).model_to_string()
    kept = quickwood.Booster(model_str=text).params.get("exact_leaf_counts", "auto")
    assert kept == ("auto" if mode is None else mode)

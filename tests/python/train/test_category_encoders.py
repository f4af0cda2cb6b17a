"""`category_encoders`: the values, the absence of leaks, the stored model, and whole runs."""

import json

import numpy as np
import pytest
import scipy.sparse
from binned import BUNDLED, SPARSE, SPREAD, Saved, saved
from ranks import trees

import quickwood
from quickwood.basic import LightGBMError

BASE = {"verbosity": -1, "device_type": "cpu", "num_threads": 1, "num_leaves": 8}
BASE |= {"category_encoders": "auto", "min_data_in_leaf": 5}


def table(n_rows=1500, n_levels=60, seed=0):
    """A number, a column of many levels of unequal counts, and one of few."""
    rng = np.random.default_rng(seed)
    levels = np.floor(n_levels * rng.random(n_rows) ** 2)
    x = np.column_stack([rng.standard_normal(n_rows), levels, rng.integers(0, 5, n_rows)])
    y = 0.5 * x[:, 0] + np.sin(7 * levels) + 0.3 * (x[:, 2] == 1) + rng.standard_normal(n_rows)
    x[rng.random(n_rows) < 0.03, 1] = np.nan
    return x, y


X, Y = table()


def data(x=X, y=Y, categories=(1, 2), **fields):
    return quickwood.Dataset(
        x, y, categorical_feature=list(categories), free_raw_data=False, **fields
    )


def train(rounds=5, dataset=None, options=None, **params):
    return quickwood.train(BASE | params, dataset or data(), rounds, **(options or {}))


def splits(model):
    nodes = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
    for node in nodes:
        if "split_feature" in node:
            nodes += [node["left_child"], node["right_child"]]
            yield node


def sets_of(model, column):
    own = [node for node in splits(model) if node["split_feature"] == column]
    assert all(node["decision_type"] == "==" for node in own)
    return [set(map(int, node["threshold"].split("||"))) for node in own]


# ---- Values


def means(codes, y, weights, prior=None, prior_weight=10):
    """Each level's target mean, and under -1 that of the unseen ones."""
    y = np.where(weights > 0, y, 0)
    prior = np.average(y, weights=weights) if prior is None else prior
    pull = prior_weight * weights[weights > 0].mean()
    found = {-1: prior}
    for level in np.unique(codes[~np.isnan(codes)]):
        own = codes == level
        if own.sum() >= 3:
            total = weights[own].sum()
            found[int(level)] = prior + weights[own] @ (y[own] - prior) / (total + pull)
    return found


def is_cut_of(members, values):
    """Whether a threshold on the values gives the set."""
    inside = [values[level] for level in members]
    outside = [value for level, value in values.items() if level not in members]
    return max(inside) < min(outside) or min(inside) > max(outside)


def assert_cuts_of_each(model, targets, weights=None):
    """Every set is a cut of some target's means, and each target has one to itself."""
    weights = np.ones(len(Y)) if weights is None else weights
    values = [means(X[:, 1], target, weights * np.isfinite(target)) for target in targets]
    matches = np.array([[is_cut_of(s, own) for own in values] for s in sets_of(model, 1)])
    assert matches.any(axis=1).all()
    assert matches[matches.sum(axis=1) == 1].any(axis=0).all()


@pytest.mark.parametrize(
    ("params", "options"),
    [
        ({"category_encoders": "target"}, {}),
        ({"category_encoders": "Target", "prior_weight": 0}, {"prior_weight": 0}),
        ({"category_encoders": ["target:-2"], "prior_weight": 3}, {"prior": -2, "prior_weight": 3}),
    ],
)
@pytest.mark.parametrize("scale", [None, 1e-6, 1e6])
def test_sets_are_thresholds_on_the_smoothed_mean(params, options, scale):
    weights = np.random.default_rng(1).uniform(0.1, 3, len(Y)).astype("f4") * (scale or 1)
    dataset = data(weight=weights if scale else None)
    model = train(10, dataset, min_sum_hessian_in_leaf=0, **params)
    values = means(X[:, 1], Y, weights if scale else np.ones(len(Y)), **options)
    sets = sets_of(model, 1)
    assert len(sets) > 10
    assert all(is_cut_of(members, values) for members in sets)


def test_counts_need_no_labels_and_cut_by_frequency():
    counts = {-1: 0} | dict(enumerate(np.bincount(X[~np.isnan(X[:, 1]), 1].astype(int))))
    params = BASE | {"category_encoders": "count", "objective": "none"}
    model = quickwood.Booster(params, data(y=None))
    for _ in range(3):
        model.update(fobj=lambda scores, _: (scores - Y, np.ones(len(Y))))
    sets = sets_of(model, 1)
    assert sets
    assert all(is_cut_of(members, counts) for members in sets)
    with pytest.raises(LightGBMError, match="category_encoders needs labels"):
        quickwood.Booster(params | {"category_encoders": "target"}, data(y=None))


def test_each_class_has_a_mean_of_its_own():
    classes = np.where(
        np.arange(len(Y)) % 4 > 0, np.nan_to_num(X[:, 1]) % 3, np.digitize(Y, [0, 1])
    )
    model = train(
        3, data(y=classes), objective="multiclass", num_class=3, category_encoders="target"
    )
    assert_cuts_of_each(model, [1.0 * (classes == k) for k in range(3)])


def label_columns():
    """Three unrelated columns. Two lack some of their cells, and one lacks a whole level."""
    rng = np.random.default_rng(5)
    levels = np.nan_to_num(X[:, 1])
    y = np.cos(np.outer(levels, [2, 3, 5])) + 0.3 * rng.standard_normal((len(Y), 3))
    y[rng.random(y.shape) < (0, 0.2, 0.7)] = np.nan
    y[levels == 2, 1] = np.nan
    return y


@pytest.mark.parametrize("objective", ["l2", "binary", "cross_entropy"])
def test_each_column_of_labels_has_a_mean_of_its_known_cells(objective):
    y, weights = label_columns(), np.random.default_rng(1).uniform(0.1, 3, len(Y)).astype("f4")
    labels = {"l2": y * [1e12, 1e-9, 1], "binary": np.sign(y), "cross_entropy": np.sin(y) ** 2}
    targets = labels[objective].clip(0) if objective == "binary" else labels[objective]
    dataset = data(y=labels[objective], weight=weights)
    model = train(4, dataset, objective=objective, category_encoders="target")
    assert_cuts_of_each(model, targets.T, weights)


def test_shared_trees_give_validation_sets_the_stored_models_scores():
    dataset, seen = data(y=label_columns()), []

    def scores(found, _):
        seen.append(found.copy())
        return "nothing", 0, False

    options = {
        "valid_sets": [dataset.create_valid(X[:200], label_columns()[:200])],
        "feval": scores,
    }
    params = {"category_encoders": "target", "multi_strategy": "multi_output_tree"}
    model = train(20, dataset, options, **params)
    assert_cuts_of_each(model, label_columns().T)
    np.testing.assert_array_equal(seen[-1], model.predict(X[:200]))
    first = quickwood.Booster(model_str=model.model_to_string(num_iteration=10))
    assert trees(train(10, data(y=label_columns()), {"init_model": first}, **params)) == trees(
        model
    )


@pytest.mark.parametrize("objective", ["quantile", "expectile", "normal"])
def test_several_outputs_of_one_label_share_its_mean(objective):
    levels = {} if objective == "normal" else {"alpha": [0.2, 0.8]}
    assert_cuts_of_each(train(objective=objective, category_encoders="target", **levels), [Y])


def survival(objective):
    """Labels of every kind, and their two targets. Levels differ in both, in unrelated ways."""
    rng = np.random.default_rng(6)
    times, kinds = np.exp(Y), rng.integers(0, 3, len(Y))
    is_event = rng.random(len(Y)) < 0.6 + 0.35 * np.cos(3 * np.nan_to_num(X[:, 1]))
    if objective == "survival_cox":
        return np.where(is_event, times, -times), [Y, 1.0 * is_event]
    lower = np.where(is_event, times * np.choose(kinds, [1, 0, 0.25]), times)
    upper = np.where(is_event, times * np.choose(kinds, [1, 1, 4]), np.inf)
    return np.column_stack([lower, upper]), [Y, 1.0 * is_event]


@pytest.mark.parametrize("objective", ["survival_cox", "survival_aft"])
def test_survival_has_a_mean_log_time_and_a_share_of_events(objective, device):
    labels, targets = survival(objective)
    params = {"objective": objective, "category_encoders": "target"}
    model = train(4, data(y=labels), device_type=device, **params)
    assert_cuts_of_each(model, targets)
    assert trees(model) == trees(train(4, data(y=labels), **params))


def test_no_column_of_labels_leaks_into_an_output_that_equals_it():
    rng = np.random.default_rng(0)
    x, y = np.column_stack([np.arange(4000) // 4, rng.random(4000)]), rng.random(4000) < 0.5
    dataset, history = data(x, np.column_stack([y, ~y]), [0]), {}
    options = {"valid_sets": [dataset], "callbacks": [quickwood.record_evaluation(history)]}
    assert sets_of(train(5, dataset, options, objective="binary", metric="auc"), 0)
    assert history["training"]["auc"][-1] < 0.62


def test_binary_labels_may_be_minus_one():
    def model(labels):
        return trees(train(3, data(y=labels), objective="binary", category_encoders="target:0.1"))

    assert model(np.where(Y > 0, 1, -1)) == model(Y > 0)


def test_labels_that_float32_would_blur():
    shifted = sets_of(train(1, data(y=Y + 1.7e9)), 1)
    assert shifted
    assert shifted == sets_of(train(1), 1)


@pytest.mark.parametrize(("n_levels", "is_encoded"), [(32, False), (33, True)])
def test_auto_takes_columns_of_over_32_levels(n_levels, is_encoded):
    x = (np.arange(len(Y)) % n_levels)[:, None].astype(float)
    auto, raw, both = (
        trees(train(2, data(x, Y + np.sin(x[:, 0]), [0]), category_encoders=encoders))
        for encoders in ("auto", "raw", "target,count")
    )
    assert raw != both
    assert auto == (both if is_encoded else raw)


def test_it_is_off_by_default_and_helps_with_many_levels():
    x, y = table(6000, 600)
    losses = {}
    for encoders in "", "raw", "auto":
        model = train(40, data(x[:4000], y[:4000]), category_encoders=encoders, num_leaves=31)
        losses[encoders] = np.mean((model.predict(x[4000:]) - y[4000:]) ** 2)
    assert losses["auto"] < 0.95 * losses["raw"]
    assert losses[""] == losses["raw"]


# ---- Leaks


@pytest.mark.parametrize("rows_each", [1, 2, 4])
def test_random_labels_and_an_identifier_give_no_skill(rows_each):
    rng = np.random.default_rng(rows_each)
    x = np.column_stack([rng.permutation(8000) // rows_each, rng.random(8000)])
    dataset = data(x, rng.random(8000) < 0.5, [0], params={"min_data_in_bin": 1})
    params = BASE | {"objective": "binary", "metric": "auc", "prior_weight": 1}
    folds = [(np.r_[:i, i + 2000 : 8000], np.r_[i : i + 2000]) for i in range(0, 8000, 2000)]
    found = quickwood.cv(params, dataset, 5, folds=folds, eval_train_metric=True)
    assert abs(found["valid auc-mean"][-1] - 0.5) < 0.025
    assert found["train auc-mean"][-1] < 0.6  # no row has its own label in its mean


def test_the_rows_of_a_query_share_a_fold():
    """Each query has a level and a grade to itself, so the other folds know nothing of it."""
    levels = np.repeat(np.arange(100.0), 10)
    labels = np.random.default_rng(0).integers(0, 2, 100).repeat(10)
    alone, grouped = (
        train(1, data(levels[:, None], labels, [0], group=group), category_encoders="target")
        for group in (None, [10] * 100)
    )
    assert sets_of(alone, 0)
    assert not sets_of(grouped, 0)


def test_a_fold_knows_nothing_of_its_held_out_labels():
    fold = [(np.arange(1000), np.arange(1000, 1500))]
    models = [
        quickwood.cv(BASE, data(y=labels), 3, folds=fold, return_cvbooster=True)["cvbooster"]
        for labels in (Y, np.r_[Y[:1000], -Y[1000:]])
    ]
    assert trees(models[0].boosters[0]) == trees(models[1].boosters[0])


def test_a_level_seen_once_is_unseen_and_not_saved(tmp_path):
    pandas = pytest.importorskip("pandas")
    towns = np.array([f"town {level:.0f}." for level in np.nan_to_num(X[:, 1])], object)
    towns[[5, 700, 1499]] = "Alice's flat", "TOWN 3.", "zebra crossing"
    labels = np.where(np.isin(np.arange(len(Y)), [5, 700, 1499]), 50, Y)
    frame = pandas.DataFrame({"size": X[:, 0], "town": pandas.Categorical(towns)})
    dataset = quickwood.Dataset(frame, labels, params={"min_data_in_bin": 1})
    model = train(10, dataset, min_data_in_leaf=1, prior_weight=0)
    text = model.model_to_string()
    assert "town 59." in text
    assert "Alice" not in text
    assert "zebra" not in text
    probes = ["Alice's flat", "TOWN 3.", "new", None, "town 3.", "Town 4.", "town 4."]
    rows = pandas.DataFrame({"size": 0.0, "town": probes})
    found = model.predict(rows)
    assert len(set(found[:4])) == 1
    assert found[4] != found[0]
    assert found[5] == found[6]
    np.testing.assert_array_equal(quickwood.Booster(model_str=text).predict(rows), found)


# ---- The stored model


@pytest.mark.parametrize("encoders", ["auto", "raw,target,count"])
def test_lightgbm_and_validation_sets_predict_the_same(encoders):
    lightgbm = pytest.importorskip("lightgbm")
    x, y = table(400, 80, seed=1)
    x[:3, 1] = -1, 1e6, np.nan
    dataset, seen = data(), []

    def scores(found, _):
        seen.append(found.copy())
        return "nothing", 0, False

    options = {"valid_sets": [dataset.create_valid(x, y)], "feval": scores}
    model = train(10, dataset, options, category_encoders=encoders)
    np.testing.assert_array_equal(seen[-1], model.predict(x))
    theirs = lightgbm.Booster(model_str=model.model_to_string())
    np.testing.assert_array_equal(theirs.predict(x), model.predict(x))
    np.testing.assert_allclose(
        theirs.predict(x, pred_contrib=True), model.predict(x, pred_contrib=True), atol=1e-12
    )


# ---- Whole runs

MODES = {
    "auto": {},
    "with raw": {"category_encoders": "raw,target,count", "min_data_per_group": 5}
    | {"cat_smooth": 1, "cat_l2": 0},
    "sampled": {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.7},
    "linear": {"linear_tree": True},
    "forest": {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1},
    "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    "median": {"objective": "l1"},
}


@pytest.mark.parametrize("mode", MODES)
def test_a_run_continued_from_its_file_equals_an_unbroken_one(mode):
    first = quickwood.Booster(model_str=train(6, **MODES[mode]).model_to_string())
    continued, unbroken = (
        train(6, options={"init_model": first}, **MODES[mode]),
        train(12, **MODES[mode]),
    )
    if mode == "dart":  # its scores are rounded along another way
        np.testing.assert_allclose(continued.predict(X), unbroken.predict(X), atol=1e-6)
    else:
        assert trees(continued) == trees(unbroken)


@pytest.mark.parametrize("encoders", ["raw", "auto"])
def test_continuing_a_model_of_other_rows_starts_from_its_predictions(encoders):
    base = train(4, data(*table(seed=2)), category_encoders=encoders)
    model = train(3, options={"init_model": base})
    offset = train(3, data(init_score=base.predict(X)))
    np.testing.assert_allclose(model.predict(X), base.predict(X) + offset.predict(X), atol=1e-12)


@pytest.mark.parametrize("mode", ["auto", "with raw"])
def test_a_rollback_restores_the_scores_of_the_other_folds(mode):
    model = train(6, options={"keep_training_booster": True}, **MODES[mode])
    expected = trees(model)
    for _ in range(3):
        model.rollback_one_iter()
    for _ in range(3):
        model.update()
    assert trees(model) == expected


def test_one_dataset_serves_any_encoding_even_when_saved(tmp_path):
    settings = [BASE | {"category_encoders": each} for each in ("auto", "raw", "count")]
    expected = [trees(quickwood.train(each, data(), 3)) for each in settings]
    assert len(set(expected)) == 3
    shared = data()
    assert [trees(quickwood.train(each, shared, 3)) for each in settings] == expected
    shared.save_binary(tmp_path / "rows.bin")
    loaded = quickwood.Dataset(tmp_path / "rows.bin")
    assert [trees(model) for model in quickwood.train_many(settings, loaded, 3)] == expected
    found = quickwood.cv_many(settings, shared, 3, nfold=3, stratified=False)
    assert found == [quickwood.cv(each, data(), 3, nfold=3, stratified=False) for each in settings]


def test_the_estimators_take_it():
    pytest.importorskip("sklearn")
    model = quickwood.LGBMRegressor(n_estimators=5, **BASE).fit(X, Y, categorical_feature=[1, 2])
    np.testing.assert_array_equal(model.predict(X), train().predict(X))


def test_interaction_constraints_cover_all_of_a_columns_features():
    model = train(10, interaction_constraints=[[0], [1], [2]])
    for tree in model.dump_model()["tree_info"]:
        text = json.dumps(tree)
        assert sum(f'"split_feature": {column}' in text for column in range(3)) == 1
    values = means(X[:, 1], Y, np.ones(len(Y)))
    assert {is_cut_of(members, values) for members in sets_of(model, 1)} == {True, False}


def stored_every_way(n_rows=4000):
    """Category columns that are spread, bundled and sparse, among numbers that are so too."""
    rng = np.random.default_rng(3)
    x = np.zeros((n_rows, 130))
    x[:, 0] = rng.integers(0, 400, n_rows)
    owner = rng.integers(1, 30, n_rows)
    x[np.arange(n_rows), owner] = rng.integers(1, 7, n_rows)
    x[:, 30:] = rng.random((n_rows, 100)) * (rng.random((n_rows, 100)) < 0.03)
    x[:, 30] = np.pad(np.arange(115) % 5 + 1, (0, n_rows - 115))
    y = np.sin(x[:, :40]).sum(axis=1) + 3 * np.sin(x[:, 30]) + 3 * (x[:, 99] > 0)
    return x, y, [0, 2, 30]


@pytest.mark.parametrize("encoders", ["target,count", "raw,target"])
def test_storage_does_not_change_the_trees(encoders):
    x, y, categories = stored_every_way()
    models, kinds = [], set()
    for bundles, sheds in (True, True), (False, True), (False, False):
        layout = {"enable_bundle": bundles, "is_enable_sparse": sheds, "min_data_in_bin": 1}
        dataset = data(scipy.sparse.csr_matrix(x), y, categories, params=layout)
        models.append(train(4, dataset, category_encoders=encoders, num_leaves=60))
        kinds |= {Saved(saved(dataset)).columns[i].storage for i in categories}
    assert kinds >= {SPREAD, BUNDLED, SPARSE}
    assert all(sets_of(models[0], column) for column in categories)
    assert trees(models[0]) == trees(models[1]) == trees(models[2])


@pytest.mark.gpu
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary", "metric": "auc"},
        {"objective": "multiclass", "num_class": 2, "category_encoders": "raw,target,count"},
        {"gpu_device_id_list": "0,0"},
    ],
)
@pytest.mark.usefixtures("each_path")
def test_a_gpu_gives_the_same_bits(params):
    found = []
    for device in "cpu", "cuda":
        dataset, history = data(X[:600], Y[:600] > 0, weight=1 + np.abs(Y[:600])), {}
        options = {"valid_sets": [dataset, dataset.create_valid(X[-100:], Y[-100:] > 0)]}
        options["callbacks"] = [quickwood.record_evaluation(history)]
        own = params if device == "cuda" else params | {"gpu_device_id_list": ""}
        model = train(4, dataset, options, device_type=device, num_leaves=4, **own)
        found.append((trees(model), history))
    assert sets_of(model, 1)
    assert found[0] == found[1]


@pytest.mark.gpu
def test_two_gpus_give_the_same_bits_for_columns_of_labels():
    found = [
        train(2, data(X[:600], label_columns()[:600]), num_leaves=4, **place)
        for place in ({}, {"device_type": "cuda", "gpu_device_id_list": "0,0"})
    ]
    assert sets_of(found[0], 1)
    assert trees(found[0]) == trees(found[1])


@pytest.mark.emulator
def test_encoded_columns_train_in_resident_rounds(emulator):
    before = emulator.get("cooperative_launches")
    train(3, data(X[:400], Y[:400]), device_type="cuda", num_leaves=3, category_encoders="target")
    assert emulator.get("cooperative_launches") > before


# ---- Refusals


@pytest.mark.parametrize(
    "value", ["mean", "auto,raw", "target:", "target:x", "target:inf", "count:1"]
)
def test_unknown_encoders_are_refused(value):
    with pytest.raises(LightGBMError, match="category_encoders must be auto, or a list"):
        train(category_encoders=value)


def test_what_cannot_work_is_refused_by_name(tmp_path):
    (tmp_path / "splits.json").write_text(json.dumps({"feature": 1, "threshold": 0}))
    forced = {"forcedsplits_filename": tmp_path / "splits.json"}
    with pytest.raises(LightGBMError, match="column 1, which category_encoders replaces"):
        train(**forced)
    assert sets_of(train(1, category_encoders="raw,target", **forced), 1)[0] == {0}
    with pytest.raises(LightGBMError, match="must be 0 for column 1"):
        train(cegb_penalty_feature_coupled=[0, 1, 0])
    with pytest.raises(LightGBMError, match=r"(?i)label"):
        train(dataset=data(y=np.r_[np.nan, Y[1:]]))
    dataset = data(group=[500] * 3)
    model = train(1, dataset, {"keep_training_booster": True})
    with pytest.raises(LightGBMError, match="Cannot change category_encoders"):
        model.reset_parameter({"prior_weight": 2})
    with pytest.raises(LightGBMError, match="Cannot change the training data during"):
        model.update(dataset.create_valid(X, Y))
    dataset.set_group([750] * 2)
    with pytest.raises(LightGBMError, match="Cannot change the training data's group"):
        model.update()

"""Training with every objective: against LightGBM, between devices, and in awkward cases."""

import numpy as np
import pytest
from oracle import AS_LIGHTGBM, assert_same_trees, tree_text

import quickwood

QUIET = {"verbose": -1, "num_threads": 1, "force_row_wise": True, **AS_LIGHTGBM}
QUERY = [5, 15, 30, 50]

CASES = {
    "regression": ("real", {}),
    "regression sqrt": ("real", {"reg_sqrt": True}),
    "regression_l1": ("real", {}),
    "huber": ("real", {"alpha": 2}),
    "fair": ("real", {"fair_c": 3}),
    "quantile": ("real", {"alpha": 0.3}),
    "quantile bagged": ("real", {"reg_sqrt": True, "bagging_fraction": 0.6, "bagging_freq": 1}),
    "mape": ("positive", {}),
    "mape sqrt": ("positive", {"reg_sqrt": True}),
    "poisson": ("positive", {"poisson_max_delta_step": 0.4}),
    "gamma": ("positive", {}),
    "tweedie": ("positive", {"tweedie_variance_power": 1.3}),
    "binary": ("binary", {"sigmoid": 1.5, "scale_pos_weight": 2}),
    "binary unbalanced": ("binary", {"is_unbalance": True}),
    "multiclass": ("classes", {"num_class": 3}),
    "multiclassova": ("classes", {"num_class": 3, "is_unbalance": True, "sigmoid": 0.7}),
    "cross_entropy": ("shares", {}),
    "cross_entropy_lambda": ("shares", {}),
    "lambdarank": ("grades", {}),
    "lambdarank plain": (
        "grades",
        {
            "lambdarank_norm": False,
            "lambdarank_truncation_level": 40,
            "sigmoid": 1.3,
            "label_gain": [0, 1, 5, 6],
        },
    ),
    "lambdarank biased": ("positions", {"lambdarank_position_bias_regularization": 0.01}),
    "rank_xendcg": ("grades", {"objective_seed": 3}),
}
every_case = pytest.mark.parametrize("case", CASES)
with_and_without_weights = pytest.mark.parametrize("weighted", [False, True])


def params_of(case):
    return {**QUIET, "objective": case.split()[0], **CASES[case][1]}


def rows_of(case, n_rows, weighted=False, seed=0):
    """Arguments for a Dataset."""
    kind = CASES[case][0]
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, 5))
    noisy = x[:, 0] + x[:, 1] * x[:, 2] + rng.standard_normal(n_rows)
    grades = np.digitize(noisy, (0, 1.5, 3))
    labels = {
        "real": 3 * noisy + 1,
        "positive": 5 * np.exp(noisy / 2),
        "binary": noisy > 1,
        "classes": np.digitize(noisy, (-1, 0.5)),
        "shares": np.clip(0.15 * noisy + 0.4, 0, 1),
    }
    rows = {"data": x, "label": labels.get(kind, grades)}
    if kind not in labels:
        rows["group"] = QUERY * (n_rows // sum(QUERY))
    if kind == "positions":
        rows["position"] = (grades + rng.integers(0, 6, n_rows)).astype(np.int32)
    if weighted:
        rows["weight"] = rng.uniform(0.5, 2, n_rows)
    return rows


def train(library, params, rows, n_rounds, **options):
    return library.train(params, library.Dataset(**rows), n_rounds, **options)


@every_case
@with_and_without_weights
def test_first_trees_are_lightgbms(case, weighted):
    """With few, large leaves no tie parts the two, so any slip in a formula shows."""
    lightgbm = pytest.importorskip("lightgbm")
    rows = rows_of(case, 4000, weighted)
    params = {**params_of(case), "num_leaves": 4, "learning_rate": 0.3, "min_data_in_leaf": 100}
    ours, theirs = (train(library, params, rows, 6) for library in (quickwood, lightgbm))
    assert_same_trees(ours, theirs, ("split_feature", "threshold", "leaf_count"))
    np.testing.assert_allclose(
        ours.predict(rows["data"]), theirs.predict(rows["data"]), rtol=1e-8, atol=1e-8
    )


@every_case
def test_held_out_loss_is_lightgbms(case):
    lightgbm = pytest.importorskip("lightgbm")
    rows, held_out = rows_of(case, 20_000), rows_of(case, 20_000, seed=1)
    params = {**params_of(case), "eval_at": [10], "learning_rate": 0.2}
    losses = []
    for library in quickwood, lightgbm:
        data = library.Dataset(**rows)
        booster = library.train(params, data, 25, keep_training_booster=True)
        (result,) = booster.eval(library.Dataset(**held_out, reference=data), "held out")
        losses.append(result[2])
    assert losses[0] == pytest.approx(losses[1], rel=0.003)


@every_case
@pytest.mark.usefixtures("each_path")
def test_devices_grow_the_same_trees(gpu, case):
    rows = rows_of(case, 1000, weighted=len(case) % 2)
    places = (
        {"device_type": "cpu"},
        {"device_type": "cpu", "num_threads": 2},
        {"device_type": "cuda"},
    )
    params = {**params_of(case), "num_leaves": 6}
    first, *others = (tree_text(train(quickwood, params | place, rows, 3)) for place in places)
    assert "split_feature" in first
    assert others == [first, first]


@pytest.mark.parametrize("case", ["lambdarank biased", "rank_xendcg"])
def test_ranking_continues_where_it_stopped(case):
    rows, params = rows_of(case, 1000), params_of(case)
    saved = quickwood.Booster(model_str=train(quickwood, params, rows, 3).model_to_string())
    continued = train(quickwood, params, rows, 3, init_model=saved)
    assert tree_text(continued) == tree_text(train(quickwood, params, rows, 6))


def test_a_query_of_12000_rows_is_learnt(device):
    data = quickwood.Dataset(**rows_of("lambdarank", 12_000) | {"group": [12_000]})
    params = {**params_of("lambdarank"), "device_type": device, "eval_at": [1000], "num_leaves": 8}
    booster = quickwood.Booster(params, data)
    before = booster.eval_train()[0][2]
    for _ in range(3):
        booster.update()
    assert booster.eval_train()[0][2] > before + 0.2


@pytest.mark.parametrize("case", ["lambdarank", "rank_xendcg"])
def test_empty_queries_add_nothing(device, case):
    rows = rows_of(case, 40)
    params = {**params_of(case), "device_type": device, "min_data_in_leaf": 3}
    # rank_xendcg draws by the query's number, so there the full queries keep theirs.
    sizes = [0, 20, 0, 0, 20] if case == "lambdarank" else [20, 20, 0, 0]
    plain = tree_text(train(quickwood, params, rows | {"group": [20, 20]}, 3))
    assert "split_feature" in plain
    assert tree_text(train(quickwood, params, rows | {"group": sizes}, 3)) == plain


def test_weighted_median_of_four_labels(device):
    rows = {"data": np.ones((4, 1)), "label": [2, 3, 4, 5], "weight": [4, 3, 2, 1]}
    booster = train(quickwood, {**QUIET, "objective": "l1", "device_type": device}, rows, 3)
    assert booster.predict(rows["data"]) == pytest.approx([7 / 3] * 4)


def test_mape_with_wild_weights_and_bagging():
    params = {
        **params_of("mape"),
        "bagging_fraction": 0.7,
        "bagging_freq": 1,
        "min_data_in_leaf": 0,
        "min_sum_hessian_in_leaf": 1e-9,
        "min_data_in_bin": 1,
    }
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((65, 10))
        weight = rng.uniform(0, 1000, 65) * (rng.random(65) > 0.3)
        rows = {"data": x, "label": x[:, 0] + x[:, 1] * x[:, 2], "weight": weight}
        booster = train(quickwood, params | {"seed": seed}, rows, 60)
        assert booster.num_trees() > 1
        assert np.isfinite(booster.predict(x)).all()
        leaves = booster.predict(x, pred_leaf=True)
        for tree, info in enumerate(booster.dump_model()["tree_info"]):
            assert len(set(leaves[:, tree])) == info["num_leaves"]


@pytest.mark.parametrize(
    ("params", "label", "message"),
    [
        ({"objective": "poisson"}, -0.1, "negative for objective poisson, but row 77 has -0.1$"),
        (
            {"objective": "multiclass", "num_class": 3},
            3,
            r"Label must be in \[0, 3\).*row 77 has 3",
        ),
        ({"objective": "cross_entropy"}, 1.5, "row 77 has 1.5"),
        ({"objective": "lambdarank"}, 31, "label_gain.*row 77 has 31"),
    ],
)
def test_bad_labels_are_named(device, params, label, message):
    rows = rows_of("lambdarank", 100) | {"label": np.where(np.arange(100) == 77, label, 1)}
    with pytest.raises(quickwood.basic.LightGBMError, match=message):
        train(quickwood, {**QUIET, **params, "device_type": device}, rows, 1)


def test_positions_without_effect_are_warned_of(capsys):
    rows = rows_of("lambdarank biased", 100)
    train(quickwood, {"objective": "rank_xendcg", "verbose": 0}, rows, 1)
    assert "positions have no effect" in capsys.readouterr().out


@pytest.mark.parametrize("role", ["objective", "metric"])
def test_mape_is_refused_where_it_would_be_no_percentage(role):
    x = np.random.default_rng(0).random((200, 2))
    rates = 0.01 + 0.02 * x[:, 0]

    def fit(y):
        data = quickwood.Dataset(x, y)
        return quickwood.train({**QUIET, role: "mape"}, data, 2, [data])

    with pytest.raises(quickwood.basic.LightGBMError, match=f"{role} mape.*200 of 200 labels"):
        fit(rates)
    model = fit(100 * rates)
    error = np.mean(np.abs(model.predict(x) / (100 * rates) - 1))
    assert model.best_score["training"]["mape"] == pytest.approx(error, rel=1e-5)


def test_one_class_is_warned_of(capsys):
    rows = rows_of("gamma", 100) | {"label": np.ones(100)}
    train(quickwood, {"objective": "binary", "verbose": 0}, rows, 1)
    assert "Contains only one class" in capsys.readouterr().out


@pytest.mark.real_gpu
@pytest.mark.parametrize(
    ("case", "extra"),
    [
        ("binary", {"metric": "auc,average_precision,binary_logloss,kldiv,r2"}),
        ("quantile bagged", {"num_leaves": 500}),
        ("mape", {"metric": "mape,gamma,tweedie,fair"}),
        ("multiclass", {"metric": "auc_mu,multi_logloss,multi_error"}),
        ("lambdarank biased", {"metric": "ndcg,map", "lambdarank_truncation_level": 45}),
        ("rank_xendcg", {}),
    ],
)
def test_a_full_card_agrees_with_the_cpu(case, extra):
    """Enough rows for every block to loop, and for atomics to meet."""
    data = quickwood.Dataset(**rows_of(case, 1_000_000, weighted=True))
    results = []
    for device in "cpu", "cuda":
        params = {**params_of(case), **extra, "device_type": device, "num_threads": 0}
        booster = quickwood.train(params, data, 4, keep_training_booster=True)
        results.append((tree_text(booster), booster.eval_train()))
    assert results[0] == results[1]


def test_ctrl_c_is_heard_inside_one_query(run_python):
    """The round would take many minutes."""
    code = """
        import os, signal, threading
        import numpy as np, quickwood
        x = np.random.default_rng(0).normal(size=(600_000, 1))
        params = {"objective": "lambdarank", "lambdarank_truncation_level": len(x), "verbose": -1}
        params |= {"device_type": "cpu", "num_threads": 1, "metric": "None"}
        data = quickwood.Dataset(x, x[:, 0] > 0, group=[len(x)], params=params)
        booster = quickwood.Booster(params, data)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            booster.update()
        except KeyboardInterrupt:
            print(booster.num_trees())
    """
    assert run_python(code).split() == ["0"]


def test_a_query_that_is_paired_in_passes_gets_every_pair_once(device):
    """4,200 rows take two passes. With all scores equal, the pulls have a closed form."""
    n_rows = 4200
    label = np.arange(n_rows) == n_rows - 1
    label[5] = True
    params = {**QUIET, "objective": "lambdarank", "lambdarank_truncation_level": n_rows}
    params |= {"lambdarank_norm": False, "lambda_l2": 1, "learning_rate": 1, "device_type": device}
    params |= {"min_data_in_leaf": 1, "min_data_in_bin": 1}
    x = label[:, None].astype(float)
    booster = train(quickwood, params, {"data": x, "label": label, "group": [n_rows]}, 1)
    discounts = 1 / np.log2(np.arange(n_rows) + 2)
    change = np.abs(discounts[label, None] - discounts[~label]).sum() / discounts[:2].sum()
    assert booster.predict(x[5:6])[0] == pytest.approx(change / 2 / (change / 4 + 1), rel=2e-5)

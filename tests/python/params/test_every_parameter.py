"""No parameter is ignored: changing it changes a result, or its description says that it does not.

A new row in the parameter table fails here until it has a trial.
"""

import ctypes
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from boosting import labelled, mixed
from oracle import tree_text
from program import PROGRAM
from ranks import free_ports

import quickwood
from quickwood._core._native import ParamInfo, lib

X, Y = mixed(1000)
X[:, 7] = np.arange(1000) < 10
BASE = {"verbosity": -1, "device_type": "cpu", "num_iterations": 4, "num_leaves": 12}


def described():
    info, helps = ParamInfo(), {}
    while lib.qw_param_describe(len(helps), ctypes.byref(info)):
        helps[info.name.decode()] = info.help.decode()
    return helps


# ---- Results. Each is a function of the parameters, and runs in a folder of its own.


def train(params):
    more, fields = labelled(params.get("objective", "regression"), Y)
    if more["objective"] in ("poisson", "tweedie"):
        fields["label"] = np.exp(Y / 2)
    if more["objective"] == "aft":
        fields["label"] = np.exp(np.c_[Y, Y + 1])
    if more["objective"] == "lambdarank":
        fields["position"] = np.arange(len(Y)) % 20
    params = {**BASE, "categorical_feature": [3], **more, **params}
    dataset = quickwood.Dataset(X, **fields, params=params)
    held_out = dataset.create_valid(X[::-1].copy(), **fields)
    return quickwood.train(params, dataset, valid_sets=[held_out], keep_training_booster=True)


def trees(params):
    return tree_text(train(params))


def metrics(params):
    return train(params).eval_train()


def curves(params):
    return train({"objective": "cox"}).predict(X[:2], **params).tolist()


def device(params):
    return train(params).device


def storage(params):
    """The saved size of sparse rows, to within more than the parameters' own text."""
    x = np.eye(64)[np.arange(4000) % 64]
    Path("rows.bin").unlink(missing_ok=True)
    quickwood.Dataset(x, x[:, 0], params={**BASE, **params}).save_binary("rows.bin")
    return round(np.log2(Path("rows.bin").stat().st_size))


def write_files(folder):
    rows = np.c_[np.digitize(Y, (0, 1)), np.nan_to_num(X[:, :3]), np.arange(1000) // 50 + 1][:300]
    np.savetxt(folder / "a.csv", rows, "%.4f", ",")
    np.savetxt(folder / "b.csv", rows[::-2], "%.4f", ",")
    np.savetxt(folder / "narrow.csv", rows[:, :2], "%.4f", ",")
    (folder / "marks.csv").write_text("".join(f"{i % 7};{i % 9 + 1},{i:03}\n" for i in range(200)))
    (folder / "more.conf").write_text("lambda_l2 = 30\n")
    (folder / "splits.json").write_text(json.dumps({"feature": 2, "threshold": 1}))
    (folder / "bins.json").write_text(json.dumps([{"feature": 0, "bin_upper_bound": [0.123]}]))
    params = {**BASE, "objective": "multiclass", "num_class": 3, "num_iterations": 30}
    model = quickwood.train(params, quickwood.Dataset(rows[:, 1:], rows[:, 0]))
    model.save_model(folder / "base.txt")


def launch(params):
    params = {**BASE, "data": "a.csv", "verbosity": 1, **params}
    command = [PROGRAM, *(f"{key}={value}" for key, value in params.items())]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def program(params):
    """What the program said and wrote, without the times and the echo of the parameters."""
    before = set(Path().iterdir())
    process = launch(params)
    said = re.sub(r"\S+ seconds elapsed", "", process.communicate(timeout=100)[0])
    written = {}
    for path in set(Path().iterdir()) - before:
        written[path.name] = path.read_bytes().split(b"\nparameters:")[0]
        path.unlink()
    return process.returncode, said, written


def pair(params):
    """The rows that two processes train on together, or why they cannot."""
    with free_ports(2) as ports:
        machines = [f"127.0.0.1:{port}" for port in ports]
        Path("machines.txt").write_text(
            "\n".join(machine.replace(":", " ") for machine in machines)
        )
        processes = []
        for port in ports:
            known = {"LIST": ",".join(machines), "PORT": port}
            own = {key: known.get(value, value) for key, value in params.items()}
            processes.append(launch({**own, "output_model": f"{port}.txt"}))
        said = "".join(process.communicate(timeout=100)[0] for process in processes)
    return sorted(re.findall(r"Number of data points in the train set: (\d+)", said))


# ---- Trials: the result to look at, a value to try, and the other parameters that it needs.


def trials(result, context=None, **values):
    return {name: (result, value, context or {}) for name, value in values.items()}


BAGGED = {"bagging_fraction": 0.6, "bagging_freq": 1}
DART = {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0.1, "num_iterations": 12}
MONOTONE = {"monotone_constraints": [1, 1, 1, 0, 0, 0, 0, 0], "num_leaves": 30}
CATEGORIES = {
    "min_data_per_group": 5,
    "num_leaves": 30,
    "feature_contri": [1, 1, 1, 20, 1, 1, 1, 1],
}
ENCODED = {**CATEGORIES, "category_encoders": "target"}
STOPPING = {"early_stopping_round": 2, "num_iterations": 30, "boost_from_average": False}
PREDICTING = {"task": "predict", "input_model": "base.txt"}
EARLY = {**PREDICTING, "pred_early_stop": True, "pred_early_stop_margin": 1}
LINKED = {"num_machines": 2, "machines": "LIST", "local_listen_port": "PORT", "pre_partition": True}


def without(params, name):
    return {key: value for key, value in params.items() if key != name}


TRIALS = {
    **trials(trees, objective="huber", num_iterations=5, learning_rate=0.2),
    **trials(trees, num_leaves=13, max_depth=2, min_data_in_leaf=100, min_sum_hessian_in_leaf=100),
    **trials(trees, max_delta_step=0.1, lambda_l1=1, lambda_l2=1, min_gain_to_split=50),
    **trials(trees, feature_fraction=0.3, feature_fraction_bynode=0.3, extra_trees=True),
    **trials(trees, path_smooth=5, interaction_constraints=[[0], [1]], linear_tree=True),
    **trials(trees, feature_contri=[0.1] + [1] * 7, monotone_constraints=[-1] + [0] * 7),
    **trials(trees, cegb_penalty_split=0.2, cegb_penalty_feature_lazy=[0.3] * 8),
    **trials(trees, cegb_penalty_feature_coupled=[100] * 8, use_quantized_grad=True),
    **trials(trees, forcedsplits_filename="splits.json", forcedbins_filename="bins.json"),
    **trials(trees, max_bin=9, max_bin_by_feature=[9] * 8, min_data_in_bin=50),
    **trials(trees, {"feature_contri": [1, 50] + [1] * 6}, use_missing=False),
    **trials(trees, bin_construct_sample_cnt=300, zero_as_missing=True, categorical_feature=[7]),
    **trials(trees, ignore_column=0, boost_from_average=False, reg_sqrt=True, gradient_bits=8),
    **trials(trees, {"boosting": "gbdt", "learning_rate": 0.5}, data_sample_strategy="goss"),
    **trials(trees, {"boosting": "goss", "learning_rate": 0.5}, top_rate=0.3, other_rate=0.3),
    **trials(trees, BAGGED, bagging_fraction=0.7, bagging_freq=2, bagging_seed=9, seed=9),
    **trials(trees, {"objective": "lambdarank", **BAGGED}, bagging_by_query=True),
    **trials(trees, {"objective": "binary", "bagging_freq": 1}, pos_bagging_fraction=0.5),
    **trials(trees, {"objective": "binary", "bagging_freq": 1}, neg_bagging_fraction=0.5),
    **trials(trees, {"feature_fraction": 0.3}, feature_fraction_seed=9),
    **trials(trees, {"extra_trees": True}, extra_seed=9),
    **trials(trees, {"linear_tree": True}, linear_lambda=5),
    **trials(trees, without(DART, "boosting"), boosting="dart"),
    **trials(trees, DART, drop_rate=0.2, max_drop=1, skip_drop=0.9, drop_seed=9),
    **trials(trees, DART, xgboost_dart_mode=True, uniform_drop=True),
    **trials(trees, CATEGORIES, min_data_per_group=300, max_cat_threshold=1, cat_l2=100),
    **trials(trees, CATEGORIES, cat_smooth=90, max_cat_to_onehot=20),
    **trials(trees, CATEGORIES, category_encoders="target"),
    **trials(trees, ENCODED, num_target_encoding_folds=2, prior_weight=500),
    **trials(trees, MONOTONE, monotone_constraints_method="intermediate", monotone_penalty=2),
    **trials(trees, {"cegb_penalty_split": 0.01}, cegb_tradeoff=20),
    **trials(trees, {"use_quantized_grad": True}, num_grad_quant_bins=8, stochastic_rounding=False),
    **trials(trees, {"use_quantized_grad": True}, quant_train_renew_leaf=True),
    **trials(trees, {"bin_construct_sample_cnt": 300}, data_random_seed=9),
    **trials(trees, {"feature_fraction": 0.3}, feature_pre_filter=False),
    **trials(trees, {"objective": "binary"}, is_unbalance=True, scale_pos_weight=2, sigmoid=2),
    **trials(trees, {"objective": "binary", "num_leaves": 99, "eta": 0.5}, exact_leaf_counts=True),
    **trials(trees, {"objective": "multiclass"}, num_class=4),
    **trials(trees, {"objective": "multiclass"}, multi_strategy="multi_output_tree"),
    **trials(trees, {"objective": "quantile"}, alpha=0.3),
    **trials(trees, {"objective": "normal"}, normal_calibration=False),
    **trials(trees, {"objective": "aft"}, aft_loss_distribution="logistic"),
    **trials(trees, {"objective": "aft"}, aft_loss_distribution_scale=2),
    **trials(curves, survival_times=[1, 2]),
    **trials(trees, {"objective": "fair"}, fair_c=2),
    **trials(trees, {"objective": "poisson"}, poisson_max_delta_step=0.2),
    **trials(trees, {"objective": "tweedie"}, tweedie_variance_power=1.2),
    **trials(trees, {"objective": "rank_xendcg"}, objective_seed=9),
    **trials(trees, {"objective": "lambdarank"}, lambdarank_truncation_level=3),
    **trials(trees, {"objective": "lambdarank"}, lambdarank_norm=False, label_gain=[0, 1, 2, 3]),
    **trials(trees, {"objective": "lambdarank"}, lambdarank_position_bias_regularization=5),
    **trials(trees, {"num_iterations": 30}, early_stopping_round=2),
    **trials(trees, STOPPING, early_stopping_min_delta=100),
    **trials(trees, {**STOPPING, "metric": "l2,quantile", "alpha": 0.01}, first_metric_only=True),
    **trials(metrics, metric="l1"),
    **trials(metrics, {"objective": "lambdarank"}, eval_at=7),
    **trials(metrics, {"objective": "multiclass", "metric": "multi_error"}, multi_error_top_k=2),
    **trials(
        metrics,
        {"objective": "multiclass", "metric": "auc_mu"},
        auc_mu_weights=[0, 1, 5, 1, 0, 1, 2, 9, 0],
    ),
    **trials(device, {"num_threads": 1}, num_threads=2),
    **trials(storage, {"is_enable_sparse": False}, enable_bundle=False),
    **trials(storage, {"enable_bundle": False}, is_enable_sparse=False),
    **trials(program, config="more.conf", data="b.csv", valid="b.csv", input_model="base.txt"),
    **trials(program, output_model="other.txt", snapshot_freq=2, save_binary=True, verbosity=0),
    **trials(program, saved_feature_importance_type=1, is_provide_training_metric=True),
    **trials(program, header=True, label_column=1, weight_column=3, convert_model_language="cpp"),
    **trials(program, task="save_binary", group_column=3),
    **trials(program, {"data": "marks.csv", "decimal_mark": "point"}, decimal_mark="comma"),
    **trials(program, {"valid": "b.csv"}, metric_freq=2),
    **trials(program, {"convert_model_language": "cpp"}, convert_model="other.cpp"),
    **trials(program, {"task": "refit", "input_model": "base.txt"}, refit_decay_rate=0.1),
    **trials(program, PREDICTING, start_iteration_predict=2, num_iteration_predict=2),
    **trials(program, PREDICTING, predict_raw_score=True, predict_leaf_index=True),
    **trials(program, PREDICTING, predict_contrib=True, output_result="other.txt"),
    **trials(program, without(EARLY, "pred_early_stop"), pred_early_stop=True),
    **trials(program, EARLY, pred_early_stop_freq=3, pred_early_stop_margin=5),
    **trials(program, {**PREDICTING, "data": "narrow.csv"}, predict_disable_shape_check=True),
    **trials(pair, LINKED, num_machines=1, pre_partition=False),
    **trials(pair, without(LINKED, "machines"), machines="LIST"),
    **trials(pair, without(LINKED, "machines"), machine_list_filename="machines.txt"),
    **trials(pair, without(LINKED, "local_listen_port"), local_listen_port="PORT"),
}

# These need more than a pair of runs, and have a test of their own below.
APART = {
    "allow_negative_weights",
    "device_type",
    "gpu_device_id",
    "gpu_device_id_list",
    "num_gpu",
    "gpu_use_dp",
    "histogram_pool_size",
    "parser_config_file",
    "time_out",
}

INERT = {
    "tree_learner": "voting",
    "deterministic": True,
    "force_col_wise": True,
    "force_row_wise": True,
    "top_k": 1,
    "two_round": True,
    "precise_float_parser": True,
    "gpu_platform_id": 1,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("parameters")
    write_files(path)
    return path


def test_every_parameter_is_accounted_for():
    helps = described()
    assert set(INERT) == {name for name, text in helps.items() if text.startswith("Has no effect")}
    assert sorted([*TRIALS, *APART, *INERT]) == sorted(helps)


@pytest.mark.parametrize("name", TRIALS)
def test_changing_a_parameter_changes_a_result(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    result, value, context = TRIALS[name]
    changed = result({**context, name: value})
    assert changed != result(context)
    assert changed
    assert result is not program or changed[0] == 0, changed[1]


def test_results_change_only_with_the_parameters(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for result in (trees, metrics, device, storage, program):
        assert result({}) == result({})
    assert pair(LINKED) == ["600", "600"]


def test_what_is_said_to_have_no_effect_has_none(folder, monkeypatch):
    monkeypatch.chdir(folder)
    expected = program({})
    for name, value in INERT.items():
        assert program({name: value}) == expected, name


def test_negative_weights_are_taken_only_if_allowed():
    weight = np.where(np.arange(len(Y)) == 5, -0.5, 1)
    with pytest.raises(quickwood.basic.LightGBMError, match=r"allow_negative_weights.* row 5 "):
        quickwood.train(BASE, quickwood.Dataset(X, Y, weight=weight))
    params = {**BASE, "allow_negative_weights": True, "min_gain_to_split": 1e9}
    model = quickwood.train(params, quickwood.Dataset(X, Y, weight=weight))
    np.testing.assert_allclose(model.predict(X[:1]), np.average(Y, weights=weight), rtol=1e-5)


def test_a_custom_parser_is_refused():
    with pytest.raises(quickwood.basic.LightGBMError, match="parser_config_file"):
        train({"parser_config_file": "parser.json"})


def test_gpu_use_dp_changes_the_precision_of_large_data():
    x = np.zeros((1000, 1000), np.float32)
    x[:, :8] = X
    dataset = quickwood.Dataset(x, Y)
    usual, precise = (quickwood.train({**BASE, "gpu_use_dp": on}, dataset) for on in (False, True))
    assert tree_text(usual) != tree_text(precise)


@pytest.mark.usefixtures("in_waves")
def test_histogram_pool_size_bounds_the_memory(emulator):
    x = np.random.default_rng(0).random((700, 30), np.float32)
    held = []
    for size in (0.3, 100):
        params = {**BASE, "device_type": "cuda", "num_leaves": 20, "histogram_pool_size": size}
        before = emulator.get("used_bytes")
        booster = quickwood.Booster(params, quickwood.Dataset(x, x.sum(axis=1), params=params))
        emulator.reset("peak_bytes")
        booster.update()
        held.append(emulator.get("peak_bytes") - before)
        del booster
    assert held[0] < held[1] / 2


@pytest.mark.emulator
def test_the_device_parameters_pick_the_cards(run_python):
    code = """
        import ctypes, json, sys, numpy as np, quickwood
        x = np.random.default_rng(0).random((200, 2))
        driver = ctypes.CDLL("libcuda.so.1")
        for params in json.loads(sys.argv[1]):
            driver.emulator_set(b"launches", ctypes.c_int64(0))
            params = {"device_type": "cuda", "verbosity": -1, "num_leaves": 2, **params}
            quickwood.train(params, quickwood.Dataset(x, x[:, 0]), 1)
            print("".join(str(i) for i in range(3) if driver.emulator_get(b"launches", i)) or "cpu")
    """
    choices = [{}, {"device_type": "cpu"}, {"gpu_device_id": 1}, {"num_gpu": 2}]
    choices.append({"gpu_device_id_list": [1, 2]})
    used = run_python(code, json.dumps(choices), EMULATED_GPUS=3).split()
    assert used == ["0", "cpu", "1", "01", "12"]


@pytest.mark.large
def test_time_out_is_in_minutes(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with free_ports(2) as ports:
        machines = ",".join(f"127.0.0.1:{port}" for port in ports)
        status, said, _ = program(
            {"num_machines": 2, "machines": machines, "local_listen_port": ports[0], "time_out": 1}
        )
    assert status != 0
    assert " 60 " in said

"""The Dask estimators on a real LocalCluster, which listens on loopback only."""

import contextlib
import gc
import inspect
import os
import pickle
import runpy
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from device_blocks import Block, download
from ranks import N_ROWS, QUERIES, Log, free_ports, table, trees

import quickwood as qw
from quickwood.basic import LightGBMError

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
sklearn = pytest.importorskip("sklearn.base")

PARAMS = {"n_estimators": 4, "num_leaves": 8, "max_bin": 31, "subsample_for_bin": 1000}
PARAMS |= {"random_state": 3, "verbosity": -1, "device_type": "cpu"}
BAGGING = {"subsample": 0.6, "subsample_freq": 1}
CHUNKS = (400, 40, 0, 1000, 360, 600)
PLACES = (1, 0, 2, 1, 0, 1)  # rows interleave, and the third worker has no training rows
X, SIGNAL, _ = table(N_ROWS, 1)
X_VALID, SIGNAL_VALID, _ = table(400, 2)


@contextlib.contextmanager
def local_cluster(n_workers, **options):
    options |= {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    cluster = distributed.LocalCluster(n_workers=n_workers, threads_per_worker=1, **options)
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster(3) as shared:
        if os.environ.get("QUICKWOOD_TEST_GPU") == "emulator":  # as dask_cuda would set them up
            for worker, order in zip(workers(shared), ["0,1,2", "1,2,0", "2,0,1"], strict=True):
                variables = {"CUDA_VISIBLE_DEVICES": order, "QUICKWOOD_NCCL": "libemulated_nccl.so"}
                shared.run(lambda values: os.environ.update(values), variables, workers=[worker])
        yield shared


def workers(client):
    return sorted(client.nthreads())


def placed(client, values, chunks=CHUNKS, places=PLACES):
    """A collection whose parts are in the memory of the given workers."""
    ends = np.cumsum(chunks)
    parts = [values[end - n : end] for n, end in zip(chunks, ends, strict=True)]
    futures = [
        client.scatter([part], workers=[workers(client)[place]], hash=False)[0]
        for part, place in zip(parts, places, strict=True)
    ]
    if isinstance(values, pd.DataFrame | pd.Series):
        return dd.from_delayed(futures, meta=values[:0])
    blocks = zip(futures, parts, strict=True)
    return da.concatenate([da.from_delayed(f, part.shape, meta=part[:0]) for f, part in blocks])


def assert_same(model, local):
    assert "split_feature" in trees(local.booster_)
    assert trees(model.booster_) == trees(local.booster_)
    assert model.evals_result_ == local.evals_result_
    assert model.best_iteration_ == local.best_iteration_


def in_order(y_true, y_pred, weight, group):
    """A metric that changes if a row, a weight or a query is missing or out of place."""
    value = np.sum(np.arange(len(y_true)) * y_true * y_pred * (1 if weight is None else weight))
    return "in order", value + (0 if group is None else group @ np.arange(len(group))), True


@pytest.mark.parametrize(
    "params", [BAGGING, {"data_sample_strategy": "goss", "learning_rate": 0.7, "objective": "l1"}]
)
def test_regressor_with_weights_scores_and_validation(client, params):
    weights, scores = 1 + np.abs(X[:, 1]), X[:, 2] / 10

    def fit(estimator, spread, valid):
        features, y = spread(X), spread(SIGNAL)
        return estimator(**PARAMS, **params).fit(
            features,
            y,
            sample_weight=spread(weights),
            init_score=spread(scores),
            eval_X=(features, valid(X_VALID)),
            eval_y=(y, valid(SIGNAL_VALID)),
            eval_names=["own", "other"],
            eval_metric=["mape", in_order],
        )

    local = fit(qw.LGBMRegressor, np.asarray, np.asarray)
    model = fit(
        qw.DaskLGBMRegressor,
        lambda values: placed(client, values),
        lambda values: placed(client, values, (100, 200, 100), (2, 0, 2)),
    )
    assert_same(model, local)
    assert len(model.evals_result_["other"]["in order"]) == 4
    assert model.score(placed(client, X), SIGNAL) == local.score(X, SIGNAL)


@pytest.mark.parametrize("name", ["LGBMRegressor", "LGBMClassifier"])
def test_several_outputs(client, name):
    y = np.column_stack([SIGNAL > 0, X[:, 1] > 0, X[:, 2] > 0]).astype(int)
    params = {**PARAMS, "multi_strategy": "multi_output_tree"}
    local = getattr(qw, name)(**params).fit(X, y)
    model = getattr(qw, "Dask" + name)(**params).fit(placed(client, X), placed(client, y))
    assert_same(model, local)
    np.testing.assert_array_equal(model.predict(placed(client, X)).compute(), local.predict(X))


def test_survival_has_one_risk_set_and_is_scored_by_concordance(client):
    y = np.exp(-SIGNAL / 2) * np.where(X[:, 1] > 1, -1, 1)
    params = {**PARAMS, "objective": "survival_cox"}
    local = qw.LGBMRegressor(**params).fit(X, y)
    features, labels = placed(client, X), placed(client, y)
    model = qw.DaskLGBMRegressor(**params).fit(features, labels)
    assert model.score(features, labels) == local.score(X, y) > 0.7
    curves = model.predict_survival(features, [1, 2]).compute()
    np.testing.assert_array_equal(curves, local.predict_survival(X, [1, 2]))


def test_classifier_on_frames_whose_parts_lack_classes_and_levels(client):
    frame = pd.DataFrame(X, columns=list("abcdefg"))
    frame["e"] = pd.Categorical([f"level {code:.0f}" for code in X[:, 4]])
    y = pd.Series(np.where(SIGNAL > 1, "yes", "no"))
    y[(y.index > 2000) & (SIGNAL > 3)] = "only at the end"
    params = {**PARAMS, "class_weight": "balanced", "min_data_per_group": 10}
    local = qw.LGBMClassifier(**params).fit(frame, y)
    features = placed(client, frame)
    model = qw.DaskLGBMClassifier(**params).fit(features, placed(client, y))
    assert_same(model, local)
    assert "cat_threshold" in trees(model.booster_)
    assert model.classes_.tolist() == ["no", "only at the end", "yes"]
    assert model.feature_names_in_.tolist() == list("abcdefg")
    for method in ("predict", "predict_proba", "decision_function"):
        lazy = getattr(model, method)(features)
        assert isinstance(lazy, da.Array)
        np.testing.assert_array_equal(lazy.compute(), getattr(local, method)(frame))
    weights = pd.Series(np.abs(SIGNAL))
    score = model.score(features, placed(client, y), placed(client, weights))
    assert score == local.score(frame, y, weights)


def test_ranker_with_early_stopping(client):
    y, y_valid = (np.digitize(signal, [0, 1, 3]) for signal in (SIGNAL, -SIGNAL_VALID))
    groups, valid_groups = np.tile(QUERIES, N_ROWS // 40), np.tile(QUERIES, 10)
    options = {"eval_at": [3], "eval_metric": in_order}
    options["callbacks"] = [qw.early_stopping(2, first_metric_only=True, verbose=False)]
    params = {**PARAMS, **BAGGING, "n_estimators": 30}
    local = qw.LGBMRanker(**params).fit(
        X, y, group=groups, eval_X=X_VALID, eval_y=y_valid, eval_group=[valid_groups], **options
    )
    model = qw.DaskLGBMRanker(**params).fit(
        placed(client, X),
        da.from_array(y, 700),  # an array's chunks need not match
        group=placed(client, groups, [n // 10 for n in CHUNKS]),
        eval_X=placed(client, X_VALID, (80, 120, 200), (1, 0, 1)),
        eval_y=da.from_array(y_valid),
        eval_group=[da.from_array(valid_groups, ((8, 12, 20),))],
        **options,
    )
    assert_same(model, local)
    assert 0 < model.best_iteration_ < 28


def test_sparse_parts_a_custom_objective_and_continued_training(client):
    matrix = sparse.csr_matrix(np.nan_to_num(X) * (np.abs(X) > 1))
    params = {**PARAMS, "objective": lambda y, scores: (scores - y, np.ones(len(y)))}
    local = qw.LGBMRegressor(**params).fit(matrix, SIGNAL)
    local = qw.LGBMRegressor(**params).fit(matrix, SIGNAL, init_model=local)
    data = placed(client, matrix), placed(client, SIGNAL)
    model = qw.DaskLGBMRegressor(**params).fit(*data)
    assert_same(qw.DaskLGBMRegressor(**params).fit(*data, init_model=model), local)


def test_workers_with_a_gpu_each(client, gpu):
    local = qw.LGBMRegressor(**PARAMS, **BAGGING).fit(X, SIGNAL)
    model = qw.DaskLGBMRegressor(**{**PARAMS, **BAGGING, "device_type": "cuda", "verbosity": 1})
    client.run(lambda dask_worker: qw.register_logger(vars(dask_worker).setdefault("said", Log())))
    features = placed(client, X, (800, 800, 800), (0, 1, 2))
    assert_same(model.fit(features, da.from_array(SIGNAL)), local)
    assert "cpu" not in model.booster_.device
    said = client.run(lambda dask_worker: "".join(dask_worker.said))
    assert gpu == "real" or all("3 ranks go through NCCL" in text for text in said.values())


@pytest.fixture
def on_gpu(gpu):
    """Turns a collection's blocks into arrays on the GPUs of the workers that hold them."""
    upload = pytest.importorskip("cupy").asarray if gpu == "real" else Block
    return lambda values: values.map_blocks(upload, meta=upload(values._meta))


def test_parts_in_gpu_memory(client, on_gpu):
    def fit(estimator, spread, valid):
        return estimator(**PARAMS | {"device_type": "auto"}, class_weight="balanced").fit(
            spread(X),
            spread(np.digitize(SIGNAL, [1]) + 5),
            sample_weight=spread(1 + np.abs(X[:, 1])),
            eval_X=valid(X_VALID),
            eval_y=valid(np.digitize(SIGNAL_VALID, [1]) + 5),
            eval_metric="auc",
        )

    def spread(values):
        return on_gpu(placed(client, values))

    local = fit(qw.LGBMClassifier, np.asarray, np.asarray)
    model = fit(qw.DaskLGBMClassifier, spread, lambda v: on_gpu(placed(client, v, [400], [2])))
    assert_same(model, local)
    assert "cpu" not in model.booster_.device
    for method in ("predict", "predict_proba"):
        lazy = getattr(model, method)(spread(X))
        parts = [dask.delayed(download)(part) for part in lazy.to_delayed(False).ravel()]
        np.testing.assert_array_equal(
            np.concatenate(dask.compute(*parts)), getattr(local, method)(X)
        )
    assert model.score(spread(X), spread(5 + (SIGNAL > 1))) == local.score(X, 5 + (SIGNAL > 1))


def test_queries_in_gpu_memory(client, on_gpu):
    y, groups = np.digitize(SIGNAL, [0, 1, 3]), np.tile(QUERIES, N_ROWS // 40)
    model = qw.DaskLGBMRanker(**PARAMS | {"device_type": "auto", "n_estimators": 1}).fit(
        on_gpu(placed(client, X)),
        on_gpu(placed(client, y)),
        group=on_gpu(placed(client, groups, [n // 10 for n in CHUNKS])),
    )
    assert_same(model, qw.LGBMRanker(**PARAMS | {"n_estimators": 1}).fit(X, y, group=groups))


def test_rows_stay_on_the_workers_that_hold_them(client):
    wide = np.tile(X, 20)
    features, y = client.persist([placed(client, wide), placed(client, SIGNAL)])
    distributed.wait([features, y])

    def received():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    before = received()
    qw.DaskLGBMRegressor(**PARAMS).fit(features, y)
    assert received() - before < wide[:40].nbytes  # the smallest part


@pytest.mark.parametrize("is_sparse", [False, True])
def test_every_kind_of_prediction(client, is_sparse):
    y = np.digitize(SIGNAL, [0, 2])
    features = da.from_array(np.nan_to_num(X), ((1200, 0, 1200), (3, 4)))
    model = qw.DaskLGBMClassifier(**PARAMS).fit(features, da.from_array(y))
    rows = features[1150:1250].rechunk({1: -1})
    rows = rows.map_blocks(sparse.csr_matrix) if is_sparse else rows
    local = model.to_local()
    for option in ("validate_features", "raw_score", "pred_leaf", "pred_contrib"):
        options = {option: option != "validate_features", "num_iteration": 3}
        found, expected = model.predict(rows, **options), local.predict(rows.compute(), **options)
        pairs = (
            zip(found, expected, strict=True) if isinstance(found, list) else [(found, expected)]
        )
        for lazy, values in pairs:
            assert (lazy.shape, lazy.dtype) == (values.shape, values.dtype)
            assert (lazy.compute() != values).sum() == 0
    assert model.score(features, da.from_array(y)) == local.score(features.compute(), y)


def test_a_prediction_keeps_the_persisted_rows_that_it_needs(client):
    model = qw.DaskLGBMRegressor(**PARAMS).fit(da.from_array(X), da.from_array(SIGNAL))
    lazy = model.predict(da.from_array(X, (600, 7)).persist())
    gc.collect()
    client.submit(int, pure=False).result()  # by now the scheduler has heard what was dropped
    np.testing.assert_array_equal(lazy.compute(), model.predict(X))


def test_the_client_is_not_pickled_or_copied(client):
    model = qw.DaskLGBMRegressor(client=client, **PARAMS)
    with pytest.raises(AttributeError, match="before calling fit"):
        _ = model.client_
    model.fit(da.from_array(X), da.from_array(SIGNAL))
    assert model.client_ is client
    assert sklearn.clone(model).get_params() == model.get_params()
    assert "learning_rate" not in repr(model)
    for twin in (pickle.loads(pickle.dumps(model)), model.to_local()):
        assert getattr(twin, "client", None) is None
        np.testing.assert_array_equal(twin.predict(X), model.predict(da.from_array(X)).compute())
    assert type(model.to_local()) is qw.LGBMRegressor
    assert model.client is client


@pytest.mark.parametrize("name", ["Classifier", "Regressor", "Ranker"])
def test_signatures_begin_as_lightgbms_do(name):
    theirs = getattr(pytest.importorskip("lightgbm"), "DaskLGBM" + name)
    for method in {"__init__", "fit", "predict", "predict_proba", "to_local"} & set(dir(theirs)):
        wanted, own = (
            inspect.signature(getattr(owner, method)).parameters.values()
            for owner in (theirs, getattr(qw, theirs.__name__))
        )
        wanted = [(p.name, p.kind, p.default) for p in wanted if p.kind != p.VAR_KEYWORD]
        names = {entry[0] for entry in wanted}
        assert [(p.name, p.kind, p.default) for p in own if p.name in names] == wanted


def test_ports_can_be_chosen(client):
    data = placed(client, X, (800, 800, 800), (0, 1, 2)), da.from_array(SIGNAL)
    with free_ports(3) as ports:
        machines = [f"127.0.0.1:{port}" for port in ports]
        model = qw.DaskLGBMRegressor(**PARAMS, machines=",".join(machines)).fit(*data)
        assert_same(model, qw.LGBMRegressor(**PARAMS).fit(X, SIGNAL))
    for params, complaint in [
        ({"machines": machines[:2]}, "a port for each of the 3 workers"),
        ({"machines": machines[:1] * 3}, "Found duplicates"),
        ({"local_listen_port": ports[0]}, "multiple Dask worker processes"),
    ]:
        with pytest.raises((ValueError, LightGBMError), match=complaint):
            qw.DaskLGBMRegressor(**PARAMS, **params).fit(*data)


def test_errors_name_their_cause_and_the_next_run_works(client):
    features, y, model = placed(client, X), placed(client, SIGNAL), qw.DaskLGBMRegressor(**PARAMS)
    chosen = workers(client)[0]

    def fail_on_one_worker(env):
        if distributed.get_worker().address == chosen:
            raise ZeroDivisionError("in a callback")

    with pytest.raises(ZeroDivisionError, match="in a callback"):
        model.fit(features, y, callbacks=[fail_on_one_worker])
    with pytest.raises(ValueError, match="NaN"):
        model.fit(features, placed(client, np.where(np.arange(N_ROWS) == 410, np.nan, SIGNAL)))
    with pytest.raises(TypeError, match="X must be either Dask Array or Dask DataFrame"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="X has 2400 rows, but y has 2399"):
        model.fit(features, y[1:])
    for n_parts, complaint in [(7, "y has 7"), (features.npartitions, r"Partition \d of X has")]:
        with pytest.raises(ValueError, match=complaint):
            model.fit(features, dd.from_pandas(pd.Series(SIGNAL), npartitions=n_parts))
    with pytest.raises(LightGBMError, match="num_leaves"):
        qw.DaskLGBMRegressor(num_leaves=1).fit(features, y)
    assert_same(model.fit(features, y), qw.LGBMRegressor(**PARAMS).fit(X, SIGNAL))


def test_two_runs_at_once_share_workers_of_one_thread(client):
    data = placed(client, X), placed(client, SIGNAL)
    models = [qw.DaskLGBMRegressor(client=client, **PARAMS) for _ in range(2)]
    threads = [threading.Thread(target=model.fit, args=data) for model in models]
    for step in (threading.Thread.start, lambda thread: thread.join(120)):
        for thread in threads:
            step(thread)
    assert_same(*models)


def test_fit_has_released_its_parts_when_it_returns(client):
    features = da.from_array(X, (800, -1)) * 2
    before = set(client.futures)
    qw.DaskLGBMRegressor(**PARAMS).fit(features, features[:, 1] > 0)
    assert set(client.futures) <= before


def test_the_example(client, capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/distributed/with_dask.py"))["main"]()
    assert float(capsys.readouterr().out.split()[-1]) > 0.9


def test_a_killed_worker_is_named_and_the_next_run_works(client):
    victim = workers(client)[0]

    def die(env):
        if env.iteration == 1 and distributed.get_worker().address == victim:
            os.kill(os.getpid(), signal.SIGKILL)

    model = qw.DaskLGBMRegressor(**PARAMS)
    with pytest.raises(LightGBMError, match=r"Rank 1 .*is gone"):
        model.fit(placed(client, X), placed(client, SIGNAL), callbacks=[die])
    while victim in client.scheduler_info()["workers"]:
        time.sleep(0.01)
    client.wait_for_workers(3, timeout=120)  # its nanny starts another
    model.fit(placed(client, X), placed(client, SIGNAL))
    assert_same(model, qw.LGBMRegressor(**PARAMS).fit(X, SIGNAL))


@pytest.mark.parametrize(
    ("kind", "size"), [("Regressor", 0.2), ("Regressor", 500), ("Classifier", 0.2)]
)
def test_validation_fraction_sets_aside_the_rows_that_one_machine_would(client, kind, size):
    y = SIGNAL if kind == "Regressor" else np.digitize(SIGNAL, [0, 1])
    params = PARAMS | {"validation_fraction": size}
    model = getattr(qw, f"DaskLGBM{kind}")(**params).fit(placed(client, X), placed(client, y))
    assert_same(model, getattr(qw, f"LGBM{kind}")(**params).fit(X, y))


def test_validation_fraction_sets_aside_the_queries_that_one_machine_would(client):
    y, sizes = np.digitize(SIGNAL, [0, 1]), np.full(N_ROWS // 20, 20)
    params = PARAMS | {"validation_fraction": 0.2}
    group = placed(client, sizes, [n_rows // 20 for n_rows in CHUNKS])
    model = qw.DaskLGBMRanker(**params).fit(placed(client, X), placed(client, y), group=group)
    assert_same(model, qw.LGBMRanker(**params).fit(X, y, group=sizes))

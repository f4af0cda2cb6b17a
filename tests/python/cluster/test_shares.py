"""Results do not depend on how rows are dealt to ranks, which here are threads on loopback."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_jobs import draw_job
from ranks import free_ports, table, trees

import quickwood as qw
from quickwood._core import _cluster


def together(size, work):
    """Returns what `work(cluster)` gives on each rank."""

    def rank_main(rank):
        machines = [f"rank={rank}", f"127.0.0.1:{port}", *["127.0.0.1:0"] * (size - 1)]
        cluster = _cluster.Cluster({"machines": machines, "time_out": 2, "verbosity": -1}, "secret")
        with _cluster.using(cluster):
            return work(cluster)

    with free_ports(1) as (port,), ThreadPoolExecutor(size) as pool:
        return list(pool.map(rank_main, range(size)))


def train_share(job, cluster, pieces):
    """`pieces` are this rank's stretches of queries, or of rows if there are no queries."""
    sizes = job.dataset.get("group", np.ones(len(job.y), int))
    starts = np.append(0, np.cumsum(sizes))
    queries = np.concatenate([np.arange(0), *(np.arange(*piece) for piece in pieces)])
    runs = [(starts[first], starts[end] - starts[first]) for first, end in pieces]
    rows = np.concatenate([np.arange(0), *(first + np.arange(n) for first, n in runs)])
    fields = dict(job.dataset)
    for name in fields.keys() & {"weight", "position"}:
        fields[name] = fields[name][rows]
    if "init_score" in fields:
        fields["init_score"] = fields["init_score"].reshape(-1, len(job.y))[:, rows].ravel()
    if "group" in fields:
        fields["group"] = sizes[queries]
    dataset = qw.Dataset(job.x[rows], job.y[rows], **fields)
    dataset._distribute(cluster, runs)
    return trees(
        qw.train(job.params | {"device_type": "cpu", "num_threads": 1}, dataset, job.rounds)
    )


def check_job(seed, folder, monkeypatch):
    job, rng = draw_job(seed, folder), np.random.default_rng(seed)
    if "group" in job.dataset:  # an empty query between two ranks' rows has no one place
        job.dataset["group"] = job.dataset["group"][job.dataset["group"] > 0]
    n_items = len(job.dataset.get("group", job.y))
    cuts = [0, *np.sort(rng.integers(0, n_items + 1, 5)), n_items]
    size = int(rng.integers(2, 5))
    owners = rng.integers(0, size, 6)
    monkeypatch.setenv("QUICKWOOD_DIVIDE_BYTES", str(seed % 2 << 30))

    def work(cluster):
        own = np.flatnonzero(owners == cluster.rank)
        return train_share(job, cluster, [(cuts[i], cuts[i + 1]) for i in own])

    expected = trees(job.train(device_type="cpu")).splitlines()
    for found in together(size, work):
        assert found.splitlines() == expected


@pytest.mark.parametrize("seed", range(24))
def test_interleaved_shares(seed, tmp_path, monkeypatch):
    check_job(seed, tmp_path, monkeypatch)


@pytest.mark.large
@pytest.mark.parametrize("seed", range(24, 600))
def test_many_more_interleaved_shares(seed, tmp_path, monkeypatch):
    check_job(seed, tmp_path, monkeypatch)


# ---- The rest of the interface -------------------------------------------------------------------

X, SIGNAL, _ = table(900, 1)
PARAMS = {"num_leaves": 6, "device_type": "cpu", "num_threads": 1, "verbosity": -1}


def same_on_all(work, cuts=(0, 600, 600, 900)):
    """`work(rows)` must give on each of three ranks what it gives for all rows."""
    expected = work(slice(0, len(X)))
    found = together(3, lambda cluster: work(slice(*cuts[cluster.rank : cluster.rank + 2])))
    assert found == [expected] * 3
    return expected


def test_cross_validation():
    def work(rows):
        fold = np.arange(len(X))[rows] % 3
        folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
        return qw.cv(PARAMS, qw.Dataset(X[rows], SIGNAL[rows]), 3, folds=folds)

    assert len(same_on_all(work)["valid l2-mean"]) == 3


@pytest.mark.parametrize("objective", ["binary", "regression", "lambdarank"])
def test_cross_validation_with_its_own_folds(objective):
    def work(rows):
        group = [10] * (len(X[rows]) // 10) if objective == "lambdarank" else None
        dataset = qw.Dataset(X[rows], SIGNAL[rows] > 1, group=group)
        params = PARAMS | {"objective": objective}
        return qw.cv(params, dataset, 3, nfold=3, stratified=objective == "binary")

    same_on_all(work)


def test_searches():
    trials = [PARAMS, PARAMS | {"early_stopping_round": 1, "learning_rate": 1.9}]

    def work(rows):
        dataset = qw.Dataset(X[rows], SIGNAL[rows])
        boosters = qw.train_many(trials, dataset, 4, dataset.create_valid(X[rows], -SIGNAL[rows]))
        results = qw.cv_many(trials, dataset, 4, nfold=2, stratified=False)
        return [(trees(b), b.best_iteration, b.best_score) for b in boosters], results

    assert [best for _, best, _ in same_on_all(work)[0]] == [0, 2]


def test_round_by_round_with_changes_and_a_rollback():
    def work(rows):
        dataset = qw.Dataset(X[rows], SIGNAL[rows])
        booster = qw.Booster(PARAMS, dataset)
        booster.update()
        booster.reset_parameter({"learning_rate": 0.5, "bagging_fraction": 0.5, "bagging_freq": 1})
        booster.update()
        booster.rollback_one_iter()
        dataset.set_label(-SIGNAL[rows]).set_weight(np.abs(X[rows, 0]))
        booster.update()
        booster.update(dataset.subset(range(0, len(X[rows]), 2)))
        return trees(booster), booster.eval(dataset.create_valid(X[rows], SIGNAL[rows]), "other")

    assert same_on_all(work)[0].count("Tree=") == 3


@pytest.mark.parametrize("flaw", [None, np.nan])
def test_a_round_that_fails_on_one_rank_can_be_tried_again(flaw):
    def objective(scores, dataset):
        return scores - dataset.get_label(), np.ones(len(scores))

    def work(rows):
        def flawed(scores, dataset):
            gradients, hessians = objective(scores, dataset)
            return gradients * (flaw if rows.stop == len(X) else 1), hessians

        booster = qw.Booster(PARAMS, qw.Dataset(X[rows], SIGNAL[rows]))
        booster.update(fobj=objective)
        with pytest.raises((TypeError, qw.basic.LightGBMError), match=r"NoneType|finite|NaN|nan"):
            booster.update(fobj=flawed)
        booster.update(fobj=objective)
        return trees(booster)

    assert same_on_all(work, (0, 100, 600, 900)).count("Tree=") == 2


def test_a_custom_metric_is_averaged_by_rows_so_that_all_stop_together():
    def hits(scores, dataset):
        is_close = np.abs(scores - dataset.get_label()) < 1 if len(scores) else [np.nan]
        return "hits", np.mean(is_close), True

    def work(rows):
        dataset, history = qw.Dataset(X[rows], SIGNAL[rows]), {}
        options = {"valid_sets": [dataset.create_valid(X[rows], 0 * SIGNAL[rows] + 2)]}
        options["callbacks"] = [qw.record_evaluation(history), qw.early_stopping(2, verbose=False)]
        model = qw.train(PARAMS | {"metric": "None"}, dataset, 50, feval=hits, **options)
        return model.best_iteration, np.round(history["valid_0"]["hits"], 12).tolist()

    assert len(same_on_all(work)[1]) < 50


def test_estimators_see_all_classes_and_all_rows():
    pytest.importorskip("sklearn")
    y = np.where(np.arange(len(X)) > 800, "late", np.where(SIGNAL > 1, "high", "low"))

    def first_row(y_true, y_pred):
        return "first row", y_pred[0, 0], True

    def work(rows):
        model = qw.LGBMClassifier(n_estimators=2, class_weight={"late": 3}, **PARAMS)
        model.fit(X[rows], y[rows], eval_X=X[rows], eval_y=y[rows], eval_metric=first_row)
        return trees(model.booster_), model.classes_.tolist(), model.evals_result_

    assert same_on_all(work)[1] == ["high", "late", "low"]


def test_batches():
    def work(rows):
        dataset = qw.Dataset(lambda: np.array_split(X[rows], 3), SIGNAL[rows])
        return trees(qw.train(PARAMS, dataset, 2))

    assert "split_feature" in same_on_all(work)


@pytest.mark.parametrize("form", ["one file", "own files", "saved"])
def test_files(tmp_path, form):
    def work(rows):
        path = tmp_path / f"{rows.start}-{rows.stop}.csv"
        np.savetxt(path, np.c_[SIGNAL, X][slice(None) if form == "one file" else rows], "%.6g", ",")
        params = PARAMS | {"pre_partition": form != "one file"}
        dataset = qw.Dataset(path, params=params)
        if form == "saved":
            dataset.save_binary(path.with_suffix(".bin"))
            dataset = qw.Dataset(path.with_suffix(".bin"), params=params)
        return trees(qw.train(params, dataset, 2))

    assert "split_feature" in same_on_all(work, (0, 100, 600, 900))


def test_ranks_may_give_their_rows_in_different_forms(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def work(rows):
        data = arrow.table(dict(zip("abcdefg", X[rows].T, strict=True)))
        if rows.start:  # the rank without rows is among these
            parquet.write_table(data, path := tmp_path / f"{rows.stop}.parquet")
        return trees(qw.train(PARAMS, qw.Dataset(path if rows.start else data, SIGNAL[rows]), 2))

    assert "split_feature" in same_on_all(work)


def errors(work):
    """What `work(rank, rows)` raises on each of two ranks."""

    def fail(cluster):
        with pytest.raises(qw.basic.LightGBMError) as caught:
            work(cluster.rank, slice(450 * cluster.rank, 450 * (cluster.rank + 1)))
        return str(caught.value)

    return together(2, fail)


@pytest.mark.parametrize("form", ["text", "saved"])
def test_files_of_their_own_are_not_taken_for_a_shared_one(tmp_path, form):
    def work(rank, rows):
        path = tmp_path / f"{rank}.data"
        if form == "text":
            np.savetxt(path, np.c_[SIGNAL, X][rows], "%+.3e", ",")
        else:
            qw.Dataset(X[rows], SIGNAL[rows], params=PARAMS).save_binary(path)
        qw.train(PARAMS, qw.Dataset(path), 1)

    assert all("different files, though pre_partition is false" in said for said in errors(work))


def own_file(path, texts):
    path.write_text("y,x\n" + "".join(f"{i % 2},{texts[i % 2]}\n" for i in range(60)))
    return qw.Dataset(path, params=PARAMS | {"pre_partition": True, "header": True})


@pytest.mark.parametrize(
    "texts", [(["1 kg", "2 kg"], ["1 lb", "2 lb"]), (["13/01/2024"] * 2, ["01/13/2024"] * 2)]
)
def test_files_of_their_own_must_agree_on_units_and_dates(tmp_path, texts):
    def work(rank, rows):
        qw.train(PARAMS, own_file(tmp_path / f"{rank}.csv", texts[rank]), 1)

    assert all("in another machine's file" in said for said in errors(work))


def test_one_file_shows_the_others_the_order_of_dates(tmp_path):
    def work(rows):
        texts = ["02/01/2024", "01/02/2024" if rows.start else "13/02/2024"]
        model = qw.train(PARAMS, own_file(tmp_path / f"{rows.start}.csv", texts), 1)
        return model.model_to_string().split("feature_infos=")[1].split()[0]

    assert same_on_all(work, (0, 100, 900)) == "[1704153600:1707782400]"


def test_ranks_must_continue_the_same_model():
    bases = [qw.train(PARAMS, qw.Dataset(X, sign * SIGNAL), 2) for sign in (1, -1)]

    def work(rank, rows):
        qw.train(PARAMS, qw.Dataset(X[rows], SIGNAL[rows]), 1, init_model=bases[rank])

    assert all("different models to continue" in said for said in errors(work))


def test_ranks_must_force_the_same_splits(tmp_path):
    def work(rank, rows):
        (path := tmp_path / f"{rank}.json").write_text(f'{{"feature": 0, "threshold": {rank}}}')
        qw.train(PARAMS | {"forced_splits": path}, qw.Dataset(X[rows], SIGNAL[rows]), 1)

    assert all("different files of forced splits" in said for said in errors(work))


def test_one_rank_may_change_its_threads():
    def work(rows):
        booster = qw.Booster(PARAMS, qw.Dataset(X[rows], SIGNAL[rows]))
        booster.reset_parameter({"num_threads": 1 if rows.start else 2}).update()
        return trees(booster)

    assert "split_feature" in same_on_all(work)


def same_when_listed(work, monkeypatch):
    """`work(params, rows)` must give on two ranks, which `params` list, what it gives for all."""
    monkeypatch.setenv("QUICKWOOD_CLUSTER_TOKEN", "secret")

    def rank_main(rank):
        listed = {"machines": [f"127.0.0.1:{port}" for port in ports], "port": ports[rank]}
        return work(PARAMS | listed | {"time_out": 2}, slice(450 * rank, 450 * (rank + 1)))

    with free_ports(2) as ports, ThreadPoolExecutor(2) as pool:
        assert list(pool.map(rank_main, range(2))) == [work(PARAMS, slice(None))] * 2


def test_a_dataset_built_before_the_machines_were_named_is_built_again(monkeypatch):
    def work(params, rows):
        dataset = qw.Dataset(X[rows], SIGNAL[rows], params=PARAMS, free_raw_data=False)
        return trees(qw.train(params, dataset.construct(), 2))

    same_when_listed(work, monkeypatch)
    dataset = qw.Dataset(X, SIGNAL, params=PARAMS).construct()
    with pytest.raises(qw.basic.LightGBMError, match="Cannot set the machines after freed raw"):
        qw.train(PARAMS | {"num_machines": 2}, dataset, 1)
    with pytest.raises(qw.basic.LightGBMError, match="built on this machine alone"):
        qw.train(PARAMS | {"num_machines": 2}, dataset.create_valid(X, SIGNAL), 1)


@pytest.mark.parametrize("listed", [{"machines": "127.0.0.1:1"}, {"machine_list_file": "absent"}])
def test_a_built_dataset_still_serves_one_machine_of_a_list(listed):
    dataset = qw.Dataset(X, SIGNAL, params=PARAMS).construct()
    alone = qw.train(PARAMS | listed | {"num_machines": 1}, dataset, 2)
    assert trees(alone) == trees(qw.train(PARAMS, dataset, 2))


def test_datasets_that_joined_on_their_own_work_together(monkeypatch):
    def work(params, rows):
        left, right, valid = (
            qw.Dataset(part, SIGNAL[rows], params=params, free_raw_data=False).construct()
            for part in (X[rows, :3], X[rows, 3:], -X[rows])
        )
        model = qw.train(params, left.add_features_from(right), 2, valid_sets=[valid])
        return trees(model), dict(model.best_score)

    same_when_listed(work, monkeypatch)


def test_set_network():
    def rank_main(rank):
        booster = qw.Booster(model_str=model.model_to_string())
        booster.set_network([f"127.0.0.1:{port}" for port in ports], ports[rank], 2, 2)
        try:
            return trees(
                qw.train(PARAMS, qw.Dataset(*(a[450 * rank :][:450] for a in (X, SIGNAL))), 2)
            )
        finally:
            booster.free_network()

    model = qw.train(PARAMS, qw.Dataset(X, SIGNAL), 2)
    with free_ports(2) as ports, ThreadPoolExecutor(2) as pool:
        assert list(pool.map(rank_main, range(2))) == [trees(model)] * 2


@pytest.mark.parametrize("field", ["weight", "init_score", "group"])
def test_a_field_that_one_rank_lacks_is_an_error(field):
    def work(rank, rows):
        values = [450] if field == "group" else np.full(450, 2.0)
        dataset = qw.Dataset(X[rows], SIGNAL[rows], **{field: values} if rank else {})
        qw.train(PARAMS, dataset, 1)

    for message in errors(work):
        assert re.search("weight|score|quer|group", message), message

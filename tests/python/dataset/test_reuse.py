"""A Dataset that has been used gives the next run what a new one would."""

import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

import quickwood
from quickwood import Dataset
from quickwood.basic import LightGBMError

P = {"verbose": -1, "num_threads": 1, "device_type": "cpu", "num_leaves": 7, "learning_rate": 0.5}
RNG = np.random.default_rng(0)
X, V = (np.c_[RNG.normal(size=(n, 3)), RNG.integers(0, 8, n)] for n in (600, 200))
Y, Z = (2 * x[:, 0] + x[:, 3] % 2 for x in (X, V))
EARLIER = [
    {"max_bin": 15},
    {"zero_as_missing": True},
    {"categorical_feature": [3]},
    {"ignore_column": "0"},
    {"bin_construct_sample_cnt": 100},
]


def trained(data, params=(), **options):
    return quickwood.train({**P, **dict(params)}, data, 5, **options)


def assert_as_new(data, params=()):
    assert_array_equal(trained(data, params).predict(V), trained(Dataset(X, Y), params).predict(V))


@pytest.mark.parametrize("earlier", EARLIER, ids=lambda params: next(iter(params)))
def test_a_run_leaves_no_parameters(earlier):
    kept, freed = Dataset(X, Y, free_raw_data=False), Dataset(X, Y)
    for params in (earlier, {}, earlier):
        assert_as_new(kept, params)
    assert kept.params == {}
    assert_as_new(freed, earlier)
    with pytest.raises(LightGBMError, match=f"earlier run.*{next(iter(earlier))}"):
        trained(freed)
    with pytest.raises(LightGBMError, match=f"earlier run.*{next(iter(earlier))}"):
        trained(freed, init_model=trained(Dataset(X, Y)))
    assert trained(freed, init_model=trained(freed, earlier)).num_trees() == 10
    assert_as_new(freed, earlier)


@pytest.mark.parametrize("frees", [False, True])
@pytest.mark.parametrize("earlier", [{"linear_tree": True}, {"max_bin": 255, "bundle": False}])
def test_bins_that_serve_the_next_run_too(earlier, frees):
    data = Dataset(X, Y, free_raw_data=frees)
    trained(data, earlier)
    assert_as_new(data)
    assert_as_new(data, {"seed": 3})


@pytest.mark.parametrize("frees", [False, True])
def test_a_search_over_seeds_on_sampled_rows(frees):
    data = Dataset(X, Y, free_raw_data=frees)
    for seed in (None, 1, 2):
        assert_as_new(data, {"seed": seed, "subsample_for_bin": 100, "feature_fraction": 0.5})


def test_another_data_seed_samples_other_rows():
    kept, freed = Dataset(X, Y, free_raw_data=False), Dataset(X, Y)
    first, second = ({"data_seed": seed, "subsample_for_bin": 100} for seed in (2, 3))
    for data, params in ((kept, first), (kept, second), (freed, first)):
        assert_as_new(data, params)
    with pytest.raises(LightGBMError, match="data_random_seed"):
        trained(freed, second)


def test_fields_outlast_new_bins():
    data = Dataset(X, -Y, weight=np.abs(Y), free_raw_data=False).construct()
    data.set_label(Y).set_weight(None)
    for max_bin in (15, 31):
        assert_as_new(data, {"max_bin": max_bin})


@pytest.mark.parametrize("kind", ["reference", "alone", "subsets"])
def test_validation_sets_follow_new_bins(kind):
    train = Dataset(X, Y, free_raw_data=False)
    valid = Dataset(V, Z, reference=train if kind == "reference" else None)
    if kind == "subsets":
        whole = Dataset(np.r_[X, V], np.r_[Y, Z], free_raw_data=False)
        train, valid = whole.subset(range(600)), whole.subset(range(600, 800))
    for params in ({}, {"max_bin": 15}, {"linear_tree": True}, {}):
        model = trained(train, params, valid_sets=[valid])
        error = np.mean((model.predict(V) - Z) ** 2)
        assert model.best_score["valid_0"]["l2"] == pytest.approx(error, rel=1e-4)


def test_a_validation_set_trains_on_its_own_bins():
    one, other = Dataset(X, Y, free_raw_data=False), Dataset(V, Z, free_raw_data=False)
    trained(other, valid_sets=[one])
    model = trained(one, valid_sets=[other])
    assert_array_equal(model.predict(V), trained(Dataset(X, Y)).predict(V))


def test_a_subset_of_other_rows_stays_one_of_those():
    model = trained(Dataset(X, Y), valid_sets=[Dataset(V, Z).subset(range(50))])
    error = np.mean((model.predict(V[:50]) - Z[:50]) ** 2)
    assert model.best_score["valid_0"]["l2"] == pytest.approx(error, rel=1e-5)


def test_a_validation_set_has_the_parameters_of_its_reference():
    valid = Dataset(V, Z, reference=Dataset(X, Y, params={"max_bin": 100}))
    assert valid.get_params() == valid.construct().get_params() == {"max_bin": 100}


def test_a_subset_is_in_the_order_asked_for():
    rows = np.random.default_rng(3).permutation(600)[:400]
    assert_array_equal(Dataset(X, Y).subset(rows).construct().get_label(), Y[rows].astype("f"))
    part = Dataset(X, np.zeros(600)).subset(rows).set_label(Y[rows])
    assert np.mean((trained(part).predict(X) - Y) ** 2) < 0.5


def test_a_subset_does_not_cut_queries_apart():
    data = Dataset(X, Y, group=[2, 3, 595])
    assert data.subset([4, 2, 3, 0, 1]).construct().get_group().tolist() == [3, 2]
    scattered = data.subset([4, 0, 2, 1]).construct()
    assert scattered.get_group().tolist() == [2, 2]
    with pytest.raises(LightGBMError, match="sorted"):
        scattered.set_label([1, 2, 3, 4])


@pytest.mark.parametrize("folds", [None, KFold(3, shuffle=True, random_state=0)])
@pytest.mark.parametrize("objective", ["l2", "binary", lambda s, d: (s - d.label, np.ones_like(s))])
def test_cv_keeps_queries_whole(objective, folds):
    sizes = set()

    def note(_, data):
        sizes.update(data.get_group().tolist())
        return "nothing", 0.0, False

    data = Dataset(X, Y > 0, group=[15] * 40)
    quickwood.cv({**P, "objective": objective}, data, 1, folds, feval=note, eval_train_metric=True)
    assert sizes == {15}


@pytest.mark.parametrize("frees", [False, True])
def test_threads_share_datasets_that_are_not_built(frees):
    base = trained(Dataset(X, Y))
    searches = [
        ({} if frees else {"max_bin": 20 + i % 2}, (None, base)[i % 3 > 1]) for i in range(6)
    ]

    def score(data, valid, params, init_model):
        return trained(data, params, valid_sets=[valid], init_model=init_model).best_score

    expected = [score(Dataset(X, Y), Dataset(V, Z), *search) for search in searches]
    with ThreadPoolExecutor(6) as pool:
        for _ in range(15):
            sets = Dataset(X, Y, free_raw_data=frees), Dataset(V, Z)
            assert [
                f.result() for f in [pool.submit(score, *sets, *s) for s in searches]
            ] == expected


RARE = np.c_[X[:, :2], np.arange(600) < 8, np.arange(600) >= 550]
RARE_Y = RARE[:, 0] + 30 * RARE[:, 2] + 10 * RARE[:, 3]


@pytest.mark.parametrize("is_subset", [False, True])
@pytest.mark.parametrize("later", [{}, {"min_data": 5}, {"min_data": 5, "feature_fraction": 0.7}])
def test_a_lower_leaf_size_finds_the_rare_columns(is_subset, later):
    data, valid = Dataset(RARE.copy(), RARE_Y), Dataset(RARE.copy(), RARE_Y)
    first = trained(data, {"min_data_in_leaf": 200}, valid_sets=[valid])
    assert first.feature_importance()[2:].tolist() == [0, 0]
    model = trained(data.subset(range(600)) if is_subset else data, later, valid_sets=[valid])
    assert (model.feature_importance()[2:] > 0).tolist() == [bool(later), True]
    assert_array_equal(model.predict(RARE), trained(Dataset(RARE, RARE_Y), later).predict(RARE))


def test_a_lower_leaf_size_where_no_column_is_rare():
    assert_as_new(Dataset(X, Y).construct(), {"min_child_samples": 2})


def test_rare_columns_are_not_taken_from_data_that_has_changed():
    rows = RARE.copy()
    data = Dataset(rows, RARE_Y).construct()
    rows[:] = rows[::-1]
    with pytest.raises(LightGBMError, match="data has changed"):
        trained(data, {"min_data": 5})
    assert trained(data).num_trees() == 5


def stored(data, form, folder):
    if form == "pickle":
        return pickle.loads(pickle.dumps(data))
    data.save_binary(folder / "rows.bin")
    return Dataset(folder / "rows.bin")


@pytest.mark.parametrize("form", ["file", "pickle"])
def test_a_stored_dataset_refuses_just_the_leaf_sizes_that_lack_columns(form, tmp_path):
    data = stored(Dataset(RARE, RARE_Y, params={"min_data": 200}).construct(), form, tmp_path)
    data.params.clear()
    for lacking in ({}, {"min_data": 50}):
        with pytest.raises(LightGBMError, match="min_data_in_leaf"):
            trained(data, lacking)
    models = (trained(rows, {"min_data": 51}) for rows in (data, Dataset(RARE, RARE_Y)))
    assert_array_equal(*(model.predict(RARE) for model in models))


def test_a_constant_column_is_never_missed(tmp_path):
    rows = np.c_[X, np.ones(600), np.zeros(600), np.full(600, np.nan)]
    data, alive = Dataset(rows, Y).construct(), weakref.ref(rows)
    expected = trained(Dataset(rows, Y), {"min_data": 2}).predict(rows)
    for same in (data, stored(data, "file", tmp_path)):
        assert_array_equal(trained(same, {"min_data": 2}).predict(rows), expected)
    del rows
    assert alive() is None


@pytest.mark.parametrize(
    ("later", "frees"),
    [
        ({"feature_fraction_bynode": 0.5}, False),
        ({"feature_fraction_bynode": 0.5}, True),
        ({"extra_trees": True}, True),
        ({"feature_fraction": 0.5}, True),
        *(
            pytest.param({**later, "device_type": "cuda"}, True, marks=pytest.mark.gpu)
            for later in ({"feature_fraction": 0.5}, {"extra_trees": True}, {})
        ),
    ],
)
def test_a_higher_leaf_size_draws_no_rare_columns(later, frees):
    x = RARE[:, [2, 0, 3, 1]]
    data = Dataset(x, RARE_Y, free_raw_data=frees)
    trained(data, {"min_data": 5})
    models = (trained(rows, {**later, "min_data": 60}) for rows in (data, Dataset(x, RARE_Y)))
    assert_array_equal(*(model.predict(x) for model in models))


@pytest.mark.parametrize("is_built", [False, True])
def test_two_lists_of_categorical_columns_must_agree(is_built):
    def data():
        made = Dataset(X, Y, feature_name=list("abcd"), categorical_feature=["d"])
        return made.construct() if is_built else made

    for same in ([3], "3", ["d"], "name:d"):
        model = trained(data(), {"categorical_feature": same})
        assert_array_equal(model.predict(V), trained(data()).predict(V))
    with pytest.raises(LightGBMError, match="only once"):
        trained(data(), {"categorical_feature": [2, 3]})


def test_errors_name_the_row_of_the_whole_data():
    params, labels = {**P, "objective": "poisson"}, np.where(np.arange(600) == 487, -1, 1)
    with pytest.raises(LightGBMError, match="row 487 has -1"):
        quickwood.cv(params, Dataset(X, labels), 1, stratified=False)
    nested = Dataset(X, labels).subset(range(599, 300, -1)).subset(range(100, 200))
    with pytest.raises(LightGBMError, match="row 487 has -1"):
        trained(nested, params)

    def objective(scores, data):
        return np.where(data.get_label() < 0, np.nan, scores), np.ones_like(scores)

    with pytest.raises(LightGBMError, match="gradient of row 487 "):
        quickwood.cv({**P, "objective": objective}, Dataset(X, labels), 1, stratified=False)

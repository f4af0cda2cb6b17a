"""The scores that a Dataset keeps for a model that was trained on other bins."""

import pickle

import numpy as np
import pytest
from device_producers import DLPackArray

import quickwood

PARAMS = {"objective": "multiclass", "num_class": 3, "verbosity": -1, "device_type": "cpu"}
RNG = np.random.default_rng(0)
X, OFFSETS = RNG.normal(size=(300, 4)), RNG.normal(size=(300, 3))
Y = X[:, :3].argmax(axis=1)
ROWS = np.arange(0, 300, 3)


@pytest.fixture(scope="module")
def base():
    other = RNG.normal(size=(500, 4))
    return quickwood.train(PARAMS, quickwood.Dataset(other, other[:, :3].argmax(axis=1)), 3)


def first_scores(dataset, base):
    seen = []

    def objective(scores, _):
        seen.append(scores.copy())
        return scores, np.ones_like(scores)

    quickwood.train({**PARAMS, "objective": objective}, dataset, 1, init_model=base)
    return seen[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_text_file_is_scored(base, tmp_path, encoding):
    path = tmp_path / "rows.csv"
    lines = (",".join(map(repr, row)) for row in np.column_stack([Y, X]).tolist())
    path.write_text("\n".join(lines), encoding=encoding)
    scores = first_scores(quickwood.Dataset(path, init_score=OFFSETS), base)
    np.testing.assert_allclose(scores, base.predict(X, raw_score=True) + OFFSETS, atol=1e-12)


def test_batches_are_scored_as_one_table(base):
    dataset = quickwood.Dataset(lambda: iter(np.split(X, [0, 70, 200])), Y, init_score=OFFSETS)
    expected = base.predict(X, raw_score=True, init_score=OFFSETS)
    np.testing.assert_array_equal(first_scores(dataset, base), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("n_parts", [1, 3])
@pytest.mark.parametrize("put", [np.asarray, DLPackArray])
def test_rows_on_a_gpu_are_scored_alike(base, n_parts, put):
    parts = [DLPackArray(part) for part in np.split(X, n_parts)]
    data = parts[0] if n_parts == 1 else lambda: iter(parts)
    dataset = quickwood.Dataset(data, Y, init_score=put(OFFSETS))
    expected = base.predict(X, raw_score=True, init_score=OFFSETS)
    np.testing.assert_array_equal(first_scores(dataset.subset(ROWS), base), expected[ROWS])


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize("has_own_offsets", [False, True])
def test_a_subset_inherits_the_scores(base, is_built, has_own_offsets):
    part = quickwood.Dataset(X, Y, init_score=OFFSETS, free_raw_data=False).subset(ROWS)
    offsets = OFFSETS[ROWS]
    if has_own_offsets:
        part.set_init_score(offsets := offsets + 1)
    scores = first_scores(part.construct() if is_built else part, base)
    np.testing.assert_allclose(scores, base.predict(X[ROWS], raw_score=True) + offsets, atol=1e-12)


def test_the_rows_of_a_subset_are_a_list_only_when_read():
    part = quickwood.Dataset(X, Y).subset(ROWS[::-1])
    assert not any(isinstance(value, list) for value in vars(part).values())
    assert pickle.loads(pickle.dumps(part)).used_indices == ROWS[::-1].tolist()
    assert part.used_indices is part.used_indices
    part.used_indices = [4, 2]
    assert part.used_indices == [4, 2]


def test_a_subset_that_was_pickled_with_a_list_opens():
    state = quickwood.Dataset(X, Y).subset(ROWS).__getstate__()
    state.pop("_used_indices", None)
    part = quickwood.Dataset.__new__(quickwood.Dataset)
    part.__setstate__({**state, "used_indices": [1, 5]})
    assert part.used_indices == [1, 5]
    assert part.construct().get_label().tolist() == Y[[1, 5]].tolist()


def test_a_text_file_with_initial_scores_gives_the_model_of_its_matrix(base, tmp_path):
    np.savetxt(path := tmp_path / "rows.csv", np.column_stack([Y, X]), delimiter=",")
    sets = quickwood.Dataset(path, init_score=OFFSETS), quickwood.Dataset(X, Y, init_score=OFFSETS)
    models = (quickwood.train(PARAMS, dataset, 2, init_model=base) for dataset in sets)
    np.testing.assert_array_equal(*(model.predict(X) for model in models))

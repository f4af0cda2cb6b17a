"""Editing or rolling back in every round keeps the scores exact, at a cost that does not grow."""

import numpy as np
import pytest

import quickwood as qw

X = np.random.default_rng(0).normal(size=(120, 3))
Y = 3 * X[:, 0] + X[:, 1]
PARAMS = {"num_leaves": 3, "max_bin": 15, "learning_rate": 0.01, "verbosity": -1}


def shrink_leaf(booster, n_back):
    tree = max(booster.num_trees() - 1 - n_back, 0)
    booster.set_leaf_output(tree, 0, 0.9 * booster.get_leaf_output(tree, 0))


def take_back(booster, count):
    for _ in range(count):
        booster.update()
    booster.eval_valid()
    for _ in range(count):
        booster.rollback_one_iter()


CHANGES = {
    "edit": lambda booster, _: shrink_leaf(booster, 0),
    "edit_near_the_end": lambda booster, turn: shrink_leaf(booster, 3 * (turn % 2)),
    "rollback": lambda booster, _: take_back(booster, 1),
    "rollback_several": lambda booster, turn: take_back(booster, 1 + turn % 2),
}


def started(params, label=Y):
    booster = qw.Booster(PARAMS | params, qw.Dataset(X, label, params=PARAMS | params))
    booster.add_valid(qw.Dataset(X[:50], label[:50], reference=booster.train_set), "valid")
    return booster


def scores_of(booster):
    found = []

    def keep(scores, _):
        found.append(scores)
        return "kept", 0, False

    booster.eval_train(keep)
    booster.eval_valid(keep)
    return found


@pytest.mark.parametrize("change", CHANGES)
def test_late_rounds_replay_no_more_trees_than_early_ones(emulator, change):
    booster, uploaded = started({"device_type": "cuda", "num_leaves": 2}), []
    for turn in range(40):
        emulator.reset("uploaded_bytes")  # each tree that is replayed goes to the card
        booster.update()
        CHANGES[change](booster, turn)
        booster.eval_valid()
        uploaded.append(emulator.get("uploaded_bytes"))
    assert sum(uploaded[-10:]) < 1.05 * sum(uploaded[12:22])
    assert np.array_equal(scores_of(booster)[0], booster.predict(X))


def shrink_first(booster):
    booster.set_leaf_output(0, 0, 0.99 * booster.get_leaf_output(0, 0))


def shrink_first_and_take_back(booster):
    shrink_first(booster)
    take_back(booster, 1)


@pytest.mark.parametrize(
    ("params", "change"),
    [
        ({}, shrink_first),
        ({}, shrink_first_and_take_back),
        ({"boosting": "dart", "skip_drop": 0, "max_drop": 1, "drop_rate": 1}, shrink_first),
        (
            {"boosting": "dart", "skip_drop": 0, "max_drop": 2, "uniform_drop": True},
            lambda booster: take_back(booster, 1),
        ),
    ],
    ids=["edit", "edit_and_rollback", "dart_edit", "dart_rollback"],
)
def test_changes_to_early_trees_replay_no_later_ones(emulator, params, change):
    def cost_after(n_rounds):
        for _ in range(n_rounds):
            booster.update()
        booster.eval_valid()
        change(booster)
        emulator.reset("uploaded_bytes")
        for _ in range(8):
            booster.update()
            change(booster)
            booster.eval_valid()
        return emulator.get("uploaded_bytes")

    booster = started(params | {"device_type": "cuda", "num_leaves": 2})
    early, late = cost_after(70), cost_after(90)
    assert late < 1.15 * early
    assert np.allclose(scores_of(booster)[0], booster.predict(X), rtol=0, atol=1e-12)
    assert np.allclose(scores_of(booster)[1], booster.predict(X[:50]), rtol=0, atol=1e-12)


@pytest.mark.gpu
def test_subtracted_trees_round_alike_on_both_devices():
    def scores_on(device):
        booster = started({"device_type": device, "num_leaves": 2})
        for n_rounds, change in ((70, shrink_first), (7, qw.Booster.rollback_one_iter), (1, id)):
            for _ in range(n_rounds):
                booster.update()
                booster.eval_valid()
            change(booster)
        return np.concatenate(scores_of(booster))

    assert np.array_equal(scores_on("cuda"), scores_on("cpu"))


def test_a_huge_leaf_leaves_no_trace():
    booster = started({"device_type": "cpu"})
    for _ in range(80):
        booster.update()
    for value in (1e30, booster.get_leaf_output(0, 0)):
        booster.set_leaf_output(0, 0, value)
        training, _ = scores_of(booster)
    assert np.array_equal(training, booster.predict(X))


@pytest.mark.parametrize(
    "params",
    [{}, {"objective": "multiclass", "num_class": 3}, {"boosting": "rf", "feature_fraction": 0.7}],
    ids=["plain", "classes", "forest"],
)
def test_scores_stay_those_of_prediction_through_any_changes(params):
    booster = started(params | {"device_type": "cpu"}, np.digitize(Y, [-1, 1]))
    random = np.random.default_rng(1)
    for turn in range(60):
        booster.update()
        if random.random() < 0.2:
            shrink_leaf(booster, random.integers(booster.num_trees()))
        else:
            CHANGES[random.choice(list(CHANGES))](booster, turn)
        training, valid = scores_of(booster)
        assert np.array_equal(training, booster.predict(X))
        assert np.array_equal(valid, booster.predict(X[:50]))


def test_new_initial_scores_reach_a_run_that_has_edited():
    booster = started({"device_type": "cpu"})
    for _ in range(4):
        booster.update()
        shrink_leaf(booster, 0)
    booster.train_set.set_init_score(np.full(len(Y), 100.0))
    assert np.allclose(scores_of(booster)[0], booster.predict(X) + 100)

"""Constraints that name their columns give the model of those that number them."""

import numpy as np
import pytest
from api_support import QUIET, fit, regression, trees

import quickwood as qw
from quickwood.basic import LightGBMError

X, Y = regression()
NAMES = ["age", "net price", "a,b]:1", "a", "7"]


def named(params):
    return fit(X, Y, params=params, feature_name=NAMES)


@pytest.mark.parametrize(
    ("key", "by_name", "by_number"),
    [
        ("monotone_constraints", {"a,b]:1": -1, "age": 1, "7": 1}, [1, 0, -1, 0, 1]),
        ("monotonic_cst", {"net price": np.int8(-1), "a": 0}, [0, -1, 0, 0, 0]),
        ("mc", "name: net_price : -1, age:1", [1, -1, 0, 0, 0]),
        ("monotone_constraints", {}, None),
        ("interaction_constraints", [["a,b]:1", "net price"], ("a", "7")], [[2, 1], [3, 4]]),
        ("interaction_constraints", "name:[age, a], [7]", [[0, 3], [4]]),
    ],
)
def test_names_give_the_same_model_file(key, by_name, by_number):
    assert named({key: by_name}).model_to_string() == named({key: by_number}).model_to_string()


def test_they_hold_in_every_way_to_train():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X, columns=NAMES)[NAMES[::-1]]
    params = {**QUIET, "mc": pd.Series({"age": -1}), "interaction_constraints": [frame.columns[2:]]}
    expected = trees(
        fit(frame, Y, params={"mc": [0, 0, 0, 0, -1], "interaction_constraints": [[2, 3, 4]]})
    )
    assert trees(fit(frame, Y, params=params)) == expected
    params["num_leaves"] = 7
    assert trees(qw.train_many([params], qw.Dataset(frame, Y), 4)[0]) == expected
    assert trees(qw.LGBMRegressor(n_estimators=4, **params).fit(frame, Y).booster_) == expected
    booster = qw.Booster(QUIET, qw.Dataset(frame, Y)).reset_parameter(params)
    for _ in range(4):
        booster.update()
    assert trees(booster) == expected


def test_columns_without_names_go_by_number():
    expected = trees(fit(X, Y, params={"mc": [-1, 1, 0, 0, 0]}))
    assert trees(fit(X, Y, params={"mc": {0: -1, "Column_1": 1}})) == expected
    with pytest.raises(LightGBMError, match='"age", but the columns have no names'):
        fit(X, Y, params={"mc": {"age": 1}})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"mc": {"agee": 1}}, '"agee", but no column is called that'),
        ({"mc": {0: 1}}, '"0", but no column'),
        ({"mc": {"age": 0.5}}, "-1, 0 or 1"),
        ({"mc": "name:age:2"}, "must be <= 1"),
        ({"mc": "name:age"}, "should look like name:age:1"),
        ({"mc": "name:age:1,age:-1"}, "two directions"),
        ({"mc": {"age": 1}, "objective": "l1"}, "Cannot use monotone_constraints"),
        ({"interaction_constraints": [["age", "size"]]}, '"size", but no column'),
        ({"interaction_constraints": "name:[age"}, "should look like"),
        ({"interaction_constraints": "name:age"}, "should look like"),
    ],
)
def test_mistakes_are_named(params, message):
    with pytest.raises((LightGBMError, ValueError), match=message):
        named(params)


def test_a_name_of_two_columns_is_refused():
    with pytest.raises(LightGBMError, match="several columns"):
        fit(X, Y, params={"mc": {"a": 1}}, feature_name=["a", "a", "b", "c", "d"])

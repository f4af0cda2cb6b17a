"""What other readers make of a model with several outputs."""

import json
import re

import numpy as np
import pytest
from several_outputs import OBJECTIVES, SHARED, SMALL, targets, train

import quickwood as qw
from quickwood.basic import LightGBMError

CASES = [{"objective": name} for name in OBJECTIVES]
CASES += [{"objective": "binary", "sigmoid": 0.7}, {"objective": "l2", "reg_sqrt": True}]


def own_line(model):
    return json.loads(re.search(r"(?m)^quickwood=(.*)$", model.model_to_string())[1])


@pytest.mark.parametrize("how", [{}, SHARED], ids=["own", "shared"])
@pytest.mark.parametrize("params", CASES, ids=str)
def test_lightgbm_applies_the_right_transform_or_none(params, how):
    lightgbm = pytest.importorskip("lightgbm")
    x, y = targets(params["objective"], unknown=0.1)
    model = train(params | how, x, y)
    text, raw = model.model_to_string(), model.predict(x, raw_score=True)
    theirs, ours = lightgbm.Booster(model_str=text), qw.Booster(model_str=text)
    np.testing.assert_array_equal(theirs.predict(x, raw_score=True), raw)
    is_plain = params["objective"] not in ("poisson", "gamma", "tweedie")
    is_understood = is_plain and "reg_sqrt" not in params
    np.testing.assert_allclose(theirs.predict(x), model.predict(x) if is_understood else raw, 1e-12)
    assert own_line(model)["version"] == (1 if is_understood else 2)
    np.testing.assert_allclose(
        theirs.predict(x[:20], pred_contrib=True), ours.predict(x[:20], pred_contrib=True), 0, 1e-9
    )
    np.testing.assert_array_equal(ours.predict(x), model.predict(x))
    assert ours.model_to_string() == text


def test_shared_classes_are_an_ordinary_multiclass_file():
    x, y = targets()
    model = train(SHARED | {"objective": "multiclass", "num_class": 3}, x, y.argmax(1))
    assert "\nobjective=multiclass num_class:3\n" in model.model_to_string()
    assert own_line(model)["version"] == 1
    assert "objective" not in own_line(model)


def test_the_dump_has_the_objective_of_the_file():
    labels = train({"objective": "binary"}, *targets("binary")).dump_model()
    assert labels["objective"] == "multiclassova num_class:3 sigmoid:1"
    assert "objective" not in train({"objective": "poisson"}, *targets("poisson")).dump_model()


def test_a_loaded_model_continues_with_its_objective():
    x, y = targets("poisson")
    base = qw.Booster(model_str=train({"objective": "poisson"}, x, y, 2).model_to_string())
    continued = qw.train(SMALL, qw.Dataset(x, y), 2, init_model=base)
    expected = train({"objective": "poisson"}, x, y, 4).predict(x)
    np.testing.assert_array_equal(continued.predict(x), expected)


def test_an_edited_objective_line_stands_and_a_damaged_one_is_refused():
    x, y = targets("binary")
    model = train({"objective": "binary"}, x, y)
    text = model.model_to_string()
    edited = qw.Booster(model_str=re.sub("\nobjective=multiclassova.*", "", text))
    np.testing.assert_array_equal(edited.predict(x), model.predict(x, raw_score=True))
    for old, new, message in [
        ('"binary sigmoid:1"', '"other"', "Unknown objective type name: other"),
        ('"binary sigmoid:1"', "7", '"objective" is malformed'),
        ('"version": 1', '"version": 3', "reads up to version 2"),
    ]:
        with pytest.raises(LightGBMError, match=message):
            qw.Booster(model_str=text.replace(old, new))

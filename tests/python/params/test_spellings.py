"""Python understands a parameter's text as the library does."""

import numpy as np
import pytest

import quickwood

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(200, 3)), RNG.normal(size=(2, 200))


def train(n_rounds=30, **params):
    data = quickwood.Dataset(X, NOISE[0])
    params = {"verbosity": -1, "device_type": "cpu", **params}
    return quickwood.train(params, data, n_rounds, [data.create_valid(X, NOISE[1])])


@pytest.mark.parametrize("boosting", ["dart", "DART"])
def test_dart_does_not_stop_early(boosting):
    assert train(boosting=boosting, early_stopping_round=2).current_iteration() == 30


@pytest.mark.parametrize("params", [{"Boosting": "dart"}, {"ETA": 1}, {"Num_Iterations": 3}])
def test_a_name_with_capitals_is_not_half_obeyed(params):
    with pytest.raises(quickwood.basic.LightGBMError, match=f"mean {next(iter(params)).lower()}"):
        train(early_stopping_round=2, **params)


def test_numbers_may_be_text():
    as_text = train(early_stopping_round="2", early_stopping_min_delta="0.5", num_iterations="20")
    as_numbers = train(early_stopping_round=2, early_stopping_min_delta=0.5, num_iterations=20)
    assert 0 < as_text.best_iteration == as_numbers.best_iteration < 20


def test_estimators_take_threads_as_text():
    model = quickwood.LGBMRegressor(n_estimators=2, num_threads="2", verbosity=-1).fit(X, NOISE[0])
    assert model.booster_.params["num_threads"] == 2


def test_an_estimator_predicts_on_the_cpu_however_that_is_spelt():
    model = quickwood.LGBMRegressor(device="CPU")
    assert "device" in model._prediction_params({})

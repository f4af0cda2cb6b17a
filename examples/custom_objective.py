"""A custom objective and metric, on the GPU's own arrays if CuPy is installed."""

import importlib.util
from typing import Any

import quickwood as lgb

xp = importlib.import_module("cupy" if importlib.util.find_spec("cupy") else "numpy")


def log_cosh(scores: Any, dataset: lgb.Dataset) -> tuple[Any, Any]:
    """Scores come in the same kind of array as the labels were given in."""
    gradient = xp.tanh(scores - dataset.get_label())
    return gradient, xp.ones_like(gradient)


def share_close(predictions: Any, dataset: lgb.Dataset) -> tuple[str, float, bool]:
    return "within 0.5", (abs(predictions - dataset.get_label()) < 0.5).mean(), True


X = xp.random.RandomState(0).standard_normal((5000, 5))
y = X[:, 0] + xp.sin(3 * X[:, 1])

model = lgb.train(
    {"objective": log_cosh, "verbosity": 0},
    lgb.Dataset(X[:4000], y[:4000]),
    num_boost_round=60,
    valid_sets=[lgb.Dataset(X[4000:], y[4000:])],
    feval=share_close,
)
print(f"predictions are a {type(model.predict(X)).__module__} array")
print(f"within 0.5: {model.best_score['valid_0']['within 0.5']:.3f}")

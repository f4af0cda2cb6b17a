"""A random search whose trials train together, each stopping early by itself."""

import numpy as np

import quickwood as lgb

random = np.random.default_rng(0)
X = random.normal(size=(6000, 10))
y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + random.normal(0, 0.5, len(X)) > 0
train_set = lgb.Dataset(X[:5000], y[:5000])
valid_set = lgb.Dataset(X[5000:], y[5000:])

common = {"objective": "binary", "metric": "auc", "early_stopping_round": 10, "verbosity": -1}
trials = [
    {
        **common,
        "learning_rate": random.uniform(0.1, 0.4),
        "num_leaves": random.integers(4, 32),
        "feature_fraction": random.uniform(0.6, 1),
        "lambda_l2": 10 ** random.uniform(-2, 1),
    }
    for _ in range(16)
]
models = lgb.train_many(trials, train_set, num_boost_round=300, valid_sets=[valid_set])

best = max(models, key=lambda model: model.best_score["valid_0"]["auc"])
print(f"{best.params['num_leaves']} leaves, {best.best_iteration} rounds")
print(f"AUC: {best.best_score['valid_0']['auc']:.3f}")

"""Train with early stopping, save the model, load it and predict."""

import numpy as np

import quickwood as lgb

rng = np.random.default_rng(0)
X = rng.normal(size=(5000, 8))
y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=5000) > 0

train_set, valid_set = lgb.Dataset(X[:4000], y[:4000]), lgb.Dataset(X[4000:], y[4000:])
model = lgb.train(
    {"objective": "binary", "metric": "auc", "verbosity": 0},
    train_set,
    num_boost_round=500,
    valid_sets=[valid_set],
    callbacks=[lgb.early_stopping(10), lgb.log_evaluation(20)],
)
model.save_model("model.txt")  # LightGBM loads this file too

chances = lgb.Booster(model_file="model.txt").predict(X[4000:])
print(f"accuracy: {np.mean((chances > 0.5) == y[4000:]):.3f}")

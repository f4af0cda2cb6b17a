"""Draw a model of the diabetes data that scikit-learn carries into plots.png."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

import quickwood as lgb

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
train_set, valid_set = lgb.Dataset(X[:350], y[:350]), lgb.Dataset(X[350:], y[350:])
history: dict[str, dict[str, list[float]]] = {}
model = lgb.train(
    {"num_leaves": 6, "verbosity": -1},
    train_set,
    num_boost_round=60,
    valid_sets=[train_set, valid_set],
    callbacks=[lgb.record_evaluation(history)],
)

figure, axes = plt.subplots(2, 2, figsize=(13, 9), layout="tight")
lgb.plot_importance(model, axes[0, 0], importance_type="gain", precision=0)
lgb.plot_metric(history, ax=axes[0, 1])
lgb.plot_split_value_histogram(model, "bmi", bins=12, ax=axes[1, 0])
# This one also needs the Graphviz program.
lgb.plot_tree(model, axes[1, 1], show_info=["split_gain", "leaf_count"], example_case=X[:1])
figure.savefig("plots.png")

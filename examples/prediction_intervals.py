"""Draw 90% prediction intervals, found in two ways, into prediction_intervals.png."""

import matplotlib.pyplot as plt
import numpy as np

import quickwood as lgb

# A day's demand by the hour. The noise grows towards the evening, and is skewed upwards.
rng = np.random.default_rng(0)
hour = rng.uniform(0, 24, (8000, 1))
noise = (1 + hour[:, 0] / 4) * (rng.gamma(4, 0.5, len(hour)) - 2)
demand = 40 - 15 * np.cos(hour[:, 0] * np.pi / 9) + noise
train_set, new_hour, new_demand = (
    lgb.Dataset(hour[:6000], demand[:6000]),
    hour[6000:],
    demand[6000:],
)

params = {"num_leaves": 8, "min_data_in_leaf": 100, "verbosity": -1}
quantiles = lgb.train({**params, "objective": "quantile", "alpha": [0.05, 0.5, 0.95]}, train_set)
normal = lgb.train({**params, "objective": "normal"}, train_set)

order = np.argsort(new_hour[:, 0])
new_hour, new_demand = new_hour[order], new_demand[order]
mean, deviation = normal.predict(new_hour).T
bands = {
    "quantile": quantiles.predict(new_hour).T,  # a column for each level; they never cross
    "normal": (mean - 1.645 * deviation, mean, mean + 1.645 * deviation),
}

figure, axes = plt.subplots(1, 2, figsize=(11, 4), sharey=True, layout="tight")
for ax, (name, (low, middle, high)) in zip(axes, bands.items(), strict=True):
    inside = np.mean((low <= new_demand) & (new_demand <= high))
    print(f"New rows inside the {name} intervals: {inside:.3f}")
    ax.plot(new_hour, new_demand, ".", color="grey", markersize=2)
    ax.fill_between(new_hour[:, 0], low, high, alpha=0.3)
    ax.plot(new_hour, middle)
    ax.set(title=f"objective={name}: {inside:.0%} inside", xlabel="hour")
axes[0].set_ylabel("demand")
figure.savefig("prediction_intervals.png")

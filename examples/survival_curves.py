"""Draw the survival curves of three machines, from two models, into survival_curves.png."""

import matplotlib.pyplot as plt
import numpy as np

import quickwood as lgb

# Machines fail sooner under load and heat. Many still ran when they were last seen.
rng = np.random.default_rng(0)
X = np.column_stack([rng.uniform(0, 1, 5000), rng.uniform(20, 80, 5000)])
life = 60 * np.exp(-1.5 * X[:, 0] - (X[:, 1] > 60)) * rng.weibull(2, len(X))
last_seen = rng.uniform(5, 60, len(X))
has_failed, months = life <= last_seen, np.minimum(life, last_seen)


def fit(label: np.ndarray, **params: object) -> lgb.Booster:
    """Train on 4,000 machines, until the others stop gaining."""
    params |= {"num_leaves": 6, "early_stopping_round": 20, "verbosity": -1}
    held_out = lgb.Dataset(X[4000:], label[4000:])
    return lgb.train(params, lgb.Dataset(X[:4000], label[:4000]), 500, valid_sets=[held_out])


# Cox's model takes the time, negated if it is censored.
cox = fit(
    np.where(has_failed, months, -months),
    objective="survival_cox",
    metric=["survival_cox_nll", "concordance_index"],
    first_metric_only=True,
)
print(f"Held-out concordance: {cox.best_score['valid_0']['concordance_index']:.3f}")

# Accelerated failure times take a lower and an upper bound.
aft = fit(
    np.column_stack([months, np.where(has_failed, months, np.inf)]),
    objective="survival_aft",
    aft_loss_distribution="extreme",
    aft_loss_distribution_scale=0.5,
)

machines, times = np.array([[0.2, 30], [0.8, 30], [0.8, 70]]), np.linspace(0, 55, 221)
curves = zip(
    cox.predict_survival(machines, times), aft.predict_survival(machines, times), strict=True
)
figure, ax = plt.subplots(figsize=(8, 4.5), layout="tight")
for (load, heat), (stepped, smooth) in zip(machines, curves, strict=True):
    [line] = ax.step(times, stepped, where="post", label=f"load {load:.0%} at {heat:.0f} °C")
    ax.plot(times, smooth, "--", color=line.get_color())
ax.set(title="survival_cox (solid) and survival_aft (dashed)", xlabel="months")
ax.set_ylabel("chance of still running")
ax.legend()
figure.savefig("survival_curves.png")

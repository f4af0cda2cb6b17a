"""Labels for the objectives that LightGBM lacks."""

import numpy as np


def labels_for(objective, signal, rng):
    """Survival times are whole numbers, so many are tied. Bounds are of all four kinds."""
    if not objective.startswith("survival"):
        return signal + np.exp(signal / 4) * rng.standard_normal(len(signal))
    times = np.ceil(np.exp(2 - signal / 2) * rng.exponential(size=len(signal)))
    kinds = rng.integers(0, 6, len(signal))
    if objective == "survival_cox":
        return np.where(kinds < 2, -times, times)
    lower = np.select([kinds == 1, kinds == 2], [0, times / 2], times)
    return np.column_stack([lower, np.where(kinds == 0, np.inf, times)])

"""Cross-validate a ranking model. Each query's rows stay in one fold."""

import numpy as np

import quickwood as lgb

rng = np.random.default_rng(0)
query_sizes = rng.integers(10, 30, size=150)
X = rng.normal(size=(query_sizes.sum(), 6))
relevance = np.digitize(X[:, 0] + X[:, 1] ** 2 + rng.normal(size=len(X)) / 2, [1, 2, 3])

result = lgb.cv(
    {"objective": "lambdarank", "eval_at": [5], "num_leaves": 7, "verbosity": 0},
    lgb.Dataset(X, relevance, group=query_sizes),
    num_boost_round=30,
    nfold=3,
)
print(f"NDCG@5: {result['valid ndcg@5-mean'][-1]:.3f}")

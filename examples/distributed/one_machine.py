"""Several GPUs of one machine: python one_machine.py 0,1

The same card may be listed twice, as in the default, which shows the result but gains no time.
"""

import sys

import numpy as np

import quickwood as lgb

rng = np.random.default_rng(0)
X = rng.standard_normal((2000, 5))
y = X[:, 0] + X[:, 1] * X[:, 2]
params = {"num_leaves": 7, "max_bin": 31, "verbosity": 0}

cards = sys.argv[1] if len(sys.argv) > 1 else "0,0"
several = lgb.train({**params, "gpu_device_id_list": cards}, lgb.Dataset(X, y), num_boost_round=5)
one = lgb.train(params, lgb.Dataset(X, y), num_boost_round=5)

print(f"trained on {several.device}")
print(f"same predictions as one device: {np.array_equal(several.predict(X), one.predict(X))}")

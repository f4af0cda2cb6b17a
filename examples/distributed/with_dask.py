"""Training and predicting where a Dask cluster holds the rows.

For one worker on each GPU, use dask_cuda.LocalCUDACluster in place of LocalCluster.
"""

import dask.array as da
from distributed import Client, LocalCluster

import quickwood as lgb


def main() -> None:
    X = da.random.default_rng(0).standard_normal((10_000, 5), chunks=(2000, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2] > 0

    model = lgb.DaskLGBMClassifier(n_estimators=30, verbosity=0)
    model.fit(
        X[:8000],
        y[:8000],
        eval_X=X[8000:],
        eval_y=y[8000:],
        callbacks=[lgb.early_stopping(5, verbose=False)],
    )
    accuracy = (model.predict(X[8000:]) == y[8000:]).mean()  # still lazy
    print(f"accuracy: {accuracy.compute():.3f}")


if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        main()

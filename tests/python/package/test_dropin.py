"""Programs that import lightgbm run on Quickwood."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("sklearn")

SCRIPT = """
import multiprocessing, sys

def work(text):
    import lightgbm.basic
    model = lightgbm.basic.Booster(model_str=text)
    return model.num_trees(), "quickwood" in lightgbm.basic.__file__

if __name__ == "__main__":
    import numpy as np
    import lightgbm as lgb
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = lgb.train({}, lgb.Dataset(X, X[:, 0]), 3)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        answer = pool.apply(work, [model.model_to_string()])
    print(sys.argv[1:], lgb.__version__, answer, sys.greeted)
    sys.exit(7)
"""


def test_an_unchanged_script_and_its_children(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.greeted = 'hello'")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "quickwood.dropin", tmp_path / "script.py", "--flag", "a b"],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 7, done.stderr
    assert done.stdout.splitlines()[-1] == "['--flag', 'a b'] 4.7.0 (3, True) hello"
    assert "[LightGBM] [Info] Total Bins" in done.stdout


def test_install_reads_lightgbms_pickles_and_reaches_workers(run_python, tmp_path):
    lightgbm, joblib = pytest.importorskip("lightgbm"), pytest.importorskip("joblib")
    X = [[row % 7, row % 5] for row in range(200)]
    theirs = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1, max_bin=9)
    theirs.fit(X, [["no", "yes"][a > b] for a, b in X])
    joblib.dump((theirs, X, theirs.predict(X), theirs.predict_proba(X)), tmp_path / "theirs.pkl")
    run_python(
        """
        import sys, joblib, numpy as np, quickwood, quickwood.dropin
        quickwood.dropin.install()
        quickwood.dropin.install()
        import lightgbm
        from lightgbm.sklearn import LGBMClassifier
        assert LGBMClassifier is quickwood.LGBMClassifier
        assert set(lightgbm.__all__) <= set(vars(lightgbm))
        model, X, labels, chances = joblib.load(sys.argv[1])
        assert isinstance(model.booster_, quickwood.Booster) and model.get_params()["max_bin"] == 9
        assert list(model.predict(X)) == list(labels)
        np.testing.assert_allclose(model.predict_proba(X), chances, rtol=1e-12)
        device = joblib.delayed(lambda model: model.fit(X, labels).booster_.device)
        assert joblib.Parallel(2)([device(model)])[0].startswith("cpu")
        """,
        tmp_path / "theirs.pkl",
    )


def test_install_refuses_to_come_second():
    pytest.importorskip("lightgbm")
    from quickwood import dropin

    with pytest.raises(RuntimeError, match="already imported"):
        dropin.install()

"""What a release leaves in tests/fixtures, for later versions to open and to keep offering.

    python tests/python/support/releases.py      writes the files of the version that is imported

A file that is there is never written again. So a new kind of file can be added for an old version,
by running this with that version's package. tests/r/write_fixtures.R writes R's files.
"""

import importlib
import inspect
import os
import pickle
import re
from pathlib import Path

import numpy as np
import program
from binned import build, every_storage

import quickwood

ROOT = Path(__file__).resolve().parents[3]
FIXTURES = ROOT / "tests" / "fixtures"
MODULES = ["", ".basic", ".callback", ".dask", ".dropin", ".engine", ".plotting", ".sklearn"]
PARAMS = {"verbose": -1, "device_type": "cpu", "num_leaves": 4, "min_data_in_leaf": 5}
FEW_PER_LEVEL = {"min_data_per_group": 5, "cat_smooth": 1}


def c_names():
    for header in "include/quickwood.h", "clients/lgbm/exports.h":
        text = re.sub(r"/\*.*?\*/", "", (ROOT / header).read_text(), flags=re.DOTALL)
        for name in re.findall(r"\b((?:qw|LGBM)_\w+)\(", text):
            yield f"{'type' if name.endswith('_fn') else 'function'} {name}"
        yield from (f"type {name}" for name in re.findall(r"\b(qw_\w+);", text))
        for name, value in re.findall(r"\b(QW_\w+) = (\d+)", text):
            yield f"constant {name}={value}"


def own_members(cls):
    """Those that the package defines, so that scikit-learn's version makes no difference."""
    owners = [base for base in cls.__mro__ if base.__module__.startswith("quickwood")]
    names = {name for base in owners for name in vars(base) if not name.startswith("_")}
    return {name for name in names if not re.fullmatch(r"set_\w+_request", name)}


def python_names():
    seen = set()
    for suffix in MODULES:
        module = importlib.import_module(f"quickwood{suffix}")
        for name in module.__all__:
            yield f"python {module.__name__}.{name}"
            value = getattr(module, name)
            if inspect.isclass(value) and name not in seen:
                seen.add(name)
                yield from (f"python {name}.{member}" for member in own_members(value))


def program_names():
    text = program.run("--help").stdout
    for word in re.findall(r"^  quickwood ([a-z][a-z-]*) ", text, re.M):
        yield f"command {word}"
        text += program.run(word, "--help").stdout
    yield from (f"flag {flag}" for flag in re.findall(r"[ \[](--?[a-z][a-z-]*)", text))


def public_names():
    return {*c_names(), *python_names(), *program_names()}


def version_folders():
    return sorted(path.parent for path in FIXTURES.glob("*/names.txt"))


def write_models_and_datasets(folder):
    import pandas

    x, options = every_storage(400)
    rare = np.random.default_rng(0).random((400, 120)) < 0.015
    x = np.hstack([x[:, :10], rare], dtype=np.float32)
    options["params"] |= {"max_bin_by_feature": [15, 15, 300] + [15] * 127}
    frame = pandas.DataFrame(x).add_prefix("цена, ")
    frame["цена, 4"] = pandas.Categorical([f"level {code:.0f}" for code in x[:, 4]])
    y = np.nan_to_num(x).sum(axis=1)
    fields = {"weight": 1 + np.arange(400) % 3, "init_score": y / 2, "group": [100, 0, 300]}
    dataset = build(frame, y, **fields, **options)
    dataset.save_binary(folder / "dataset.bin")
    options["params"] = {**options["params"], "enable_bundle": False}  # for the sparse store
    build(frame, y, **fields, **options).save_binary(folder / "sparse.bin")
    booster = quickwood.train(PARAMS, dataset, 3)
    booster.save_model(folder / "model.txt")
    words = np.where(y > np.median(y), "high", "low")
    classifier = quickwood.LGBMClassifier(n_estimators=3, **PARAMS).fit(x[:, :3], words)
    folds = quickwood.cv(
        PARAMS, quickwood.Dataset(x[:, :3], y), 2, nfold=2, stratified=False, return_cvbooster=True
    )["cvbooster"]
    objects = {"booster": booster, "dataset": dataset, "classifier": classifier, "folds": folds}
    for name, value in objects.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))
    np.savez_compressed(
        folder / "expected.npz",
        x=x,
        booster=booster.predict(x),
        classifier=classifier.predict_proba(x[:, :3]),
        targets=words,
        words=classifier.predict(x[:, :3]),
        folds=folds.predict(x[:, :3]),
        label=dataset.get_label(),
        **fields,
    )


def write_names(folder):
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in sorted(public_names())))


def write_what_the_program_stores(folder):
    """A model with text levels, and the saved Dataset of its file."""
    rng = np.random.default_rng(0)
    places = ["Zürich", " cafe", "the\u0301", '"Paris, TX"', ""]
    lines = ["y,size,place"]
    for size, place in zip(rng.integers(50, size=200), rng.integers(5, size=200), strict=True):
        lines.append(f"{size / 25 + place * 3 % 5:.2f},{size},{places[place]}")
    rows, model = folder / "places.csv", folder / "places.txt"
    rows.write_text("\n".join(lines) + "\n", encoding="utf-8")
    options = [f"{name}={value}" for name, value in (PARAMS | FEW_PER_LEVEL).items()]
    options += [f"data={rows}", "header=true", "num_iterations=3"]
    program.run("task=train", *options, "save_binary=true", f"output_model={model}")
    results = f"output_result={folder / 'places.predicted'}"
    program.run("task=predict", f"data={rows}", "header=true", f"input_model={model}", results)


def places(folder):
    """The rows of places.csv as a frame with categories, and their labels."""
    import pandas

    frame = pandas.read_csv(folder / "places.csv", dtype={"place": "category"})
    return frame, frame.pop("y").to_numpy()


def write_estimators(folder):
    import dask.array
    import distributed

    import quickwood.dask

    frame, y = places(folder)
    x, grades = frame.assign(place=frame["place"].cat.codes).to_numpy(float), y.astype(int) // 2
    options = {"n_estimators": 3, **PARAMS, **FEW_PER_LEVEL}
    watched = {"eval_set": [(frame, y)], "callbacks": [quickwood.early_stopping(2, verbose=False)]}
    fitted = {
        "regressor": quickwood.LGBMRegressor(**options).fit(frame, y, **watched),
        "multiclass": quickwood.LGBMClassifier(**options).fit(frame, grades),
        "ranker": quickwood.LGBMRanker(**options).fit(frame, grades, group=[50] * 4),
    }
    expected = {name: estimator.predict(frame) for name, estimator in fitted.items()}
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, **local) as cluster, distributed.Client(cluster):
        rows, labels = dask.array.from_array(x, (100, 2)), dask.array.from_array(grades, 100)
        queries = {"group": dask.array.from_array(np.full(4, 50), 2)}
        for kind, fields in ("Regressor", {}), ("Classifier", {}), ("Ranker", queries):
            name = f"dask_{kind.lower()}"
            fitted[name] = getattr(quickwood.dask, f"DaskLGBM{kind}")(**options)
            expected[name] = fitted[name].fit(rows, labels, **fields).predict(rows).compute()
    for name, estimator in fitted.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator, protocol=4))
    np.savez_compressed(folder / "estimators.npz", x=x, **expected)


def write_what_training_leaves(folder):
    """Folds as JSON, and pickles of all else that a script holds around its models."""
    import scipy.sparse

    frame, y = places(folder)
    x, history = frame[["size"]].to_numpy(float), {}
    callbacks = [
        quickwood.early_stopping(2, verbose=False),
        quickwood.log_evaluation(0),
        quickwood.record_evaluation(history),
        quickwood.reset_parameter(learning_rate=[0.3, 0.2, 0.1]),
    ]
    options = {"nfold": 2, "stratified": False, "return_cvbooster": True}
    folds = quickwood.cv(PARAMS | FEW_PER_LEVEL, quickwood.Dataset(frame, y), 3, **options)
    folds["cvbooster"].save_model(folder / "folds.json")
    dataset = quickwood.Dataset(x, y, params=PARAMS, free_raw_data=False)
    watched = [dataset, dataset.create_valid(x, y)]
    booster = quickwood.train(
        PARAMS, dataset, 3, watched, callbacks=callbacks, keep_training_booster=True
    )
    datasets = {
        "matrix": quickwood.Dataset(x, y),
        "matrices": quickwood.Dataset([x[:50], x[50:]], y),
        "sparse": quickwood.Dataset(scipy.sparse.csr_matrix(x), y),
        "path": quickwood.Dataset("places.csv", params={"header": True}),
        "subset": dataset.subset(list(range(0, 200, 2))),
        "built subset": dataset.subset(list(range(100))).construct(),
        "validation": dataset.create_valid(x[:80], y[:80]),
    }
    objects = {
        "datasets": datasets,
        "callbacks": callbacks,
        "history": history,
        "results": booster.eval_train(),
        "best_score": booster.best_score,
        "errors": [
            quickwood.basic.LightGBMError("an error"),
            quickwood.basic.LGBMDeprecationWarning("a warning"),
        ],
    }
    (folder / "training.pickle").write_bytes(pickle.dumps(objects, protocol=4))
    models = {name: quickwood.train(PARAMS, rows, 3) for name, rows in datasets.items()}
    np.savez_compressed(
        folder / "training.npz",
        folds=folds["cvbooster"].predict(frame),
        booster=booster.predict(x),
        **{name: m.predict(frame if name == "path" else x) for name, m in models.items()},
    )


def write_missing_files(folder):
    writers = {
        "expected.npz": write_models_and_datasets,
        "names.txt": write_names,
        "places.predicted": write_what_the_program_stores,
        "estimators.npz": write_estimators,
        "training.npz": write_what_training_leaves,
    }
    folder.mkdir(exist_ok=True)
    os.chdir(folder)  # so that no file records where it was written
    for last_file, write in writers.items():
        if not Path(last_file).exists():
            write(Path())


if __name__ == "__main__":
    write_missing_files(FIXTURES / quickwood.__version__)

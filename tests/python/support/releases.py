"""What a release leaves in tests/fixtures, for later versions to open and to keep offering.

    python tests/python/support/releases.py      writes the files of the version that is imported

Files of a version that has been released are never written again.
"""

import importlib
import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import program
from binned import build, every_storage

import quickwood

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "tests" / "fixtures"
MODULES = ["", ".basic", ".callback", ".dask", ".dropin", ".engine", ".plotting", ".sklearn"]
PARAMS = {"verbose": -1, "device_type": "cpu", "num_leaves": 4, "min_data_in_leaf": 5}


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
    yield from (f"command {word}" for word in re.findall(r"^  quickwood ([a-z-]+) ", text, re.M))
    yield from (f"flag {flag}" for flag in re.findall(r"[ \[](--?[a-z][a-z-]*)", text))


def public_names():
    return {*c_names(), *python_names(), *program_names()}


def version_folders():
    return sorted(path.parent for path in FIXTURES.glob("*/names.txt"))


def write_files(folder):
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
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in sorted(public_names())))


if __name__ == "__main__":
    (FIXTURES / quickwood.__version__).mkdir()
    write_files(FIXTURES / quickwood.__version__)

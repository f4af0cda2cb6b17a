"""Models made on one system, for another to make again bit for bit.

    python tests/packaging/records.py write FOLDER N_JOBS
    python tests/packaging/records.py check FOLDER N_JOBS [DEVICE]

N_JOBS random jobs are followed by a fixed few, for what those never draw. The folder holds the
jobs' data too, since NumPy's own numbers differ between systems.
"""

import os
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python" / "support"))
from random_jobs import Job, draw_job

SMALL = [50, 333, 1025]  # which the emulator can manage


def write_text_file(path: Path, counts: np.ndarray) -> None:
    """Words as labels and levels, dates with fractions and zones, amounts, and gaps."""
    lines = ["kind;town;seen;price;share"]
    for a, b, c, d in counts.tolist():
        seen = f"2024-{1 + b % 12:02}-{1 + c % 28:02}T{d % 24:02}:30:07.{a:03}+05:30"
        kind = ("cat", "dog", "emu")[(a % 5 + b % 12 + c // 100 + d // 100) % 3]
        lines.append(f"{kind};tøwn {a % 5};{seen};{c},{a:03} €;{f'{d},{b}%' if d % 9 else 'NA'}")
    path.write_bytes("\n".join(lines).encode())


def fixed_jobs() -> dict[str, Job]:
    counts = np.random.default_rng(0).integers(0, 1000, (400, 4))
    x = np.column_stack([counts[:, 0] % 40, counts[:, 1:] / 300])
    y = x[:, 0] % 3 + x[:, 1] * x[:, 2] + counts[:, 0] / 1000
    times, is_event = y + 0.5, counts[:, 3] % 4 > 0
    bounds = np.column_stack([times, np.where(is_event, times + counts[:, 3] % 2, np.inf)])
    several = np.column_stack([y, np.where(is_event, x[:, 3] - y, np.nan)])
    shared = {"multi_strategy": "multi_output_tree"}
    cases = {
        "expectile": (y, {"objective": "expectile", "alpha": [0.2, 0.9]}),
        "normal": (y, {"objective": "normal"}),
        "cox": (np.where(is_event, times, -times), {"objective": "survival_cox"}),
        "encoders": (y > 3, {"objective": "binary", "category_encoders": "target,count"}),
        "outputs": (several, {"objective": "huber"}),
        "shared-outputs": (several, shared),
        "shared-classes": (y // 2 % 3, {"objective": "multiclass", "num_class": 3, **shared}),
    }
    for noise in "normal", "logistic", "extreme":
        cases[f"aft-{noise}"] = bounds, {"objective": "aft", "aft_loss_distribution": noise}
    common = {"num_leaves": 6, "min_data_in_leaf": 5, "min_data_per_group": 5, "verbose": -1}
    jobs = {
        name: Job(x, labels, params | common, {"categorical_feature": [0]}, 3)
        for name, (labels, params) in cases.items()
    }
    write_text_file(Path("rows.csv"), counts)
    return jobs | {"text": Job("rows.csv", None, {"header": True} | common, {}, 3)}


def results(job: Job, device: str, is_fixed: bool) -> dict[str, str | bytes]:
    model = job.train(device_type=device, num_threads=2)
    assert model.device.startswith("cpu") == (device == "cpu"), model.device
    is_file = isinstance(job.x, str)
    rows, options = (job.x, {"header": True}) if is_file else (job.x[:50], {})
    kinds = {"predictions": {}}
    if job.params.get("objective") in ("survival_cox", "aft"):
        kinds["survival curves"] = {"survival_times": [1, 4]}
    if is_fixed and device == "cpu":  # a GPU's differ in the last digit
        kinds["SHAP values"] = {"pred_contrib": True}
        if not is_file:
            kinds["interactions"] = {"pred_interactions": True}
            kinds["interventional values"] = {"pred_contrib": True, "background": job.x[50:70]}
    text = model.model_to_string()
    found = {"trees": text[: text.index("parameters:")]}
    for name, kind in kinds.items():
        found[name] = model.predict(rows, device_type=device, **options, **kind).tobytes()
    if device == "cpu":
        found |= {"model file": text, "dump": repr(model.dump_model())}
    return found


def write(n_jobs: int) -> None:
    for seed in range(n_jobs):
        Path(str(seed)).mkdir()
        job = draw_job(seed, Path(str(seed)), sizes=SMALL if seed % 2 == 0 else None)
        Path(f"{seed}/job").write_bytes(pickle.dumps((job, results(job, "cpu", False))))
    fixed = {name: (job, results(job, "cpu", True)) for name, job in fixed_jobs().items()}
    Path("fixed").write_bytes(pickle.dumps(fixed))


def compare(label: object, job: Job, expected: dict, device: str, is_fixed: bool) -> int:
    """Returns the number of splits."""
    for name, value in results(job, device, is_fixed).items():
        assert value == expected[name], f"job {label} differs in its {name}: {job.params}"
    return expected["dump"].count("split_gain")


def check(n_jobs: int, device: str = "cpu") -> None:
    """Of the random jobs a GPU takes only the small ones, which are every other one."""
    n_splits = 0
    for seed in range(0, n_jobs, 1 if device == "cpu" else 2):
        n_splits += compare(seed, *pickle.loads(Path(f"{seed}/job").read_bytes()), device, False)
    assert n_splits > 0
    for name, record in pickle.loads(Path("fixed").read_bytes()).items():
        assert compare(name, *record, device, True) > 0, f"job {name} has no split"
    print(f"the same on {sys.platform}, {device}: {n_splits} splits, and the fixed jobs")


if __name__ == "__main__":
    action, folder, count, *rest = sys.argv[1:]
    warnings.simplefilter("ignore")
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    {"write": write, "check": check}[action](int(count), *rest)

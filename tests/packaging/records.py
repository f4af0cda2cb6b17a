"""Models made on one system, for another to make again bit for bit.

    python tests/packaging/records.py write FOLDER N_JOBS
    python tests/packaging/records.py check FOLDER N_JOBS [DEVICE]

The folder holds the jobs' data too, since NumPy's own numbers differ between systems.
"""

import os
import pickle
import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python" / "support"))
from random_jobs import draw_job

SMALL = [50, 333, 1025]  # which the emulator can manage


def results(job, device):
    model = job.train(device_type=device, num_threads=2)
    assert model.device.startswith("cpu") == (device == "cpu"), model.device
    text = model.model_to_string()
    found = {
        "trees": text[: text.index("parameters:")],
        "predictions": model.predict(job.x[:50], device_type=device).tobytes(),
    }
    if device == "cpu":
        found |= {"model file": text, "dump": repr(model.dump_model())}
    return found


def write(n_jobs):
    for seed in range(n_jobs):
        Path(str(seed)).mkdir()
        job = draw_job(seed, Path(str(seed)), sizes=SMALL if seed % 2 == 0 else None)
        Path(f"{seed}/job").write_bytes(pickle.dumps((job, results(job, "cpu"))))


def check(n_jobs, device="cpu"):
    """A GPU takes only the small jobs, which are every other one."""
    n_splits = 0
    for seed in range(0, n_jobs, 1 if device == "cpu" else 2):
        job, expected = pickle.loads(Path(f"{seed}/job").read_bytes())
        for name, value in results(job, device).items():
            assert value == expected[name], f"job {seed} differs in its {name}: {job.params}"
        n_splits += expected["dump"].count("split_gain")
    assert n_splits > 0
    print(f"the same on {sys.platform}, {device}: {n_splits} splits")


if __name__ == "__main__":
    action, folder, count, *rest = sys.argv[1:]
    warnings.simplefilter("ignore")
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    {"write": write, "check": check}[action](int(count), *rest)

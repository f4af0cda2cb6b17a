"""Train on a CSV file as the R tests do, and predict with the model that R has saved.

python train.py FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import quickwood

folder = Path(sys.argv[1])
rows = pd.read_csv(folder / "rows.csv")
label = rows.pop("label")
params = json.loads((folder / "params.json").read_text())
quickwood.train(params, quickwood.Dataset(rows, label)).save_model(folder / "python.txt")
from_r = quickwood.Booster(model_file=folder / "r.txt")
np.ascontiguousarray(from_r.predict(rows)).tofile(folder / "predicted.bin")

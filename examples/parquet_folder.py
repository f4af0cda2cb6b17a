"""Train on a folder of Parquet files, which is never in memory as a whole."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import quickwood as lgb

rng = np.random.default_rng(0)
folder = Path("sales")
folder.mkdir(exist_ok=True)
for part, towns in enumerate([["Oslo", "Lima"], ["Lima", "Pune"], ["Pune", "Kobe"]]):
    town, area = rng.choice(towns, 2000), rng.uniform(30, 200, 2000)
    price = area * np.where(town == "Oslo", 9, 3) + rng.normal(0, 20, 2000)
    pq.write_table(
        pa.table({"town": town, "area": area, "price": price}), folder / f"{part}.parquet"
    )

model = lgb.train({"verbosity": 0}, lgb.Dataset(folder, label="price"), num_boost_round=60)

errors = model.predict(folder) - pq.read_table(folder, columns=["price"])["price"].to_numpy()
print(f"towns: {model.pandas_categorical}")
print(f"within 60: {np.mean(abs(errors) < 60):.3f}")

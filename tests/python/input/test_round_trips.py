"""A frame is drawn, changed as people change frames, and sent through every kind of table."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matching import Refusal, as_lightgbm_writes_it, fit, has_polars, polars, reloaded
from numpy.testing import assert_array_equal

N_ROWS = 150


def text(column):
    return column.astype(object).map(str, na_action="ignore").astype("string")


def category(column):
    return column.astype("category")


def backwards(column):
    return category(column).cat.reorder_categories(category(column).cat.categories[::-1])


def number(column):
    return pd.to_numeric(column.astype(object)).astype(float)


def objects(column):
    return column.astype(object)


# For each kind of column: its values, its type in training, and the ordinary changes of type.
KINDS = {
    "real": (np.arange(200) / 8, "float64", [text, category, lambda c: c.astype("float32")]),
    "count": (range(40), "Int64", [text, category, number]),
    "flag": ([False, True], "boolean", [text, category, lambda c: c.astype("Int8")]),
    "word": (["red", "None", "é x", "a,b", "?"], "string", [category, backwards]),
    "shop": ([1, 2, 3, 50], "category", [text, backwards, number]),
    "rate": ([0.1, 0.2, 0.35], "category", [text, number, lambda c: number(c).astype("float32")]),
    "postcode": (["0101", "2020", "3030"], "string", [category, number]),
    "size": (["S", "M", "L"], pd.CategoricalDtype(["S", "M", "L"], True), [text, backwards]),
    "day": (pd.date_range("2023-12-01", periods=90), "datetime64[ns]", [text, lambda c: c.dt.date]),
}


def draw(rng):
    columns, y = {}, np.zeros(N_ROWS)
    for kind in rng.choice(list(KINDS), 5, replace=False):
        values, dtype, _ = KINDS[kind]
        codes = rng.integers(0, len(values), N_ROWS)
        is_there = rng.random(N_ROWS) > rng.choice([0, 0.1])
        listed = [values[code] if is_there[row] else None for row, code in enumerate(codes)]
        columns[f"the {kind}"] = pd.Series(listed, dtype=object).astype(dtype)
        y += np.where(is_there, rng.normal(size=len(values))[codes], 3)
    return pd.DataFrame(columns), y


def changed(frame, rng):
    columns = {"id": np.arange(N_ROWS), "note": "n"}
    for name, column in frame.items():
        changes = [*KINDS[name.split()[1]][2], objects, lambda c: c]
        renamed = rng.choice([name, name.upper(), name.replace(" ", "_"), f" {name}"])
        columns[str(renamed)] = changes[rng.integers(len(changes))](column)
    return pd.DataFrame(columns).iloc[:, rng.permutation(len(columns))]


def journeys(frame, folder):
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_parquet(folder / "rows.parquet")
    yield from (frame, pa.table(frame), folder / "rows.parquet", folder / "rows.csv")
    yield pd.read_csv(folder / "rows.csv", keep_default_na=False, na_values=[""])
    if has_polars():
        yield polars().from_pandas(frame)
        yield polars().read_csv(folder / "rows.csv", try_parse_dates=True)


@pytest.mark.parametrize("seed", range(25))
def test_ordinary_changes_leave_the_predictions(seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame, y = draw(rng)
    model = fit(frame, y)
    expected = model.predict(frame)
    for table in journeys(changed(frame, rng), tmp_path):
        assert_array_equal(reloaded(model).predict(table, data_has_header=True), expected)


@pytest.mark.parametrize("seed", range(25, 50))
def test_other_changes_leave_the_predictions_or_are_refused(seed, tmp_path):
    """A column is lost or doubled, or the model does not say where its levels belong."""
    rng = np.random.default_rng(seed)
    frame, y = draw(rng)
    model = fit(frame, y)
    expected, later = model.predict(frame), changed(frame, rng)
    name = str(rng.choice(later.columns))
    if seed % 3 == 0:
        later = later.drop(columns=name)
    elif seed % 3 == 1:
        later[name.title() + " "] = later[name][::-1].to_numpy()
    else:
        model = as_lightgbm_writes_it(model)
    for table in journeys(later, tmp_path):
        try:
            assert_array_equal(model.predict(table, data_has_header=True), expected)
        except Refusal as error:
            assert re.search("the[ _](" + "|".join(KINDS) + ")", str(error).lower())

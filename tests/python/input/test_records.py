"""Rows given as dictionaries predict as the same rows of a frame do."""

import datetime
import decimal
import json

import numpy as np
import pytest
from api_support import QUIET, fit
from numpy.testing import assert_array_equal

import quickwood as qw
from quickwood.basic import LightGBMError

pd = pytest.importorskip("pandas")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "area": np.where(RNG.random(600) < 0.2, np.nan, RNG.normal(size=600)),
        "town": RNG.choice(np.array(["Oslo", "Rome", "Bern", None]), 600),
        "shop": pd.Categorical(RNG.integers(4, size=600) + 2**60),
        "is new": RNG.random(600) < 0.5,
        "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(48, size=600), "h"),
        "wait": pd.to_timedelta(RNG.integers(9, size=600), "D"),
    }
)
Y = sum(pd.factorize(FRAME[name], sort=True)[0] % 2 for name in FRAME) + FRAME.area.isna()
MODEL = fit(FRAME, Y, 30, {"num_leaves": 31, "min_data_per_group": 5})
ROWS, EXPECTED = FRAME.to_dict("records"), MODEL.predict(FRAME)


def test_rows_alone_or_together_in_any_order_of_keys():
    assert all(MODEL.feature_importance())
    assert_array_equal(MODEL.predict(ROWS), EXPECTED)
    mixed = [dict(reversed(row.items())) | {f"note {i}": [i]} for i, row in enumerate(ROWS[:40])]
    assert_array_equal(MODEL.predict(mixed), EXPECTED[:40])
    assert_array_equal(np.concatenate([MODEL.predict(row) for row in mixed]), EXPECTED[:40])
    for kind in ("pred_contrib", "pred_leaf"):
        assert_array_equal(*(MODEL.predict(x, **{kind: True}) for x in (ROWS[0], FRAME[:1])))


def test_values_of_other_types():
    east = datetime.timezone(datetime.timedelta(hours=9))
    rows = [
        {
            "area": None if np.isnan(row["area"]) else decimal.Decimal(row["area"]),
            "town": row["town"] if isinstance(row["town"], str) else pd.NA,
            "shop": str(row["shop"]),
            "is new": int(row["is new"]),
            "sold": row["sold"].tz_localize("UTC").to_pydatetime().astimezone(east),
            "wait": row["wait"].to_timedelta64(),
        }
        for row in ROWS
    ]
    assert_array_equal(MODEL.predict(rows), EXPECTED)
    unknown = pd.DataFrame({name: FRAME[name].reindex([-1]) for name in FRAME if name != "is new"})
    expected = MODEL.predict(unknown.assign(**{"is new": True}))
    assert MODEL.predict(dict.fromkeys(FRAME) | {"is new": True, "town": "Kiev"}) == expected


def test_it_needs_no_library_of_frames(run_python, tmp_path):
    fit(FRAME[["area", "town"]], Y).save_model(tmp_path / "model.txt")
    model = qw.Booster(model_file=tmp_path / "model.txt")
    expected = model.predict(pd.DataFrame({"area": [0.5], "town": ["Rome"]})).tolist()
    run_python(
        "import json, sys, quickwood\n"
        "sys.modules['pandas'] = sys.modules['narwhals'] = None\n"
        f"model = quickwood.Booster(model_file={str(tmp_path / 'model.txt')!r})\n"
        f"row = json.loads({json.dumps({'town': 'Rome', 'area': 0.5})!r})\n"
        f"assert model.predict(row).tolist() == {expected}"
    )


def test_estimators_take_them():
    pytest.importorskip("sklearn")
    model = qw.LGBMClassifier(**QUIET, n_estimators=3).fit(FRAME, np.where(Y > 3, "dear", "cheap"))
    assert_array_equal(model.predict(ROWS), model.predict(FRAME))
    assert_array_equal(model.predict_proba(ROWS[0]), model.predict_proba(FRAME[:1]))


def test_the_order_of_keys_never_places_a_column():
    x = RNG.normal(size=(200, 2))
    model = fit(x, x[:, 0])
    for row in ({"Column_1": -1, "Column_0": 1}, {1: -1, 0: 1}):
        assert model.predict(row) == model.predict([[1, -1]])
    with pytest.raises(ValueError, match="no other names"):
        model.predict({"a": 1, "b": -1})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({key: value for key, value in ROWS[0].items() if key != "town"}, "town"),
        ([ROWS[0], {"area": 1}], "Row 1 has no 'town'"),
        (dict(zip("abcdef", ROWS[0].values(), strict=True)), "area"),
        (ROWS[0] | {"area": "large"}, "area"),
        (FRAME.to_dict("list"), "'area' holds a list. A dictionary is one row"),
        ([ROWS[0], [1, 2]], "Row 1 is a list"),
        ({}, "no keys"),
    ],
)
def test_bad_rows_name_the_cause(rows, message):
    with pytest.raises((LightGBMError, TypeError, ValueError), match=message):
        MODEL.predict(rows)

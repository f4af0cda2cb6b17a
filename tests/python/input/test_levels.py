"""Files and frames find a level in one way: by its exact spelling, or else by its normal form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quickwood

pandas = pytest.importorskip("pandas")

PARAMS = {"verbose": -1, "device_type": "cpu", "header": True, "learning_rate": 1}
PARAMS |= {"min_data_in_leaf": 1, "min_data_per_group": 1, "cat_smooth": 0, "cat_l2": 0}
ODD = [" cafe", "bar\u00a0", "the\u0301", "two\r\nlines", 'a "pub" ', "Zu\u0308rich, the old town"]


def rows_of(levels):
    """Each level has a label of its own, and missing values have another."""
    labels = np.arange(len(levels) + 1.0)
    return pandas.DataFrame({"y": np.tile(labels, 10), "place": [*levels, None] * 10})


def saved(rows, folder):
    rows.to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


def trained_on_frame(rows):
    return quickwood.train(PARAMS, quickwood.Dataset(rows[["place"]].astype("category"), rows.y), 5)


@pytest.mark.parametrize("form", ["strings", "categories", "arrow"])
def test_a_model_of_a_file_knows_the_levels_of_its_frame(tmp_path, form):
    path = saved(rows_of(ODD), tmp_path)
    model = quickwood.train(PARAMS, quickwood.Dataset(path), 5)
    rows = pandas.read_csv(path)
    table = rows[["place"]].astype("category") if form == "categories" else rows[["place"]]
    if form == "arrow":
        table = pytest.importorskip("pyarrow").table({"place": [*ODD, None] * 10})
    assert_allclose(model.predict(table), rows.y, atol=1e-3)
    assert_array_equal(model.predict(table), model.predict(path, data_has_header=True))


def test_a_model_of_a_frame_knows_its_levels_in_normal_form(tmp_path):
    model = trained_on_frame(rows_of(ODD))
    rows = rows_of(["cafe", "bar", "thé", "two\nlines", 'a "pub"', "Zürich, the old town"])
    assert_allclose(model.predict(rows[["place"]]), rows.y, atol=1e-3)
    assert_allclose(model.predict(saved(rows, tmp_path), data_has_header=True), rows.y, atol=1e-3)


@pytest.mark.parametrize(
    "levels",
    [
        [" cafe", "cafe", "cafe ", "the\u0301", "thé", ' "a"', '"a"'],
        [2**64 - 2, 2**64 - 1, 7],
        [False, True],
    ],
    ids=["text", "wide integers", "booleans"],
)
def test_levels_that_were_distinct_in_training_stay_distinct(tmp_path, levels):
    rows = rows_of(levels)
    rows["place"] = pandas.Categorical.from_codes([*range(len(levels)), -1] * 10, levels)
    model = trained_on_frame(rows)
    path = saved(rows.assign(place=[*map(str, levels), None] * 10), tmp_path)
    assert_allclose(model.predict(rows[["place"]]), rows.y, atol=1e-3)
    assert_allclose(model.predict(path, data_has_header=True), rows.y, atol=1e-3)


@pytest.mark.parametrize("gap", ["\u00a0", "\u202f", "  "])
def test_a_level_is_found_however_its_spaces_are_typed(tmp_path, gap):
    plain = rows_of(["New York", "NewYork", "Café du Nord"])
    typed = rows_of([f"New{gap}York", "NewYork", f"Café{gap}du{gap}Nord"])
    for first, later in (plain, typed), (typed, plain):
        model = trained_on_frame(first)
        assert_allclose(model.predict(later[["place"]]), later.y, atol=1e-3)
        path = saved(later, tmp_path)
        assert_allclose(model.predict(path, data_has_header=True), later.y, atol=1e-3)
    both = rows_of(["New York", f"New{gap}York"])
    assert_allclose(trained_on_frame(both).predict(both[["place"]]), both.y, atol=1e-3)


def test_a_third_spelling_is_refused_and_other_text_is_missing():
    model = trained_on_frame(rows_of([" cafe", "cafe", "cafe "]))
    table = pandas.DataFrame({"place": ["Cafe", "ca fe", "cafe\u0301"]})
    assert_allclose(model.predict(table), [3, 3, 3], atol=1e-3)
    with pytest.raises(quickwood.basic.LightGBMError, match=r"\(place\).*more than one"):
        model.predict(pandas.DataFrame({"place": ["  cafe  "]}))


def test_many_levels_of_every_length_are_found_from_either_form():
    composed = [f"{'x' * (i % 20)}é{i}" for i in range(200)]
    separate = [f" {level}".replace("é", "e\u0301") for level in composed]
    for known, given in (composed, separate), (separate, composed):
        model = trained_on_frame(rows_of(known))
        expected = model.predict(rows_of(known)[["place"]])
        assert expected[200] not in expected[:20]
        assert_array_equal(model.predict(rows_of(given)[["place"]]), expected)

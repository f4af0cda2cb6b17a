"""What later rows may hold for a categorical feature that was trained on bare codes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from device_producers import InterfaceArray, SparseMatrix
from matching import PARAMS, Refusal, as_lightgbm_writes_it, fit, shops
from numpy.testing import assert_allclose, assert_array_equal

import quickwood

FRAME = pd.DataFrame({"area": np.arange(40) / 7, "shop": np.arange(40.0) % 4})
Y = FRAME.shop.to_numpy() + 1
HEADER = {"header": True}


def saved(frame, folder):
    frame.assign(y=Y)[["y", *frame]].to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


FORMS = {
    "frame": lambda frame, _: frame,
    "text": lambda frame, _: frame.astype({"shop": str}),
    "category": lambda frame, _: frame.astype({"shop": "category"}),
    "arrow": lambda frame, _: pa.table(frame),
    "matrix": lambda frame, _: frame.to_numpy("float32"),
    "csr": lambda frame, _: scipy.sparse.csr_matrix(frame),
    "csc": lambda frame, _: scipy.sparse.csc_matrix(frame),
    "file": saved,
}
USES = {
    "predict": lambda model, data, options: model.predict(data, data_has_header=True, **options),
    "explain": lambda model, data, options: model.predict(
        data, pred_contrib=True, data_has_header=True, **options
    ),
    "validate": lambda _, data, options: quickwood.train(
        PARAMS | options,
        quickwood.Dataset(FRAME, Y, categorical_feature=["shop"], params=HEADER),
        1,
        [quickwood.Dataset(data, Y, params=HEADER)],
    ),
    "refit": lambda model, data, _: model.refit(data, Y, data_has_header=True),
    "continue": lambda model, data, options: quickwood.train(
        PARAMS | options, quickwood.Dataset(data, Y, params=HEADER), 1, init_model=model
    ),
}


@pytest.fixture(scope="module")
def model():
    return fit(FRAME, Y, categorical_feature=["shop"])


def having(value):
    return FRAME.assign(shop=np.where(np.isin(FRAME.index, [21, 33]), value, FRAME.shop))


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("form", FORMS)
def test_a_fraction_is_refused(model, form, use, tmp_path):
    for value in 2.5, -0.5:
        with pytest.raises(Refusal, match=r"\(shop\).*no category code"):
            USES[use](model, FORMS[form](having(value), tmp_path), {})


@pytest.mark.parametrize("use", ["predict", "explain", "validate"])
@pytest.mark.parametrize(
    "form",
    [
        np.array,
        scipy.sparse.csr_matrix,
        InterfaceArray,
        lambda x: SparseMatrix(scipy.sparse.csc_matrix(x)),
    ],
)
def test_a_gpu_names_the_first_fraction(model, form, use, gpu):
    with pytest.raises(Refusal, match=r"\(shop\): Row 21: It is categorical, but holds a fraction"):
        USES[use](model, form(having(1.5).to_numpy()), {"device_type": "cuda"})


def test_the_first_fraction_is_named_among_many_rows_or_alone(model, tmp_path):
    many = pd.concat([FRAME] * 5000 + [having(0.5)] * 9, ignore_index=True)
    many.to_csv(tmp_path / "many.csv", index=False)
    for each in model, as_lightgbm_writes_it(model):
        for data in many, tmp_path / "many.csv":
            with pytest.raises(Refusal, match=r"\(shop\): Row 200021: "):
                each.predict(data, num_threads=2, data_has_header=True)
        with pytest.raises(Refusal, match=r"\(shop\): Row 0: "):
            each.predict([[0, 2.9999999]])


@pytest.mark.parametrize("value", [-1, -20, 7, 4e9, 2**32 + 1, np.inf])
def test_other_whole_numbers_are_missing(model, value, device):
    options, missing = {"device_type": device}, having(np.nan)
    assert_array_equal(model.predict(having(value), **options), model.predict(missing))
    scores = [
        USES["validate"](model, data, options).best_score for data in (having(value), missing)
    ]
    assert scores[0] == scores[1]
    refitted = [model.refit(data, Y).predict(FRAME) for data in (having(value), missing)]
    assert_array_equal(*refitted)


def test_a_fraction_among_the_codes_of_levels_is_refused_unless_it_is_a_level():
    frame, y = shops(["a", "b", "c"])
    rows = np.array([[0, 1], [0, 1.5]])
    with pytest.raises(Refusal, match=r"\(shop\): Row 1: .*fraction"):
        fit(frame, y).predict(rows)
    with pytest.raises(Refusal, match=r"\(shop\): Row 1: .*fraction"):
        quickwood.Dataset(rows, reference=quickwood.Dataset(frame, y, params=PARAMS)).construct()
    assert_allclose(fit(*shops([0.5, 1.5]), rounds=8).predict(rows), [2, 2], atol=0.01)

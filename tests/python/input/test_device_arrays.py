"""Data that is already on the GPU gives the model that NumPy data gives, and stays there."""

import gc
import weakref

import numpy as np
import pytest
from api_support import QUIET, classes, fit, regression, trees
from device_producers import DLPackArray, InterfaceArray, download, real_library

import quickwood

pytestmark = pytest.mark.gpu

X, Y = regression(400)
PRODUCERS = pytest.mark.parametrize("producer", [InterfaceArray, DLPackArray])
LAYOUTS = {
    "float64": X,
    "float32_by_column": np.asfortranarray(X, np.float32),
    "int16_strided": np.repeat((X * 50).astype(np.int16), 2, axis=1)[3:, 1::2],
}


@PRODUCERS
@pytest.mark.parametrize("layout", LAYOUTS)
def test_same_model_and_predictions(producer, layout):
    rows = LAYOUTS[layout]
    y, weight = X[-len(rows) :, 1], np.linspace(1, 2, len(rows))  # `y` is strided
    expected = fit(rows, y, 2, weight=weight)
    model = fit(producer(rows), producer(y), 2, weight=producer(weight))
    assert trees(model) == trees(expected)
    for kind in ["raw_score", "pred_leaf", "pred_contrib"]:
        found, wanted = (model.predict(data, **{kind: True}) for data in (producer(rows), rows))
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(found.to_numpy(), wanted, rtol=0, atol=1e-12)


@PRODUCERS
def test_rows_and_predictions_do_not_pass_through_the_host(producer, emulator):
    rows = regression(20_000)[0]
    data, params = producer(rows), {**QUIET, "bin_construct_sample_cnt": 200}
    for counter in ("downloaded_bytes", "uploaded_bytes"):
        emulator.reset(counter)
    model = fit(data, rows[:, 0], 1, params)
    result = model.predict(data)
    assert emulator.get("downloaded_bytes") < len(rows) * 4
    assert emulator.get("uploaded_bytes") < rows.nbytes / 4
    np.testing.assert_array_equal(result.to_numpy(), model.predict(rows))


def test_a_result_lives_as_long_as_its_capsule():
    model = fit(X, Y)
    result = model.predict(InterfaceArray(X))
    alive, capsule = weakref.ref(result), result.__dlpack__(stream=1)
    del result
    gc.collect()
    np.testing.assert_array_equal(download(capsule, float, len(X)), model.predict(X))
    del capsule
    assert alive() is None


def softmax_derivatives(xp, scores, label):
    p = xp.exp(scores) / xp.exp(scores).sum(1)[:, None]
    hot = xp.stack([label == k for k in range(3)], 1) * 1.0
    # Rounded, since each library has its own exponential.
    return xp.round((p - hot) * 64) / 64, xp.round(p * (1 - p) * 64 + 1) / 64


def custom_run(put, objective, accuracy):
    rows, y = classes(3, 400)
    data = quickwood.Dataset(put(rows.astype("f4")), put(y.astype("f4")))
    params = {**QUIET, "objective": objective, "num_class": 3, "num_leaves": 5}
    model = quickwood.train(
        params, data, 2, [data], feval=lambda p, d: ("hits", accuracy(p, d.get_label()), True)
    )
    return trees(model), model.best_score["training"]["hits"]


def numpy_run():
    return custom_run(
        np.asarray,
        lambda scores, data: softmax_derivatives(np, scores, data.get_label()),
        lambda scores, label: (scores.argmax(1) == label).sum(),
    )


@PRODUCERS
def test_custom_objective_and_metric_work_on_the_device(producer):
    def objective(scores, data):
        derivatives = softmax_derivatives(np, scores.to_numpy(), data.get_label().array)
        return producer(np.asfortranarray(derivatives[0])), producer(derivatives[1].copy("C"))

    def accuracy(scores, label):
        return (scores.to_numpy().argmax(1) == label.array).sum()

    assert custom_run(producer, objective, accuracy) == numpy_run()


def test_cv_and_continued_training():
    def run(put):
        first = fit(put(X), put(Y), 1)
        data = quickwood.Dataset(put(X), put(Y))
        params = {**QUIET, "num_leaves": 4}
        return quickwood.cv(params, data, 1, nfold=2, stratified=False, init_model=first)

    assert run(DLPackArray) == run(np.asarray)


def test_classifier():
    pytest.importorskip("sklearn")
    rows, y = classes(2, 400)
    model = quickwood.LGBMClassifier(n_estimators=2, num_leaves=4, class_weight="balanced", **QUIET)
    labels, chances = model.fit(rows, y * 7).predict(rows), model.predict_proba(rows)
    data = InterfaceArray(rows)
    np.testing.assert_array_equal(
        model.fit(data, InterfaceArray(y * 7)).predict(data).to_numpy(), labels
    )
    np.testing.assert_array_equal(model.predict_proba(data).to_numpy(), chances)


def test_results_come_back_on_the_inputs_gpu(emulator):
    if emulator.get("gpus") < 2:
        pytest.skip("needs EMULATED_GPUS=2")
    model = fit(X, Y)
    for producer in (InterfaceArray, DLPackArray):
        result = model.predict(producer(X, gpu=1))
        assert result.__dlpack_device__() == (2, 1)
        np.testing.assert_array_equal(result.to_numpy(), model.predict(X))


@PRODUCERS
def test_unusable_device_input_is_named(producer):
    with pytest.raises(ValueError, match="complex64"):
        fit(producer(X.astype("c8")), Y)
    with pytest.raises(ValueError, match="2 dimensional"):
        fit(producer(Y), Y)


REAL = pytest.mark.parametrize("name", ["cupy", "torch", "jax"])


@pytest.mark.real_gpu
@REAL
def test_real_library_gives_numpys_model(name):
    _, put, get = real_library(name)
    rows = regression(300_000, 12)[0].astype("f4")
    table, expected = put(rows), fit(rows[:, 1:], rows[:, 0] * rows[:, 1], 10)
    model = fit(table[:, 1:], table[:, 0] * table[:, 1], 10)
    assert trees(model) == trees(expected)
    assert trees(fit(table[:, :4], table[:, 1], 2)) == trees(fit(rows[:, :4], rows[:, 1], 2))
    for kind in ["raw_score", "pred_leaf", "pred_contrib"]:
        found = model.predict(table[:5000, 1:], **{kind: True})
        assert type(found) is type(table)
        assert found.__dlpack_device__() == table.__dlpack_device__()
        wanted = expected.predict(rows[:5000, 1:], **{kind: True})
        np.testing.assert_allclose(
            get(found),
            wanted.astype(get(found).dtype),
            rtol=0,
            atol=1e-6 if name == "jax" else 1e-12,
        )


@pytest.mark.real_gpu
@REAL
def test_real_library_in_custom_objectives_and_estimators(name):
    xp, put, get = real_library(name)
    found = custom_run(
        put,
        lambda scores, data: softmax_derivatives(xp, scores, data.get_label()),
        lambda scores, label: (scores.argmax(1) == label).sum(),
    )
    assert found == numpy_run()
    rows, y = classes(2)
    rows, model = rows.astype("f4"), quickwood.LGBMClassifier(n_estimators=3, **QUIET)
    expected = model.fit(rows, y * 7).predict(rows)
    np.testing.assert_array_equal(
        get(model.fit(put(rows), put(y * 7)).predict(put(rows))), expected
    )


@pytest.mark.real_gpu
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_real_library_with_work_queued_on_its_stream(name):
    xp, put, get = real_library(name)
    model, source, square = fit(X, Y), put(X), put(np.eye(4096))
    stream = xp.cuda.Stream(non_blocking=True) if name == "cupy" else xp.cuda.Stream()
    (xp.cuda.Device() if name == "cupy" else xp.cuda).synchronize()
    with stream if name == "cupy" else xp.cuda.stream(stream):
        for _ in range(20):
            square = square @ square
        found = get(model.predict(source * square[0, 0]))
    np.testing.assert_array_equal(found, model.predict(X))


@pytest.mark.real_gpu
@REAL
def test_real_library_with_fields_classes_and_folds(name):
    rows, y = classes(3, 200_000)
    rows, weight = rows.astype("f4"), np.linspace(1, 2, len(y), dtype="f4")
    rows[:, 4] = np.arange(len(y)) % 300
    start = np.outer(weight, np.array([1, 0, -1], "f4"))

    def run(put):
        X, label = put(rows), put(y.astype("i4"))
        model = quickwood.LGBMClassifier(n_estimators=3, class_weight="balanced", **QUIET)
        model.fit(X, label, put(weight), put(start), categorical_feature=[4])
        params = {**QUIET, "objective": "multiclass", "num_class": 3}
        parts = [put(part) for part in np.array_split(rows, 3)]
        data = quickwood.Dataset(parts, label, weight=put(weight), init_score=put(start))
        folds = quickwood.cv(params, data, 2, nfold=2, init_model=model.booster_)
        return trees(model.booster_), trees(model.booster_.refit(X, label)), folds

    assert run(real_library(name)[1]) == run(np.asarray)

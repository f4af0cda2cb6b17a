"""Array libraries have rules of their own for handing over GPU memory."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from device_producers import DLPackArray, real_library
from ranks import trees

import quickwood as qw
from quickwood._input import _device

X = np.random.default_rng(0).random((200, 3))
Y = 10 * X[:, 0]
PARAMS = {"num_leaves": 3, "max_bin": 15, "verbosity": -1}


def fit(data, label):
    return trees(qw.train(PARAMS, qw.Dataset(data, label), 2))


class TakesNoStream(DLPackArray):
    """As TensorFlow's tensors. Its contents are still on their way."""

    def __dlpack__(self, stream=None):
        if stream is not None:
            raise RuntimeError("__dlpack__ only supports stream=None")
        return super().__dlpack__(stream=-1)


class Refuses(DLPackArray):
    def __dlpack__(self, stream=None):
        raise BufferError("not for export")


class GoesToTheHost(Refuses):
    def __array__(self, dtype=None, copy=None):
        return self.array


@pytest.mark.parametrize("producer", [TakesNoStream, GoesToTheHost])
def test_an_array_that_refuses_the_usual_export_is_read(gpu, producer):
    assert fit(producer(X), producer(Y)) == fit(X, Y)
    model = qw.LGBMRegressor(n_estimators=2, **PARAMS).fit(producer(X), Y)
    assert np.array_equal(model.predict(producer(X)).to_numpy(), model.predict(X))


def test_an_array_with_no_way_out_gives_its_own_reason(gpu):
    with pytest.raises(BufferError, match="not for export"):
        fit(Refuses(X), Y)


@pytest.fixture(params=["torch", "cupy"])
def library(request, monkeypatch):
    """A stand-in whose arrays are exported only while their card is its current one."""
    current = [0]

    @contextlib.contextmanager
    def device(gpu):
        current.append(gpu)
        try:
            yield
        finally:
            current.pop()

    class Array(DLPackArray):
        __module__ = request.param

        def __dlpack__(self, stream=None):
            if self.gpu != current[-1]:
                raise BufferError("Can't export tensors on a different CUDA device")
            return super().__dlpack__(stream)

    module = SimpleNamespace(
        cuda=SimpleNamespace(device=device, Device=device), Array=Array, current=current
    )
    monkeypatch.setitem(sys.modules, request.param, module)
    return module


def test_the_arrays_card_is_current_while_its_library_works(emulator, library):
    rows = library.Array(X, 1)
    assert fit(rows, library.Array(Y, 1)) == fit(X, Y)
    assert _device.family(rows).compute(lambda module, _: module.current[-1], rows) == 1
    assert library.current == [0]


@pytest.mark.real_gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_real_arrays_on_every_card(name):
    module, put, get = real_library(name)
    is_torch = name == "torch"
    count = module.cuda.device_count() if is_torch else module.cuda.runtime.getDeviceCount()
    labels = (Y > 5).astype(np.int64)
    expected = qw.LGBMClassifier(n_estimators=3, **PARAMS).fit(X, labels)
    for gpu in range(count):
        with (module.cuda.device if is_torch else module.cuda.Device)(gpu):
            rows, classes = put(X), put(labels)
        model = qw.LGBMClassifier(n_estimators=3, **PARAMS).fit(rows, classes)
        chances = model.predict_proba(rows)
        assert type(chances) is type(rows)
        assert chances.device == rows.device
        assert np.array_equal(get(chances), expected.predict_proba(X))
        assert np.array_equal(get(model.predict(rows)), expected.predict(X))

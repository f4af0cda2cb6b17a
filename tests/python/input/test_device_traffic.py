"""With data on the GPU, what crosses to and from the host does not grow with the rows."""

import numpy as np
import pytest
from api_support import QUIET, trees
from device_jobs import JOBS, PARAMS, subset_of, table
from device_producers import InterfaceArray

import quickwood

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("job", JOBS)
def test_same_model_as_from_the_host(job, tmp_path):
    data = table(600)
    assert trees(job(InterfaceArray, *data, tmp_path)) == trees(job(np.asarray, *data, tmp_path))


@pytest.mark.parametrize("job", JOBS)
def test_downloads_do_not_grow_with_the_rows(job, tmp_path, emulator):
    def downloaded(n_rows):
        emulator.reset("downloaded_bytes")
        job(InterfaceArray, *table(n_rows), tmp_path)
        return emulator.get("downloaded_bytes")

    assert abs(downloaded(3000) - downloaded(1000)) < 200  # a tenth of a byte for each row


def test_a_subset_is_taken_on_the_gpu(tmp_path):
    parts = [subset_of(put, 900).construct() for put in (InterfaceArray, np.asarray)]
    np.testing.assert_array_equal(parts[0].get_label().to_numpy(), parts[1].get_label())
    paths = [tmp_path / "gpu", tmp_path / "host"]
    for part, path in zip(parts, paths, strict=True):
        part.save_binary(path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_a_subset_downloads_nothing(emulator):
    part = subset_of(InterfaceArray, 900)
    emulator.reset("downloaded_bytes")
    part.construct()
    assert emulator.get("downloaded_bytes") < 100


def test_unlike_batches_meet_on_the_host():
    X, y, _ = table(600)
    parts = [X[:200].copy(), X[200:400].astype(float), X[400:].copy()]
    expected = trees(quickwood.train(PARAMS, quickwood.Dataset(X, y), 2))
    for on_gpu in ([1, 1, 1], [1, 0, 1], [0, 1, 1]):
        mixed = [
            InterfaceArray(part) if on else part for part, on in zip(parts, on_gpu, strict=True)
        ]
        assert trees(quickwood.train(PARAMS, quickwood.Dataset(mixed.copy, y), 2)) == expected


def test_a_bad_position_is_named():
    X, y, _ = table(100)
    position = InterfaceArray(np.where(np.arange(100) % 30 == 17, 0.5, 1))
    with pytest.raises(quickwood.basic.LightGBMError, match=r"item 17 is 0\.5"):
        quickwood.Dataset(X, y, position=position, params=QUIET).construct()

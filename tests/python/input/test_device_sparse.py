"""Sparse matrices in GPU memory give what SciPy's give, bit for bit."""

import itertools

import numpy as np
import pytest
from api_support import fit, trees
from device_producers import DLPackArray, InterfaceArray, SparseMatrix, real_library

import quickwood

sparse = pytest.importorskip("scipy.sparse")
pytestmark = pytest.mark.gpu


def untidy(form, dtype, index_type=np.int32, shape=(700, 9)):
    """Unsorted lines, some empty, with cells stored many times and in sizes whose order matters."""
    rng = np.random.default_rng(0)
    n_lines, n_indices = shape if form == "csr" else shape[::-1]
    lines = np.sort(rng.integers(1, n_lines - 1, 6000))
    indices = (n_indices * rng.random(6000) ** 3).astype(index_type)
    values = (rng.normal(size=6000) * 10.0 ** rng.integers(-2, 3, 6000)).astype(dtype)
    offsets = np.searchsorted(lines, np.arange(n_lines + 1))
    matrix = getattr(sparse, f"{form}_matrix")((values, indices, offsets), shape)
    matrix.indices, matrix.indptr = indices, offsets.astype(index_type)
    return matrix


def label_of(matrix):
    return np.sign(matrix @ np.ones(matrix.shape[1]))


@pytest.mark.parametrize(
    ("form", "dtype", "index_type", "producer"),
    [
        ("csc", np.float32, np.int32, InterfaceArray),
        ("csc", np.float64, np.int64, DLPackArray),
        ("csc", np.int16, np.int32, DLPackArray),
        ("csr", np.float32, np.int64, InterfaceArray),
    ],
)
def test_same_model_and_predictions(form, dtype, index_type, producer):
    matrix = untidy(form, dtype, index_type)
    y, data = label_of(matrix), SparseMatrix(matrix, producer)
    # Linear leaves show the last bit of every sum of repeats.
    params = {"linear_tree": True}
    model = fit(data, y, 3, params)
    assert trees(model) == trees(fit(matrix, y, 3, params))
    for options in [{}, {"pred_leaf": True}, {"init_score": y}]:
        expected = model.predict(matrix, device_type="cpu", **options)
        np.testing.assert_array_equal(model.predict(data, **options).to_numpy(), expected)
    plain = fit(matrix, y, 2)
    np.testing.assert_allclose(
        plain.predict(data, pred_contrib=True).to_numpy(),
        plain.predict(matrix, pred_contrib=True).toarray(),
        rtol=0,
        atol=1e-12,
    )


def test_csc_is_predicted_a_window_at_a_time(emulator, monkeypatch):
    matrix = untidy("csc", np.float32)
    y, data = label_of(matrix), SparseMatrix(matrix)
    model = fit(matrix, y, 2, {"linear_tree": True})
    expected = model.predict(matrix, init_score=y)
    offsets, costs = InterfaceArray(y), []
    for chunk_kb in (0, 16):
        monkeypatch.setenv("QUICKWOOD_CHUNK_KB", str(chunk_kb))
        for counter in ("peak_bytes", "downloaded_bytes", "launches"):
            emulator.reset(counter)
        found = model.predict(data, init_score=offsets)
        costs.append([emulator.get(name) for name in ("peak_bytes", "launches")])
        assert emulator.get("downloaded_bytes") < len(y)
        np.testing.assert_array_equal(found.to_numpy(), expected)
    assert costs[1][0] < costs[0][0] - 100_000
    assert costs[1][1] > 5 * costs[0][1]


def test_a_csc_matrix_without_values_or_rows():
    model = fit(untidy("csr", float), np.arange(700))
    for n_rows in (5, 0):
        found = model.predict(SparseMatrix(sparse.csc_matrix((n_rows, 9)))).to_numpy()
        np.testing.assert_array_equal(found, model.predict(np.zeros((n_rows, 9))))


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_broken_matrix_is_refused(form):
    matrix = untidy(form, float)
    model = fit(matrix, label_of(matrix))
    matrix.indices[[40, 90]] = 700, -1
    with pytest.raises(quickwood.basic.LightGBMError, match="value 40 of the sparse matrix"):
        model.predict(SparseMatrix(matrix))
    matrix.indptr[4] = 7000
    with pytest.raises(quickwood.basic.LightGBMError, match="offsets 3 and 4"):
        fit(SparseMatrix(matrix), np.zeros(700))


def jax_matrix(matrix):
    xp = real_library("jax")[0]
    parts = (xp.asarray(part) for part in (matrix.data, matrix.indices, matrix.indptr))
    return pytest.importorskip("jax.experimental.sparse").BCSR(tuple(parts), shape=matrix.shape)


def real_matrix(name, matrix):
    if name == "cupy":
        module = pytest.importorskip("cupyx.scipy.sparse")
        return getattr(module, f"{matrix.format}_matrix")(matrix), lambda array: array.get()
    if name == "jax":
        return jax_matrix(matrix), np.asarray
    torch = pytest.importorskip("torch")
    dense = torch.as_tensor(matrix.toarray(), device="cuda")
    layout = getattr(torch, f"sparse_{matrix.format}")
    return dense.to_sparse(layout=layout), lambda tensor: tensor.cpu().numpy()


@pytest.mark.real_gpu
@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    ("name", "form"),
    [*itertools.product(["cupy", "torch"], ["csr", "csc", "coo"]), ("jax", "csr")],
)
def test_real_library(name, form):
    matrix = sparse.random(100_000, 60, 0.1, form, np.float32, np.random.default_rng(0))
    y, (data, get) = matrix @ np.linspace(-1, 1, 60), real_matrix(name, matrix)
    model = fit(data, y, 5)
    assert trees(model) == trees(fit(matrix, y, 5))
    found = get(model.predict(data))
    np.testing.assert_array_equal(found, model.predict(matrix).astype(found.dtype))

"""Tables that are read in batches give the model that the whole table gives."""

import numpy as np
import pytest
from api_support import QUIET, fit, regression, trees
from matching import polars

import quickwood

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
ds = pytest.importorskip("pyarrow.dataset")

SAMPLED = {"bin_construct_sample_cnt": 500, "min_data_per_group": 10}


@pytest.fixture(scope="module")
def table():
    """Each third has towns that the others lack."""
    X, y = regression(1800, 3)
    towns = np.random.default_rng(1).integers(0, 4, 1800) + np.repeat([4, 0, 2], 600)
    words = pa.array([f"town {town}" for town in towns], mask=X[:, 2] > 1.5)
    return pa.table({"a": X[:, 0], "y": y + towns % 3, "town": words, "b": X[:, 1].astype("f4")})


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("parquet")
    for index in range(3):
        pq.write_table(table[600 * index :][:600], path / f"{index}.parquet", row_group_size=250)
    (path / "_SUCCESS").touch()
    return path


@pytest.fixture(scope="module")
def whole(table):
    model = fit(table.drop(["y"]), table["y"], params=SAMPLED)
    assert model.feature_importance()[1] > 0
    return model


class Reusable:
    def __init__(self, table):
        self.table = table

    def __iter__(self):
        return (batch.to_pandas() for batch in self.table.to_batches(700))


SOURCES = {
    "folder": lambda table, folder: folder,
    "files": lambda table, folder: sorted(map(str, folder.glob("*.parquet"))),
    "arrow_dataset": lambda table, folder: ds.dataset(folder),
    "lazy_frame": lambda table, folder: polars().scan_parquet(folder / "*.parquet"),
    "function": lambda table, folder: lambda: table.to_reader(333),
    "iterable": lambda table, folder: Reusable(table),
}


@pytest.mark.parametrize("name", SOURCES)
def test_source_gives_the_whole_tables_model(name, table, folder, whole):
    source = SOURCES[name](table, folder)
    model = fit(source, "y", params=SAMPLED)
    assert trees(model) == trees(whole)
    assert model.feature_name() == ["a", "town", "b"]
    np.testing.assert_array_equal(model.predict(source), whole.predict(table.drop(["y"])))


def test_columns_in_another_order_are_found_by_name(table, whole, tmp_path):
    pq.write_table(table.select(["b", "town", "a"]), tmp_path / "rows.parquet")
    np.testing.assert_array_equal(whole.predict(tmp_path), whole.predict(table.drop(["y"])))


def test_dictionaries_are_unified_across_files(table, whole, tmp_path):
    for index in range(3):
        part = table[600 * index :][:600]
        part = part.set_column(2, "town", part["town"].dictionary_encode())
        pq.write_table(part, tmp_path / f"{index}.parquet")
    model, together = fit(tmp_path, "y", params=SAMPLED), pq.read_table(tmp_path)
    assert sorted(model.pandas_categorical[0]) == [f"town {town}" for town in range(8)]
    assert trees(model) == trees(fit(together, "y", params=SAMPLED))
    np.testing.assert_allclose(model.predict(together.drop(["y"])), whole.predict(tmp_path))


def test_partition_keys_are_columns(table, tmp_path):
    pq.write_to_dataset(table.drop_null(), tmp_path, partition_cols=["town"])
    assert trees(fit(tmp_path, "y", params=SAMPLED)) == trees(
        fit(pq.read_table(tmp_path), "y", params=SAMPLED)
    )


def test_columns_can_be_chosen(table, folder):
    model = fit(folder, None, params={"label_column": "name:y"}, feature_name=["b", "a"])
    assert trees(model) == trees(fit(table.select(["b", "a"]), table["y"]))


def test_validation_and_continued_training(table, folder, whole):
    def run(data):
        train_set, valid = quickwood.Dataset(data, "y"), quickwood.Dataset(data, "y")
        return quickwood.train({**QUIET, "max_bin": 15}, train_set, 2, [valid], init_model=whole)

    streamed, in_memory = run(folder), run(table)
    assert trees(streamed) == trees(in_memory)
    assert streamed.best_score == in_memory.best_score


def test_classifier_takes_its_target_from_a_column(table, folder):
    pytest.importorskip("sklearn")
    known = table.drop_null()
    model = quickwood.LGBMClassifier(n_estimators=2, **QUIET).fit(
        lambda: known.to_batches(500), "town"
    )
    expected = quickwood.LGBMClassifier(n_estimators=2, **QUIET).fit(
        known.drop(["town"]), known["town"]
    )
    assert model.predict(folder).tolist() == expected.predict(table.drop(["town"])).tolist()


class Rows(quickwood.Sequence):
    batch_size = 64

    def __init__(self, array):
        self.array, self.most = array, 0

    def __getitem__(self, idx):
        rows = self.array[idx]
        self.most = max(self.most, len(np.atleast_2d(rows)))
        return rows

    def __len__(self):
        return len(self.array)


def test_sequences():
    X, y = regression()
    parts = [Rows(X[:250]), Rows(X[250:])]
    assert trees(fit(parts, y, params=SAMPLED)) == trees(fit(X, y, params=SAMPLED))
    assert parts[0].most == 64
    part = quickwood.Dataset(parts, y, params=QUIET, free_raw_data=False).subset([3, 250, 599])
    np.testing.assert_array_equal(part.construct().get_data(), X[[3, 250, 599]])


def test_faults_are_named(table, folder, tmp_path):
    once = table.to_reader(100)
    with pytest.raises(ValueError, match="should have 1800 rows, but reading it gave 0"):
        fit(lambda: once, "y")
    with pytest.raises(ValueError, match="no column 'price'"):
        fit(folder, "price")
    with pytest.raises(ValueError, match=r"'town' \(the label\) must hold numbers"):
        fit(folder, "town")
    with pytest.raises(ValueError, match="Batch 1 has column 'c' where the first has"):
        renamed = ["c" if name == "a" else name for name in table.column_names]
        fit(lambda: [table, table.rename_columns(renamed)], "y")
    with pytest.raises(ValueError, match="no Parquet files"):
        fit(tmp_path, "y")
    pq.write_table(table, tmp_path / "0.parquet")
    pq.write_table(table.drop(["b"]), tmp_path / "1.parquet")
    with pytest.raises(ValueError, match=r"'b' is missing from .*1\.parquet"):
        fit(tmp_path, "y")


N_FILES, FILE_ROWS, N_COLUMNS = 21, 500_000, 100


@pytest.mark.large
def test_four_gigabytes_of_parquet_need_little_memory(tmp_path, run_python):
    rng = np.random.default_rng(0)
    for index in range(N_FILES):
        cells = rng.random((N_COLUMNS, FILE_ROWS), np.float32)
        towns = rng.integers(index, index + 10, FILE_ROWS)
        columns = {f"x{column}": values for column, values in enumerate(cells)}
        columns["town"] = pa.array([f"town {town}" for town in range(40)]).take(towns)
        columns["y"] = cells[0] + cells[1] * cells[-1] + towns % 3
        options = {"compression": None, "use_dictionary": ["town"]}
        pq.write_table(pa.table(columns), tmp_path / f"{index:02}.parquet", **options)
    program = """
        import hashlib, sys, quickwood
        data = sys.argv[1]
        if sys.argv[2] == "whole":
            import pyarrow.parquet
            data = pyarrow.parquet.read_table(data)
        params = {"verbosity": -1, "device_type": "cpu"}
        model = quickwood.train(params, quickwood.Dataset(data, "y"), 5)
        peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
        print(hashlib.sha256(model.model_to_string().encode()).hexdigest(), peak.split()[1])
    """
    try:
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) > 4e9
        digest, peak_kb = run_python(program, tmp_path, "batches", timeout=900).split()
        assert digest == run_python(program, tmp_path, "whole", timeout=900).split()[0]
    finally:
        for path in tmp_path.iterdir():
            path.unlink()
    binned_bytes = N_FILES * FILE_ROWS * (N_COLUMNS + 1)
    print(f"peak {int(peak_kb) * 1024 / 1e6:.0f} MB, binned {binned_bytes / 1e6:.0f} MB")
    assert int(peak_kb) * 1024 < 2 * binned_bytes + 500e6

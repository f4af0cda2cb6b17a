"""Looking inside Datasets: their bounds, their rows' bins, and their saved form."""

import struct
import tempfile
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import quickwood

PLAIN, SPREAD, BUNDLED, SPARSE = range(4)
MAGIC = b"\x89Quickwood set\r\n"


def build(data, label=None, *, device="cpu", params=None, **options):
    params = {"verbose": -1, "device_type": device, **(params or {})}
    return quickwood.Dataset(data, label, params=params, **options).construct()


def saved(dataset):
    with tempfile.TemporaryDirectory() as folder:
        dataset.save_binary(Path(folder) / "set.bin")
        return (Path(folder) / "set.bin").read_bytes()


def dump_path(dataset, path):
    if isinstance(dataset, quickwood.Dataset):
        handle = dataset._built()
        quickwood._core._calls.call(
            quickwood._core._native.lib.qw_dataset_dump, handle, bytes(path)
        )
    else:
        dataset._dump_text(path)


def row_bins(dataset):
    """Each row's bins, from either library's dump; -1 in unused columns."""
    with tempfile.TemporaryDirectory() as folder:
        dump_path(dataset, Path(folder) / "dump.txt")
        rows = (Path(folder) / "dump.txt").read_text().splitlines()[-dataset.num_data() :]
    cells = "".join(rows).replace("NA", "-1").rstrip(", ")
    return np.fromstring(cells, np.int32, sep=",").reshape(dataset.num_data(), -1)


def with_checksum(content):
    """A saved Dataset whose checksum has been made to fit again."""
    return bytes(content[:-8]) + struct.pack("<q", zlib.crc32(content[:-8]))


class Saved:
    """The start of a saved Dataset, read as docs/formats.md describes it."""

    def __init__(self, content):
        assert content.startswith(MAGIC)
        assert content == with_checksum(content)
        self.content, self.at = content, len(MAGIC)
        self.version, self.params, self.label_index = self.int(), self.string(), self.int()
        self.names = [self.string() for _ in range(self.int())]
        self.columns = [self.column() for _ in self.names]
        self.origin = self.string()
        self.too_large_leaves = [self.int() for _ in self.names]
        self.n_rows = self.int()

    def take(self, size):
        self.at += size
        return self.content[self.at - size : self.at]

    def int(self):
        return struct.unpack("<q", self.take(8))[0]

    def string(self):
        return self.take(self.int()).decode()

    def column(self):
        column = SimpleNamespace(levels=None, storage=None, bundle=None, bounds=np.empty(0))
        if (n_levels := self.int()) >= 0:
            column.level_type, column.ordered = self.int(), self.int()
            column.levels = [self.string() for _ in range(n_levels)]
        column.is_categorical, column.n_bins = self.int(), self.int()
        if column.n_bins:
            for name in "missing", "frequent_bin", "storage", "absent_bin", "bundle":
                setattr(column, name, self.int())
            column.least, column.greatest = np.frombuffer(self.take(16))
            column.bounds = np.frombuffer(self.take(8 * column.n_bins))
        return column


def columns_of(dataset):
    return Saved(saved(dataset)).columns


def expected_bins(x, columns):
    """The bins that the columns' bounds give to `x`, worked out with NumPy."""
    bins = np.full(x.shape, -1, np.int32)
    for index, column in enumerate(columns):
        values = np.asarray(x[:, index], np.float64)
        if column.n_bins and column.is_categorical:
            bins[:, index] = (np.trunc(values)[:, None] == column.bounds).argmax(axis=1)
        elif column.n_bins:
            has_nan_bin = np.isnan(column.bounds[-1])
            bounds = column.bounds[:-1] if has_nan_bin else column.bounds
            bins[:, index] = np.searchsorted(bounds, np.where(np.isnan(values), 0, values))
            if has_nan_bin:
                bins[np.isnan(values), index] = len(bounds)
    return bins


def every_storage(n_rows, seed=0):
    """Float32 columns that need every kind of storage, and the options under which they get it.

    The one-hot groups clash in a few rows, and some features are mostly NaN or mostly 1.
    """
    rng = np.random.default_rng(seed)
    x = np.zeros((n_rows, 110), np.float32)
    x[:, :6] = rng.standard_normal((n_rows, 6))
    x[rng.random(n_rows) < 0.1, 1] = np.nan
    x[:, 4] = rng.integers(0, 12, n_rows)
    x[:, 5] = 0
    for first, n_levels in (6, 4), (10, 30):
        x[np.arange(n_rows), first + rng.integers(0, n_levels, n_rows)] = 1
    x[:, 11] = 1 - x[:, 11]
    x[:, 40:] = rng.standard_normal((n_rows, 70)) * (rng.random((n_rows, 70)) < 0.03)
    x[:, 41] = np.where(x[:, 41] == 0, np.nan, x[:, 41])
    x[rng.integers(0, n_rows, 3), 10:13] = 1, 0, 1
    params = {
        "max_bin_by_feature": [255, 63, 600, 4000] + [255] * 106,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
    }
    return x, {"params": params, "categorical_feature": [4]}

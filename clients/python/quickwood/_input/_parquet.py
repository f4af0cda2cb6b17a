"""Parquet files and folders, read a batch at a time."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

_BATCH_CELLS = 1 << 22
_READ_BUFFER_BYTES = 1 << 18  # for each column; without one, a whole row group is read at once


def is_parquet(path: str | os.PathLike[str]) -> bool:
    """Say whether a path names a folder, or a file that begins as Parquet does."""
    if os.path.isdir(path):
        return True
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return False  # the C library's reader will say why


class Parquet:
    """The rows of some files in order, with the keys of ``name=value`` folders as columns."""

    def __init__(self, paths: list[str]) -> None:
        try:
            import pyarrow.dataset  # optional
        except ImportError as error:
            raise ImportError("Reading Parquet needs pyarrow: pip install pyarrow") from error
        partitioning = pyarrow.dataset.HivePartitioning.discover(infer_dictionary=True)
        self._sources = [
            pyarrow.dataset.dataset(path, format="parquet", partitioning=partitioning)
            for path in paths
        ]
        for path, source in zip(paths, self._sources, strict=True):
            if not source.files:
                raise ValueError(f"There are no Parquet files in {path}")
        schema = self._sources[0].schema
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self._names = [name for name in schema.names if name not in index]

    def count_rows(self) -> int:
        """Return the number of rows, from the files' footers."""
        return sum(source.count_rows() for source in self._sources)

    def to_batches(self) -> Iterator[Any]:
        """Yield the rows as Arrow tables of a few tens of megabytes."""
        is_empty = True
        for source in self._sources:
            for fragment in sorted(source.get_fragments(), key=_natural_order):
                for table in self._read(source, fragment):
                    is_empty = False
                    yield table
        if is_empty:  # a rank without rows must still show its columns
            yield self._sources[0].schema.empty_table().select(self._names)

    def _read(self, source: Any, fragment: Any) -> Iterator[Any]:
        # pyarrow's own scanner reads ahead without a bound when its consumer is the slower.
        import pyarrow.dataset
        import pyarrow.parquet

        keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
        stored = [name for name in self._names if name not in keys]
        n_rows = max(_BATCH_CELLS // max(len(stored), 1), 1)
        with pyarrow.parquet.ParquetFile(
            fragment.path, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False
        ) as file:
            present = set(file.schema_arrow.names)
            for name in stored:
                if name not in present:
                    raise ValueError(f"Column {name!r} is missing from {fragment.path}")
            for batch in file.iter_batches(n_rows, columns=stored):
                table = pyarrow.Table.from_batches([batch])
                for name, value in keys.items():
                    table = table.append_column(name, _key_column(source, name, value, len(batch)))
                yield table.select(self._names)


def _natural_order(fragment: Any) -> list[list[Any]]:
    """Put part.2 before part.10, and month=2/ before month=10/."""
    return [
        [(int(run), run) if i % 2 else run for i, run in enumerate(re.split("([0-9]+)", name))]
        for name in fragment.path.split("/")
    ]


def _key_column(source: Any, name: str, value: Any, n_rows: int) -> Any:
    import pyarrow

    levels = source.partitioning.dictionaries[source.partitioning.schema.names.index(name)]
    code = None if value is None else levels.to_pylist().index(value)
    codes = pyarrow.repeat(pyarrow.scalar(code, pyarrow.int32()), n_rows)
    return pyarrow.DictionaryArray.from_arrays(codes, levels)

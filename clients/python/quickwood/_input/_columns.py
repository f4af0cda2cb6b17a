"""Tables that are held column by column, each column in its own type."""

from __future__ import annotations

import bisect
import itertools
from ctypes import pointer
from dataclasses import dataclass
from typing import NamedTuple

from .._core._dtypes import CODES, HostArray, address
from .._core._native import Column, Levels, Table, TableKind
from ._rows import Rows


class Chunk(NamedTuple):
    """Consecutive rows of one column."""

    values: HostArray
    missing: HostArray | None = None  # consecutive booleans


@dataclass
class Chunked:
    """A column in one or more pieces."""

    chunks: list[Chunk]
    levels: Levels | None = None
    is_text: bool = False  # so that its codes mean nothing outside this table

    def __post_init__(self) -> None:
        lengths = (len(chunk.values) for chunk in self.chunks[:-1])
        self.starts = list(itertools.accumulate(lengths, initial=0))

    def describe_from(self, row: int) -> Column:
        """Describe the rows from `row` to the end of the chunk that holds it."""
        index = bisect.bisect_right(self.starts, row) - 1
        values, missing = self.chunks[index]
        skipped, stride = row - self.starts[index], values.strides[0]
        return Column(
            address(values) + skipped * stride,
            CODES[values.dtype],
            stride,
            None if missing is None else address(missing) + skipped,
            None if self.levels is None else pointer(self.levels),
        )


def rows_of(columns: list[Chunked], n_rows: int, names: list[str] | None) -> Rows:
    """Return a table for each stretch of rows in which no column starts a new chunk."""
    starts = sorted({0}.union(*(column.starts for column in columns)))
    tables = []
    for start, stop in itertools.pairwise([*starts, n_rows]):
        described = (Column * len(columns))(*(column.describe_from(start) for column in columns))
        tables.append(Table(TableKind.COLUMNS, stop - start, len(columns), columns=described))
    texts = [index for index, column in enumerate(columns) if column.is_text]
    return Rows(tables, columns, names, text_columns=texts)


def rows_of_matrix(matrix: HostArray, names: list[str]) -> Rows:
    """Return a frame's values as columns, since those of a matrix are not matched to levels."""
    start, code, (down, along) = address(matrix), CODES[matrix.dtype], matrix.strides
    columns = (Column(start + index * along, code, down) for index in range(len(names)))
    described = (Column * len(names))(*columns)
    return Rows([Table(TableKind.COLUMNS, *matrix.shape, columns=described)], matrix, names)

"""Tables that are held column by column, each column in its own type."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from ctypes import pointer
from dataclasses import dataclass
from typing import NamedTuple

from .._core._dtypes import CODES, HostArray, address
from .._core._native import Column, ColumnKind, Levels, Table, TableKind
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
    kind: ColumnKind = ColumnKind.PLAIN
    ticks_per_second: int = 0

    def describe(self, values: HostArray, missing: HostArray | None) -> Column:
        """Describe one chunk."""
        return Column(
            address(values),
            CODES[values.dtype],
            values.strides[0],
            None if missing is None else address(missing),
            None if self.levels is None else pointer(self.levels),
            self.kind,
            self.ticks_per_second,
        )

    def cut(self, starts: list[int]) -> Iterator[Column]:
        """Describe the rows from each start to the end of the chunk that holds it."""
        lengths = (len(chunk.values) for chunk in self.chunks[:-1])
        own = list(itertools.accumulate(lengths, initial=0))
        for row in starts:
            index = bisect.bisect_right(own, row) - 1
            (values, missing), skipped = self.chunks[index], row - own[index]
            yield self.describe(values[skipped:], None if missing is None else missing[skipped:])


def rows_of(columns: list[Chunked], n_rows: int, names: list[str] | None) -> Rows:
    """Return a table for each stretch of rows in which no column starts a new chunk."""
    cuts = {0}
    for column in columns:
        if len(column.chunks) > 1:
            cuts.update(itertools.accumulate(len(chunk.values) for chunk in column.chunks[:-1]))
    starts = sorted(cuts)
    stretches: Iterable[Sequence[Column]] = (
        zip(*(column.cut(starts) for column in columns), strict=True)
        if len(starts) > 1
        else [[column.describe(*column.chunks[0]) for column in columns]]
    )
    tables = [
        Table(TableKind.COLUMNS, stop - start, len(part), columns=(Column * len(part))(*part))
        for (start, stop), part in zip(
            itertools.pairwise([*starts, n_rows]), stretches, strict=True
        )
    ]
    return Rows(tables, columns).named(names)


def rows_of_matrix(matrix: HostArray, names: list[str]) -> Rows:
    """Return a frame's values as columns, since a matrix holds codes."""
    start, code, (down, along) = address(matrix), CODES[matrix.dtype], matrix.strides
    columns = (Column(start + index * along, code, down) for index in range(len(names)))
    described = (Column * len(names))(*columns)
    return Rows([Table(TableKind.COLUMNS, *matrix.shape, columns=described)], matrix).named(names)

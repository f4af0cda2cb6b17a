"""Rows of features in the form that the library reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._core._native import Table

if TYPE_CHECKING:
    from ._device import Family


@dataclass
class Rows:
    """One or more ``qw_table``, one below the other, that point into the caller's memory."""

    tables: list[Table]
    keeper: object  # whatever the pointers need alive
    names: list[str] | None = None
    family: Family | None = None  # for rows on a GPU
    text_columns: list[int] = field(default_factory=list)  # strings that we have given codes

    @property
    def n_rows(self) -> int:
        """The number of rows in all the tables."""
        return sum(table.n_rows for table in self.tables)

    @property
    def n_columns(self) -> int:
        """The number of columns."""
        n_columns: int = self.tables[0].n_columns
        return n_columns

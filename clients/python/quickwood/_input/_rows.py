"""Rows of features in the form that the library reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._core._native import Table, encode_all

if TYPE_CHECKING:
    from ._device import Family

# Given the names of a table's columns, says which feature each feeds, or -1 if it is not read.
Finder = Callable[[list[str]], Sequence[int]]


@dataclass
class Rows:
    """One or more ``qw_table``, one below the other, that point into the caller's memory."""

    tables: list[Table]
    keeper: object  # whatever the pointers need alive
    names: list[str] | None = None
    family: Family | None = None  # for rows on a GPU

    @property
    def n_rows(self) -> int:
        """The number of rows in all the tables."""
        return sum(table.n_rows for table in self.tables)

    @property
    def n_columns(self) -> int:
        """The number of columns."""
        n_columns: int = self.tables[0].n_columns
        return n_columns

    def named(self, names: list[str] | None) -> Rows:
        """Give the columns these names, by which the library finds them. Return these rows."""
        self.names, encoded = names, None if names is None else encode_all(names)
        for table in self.tables:
            table.names = encoded
        return self

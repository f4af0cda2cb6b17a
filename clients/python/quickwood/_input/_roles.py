"""Columns of a frame that are not features: the label, the weight and so on, chosen by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._core import _params
from .._core._dtypes import HostArray, reading_field
from . import _batches, _tables, _vectors

_PARAMETERS = {"label": "label_column", "weight": "weight_column", "group": "group_column"}


def _name_in(params: Mapping[str, Any], key: str) -> str:
    value = _params.get(params, key, "")
    if value == "":
        return ""
    if not (isinstance(value, str) and value.startswith("name:")):
        raise ValueError(f"For data that is not a text file, write {key} as 'name:COLUMN'")
    return value.removeprefix("name:")


class Roles:
    """Takes the named columns out of a table, or out of each of its batches."""

    def __init__(self, fields: Mapping[str, Any], params: Mapping[str, Any]) -> None:
        self._columns = {
            field: name for field, key in _PARAMETERS.items() if (name := _name_in(params, key))
        }
        self._columns.update({key: name for key, name in fields.items() if isinstance(name, str)})
        self._dropped = sorted(set(self._columns.values()))
        for field, values in fields.items():  # values that are given beat a column
            if values is not None and not isinstance(values, str):
                self._columns.pop(field, None)
        self._pieces: dict[str, list[HostArray]] = {field: [] for field in self._columns}

    def features_of(self, data: Any, *, collect: bool) -> Any:
        """Return `data` without the named columns, whose values are kept if `collect` is set."""
        if not self._dropped:
            return data
        if isinstance(data, list | tuple) and all(hasattr(part, "columns") for part in data):
            return [self.features_of(part, collect=collect) for part in data]
        frame = _tables.as_frame(data)
        if frame is None:
            raise TypeError(
                f"Column {self._dropped[0]!r} is asked for by name, but data of type "
                f"{type(data).__name__} has no column names"
            )
        for name in self._dropped:
            if name not in frame.columns:
                raise ValueError(f"The data has no column {name!r}")
        if collect:
            for field, name in self._columns.items():
                self._collect(field, frame.get_column(name).to_numpy(), f"Column {name!r}")
        return frame.drop(self._dropped).to_native()

    def _collect(self, field: str, values: HostArray, what: str) -> None:
        if field not in ("group", "target"):  # queries and classes may be strings
            with reading_field(field):
                values = _vectors.on_host(_vectors.labels_of(values), f"{what} (the {field})")
        self._pieces[field].append(values.copy())  # a view would keep its whole batch alive

    def collected(self) -> dict[str, HostArray]:
        """Return the fields that came from columns. Query ids become the queries' sizes."""
        fields = {field: np.concatenate(self._pieces.pop(field)) for field in self._columns}
        if "group" in fields:
            fields["group"] = _vectors.query_sizes(fields["group"])
        return fields


def named_in_memory(
    data: Any, fields: Mapping[str, Any], params: Mapping[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return a table without the label's column, and `fields` with what `params` names in it.

    The library reads weight and group columns too, but not query ids of every type, nor columns
    that matching a frame to a reference has left out.
    """
    named = {field: str(_params.get(params, key, "")) for field, key in _PARAMETERS.items()}
    named = {field: text[5:] for field, text in named.items() if text.startswith("name:")}
    frame, found = _tables.as_frame(data) if named else None, dict(fields)
    for field, name in named.items():
        if frame is None or name not in frame.columns:
            continue
        if found.get(field) is None and field == "label":
            found[field] = name
        elif found.get(field) is None:
            values = frame.get_column(name).to_numpy()
            found[field] = _vectors.query_sizes(values) if field == "group" else values
        elif field == "label" and not isinstance(found[field], str):
            data = frame.drop(name).to_native()
    return data, found


def named_in_file(fields: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parameters for the fields that name a text file's columns, and the others."""
    named = {field for field in _PARAMETERS if isinstance(fields.get(field), str)}
    params: dict[str, Any] = {_PARAMETERS[field]: f"name:{fields[field]}" for field in named}
    others = {field: None if field in named else values for field, values in fields.items()}
    return params | {"header": True} if named else {}, others


def weights_in(data: Any, params: Mapping[str, Any]) -> HostArray | None:
    """Return the column of a table that ``weight_column`` names, if it has one."""
    if not (column := str(_params.get(params, "weight_column", ""))):
        return None
    frame = _tables.as_frame(data)
    if column.isdigit() and _tables.is_table(data):
        if (position := int(column)) >= data.shape[1]:
            raise ValueError(f"weight_column is {column}, but the data has no such column")
        if _tables.is_sparse(data):
            data, position = data[:, [position]].toarray(), 0
        values = data[:, position] if frame is None else frame[:, position].to_numpy()
        return _vectors.on_host(values, "weight")
    name = _name_in(params, "weight_column")
    return None if frame is not None and name not in frame.columns else split_off(data, name)[1]


def split_off(data: Any, name: str) -> tuple[Any, HostArray]:
    """Return a table without one column, and that column's values of whatever type."""
    roles = Roles({"target": name}, {})
    batches = _batches.batches_of(data)
    if batches is None:
        return roles.features_of(data, collect=True), roles.collected()["target"]
    for batch in batches.read():
        roles.features_of(batch, collect=True)
    values = roles.collected()["target"]

    def read() -> Iterator[Any]:
        return (roles.features_of(batch, collect=False) for batch in batches.read())

    return _batches.Batches(read, len(values)), values

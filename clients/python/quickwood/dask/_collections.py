"""Dask arrays and frames as lists of parts, each a run of whole rows."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

from .._core._errors import LightGBMError


def need(name: str) -> ModuleType:
    """Import one of Dask's modules, or say how to get it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise LightGBMError(
            f'The Dask estimators need {name}: pip install "quickwood[dask]"'
        ) from error


def is_collection(data: Any) -> bool:
    """Say whether `data` is a Dask array, DataFrame or Series."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


def is_array(collection: Any) -> bool:
    """Say whether a collection is an array and not a frame."""
    return isinstance(collection, need("dask.array").Array)


def by_rows(data: Any, name: str) -> Any:
    """Return a collection whose parts each have all the columns."""
    if not is_collection(data):
        raise TypeError(
            f"{name} must be either Dask Array or Dask DataFrame. Got {type(data).__name__}."
        )
    if not is_array(data) or data.npartitions == data.numblocks[0]:
        return data
    return data.rechunk(dict.fromkeys(range(1, data.ndim), -1))


def lengths(collection: Any) -> tuple[int, ...] | None:
    """Return the parts' numbers of rows, if Dask knows them."""
    if is_array(collection) and all(isinstance(n, int) for n in collection.chunks[0]):
        return tuple(collection.chunks[0])
    return None


def alongside(features: Any, field: Any, name: str, *, per_row: bool) -> Any:
    """Return `field` with a part for each part of `features`."""
    field = by_rows(field, name)
    wanted, found = lengths(features), lengths(field)
    if per_row and wanted is not None and found is not None:
        if sum(wanted) != sum(found):
            raise ValueError(f"X has {sum(wanted)} rows, but {name} has {sum(found)}")
        return field.rechunk({0: wanted})
    if field.npartitions != features.npartitions:
        raise ValueError(
            f"X has {features.npartitions} partitions, but {name} has {field.npartitions}; "
            "they must be partitioned alike"
        )
    return field


def futures(client: Any, collection: Any) -> list[Any]:
    """Start to compute the parts. Those that are in a worker's memory already stay there."""
    found = need("distributed").futures_of(client.persist(collection))
    if len(found) != collection.npartitions or len({future.key[0] for future in found}) > 1:
        return list(client.compute(delayed(collection)))
    return sorted(found, key=lambda future: future.key[1:])


def delayed(collection: Any) -> list[Any]:
    """Return the parts, not yet computed."""
    if not is_array(collection):
        return list(collection.to_delayed())
    # An optimised graph only names persisted blocks, which are freed when the array is dropped.
    return list(collection.to_delayed(optimize_graph=False).ravel())

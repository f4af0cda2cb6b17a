"""Parameter dictionaries: their aliases, and their text form. The C library has the table."""

from __future__ import annotations

import functools
import numbers
import os
from collections.abc import Iterator, Mapping
from ctypes import byref, string_at
from typing import Any, NamedTuple

import numpy as np

from ._calls import call
from ._native import Memory, ObjectiveTraits, ParamInfo, encode, lib

Params = dict[str, Any]


class _Entry(NamedTuple):
    spellings: tuple[str, ...]  # the main name, then the aliases in order of precedence
    group: str


@functools.cache
def _table() -> dict[str, _Entry]:
    table: dict[str, _Entry] = {}
    info, index = ParamInfo(), 0
    while lib.qw_param_describe(index, byref(info)):
        aliases = [alias for alias in info.aliases.decode().split(",") if alias]
        aliases.sort(key=lambda alias: (len(alias), alias))
        entry = _Entry((info.name.decode(), *aliases), info.group.decode())
        table.update(dict.fromkeys(entry.spellings, entry))
        index += 1
    return table


def spellings(name: str) -> tuple[str, ...]:
    """Return all names of the parameter that `name` stands for, strongest first."""
    entry = _table().get(name)
    return entry.spellings if entry else (name,)


def main_name(name: str) -> str:
    """Return the main name of a parameter. An unknown name stands for itself."""
    return spellings(name)[0]


def group(name: str) -> str | None:
    """Return the parameter's group, such as ``"dataset"``, or None if it is unknown."""
    entry = _table().get(name)
    return entry.group if entry else None


def get(params: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Return a parameter's value under whichever of its names wins. None counts as unset."""
    return next((params[key] for key in spellings(name) if params.get(key) is not None), default)


def without(params: Mapping[str, Any], *names: str) -> Params:
    """Return a copy that lacks the given parameters under all their names."""
    dropped = {main_name(name) for name in names}
    return {key: value for key, value in params.items() if main_name(key) not in dropped}


def only(params: Mapping[str, Any], *names: str) -> Params:
    """Return those of the given parameters that are set, under their main names."""
    return {name: value for name in names if (value := get(params, name)) is not None}


def merged(params: Mapping[str, Any], overrides: Mapping[str, Any]) -> Params:
    """Return `params` with `overrides` applied, however either spells a parameter."""
    given = [key for key, value in overrides.items() if value is not None]
    return {**overrides, **without(params, *given)}


def effective(params: Mapping[str, Any]) -> Params:
    """Return a copy without unknown keys and overruled aliases, which each draw a warning."""
    winners = {
        next((key for key in spellings(name) if params.get(key) is not None), None)
        for name in params
        if name in _table()
    }
    return {key: value for key, value in params.items() if key in winners}


def settled(params: Mapping[str, Any], name: str, default: Any) -> Params:
    """Return a copy in which a parameter is present, and only under its main name."""
    return {**without(params, name), name: get(params, name, default)}


@functools.lru_cache(maxsize=256)  # predictions ask again and again
def _value(params: bytes, name: str) -> str:
    text = Memory()
    call(lib.qw_params_value, params, encode(name), byref(text), None)
    return string_at(text).decode()


def resolved(params: Mapping[str, Any], name: str, *sources: str) -> str:
    """Return one parameter's value as the library understands it: "l2" becomes "regression".

    `sources` are other parameters that it may follow from.
    """
    return _value(to_text(only(params, name, *sources)), name)


def traits_of(objective: Any) -> ObjectiveTraits:
    """Return what kind of objective this is. A function is of no kind."""
    traits = ObjectiveTraits()
    if not callable(objective):
        call(lib.qw_params_objective, to_text({"objective": objective}), byref(traits))
    return traits


def number(params: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Return what ``get`` does, but have the library read a number that is given as text."""
    value = get(params, name, default)
    if not isinstance(value, str):
        return value
    text = resolved({name: value}, name)
    return int(text) if text.lstrip("-").isdigit() else float(text)


def is_on(params: Mapping[str, Any], name: str) -> bool:
    """Say whether a switch is on."""
    return resolved(params, name) == "1"


def is_quiet(params: Mapping[str, Any]) -> bool:
    """Say whether the parameters ask for silence."""
    return int(resolved(params, "verbosity")) < 0


def _scalar_text(key: str, value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        # Scripts pass verbose=False, and the library wants a number there.
        return str(int(value)) if main_name(key) == "verbosity" else str(bool(value)).lower()
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, numbers.Real):
        return str(value)
    raise TypeError(f"Unknown type of parameter:{key}, got:{type(value).__name__}")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | range | np.ndarray)


def _items_text(key: str, values: Any) -> Iterator[str]:
    if isinstance(values, set | frozenset):
        values = sorted(values)  # so that runs repeat
    for item in values:
        if _is_list(item):
            yield f"[{','.join(_items_text(key, item))}]"
        else:  # None can stand among the metrics
            yield "None" if item is None else _scalar_text(key, item)


def _named_text(key: str, value: Any) -> str | None:
    """Return constraints that name their columns as the library reads them; None for all else."""
    name = main_name(key)
    if name == "monotone_constraints" and hasattr(value, "items"):  # a dictionary, or a Series
        pairs = list(value.items())
        if any(direction not in (-1, 0, 1) for _, direction in pairs):
            raise ValueError(f"{key} must give each column -1, 0 or 1, but is {dict(pairs)}")
        return "name:" + ",".join(f"{column}:{int(direction)}" for column, direction in pairs)
    if name != "interaction_constraints" or not _is_list(value):
        return None
    sets = [list(item) if hasattr(item, "tolist") and np.ndim(item) else item for item in value]
    if not any(isinstance(column, str) for item in sets if _is_list(item) for column in item):
        return None
    return "name:" + ",".join(_items_text(key, sets))


def to_text(params: Mapping[str, Any]) -> bytes:
    """Return parameters as the C library reads them."""
    pairs = []
    for key, value in params.items():
        if value is None:
            continue
        if not isinstance(key, str) or "=" in key or len(key.split()) != 1:
            raise ValueError(f"{key!r} cannot be the name of a parameter")
        text = _named_text(key, value) or (
            ",".join(_items_text(key, value)) if _is_list(value) else _scalar_text(key, value)
        )
        if '"' in text or any(map(str.isspace, text)):
            text = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
        pairs.append(f"{key}={text}")
    return encode(" ".join(pairs))

"""Category levels, between Python's values and the library's lists of texts."""

from __future__ import annotations

import json
import numbers
import weakref
from collections import Counter
from collections.abc import Callable
from ctypes import c_char_p
from typing import Any

from .._core._native import Levels, LevelType, encode

_NUMBER_MARK = b"\xff"  # QW_NUMBER_MARK
_TYPES = {
    "integer": LevelType.INTEGER,
    "floating": LevelType.REAL,
    "mixed-integer-float": LevelType.REAL,
    "decimal": LevelType.REAL,
    "boolean": LevelType.BOOLEAN,
}

# By the identity of a pandas Index, which never changes, for as long as it lives.
_spelt: dict[int, tuple[Any, int, LevelType]] = {}


def _spell(values: list[Any], spell: Callable[[Any], bytes], what: str) -> Any:
    try:
        return (c_char_p * len(values))(*map(spell, values))
    except ValueError as error:
        raise ValueError(f"{what} has a level that cannot be stored. {error}") from None


def _spell_text(value: Any) -> bytes:
    is_number = isinstance(value, int | float | numbers.Integral) and not isinstance(value, bool)
    return _NUMBER_MARK * is_number + encode(str(value))


def _spell_number(value: Any) -> bytes:
    return str(value).lower().encode()


def of_strings(strings: list[str], what: str) -> Levels:
    """Return the levels of a column's distinct strings."""
    return Levels(_spell(strings, encode, what), len(strings), LevelType.TEXT)


def of_dtype(dtype: Any, what: str) -> Levels:
    """Return the levels of a pandas category type."""
    index = dtype.categories
    if id(index) not in _spelt:
        kind = _TYPES.get(index.inferred_type, LevelType.TEXT)
        texts = _spell(
            index.tolist(), _spell_text if kind == LevelType.TEXT else _spell_number, what
        )
        if index.inferred_type.startswith("mixed") and len(set(texts)) < len(index):
            twin = Counter(texts).most_common(1)[0][0].decode(errors="replace")
            raise ValueError(f"{what} has two levels that are both written {twin!r}. Rename one")
        _spelt[id(index)] = texts, len(index), kind
        weakref.finalize(index, _spelt.pop, id(index), None)
    return Levels(*_spelt[id(index)], bool(dtype.ordered))


def values_of(levels: Levels) -> list[Any]:
    """Return the values that the library's levels stand for."""
    texts: list[bytes] = levels.values[: levels.count]
    if levels.type == LevelType.TEXT:
        return [
            _number(text[1:]) if text.startswith(_NUMBER_MARK) else text.decode(errors="replace")
            for text in texts
        ]
    return list(map(float if levels.type == LevelType.REAL else json.loads, texts))


def _number(text: bytes) -> float:
    return int(text) if text.lstrip(b"-").isdigit() else float(text)

"""Reading a model's JSON dump, whose trees may be deeper than ``json.loads`` can recurse."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

Hook = Callable[[dict[str, Any]], Any]

# Decided beforehand, since under a raised recursion limit json.loads would overflow the C stack.
_MOST_RECURSION = 200
_SEPARATORS = re.compile(r"[\s,:]*")


def _depth(text: str) -> int:
    """Return how far the trees nest. No name is among them, and no name holds a raw line end."""
    trees = text[text.index('\n"tree_info":') : text.rindex('\n"feature_importances":')]
    letters = np.frombuffer(trees.encode(), np.uint8)
    braces = letters[(letters == ord("{")) | (letters == ord("}"))]
    return int(np.where(braces == ord("{"), 1, -1).cumsum().max(initial=0))


def _parse_without_recursion(text: str, object_hook: Hook | None) -> Any:
    read_scalar = json.JSONDecoder().raw_decode
    enclosing: list[list[Any]] = []
    items: list[Any] = []  # of the innermost open array, or an object's keys and values in turn
    at = 0
    while enclosing or not items:
        gap = _SEPARATORS.match(text, at)
        start = gap.end() if gap else at
        letter, at = text[start], start + 1
        if letter in "{[":
            enclosing.append(items)
            items = []
            continue
        value: Any
        if letter == "}":
            members = dict(zip(items[::2], items[1::2], strict=True))
            value, items = object_hook(members) if object_hook else members, enclosing.pop()
        elif letter == "]":
            value, items = items, enclosing.pop()
        else:
            value, at = read_scalar(text, start)
        items.append(value)
    return items[0]


def parse(text: str, object_hook: Hook | None) -> Any:
    """Return what ``json.loads`` would for a dump that the library wrote."""
    if _depth(text) <= _MOST_RECURSION:
        return json.loads(text, object_hook=object_hook)
    return _parse_without_recursion(text, object_hook)

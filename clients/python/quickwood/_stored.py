"""The version that pickles and a ``CVBooster``'s JSON carry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._core._errors import LightGBMError

# Raised only by a change that an older reader must not pass over.
VERSION = 1
_KEY = "format_version"


def numbered(state: Mapping[str, Any], key: str = _KEY) -> dict[str, Any]:
    """Return an object's state with the version."""
    return {**state, key: VERSION}


def checked(state: Mapping[str, Any], owner: object, key: str = _KEY) -> dict[str, Any]:
    """Return a stored state without its version. LightGBM's, and those of 0.1.0, have none."""
    rest = dict(state)
    version = rest.pop(key, VERSION)
    if not isinstance(version, int) or version > VERSION:
        raise LightGBMError(
            f"This {type(owner).__name__} was saved in format version {version!r}, and this "
            f"Quickwood reads up to version {VERSION}; upgrade Quickwood"
        )
    return rest

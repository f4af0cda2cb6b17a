"""Runs the official ``lightgbm`` package on Quickwood's ``lib_lightgbm``."""

from __future__ import annotations

import ctypes
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from quickwood._core._native import library_path

from ._alias import pass_to_children

# The module from which the rest of that package takes its library.
_LOADER = "lightgbm.libpath"


def engine_path() -> Path:
    """Return the file of the library that has LightGBM's C interface."""
    return library_path().with_stem("lib_lightgbm")


def fill(loader: ModuleType) -> None:
    """Make an empty module into ``lightgbm.libpath``."""
    path = str(engine_path())
    vars(loader).update(
        _LIB=ctypes.CDLL(path), _find_lib_path=lambda: [path], find_lib_path=lambda: [path]
    )


def use_engine() -> None:
    """Have the ``lightgbm`` package run on Quickwood, here and in processes started from here.

    Call it before anything imports ``lightgbm``. Calling it again does nothing.
    """
    present = sys.modules.get(_LOADER)
    if present is None and "lightgbm" not in sys.modules:
        loader = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(_LOADER, None))
        fill(loader)
        sys.modules[_LOADER] = loader
    elif getattr(getattr(present, "_LIB", None), "_name", None) != str(engine_path()):
        raise RuntimeError(
            "lightgbm is already imported. Call quickwood.dropin.use_engine() before importing it "
            "or any package that uses it, or run: python -m quickwood.dropin --engine SCRIPT"
        )
    pass_to_children("engine")

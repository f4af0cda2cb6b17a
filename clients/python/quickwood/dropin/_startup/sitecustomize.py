"""Python runs this as it starts, when ``quickwood.dropin`` has put this folder on PYTHONPATH.

It only waits for ``import lightgbm``, so that programs which never ask for it pay nothing.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any


class _Interceptor:
    """Both the finder and the loader of one module, which a module of ours fills."""

    def __init__(self, name: str, filler: str) -> None:
        self.name = name
        self.filler = filler

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != self.name:
            return None
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=name == "lightgbm")

    def create_module(self, _spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        importlib.import_module(f"quickwood.dropin.{self.filler}").fill(module)


def _run_the_one_we_hide() -> None:
    here = os.path.dirname(__file__)
    elsewhere = [path for path in sys.path if os.path.abspath(path) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_MODES = {"package": ("lightgbm", "_alias"), "engine": ("lightgbm.libpath", "_engine")}
if os.environ.get("QUICKWOOD_DROPIN") in _MODES:
    _finder: Any = _Interceptor(*_MODES[os.environ["QUICKWOOD_DROPIN"]])
    sys.meta_path.insert(0, _finder)
_run_the_one_we_hide()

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
    """Both the finder and the loader of ``lightgbm``."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != "lightgbm":
            return None
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=True)

    def create_module(self, _spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        importlib.import_module("quickwood.dropin._alias").fill(module)


def _run_the_one_we_hide() -> None:
    here = os.path.dirname(__file__)
    elsewhere = [path for path in sys.path if os.path.abspath(path) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if os.environ.get("QUICKWOOD_DROPIN") == "package":
    _finder: Any = _Interceptor()
    sys.meta_path.insert(0, _finder)
_run_the_one_we_hide()

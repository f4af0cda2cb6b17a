"""Offers Quickwood's modules under the name ``lightgbm``."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

import quickwood
from quickwood._core import _log

# Tools choose their code paths by this, so it is the version of the interface.
_LIGHTGBM_VERSION = "4.7.0"
_SUBMODULES = ("basic", "callback", "compat", "engine", "plotting", "sklearn", "dask")


def pass_to_children(mode: str) -> None:
    """Have every Python that this process starts from now on run ``_startup/sitecustomize.py``."""
    startup = str(Path(__file__).with_name("_startup"))
    others = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([startup, *others]))
    os.environ["QUICKWOOD_DROPIN"] = mode


def _adopt(alias: ModuleType, name: str) -> None:
    module = importlib.import_module(f"quickwood.{name}")
    sys.modules[f"lightgbm.{name}"] = module
    setattr(alias, name, module)
    # MLflow and skops know classes by their modules' names.
    for value in list(vars(module).values()):
        if isinstance(value, type) and value.__module__ == module.__name__:
            value.__module__ = f"lightgbm.{name}"


def fill(alias: ModuleType) -> None:
    """Make an empty module into ``lightgbm``. No name is lazy, since Optuna reads ``__dict__``."""
    for name in _SUBMODULES:
        _adopt(alias, name)
    names = list(quickwood.__all__)
    vars(alias).update({name: getattr(quickwood, name) for name in names})
    vars(alias).update(
        __all__=names,
        __doc__=quickwood.__doc__,
        __file__=quickwood.__file__,
        __version__=_LIGHTGBM_VERSION,
    )
    _log.output.product = "LightGBM"  # log filters look for "[LightGBM]"


def install() -> None:
    """Make ``import lightgbm`` give Quickwood, here and in processes started from here.

    Call it before anything imports ``lightgbm``. Calling it again does nothing.
    """
    present = sys.modules.get("lightgbm")
    if present is None:
        spec = importlib.machinery.ModuleSpec("lightgbm", None, is_package=True)
        alias = importlib.util.module_from_spec(spec)
        fill(alias)
        sys.modules["lightgbm"] = alias
    elif getattr(present, "Booster", None) is not quickwood.Booster:
        raise RuntimeError(
            "LightGBM itself is already imported. Call quickwood.dropin.install() before importing "
            "it or any package that uses it, or run: python -m quickwood.dropin SCRIPT"
        )
    pass_to_children("package")

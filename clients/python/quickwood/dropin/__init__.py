"""Runs programs that import ``lightgbm`` on Quickwood, unchanged.

``install()`` does so in this process and those that it starts. From a shell,
``python -m quickwood.dropin script.py`` does the same. ``use_engine()`` keeps the official
Python package instead, and replaces only the library under it.
"""

from ._alias import install
from ._engine import engine_path, use_engine

__all__ = ["engine_path", "install", "use_engine"]

"""Runs programs that import ``lightgbm`` on Quickwood, unchanged.

``install()`` does so in this process and those that it starts. From a shell,
``python -m quickwood.dropin script.py`` does the same.
"""

from ._alias import install

__all__ = ["install"]

"""Where messages go: standard output and ``warnings``, or a logger that the user registers."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _progress
from ._errors import warn

_LEVELS = ("Warning", "Info", "Debug")


def print_escaped(text: str) -> None:
    """Print, with escapes for what standard output cannot encode, as standard error has them."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


@dataclass
class _Output:
    info: Callable[[str], object] = print_escaped
    warning: Callable[[str], object] = warn
    product: str = "Quickwood"


output = _Output()


def register_logger(
    logger: Any, info_method_name: str = "info", warning_method_name: str = "warning"
) -> None:
    """Send all messages to `logger`.

    Args:
        logger: Any object with two methods that take a string, such as a ``logging.Logger``.
        info_method_name: The method for evaluation results and for the C library's log lines.
        warning_method_name: The method for what would otherwise be Python warnings.
    """
    info_method = getattr(logger, info_method_name, None)
    warning_method = getattr(logger, warning_method_name, None)
    if not callable(info_method) or not callable(warning_method):
        raise TypeError(
            f"Logger must provide '{info_method_name}' and '{warning_method_name}' method"
        )
    output.info, output.warning = info_method, warning_method


def info(msg: str) -> None:
    """Report a line."""
    _progress.clear()
    output.info(msg)


def warning(msg: str) -> None:
    """Report something that the user may want to change."""
    _progress.clear()
    output.warning(msg)


def from_library(level: int, message: str) -> None:
    """Report one of the C library's lines."""
    info(f"[{output.product}] [{_LEVELS[level]}] {message}")

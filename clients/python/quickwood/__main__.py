"""``python -m quickwood info``: what this installation can run on."""

from __future__ import annotations

import argparse
import ctypes
import platform

import numpy as np

from ._core._calls import call
from ._core._log import print_escaped
from ._core._native import Memory, lib, library_path


def report() -> str:
    """Return the version, GPUs, driver and kernel images, or why no GPU can be used."""
    text = Memory()
    call(lib.qw_system_report, ctypes.byref(text))
    return "\n".join(
        [
            ctypes.string_at(text).decode(errors="replace").rstrip(),
            f"Python: {platform.python_version()}, with NumPy {np.__version__}",
            f"Library: {library_path()}",
        ]
    )


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(prog="python -m quickwood")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="print the version, GPUs, driver and kernel images")
    parser.parse_args()
    print_escaped(report())


if __name__ == "__main__":
    main()

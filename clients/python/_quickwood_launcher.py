"""The ``quickwood`` command: runs the program that is inside the package.

It is outside the package, since importing that would load NumPy for nothing.
"""

from __future__ import annotations

import os
import signal
import sys

TYPE_CHECKING = False  # typing takes longer to import than the program does to start
if TYPE_CHECKING:
    from typing import NoReturn


def become(program: str, arguments: list[str]) -> NoReturn:
    """Run a program in this process's stead, with its streams, Ctrl-C and exit status."""
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # the program would inherit Python's SIG_IGN
        os.execv(program, [program, *arguments])
    else:  # where exec does not wait. The console sends Ctrl-C to the program too.
        import ctypes
        import subprocess

        for key in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(key, lambda *_: None)
        sys.exit(ctypes.c_int32(subprocess.call([program, *arguments])).value)


def main() -> None:
    """Run the program with this process's arguments."""
    name = "quickwood.exe" if sys.platform == "win32" else "quickwood"
    become(os.path.join(os.path.dirname(__file__), "quickwood", "bin", name), sys.argv[1:])

"""``python -m quickwood.dropin``: runs Python with Quickwood standing in for LightGBM."""

from __future__ import annotations

import os
import sys

from ._alias import pass_to_children

_USAGE = """\
usage: python -m quickwood.dropin SCRIPT [ARGUMENT ...]
       python -m quickwood.dropin -m MODULE [ARGUMENT ...]

Runs a program, and the processes it starts, with `import lightgbm` giving Quickwood."""


def main() -> None:
    """Replace this process with the program, so that it sees nothing else that is unusual."""
    arguments = sys.argv[1:]
    if not arguments:
        sys.exit(_USAGE)
    if arguments[0] in ("-h", "--help"):
        print(_USAGE)
        return
    pass_to_children("package")
    os.execv(sys.executable, [sys.executable, *arguments])


if __name__ == "__main__":
    main()

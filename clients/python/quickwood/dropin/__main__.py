"""``python -m quickwood.dropin``: runs Python with Quickwood standing in for LightGBM."""

from __future__ import annotations

import sys

from _quickwood_launcher import become

from ._alias import pass_to_children

_USAGE = """\
usage: python -m quickwood.dropin [--engine] SCRIPT [ARGUMENT ...]
       python -m quickwood.dropin [--engine] -m MODULE [ARGUMENT ...]

Runs a program, and the processes it starts, with `import lightgbm` giving Quickwood.
With --engine, it gives the official package running on Quickwood's library."""


def main() -> None:
    """Replace this process with the program, so that it sees nothing else that is unusual."""
    keeps_package = sys.argv[1:2] == ["--engine"]
    arguments = sys.argv[1 + keeps_package :]
    if not arguments:
        sys.exit(_USAGE)
    if arguments[0] in ("-h", "--help"):
        print(_USAGE)
        return
    pass_to_children("engine" if keeps_package else "package")
    become(sys.executable, arguments)


if __name__ == "__main__":
    main()

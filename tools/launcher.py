#!python
"""The `quickwood` command of a wheel: runs the program that is inside the package.

It finds the package without importing it, which would load NumPy for nothing.
"""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("quickwood")
if package is None or package.origin is None:
    sys.exit("The quickwood package is not installed for this Python")
signal.signal(
    signal.SIGPIPE, signal.SIG_DFL
)  # Python ignores it, and the program would inherit that
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "quickwood"), sys.argv)
